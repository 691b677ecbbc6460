use e2e::{DIST, Done, Host, Json, REPO, World, json, on};

use crate::{
    LAPTOP, assert_mentions, assert_refused, deploy_to_gradescope, run_on_gradescope, write_all,
};

const CHECKED: &str = "[[test]]\nrun = './tool'\nstdout_file = 'answer'\nchecker = './judge me'\n";

fn assignment(w: &World, more: &str) {
    w.write("hw/assignment.toml", format!("{CHECKED}{more}"));
    w.script("hw/supplied/tool", "#!/bin/sh\ncat hello\n");
    w.script("hw/judge", "#!/bin/sh\necho '{\"passed\": true}'\n");
    if !w.exists("hw/answer") {
        w.symlink(w.write("common/answer", "hi"), "hw/answer");
    }
}

/// Packages with `runner` standing in for both binaries, which is much less to compress.
fn package_quickly(w: &World, platform: &str, output: &str) -> Done {
    for name in ["runner", "grader"]
        .iter()
        .filter(|name| !w.exists(format!("small/{name}")))
    {
        w.copy(format!("{DIST}/runner"), format!("small/{name}"));
    }
    w.call(&[
        "grader",
        "package",
        platform,
        "hw",
        "--output",
        output,
        "--binaries",
        "small",
    ])
    .run()
}

#[test]
fn the_zip_grades_with_nothing_else_and_runs_the_courses_own_setup() {
    on(&[Host::Gradescope], |w| {
        assignment(w, "[package]\napt = ['gcc']\nsetup = 'setup.sh'\n");
        write_all(
            w,
            "hw",
            &[
                ("setup.sh", "cp answer /autograder/was-set-up\r\n"),
                (".git/config", "token"),
            ],
        );
        w.call(&["grader", "package", "gradescope", "hw", "--output", "a.zip"])
            .ok();
        w.sh("rm -r hw common").ok();
        deploy_to_gradescope(w, "a.zip");
        assert!(w.exists("/autograder/was-set-up") && !w.exists("/autograder/source/.git"));
        w.write("/autograder/submission/hello", "hi");
        run_on_gradescope(w).has(json!({"tests": [{"score": 1}]}));
    });
}

#[test]
fn packages_inside_the_assignment_do_not_pile_up() {
    on(LAPTOP, |w| {
        assignment(w, "");
        for output in ["hw/a.zip", "hw/a.zip", "hw/b.zip"] {
            assert_eq!(package_quickly(w, "gradescope", output).code, 0);
        }
        w.call(&["cmp", "hw/a.zip", "hw/b.zip"]).ok();
    });
}

#[test]
fn what_would_fail_after_upload_is_refused_and_the_good_zip_stays() {
    on(LAPTOP, |w| {
        w.write("a.zip", "good");
        let refused =
            |code, cause| assert_refused(package_quickly(w, "gradescope", "a.zip"), code, &[cause]);
        for (more, cause) in [
            ("stdin_file = '../common/answer'", "common/answer"),
            ("stdin_file = '/srv/work/common/answer'", "common/answer"),
            ("record = ['stderr']", "grader record"),
            ("[package]\napt = ['gcc; reboot']", "gcc; reboot"),
            ("[package]\npip = ['numpy pandas']", "numpy pandas"),
            (
                "[package]\npip = ['-r requirements.txt']",
                "[package] setup",
            ),
        ] {
            assignment(w, more);
            refused(2, cause);
        }
        assignment(w, "");
        for (make, name) in [
            ("touch", "setup.sh"),
            ("mkdir", "grader-bin"),
            ("mkfifo", "pipe"),
            ("ln -s gone", "link"),
        ] {
            w.sh(&format!("{make} hw/{name}")).ok();
            refused(2, name);
            w.sh(&format!("rm -r hw/{name}")).ok();
        }

        let mut binary = std::fs::read("small/runner").unwrap();
        binary[18] = 183;
        w.write("small/runner", binary);
        refused(1, "aarch64");
        w.copy("/usr/bin/env", "small/runner");
        refused(1, "dynamically");
        assert_eq!(w.read("a.zip"), "good");
    });
}

