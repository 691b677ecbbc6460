//! Student code can read nothing of the class but its own files.

use e2e::{Host, World, json, on};

use crate::support::*;

/// Prints the name of each file that it can read, and that holds a marker. The brackets keep it from matching itself.
const SEARCH: &str =
    "echo searched; grep -rls 'MARKE[R]' /srv /opt/course /tmp /var/tmp /home /root; true";

/// Everything is world-readable, and under `/opt`, which `runner` opens by default.
fn lay_out(w: &World, working_dir: &str) {
    let spy = format!("{SEARCH}\n{}", verdict(2, ""));
    let victim = format!("echo MARKER; {}", verdict(1, ""));
    let mut roster = String::from("name,repository,MARKER\n");
    for (name, code) in [("victim", &victim), ("spy", &spy)] {
        commit(w, name, code);
        w.mkdir("/opt/course/repos");
        std::fs::rename(
            format!("/srv/repos/{name}"),
            format!("/opt/course/repos/{name}"),
        )
        .unwrap();
        roster += &format!("{name},/opt/course/repos/{name}\n");
    }
    w.write("/opt/course/lists/roster.csv", roster);
    w.write("/opt/course/handed-in/other/go.sh", &victim);
    w.write(
        "/opt/course/hw/assignment.toml",
        "name = 'MARKER'\n[[test]]\nname = 't'\nrun = 'sh go.sh'\nstdout = 'searched'\n",
    );
    w.write("/opt/course/scripts/whole.sh", "sh go.sh");
    w.write(
        "/opt/course/scripts/staff.sh",
        "runner --passthrough -- sh go.sh # MARKER",
    );
    w.write("/opt/course/config/cron.log", "MARKER");
    w.mkdir("/opt/course/out");
    w.mkdir(working_dir);
    w.write(
        "/opt/course/config/class.yaml",
        format!(
            "# MARKER
grader:
  working_dir: {working_dir}
  state_dir: ../state
  grades_file: ../out/grades.json
  gradebook_file: ../out/book.csv
  staff_page: ../out/staff.html
assignments:
  - name: hw
    roster: ../lists/roster.csv
    preserve_repo_files: true
    tasks:
      - {{name: whole, test_script_path: ../scripts/whole.sh}}
      - {{name: staff, test_script_path: ../scripts/staff.sh}}
      - {{name: tests, assignment: ../hw}}
  - name: old
    skip: true
    submissions_dir: ../handed-in
    tasks: [{{name: whole, test_script_path: ../scripts/whole.sh}}]
"
        ),
    );
}

#[test]
fn nothing_of_the_class_can_be_read_on_any_host() {
    on(Host::WORKING, |w| {
        lay_out(w, "/opt/course/work");
        let run = || {
            w.call(&[
                "grader",
                "class",
                "/opt/course/config/class.yaml",
                "--regrade",
            ])
            .ok()
        };
        run();
        // Now there are results and preserved files to find as well.
        w.sh("cd /opt/course/out && echo MARKER | tee -a book.csv >>staff.html && chmod 644 *")
            .ok();
        let control = w.sh(SEARCH).ok().stdout;
        for found in [
            "class.yaml",
            "cron.log",
            "roster.csv",
            "assignment.toml",
            "staff.sh",
            "grades.json",
            "book.csv",
            "staff.html",
        ] {
            says(&control, found);
        }
        for found in [
            "repos/victim/",
            "handed-in/other/",
            "/results/whole/victim",
            "/preserved/hw/whole/victim",
        ] {
            says(&control, found);
        }
        run();
        let grades = e2e::Json::parse(&w.read("/opt/course/out/grades.json"));
        grades.has(json!({"hw": [{"name": "spy", "status": "graded"}, {}]}));
        for task in ["whole", "staff", "tests"] {
            let stdout = grades["hw"][0]["by_task"][task]["stdout"].as_str().unwrap();
            assert!(
                stdout.contains("\"passed\"") && !stdout.contains('/')
                    || task == "tests" && !stdout.contains("/opt/"),
                "{task}: {stdout}"
            );
            says(stdout, "searched");
        }
    });
}

#[test]
fn students_who_are_graded_at_once_cannot_read_each_other() {
    on(Host::WORKING, |w| {
        let meet = w.mkdir("/srv/meet");
        let wait = |file: &str| format!("until [ -s {meet}/{file} ]; do sleep 0.02; done");
        let victim = format!(
            "echo MARKER >mine; chmod 777 . mine; pwd >{meet}/path; {}; {}",
            wait("done"),
            verdict(1, "")
        );
        let spy = format!(
            "{}; cat $(cat {meet}/path)/mine; {SEARCH}; echo >{meet}/done; {}",
            wait("path"),
            verdict(2, "")
        );
        enrol(w, &[("spy", &spy), ("victim", &victim)]);
        configure(
            w,
            "jobs: 2",
            ROSTER,
            &[&format!(
                "{{name: cpu, test_script_path: test.sh, rw: {meet}, timeout: 90s}}"
            )],
        );
        w.write(
            "grader-config.yaml",
            w.read("grader-config.yaml").replace("/srv/clones", "/tmp"),
        );
        class(w).ok();
        entry(w, "victim").has(json!({"status": "graded"}));
        entry(w, "spy")
            .has(json!({"stdout": "searched\n{\"passed\": 2, \"total\": 2, \"times\": []}\n"}));
    });
}

#[test]
fn a_large_class_is_hidden_by_its_folder() {
    on(&[Host::Gradescope], |w| {
        enrol(w, &[("spy", &format!("{SEARCH}; {}", verdict(2, "")))]);
        let mut roster = w.read("roster.csv");
        for number in 0..40 {
            roster += &format!(
                "s{number},{}\n",
                w.mkdir(format!("/srv/homes/s{number}/hw"))
            );
            w.write(format!("/srv/homes/s{number}/hw/go.sh"), "MARKER");
        }
        w.write("roster.csv", roster + "mischief,/usr\n");
        class(w).ok();
        entry(w, "spy")
            .has(json!({"stdout": "searched\n{\"passed\": 2, \"total\": 2, \"times\": []}\n"}));
    });
}

#[test]
fn a_link_in_a_submission_leads_staff_code_nowhere() {
    on(ONE, |w| {
        w.symlink("/srv/work/grader-config.yaml", "/srv/repos/ann/notes.txt");
        enrol(w, &[("ann", "true")]);
        w.script(
            "test.sh",
            format!(
                "#!/bin/sh\nrunner -- true >/dev/null; cat notes.txt; ls -A\n{}",
                verdict(2, "")
            ),
        );
        class(w).ok();
        assert!(
            entry(w, "ann").text("stdout").starts_with("go.sh\n{"),
            "{}",
            entry(w, "ann")
        );
    });
}
