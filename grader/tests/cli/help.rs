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
