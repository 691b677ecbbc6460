//! A bad configuration is refused, with its line, before any work.

use e2e::on;

use crate::support::*;

const GOOD: &str = r#"grader:
  working_dir: "/srv/clones"
  grades_file: "leaderboard.json"
  github_pat: "github_pat_secret"
  github_api_url: "http://127.0.0.1:1"
  sentry_dsn: ""
assignments:
  - name: "hw"
    roster: "roster.csv"
    preserve_repo_files: false
    tasks:
      - name: "first"
        skip: false
        blocking: true
        test_script_path: "./test.sh"
      - name: "second"
        test_script_path: "test.sh"
        timeout: 30
        slurm_backend:
          config:
            slurm_partition: "short"
            timeout_min: 60
"#;

#[test]
fn each_mistake_names_its_line_and_fix() {
    on(ONE, |w| {
        enrol(w, &[("ann", &verdict(2, ""))]);
        w.write("twice.csv", "name,repository\nann,/a\n\nann,/b\n");
        w.write("headless.csv", "ann,/a\n");
        w.write("latin1.csv", b"name,repository\nZo\xeb,/a\n");
        w.write("bad/assignment.toml", "nmae = 'x'\n");
        for (from, to, line, fix) in [
            ("/srv/clones", "/srv/nowhere", 2, "mkdir -p /srv/nowhere"),
            ("leaderboard.json", "roster.csv", 3, "already used"),
            (
                "leaderboard.json",
                "no/leaderboard.json",
                3,
                "does not exist",
            ),
            ("github_pat:", "github_pta:", 4, "did you mean github_pat"),
            ("http://127.0.0.1:1", "127.0.0.1", 5, "an address such as"),
            (
                "roster: \"roster.csv\"",
                "skip: false",
                8,
                "names 0 sources",
            ),
            (
                "preserve_repo_files: false",
                "submissions_dir: .",
                8,
                "names 2 sources",
            ),
            ("roster.csv", "missing.csv", 9, "cannot find"),
            (
                "roster.csv",
                "twice.csv",
                8,
                "twice.csv:4: `ann` has another repository on line 2",
            ),
            ("roster.csv", "headless.csv", 8, "`name` and `repository`"),
            ("roster.csv", "latin1.csv", 8, "CSV UTF-8"),
            (
                "preserve_repo_files: false",
                "deadline: 01/02/2026",
                10,
                "year-month-day",
            ),
            ("skip: false", "skip: perhaps", 13, "true or false"),
            ("\"second\"", "\"first\"", 16, "rename one"),
            (
                "test_script_path: \"test.sh\"",
                "skip: false",
                16,
                "test_script_path or assignment",
            ),
            ("\"test.sh\"", "\"tset.sh\"", 17, "cannot find"),
            (
                "test_script_path: \"test.sh\"",
                "assignment: bad",
                17,
                "nmae",
            ),
            ("timeout: 30", "timeout: soon", 18, "500ms"),
            ("timeout: 30", "env: [GH_PAT]", 18, "never given"),
            ("timeout: 30", "ro: [missing]", 18, "cannot find"),
            ("timeout: 30", "ro: [roster.csv]", 8, "must not see"),
            (
                "slurm_partition",
                "slurm_partiton",
                21,
                "did you mean slurm_partition",
            ),
            ("timeout_min: 60", "timeout_min: -1", 22, "minutes"),
        ] {
            w.write("grader-config.yaml", GOOD.replace(from, to));
            let done = class(w).arg("--local").run();
            assert!(
                done.code == 2 && graded(&done).is_empty() && !w.exists("leaderboard.json"),
                "{to}: {done}"
            );
            says(&done.stderr, &format!("grader-config.yaml:{line}: "));
            says(&done.stderr, fix);
            assert!(!done.stderr.contains("github_pat_secret"), "{done}");
        }

        w.write(
            "grader-config.yaml",
            format!("\u{feff}{}", GOOD.replace('\n', "\r\n")),
        );
        let done = class(w).env("PATH", e2e::DIST).run();
        assert!(done.code == 2 && done.stderr.contains("--local"), "{done}");
        assert_eq!(graded(&class(w).arg("--local").ok()), ["ann", "ann"]);
    });
}

#[test]
fn a_folder_with_other_files_is_not_taken_for_the_state() {
    on(ONE, |w| {
        enrol(w, &[]);
        let precious = w.write("/srv/mine/run/precious", "");
        configure(w, "state_dir: /srv/mine", ROSTER, &[SCRIPT]);
        assert!(class(w).run().code == 2 && w.exists(precious));
    });
}

#[test]
fn a_jobs_time_limit_is_its_students_however_it_is_written() {
    on(ONE, |w| {
        enrol(w, &[("ann", &format!("sleep 20; {}", verdict(2, "")))]);
        let task = "{name: cpu, test_script_path: test.sh, slurm_backend: {config: {timeout_min: 5, slurm_time: '0:00:01'}}}";
        configure(w, "", ROSTER, &[task]);
        w.call(&["grader", "class", "--local"]).ok();
        entry(w, "ann").says("error", "time");
    });
}
