//! The gradebook, the pages and the terminal.

use std::os::unix::fs::PermissionsExt;

use e2e::on;

use crate::support::*;

#[test]
fn the_students_page_gives_away_no_output_hidden_test_or_name() {
    on(ONE, |w| {
        enrol(
            w,
            &[
                ("annika", "echo $((2 * $1))"),
                ("bogdan", "echo 4"),
                ("cyrille", "echo own-output"),
            ],
        );
        configure(w, "pseudonyms: true", ROSTER, &[doubling(w)]);
        class(w).ok();
        let (staff, students) = (
            w.read("leaderboard-staff.html"),
            w.read("leaderboard-students.html"),
        );
        let commit = entry(w, "annika").text("commit_hash").to_owned();
        for secret in [
            "annika",
            "own-output",
            "the large one",
            "62674",
            "5 / 5",
            &commit,
        ] {
            assert!(
                staff.contains(secret) && !students.contains(secret),
                "{secret}"
            );
        }
        assert!(!w.read("leaderboard.json").contains("62674"));
        assert_eq!(
            students.matches(">1 / 1<").count(),
            4,
            "passing the hidden test must not show"
        );
        for page in [&staff, &students] {
            says(page, "<td class=\"name\">two</td>");
            says(page, ">67%<");
            assert!(
                !page.contains("<script") && !page.contains("http:") && !page.contains("https:")
            );
        }

        let pseudonyms = || -> Vec<String> {
            w.read("leaderboard-gradebook.csv")
                .lines()
                .skip(1)
                .map(|row| row.split(',').nth(10).unwrap().into())
                .collect()
        };
        let first = pseudonyms();
        assert!(
            first.len() == 3
                && first
                    .iter()
                    .all(|name| students.matches(&format!(">{name}<")).count() == 1),
            "{first:?}"
        );
        class(w).arg("--regrade").ok();
        assert_eq!(pseudonyms(), first);
        for private in [
            "leaderboard-staff.html",
            "leaderboard-gradebook.csv",
            ".grader-state/grader-config",
        ] {
            assert_eq!(w.stat(private).permissions().mode() & 0o077, 0, "{private}");
        }
    });
}

#[test]
fn students_text_stays_text() {
    on(ONE, |w| {
        enrol(
            w,
            &[(
                "ann",
                r"printf '</pre><script>\033[2J\nforged line\n' >&2; exit 1",
            )],
        );
        w.write(
            "roster.csv",
            "name,repository\n=cmd|calc<img src=x>\x1b[31m,/srv/repos/ann\n",
        );
        let done = class(w).ok();
        says(&w.read("leaderboard-gradebook.csv"), "\n'=cmd|calc");
        says(&w.read("leaderboard-staff.html"), "forged line");
        for page in ["leaderboard-staff.html", "leaderboard-students.html"].map(|page| w.read(page))
        {
            assert!(
                page.contains("img src=x") && !page.contains("<img") && !page.contains("<script"),
                "{page}"
            );
        }
        for stream in [done.stdout, done.stderr] {
            assert!(
                stream.contains("forged line")
                    && !stream.contains('\x1b')
                    && !stream.contains("\nforged"),
                "{stream}"
            );
        }
    });
}

#[test]
fn a_terminal_gets_a_bar() {
    on(ONE, |w| {
        enrol(w, &[("ann", &verdict(2, ""))]);
        let script = "import pty; pty.spawn(['grader', 'class'])";
        let shown = w
            .call(&["python3", "-c", script])
            .env("TERM", "xterm")
            .ok()
            .stdout;
        assert!(
            shown.contains(['░', '█']) && !shown.contains("[1/1]"),
            "{shown}"
        );
        says(&shown, "hw: 1 student, 1 passing every test; 1 new result");
    });
}