#[test]
fn a_question_keeps_its_identity_and_its_text_when_packaged_again() {
    on(LAPTOP, |w| {
        assignment(
            w,
            "[submission]\nrequired = ['a,b.java']\noptional = ['*.txt']\n",
        );
        w.sh("sed -i '1i name = \"<{{x}}>\"' hw/assignment.toml && touch hw/old")
            .ok();
        assert_eq!(package_quickly(w, "prairielearn", "q").code, 0);
        let first = Json::parse(&w.read("q/info.json"));
        first.has(
            json!({"title": "<{{x}}>", "externalGradingOptions": {"image": "prairielearn/grader-java", "timeout": 30}}),
        );
        let page = w.read("q/question.html");
        assert_mentions(
            &page,
            &[
                r#"file-names="a\,b.java" optional-file-patterns="*.txt""#,
                "&#60;&#123;",
            ],
        );

        w.write("q/question.html", "mine");
        w.sh("sed -i '1i time_budget = \"1m\"' hw/assignment.toml && rm hw/old")
            .ok();
        w.call(&[
            "grader",
            "package",
            "prairielearn",
            "hw",
            "--output",
            "q",
            "--image",
            "c/g",
            "--no-binaries",
        ])
        .ok();
        let options = json!({"image": "c/g", "timeout": 65});
        Json::parse(&w.read("q/info.json"))
            .has(json!({"uuid": first["uuid"], "externalGradingOptions": options}));
        assert_eq!(
            (w.read("q/question.html"), w.list("q").len()),
            ("mine".into(), 3)
        );
        assert!(!w.exists("q/tests/old") && !w.exists("q/tests/grader-bin/runner"));
    });
}

#[test]
fn a_questions_own_tests_are_never_replaced() {
    on(LAPTOP, |w| {
        assignment(w, "");
        w.write("q/tests/test.py", "mine");
        assert_refused(package_quickly(w, "prairielearn", "q"), 2, &["q/tests"]);
        assert_refused(
            package_quickly(w, "prairielearn", "."),
            2,
            &["holds the assignment"],
        );
        assert_eq!(
            (w.list("q"), w.read("q/tests/test.py")),
            (vec!["tests".into()], "mine".into())
        );
    });
}

#[test]
fn a_public_package_has_the_records_but_not_the_solution() {
    on(LAPTOP, |w| {
        let toml = "[[test]]\nrun = 'sh a.sh'\nrecord = ['stdout']\n[samples]\nreference = 1\n";
        write_all(
            w,
            "hw",
            &[("assignment.toml", toml), ("reference/a.sh", "echo hi")],
        );
        w.call(&["grader", "record", "hw"]).ok();
        w.call(&[
            "grader",
            "package",
            "classroom50",
            "hw",
            "--output",
            "public",
            "--no-binaries",
        ])
        .ok();
        assert!(!w.exists("public/reference"));
        w.call(&["python3", "../../public/autograder.py"])
            .cwd("hw/reference")
            .ok();
        Json::parse(&w.read("hw/reference/result.json")).has(json!({"score": 1}));
    });
}

#[test]
fn packages_are_translated_for_dnf_or_the_build_fails_with_the_fix() {
    on(LAPTOP, |w| {
        w.symlink("/usr/bin/cut", "bin/cut");
        w.symlink("/usr/bin/grep", "bin/grep");
        w.script("bin/make", "");
        let script = format!("{REPO}/images/install-packages");
        let install = || {
            w.call(&[
                "/bin/sh",
                &script,
                "make",
                "g++",
                "openjdk-17-jdk",
                "zlib-dev",
            ])
            .env("PATH", "bin")
            .run()
        };
        assert_refused(install(), 1, &["neither apt nor dnf"]);
        w.script("bin/dnf", "#!/bin/sh\necho \"$@\"\n");
        assert_eq!(
            install().stdout,
            "-y install gcc-c++ java-17-openjdk-devel zlib-devel\n"
        );
        w.script("bin/dnf", "#!/bin/sh\nexit 1\n");
        assert_refused(install(), 1, &["g++", "Choose an Ubuntu base image"]);
    });
}
