use crate::*;

fn package(w: &World) -> Done {
    w.sh("grader package classroom50 hw -o out --no-binaries")
        .run()
}

/// As Classroom 50 does, which publishes `release-body.md` if the status is 0.
fn push(w: &World) -> Done {
    assert_eq!(package(w).code, 0);
    w.call(&["python3", "../out/autograder.py"])
        .cwd(HAND_IN)
        .run()
}

#[test]
fn the_release_and_the_log_give_reasons_and_keep_students_text_as_text() {
    if lacks(&[PYTHON]) {
        return;
    }
    let w = &World::new();
    let shown = "run = 'sh a.sh'\nstdout = 'wanted'\nhint = 'Try again.'";
    let hidden = "run = 'sh a.sh'\nstdout = 'SECRET'\nvisibility = 'hidden'";
    assignment(w, &tests(&[("shown", shown), ("secret", hidden)]), &[]);
    let program = r"printf '```\n<img src=x>\r# big\n::error::forged\n'";
    fill(w, HAND_IN, &[("a.sh", program), ("release-body.md/x", "")]);
    w.write("elsewhere", "kept");
    w.sh("ln -s ../elsewhere hand-in/result.json").ok();

    let done = push(w);
    let body = w.read("hand-in/release-body.md");
    for text in [&body, &done.stdout] {
        assert_mentions(text, &["wanted", "Try again.", "::error::forged"]);
        assert!(!text.contains("SECRET") && !text.contains('\r'), "{text}");
    }
    let block = body.strip_prefix("### Score: 0/2\n\n").unwrap();
    assert!(block.lines().all(|line| line.starts_with("    ")), "{body}");
    let first_line = done.stdout.lines().next().unwrap();
    let token = first_line.strip_prefix("::stop-commands::").unwrap();
    assert!(done.stdout.ends_with(&format!("\n::{token}::\n")), "{done}");
    assert_eq!((done.code, w.read("elsewhere")), (0, "kept".into()));
    Json::parse(&w.read("hand-in/result.json")).has(json!({"score": 0, "max-score": 2}));

    assignment(w, &tests(&[("t", "run = 'true'\nchecker = 'false'")]), &[]);
    assert_eq!(push(w).code, 1);
}

#[test]
fn the_budget_ends_before_the_job_does() {
    if lacks(&[PYTHON]) {
        return;
    }
    let w = &World::new();
    let both = tests(&[
        ("quick", "run = 'true'"),
        ("hangs", "run = 'sleep 100'\ntimeout = '200s'"),
    ]);
    let with_budget = |budget| {
        assignment(
            w,
            &format!("time_budget = '{budget}'\njobs = 1\n{both}"),
            &[],
        )
    };
    for (budget, code) in [("15m", 2), ("none", 2), ("12m", 0)] {
        with_budget(budget);
        ends(&package(w), code, &["time_budget", "15 minutes"]);
    }
    with_budget("2s");
    w.mkdir(HAND_IN);
    ends(&push(w), 0, &["ran out"]);
    Json::parse(&w.read("hand-in/result.json")).has(json!({"score": 1}));
}
