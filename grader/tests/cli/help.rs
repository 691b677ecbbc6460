use crate::*;

#[test]
fn bash_completes_both_programs() {
    let w = &World::new();
    for (words, offer) in [
        ("grader pack", "package"),
        ("runner --max-o", "--max-output"),
    ] {
        let (program, start) = words.split_once(' ').unwrap();
        let script = format!(
            "source <(grader completions bash {program}); COMP_WORDS=({words}) COMP_CWORD=1
                 _{program} {program} {start} {program}; echo ${{COMPREPLY[*]}}"
        );
        assert_eq!(w.call(&["bash", "-c", &script]).ok().stdout.trim(), offer);
    }
    for shell in ["zsh", "fish"] {
        assert_mentions(
            &w.call(&["grader", "completions", shell, "runner"])
                .ok()
                .stdout,
            &["max-processes"],
        );
    }
}

#[test]
fn man_pages_format_cleanly_and_cover_the_subcommands() {
    if lacks(&[GROFF]) {
        return;
    }
    let w = &World::new();
    for (program, words) in [
        (
            "grader",
            ["grader package", "--no-binaries", "grader autograd serve"],
        ),
        ("runner", ["--timeout", "runner doctor", "Exit status"]),
    ] {
        let page = w.call(&["grader", "man", program]).ok().stdout;
        let done = w
            .call(&["groff", "-man", "-Tascii", "-rHY=0", "-P-cbou"])
            .input(page)
            .ok();
        assert_eq!(done.stderr, "");
        assert_mentions(&done.stdout, &words);
    }
}

#[test]
fn a_bad_value_for_any_option_is_refused_in_ordinary_words() {
    let w = &World::new();
    assignment(w, &tests(&[("t", "run = 'true'")]), &[]);
    w.mkdir(HAND_IN);
    let option = regex::Regex::new(r"(?m)^ +(?:-., )?(--[a-z-]+) <").unwrap();
    let jargon = regex::Regex::new(
        r"invalid digit|\b[uif](8|16|32|64|size)\b|target type|non-zero type|cannot parse|os error|panicked|Some\(",
    )
    .unwrap();
    let mut refusals = 0;
    for (command, rest) in [
        ("grader run", "hw hand-in"),
        ("grader check", "hw"),
        ("grader record", "hw"),
        ("grader class", ""),
        ("grader init", "new"),
        ("grader package", "prairielearn hw"),
        ("runner", "-- true"),
    ] {
        let help = w.sh(&format!("{command} --help")).ok().stdout;
        for found in option.captures_iter(&help) {
            for value in [
                "",
                "0",
                "-1",
                "1.5",
                "99999999999999999999999",
                "/proc/none/x",
            ] {
                let done = w
                    .sh(&format!("{command} {}={value} {rest}", &found[1]))
                    .run();
                assert!(
                    !jargon.is_match(&format!("{}{}", done.stdout, done.stderr)),
                    "{done}"
                );
                refusals += usize::from(done.code != 0);
            }
        }
    }
    assert!(refusals > 100, "{refusals}");
    assert_refused(
        run(w, &["--jobs", "-1"]).run(),
        2,
        &["a whole number of 1 or more"],
    );
}
