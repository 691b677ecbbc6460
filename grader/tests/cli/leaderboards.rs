//! What is ranked, and from which runs.

use crate::*;

fn board(results: &Json) -> BTreeMap<String, Value> {
    let entries = results["leaderboard"].as_array().into_iter().flatten();
    entries
        .map(|it| (it["name"].as_str().unwrap().into(), it["value"].clone()))
        .collect()
}

#[test]
fn cpu_time_leaves_out_sleep_and_memory_is_in_mebibytes() {
    let w = &World::new();
    let list = [
        (
            "a",
            "run = 'sleep 0.5'\nleaderboard = { name = 'cpu', measure = 'cpu' }",
        ),
        ("b", "run = 'sleep 0.5'\nleaderboard = { name = 'time' }"),
        (
            "c",
            "run = 'dd if=/dev/zero of=/dev/null bs=40M count=1'\nleaderboard = { name = 'memory', measure = 'memory', best_of = 2 }",
        ),
        (
            "d",
            "run = 'false'\nleaderboard = { name = 'failed', measure = 'cpu' }",
        ),
    ];
    assignment(w, &tests(&list), &[]);
    let board = board(&grade(w, &[]));
    let value = |name: &str| board[name].as_f64().unwrap();
    assert!(
        value("cpu") < 0.5 && value("time") >= 0.5 && (40.0..80.0).contains(&value("memory")),
        "{board:?}"
    );
    assert!(!board.contains_key("failed"));
}

#[test]
fn the_best_run_counts_for_each_figure() {
    let w = &World::new();
    // The checker counts the runs, and the second is the only small one.
    let checker = r#"echo >> count; n=$(( $(wc -l < count) % 2 * 10 + $(wc -l < count) ))
        echo '{"passed": true, "leaderboard": [{"name": "low", "value": '$n', "order": "asc"}, {"name": "high", "value": '$((30 - n))'}]}'"#;
    let program = "dd if=/dev/zero of=/dev/null count=1 bs=$(test $(wc -l < $COUNT) = 1 && echo 1 || echo 40)M";
    let count = w.path("counter/count");
    let keys = format!(
        "run = '{program}'\nro = ['{}']\nenv = {{ COUNT = '{count}' }}\nchecker = 'sh check.sh'\nleaderboard = {{ name = 'memory', measure = 'memory', best_of = 3 }}",
        w.path("counter")
    );
    w.write("counter/count", "");
    assignment(
        w,
        &tests(&[("t", &keys)]),
        &[("check.sh", &format!("cd ../counter; {checker}"))],
    );
    let results = grade(w, &[]);
    results.has(
        json!({"leaderboard": [{}, {"value": 2, "order": "asc"}, {"value": 28, "order": "desc"}]}),
    );
    assert!(
        board(&results)["memory"].as_f64().unwrap() < 40.0,
        "{results}"
    );
}

#[test]
fn a_group_is_ranked_as_a_whole() {
    let w = &World::new();
    let keys =
        "each = 'data/*'\nrun = 'sh go.sh {path}'\nchecker = 'cat {path}'\nleaderboard = 'speed'";
    let ruling = |length| {
        json!({"passed": true, "leaderboard": [{"name": "length", "value": length}]}).to_string()
    };
    assignment(
        w,
        &tests(&[("t", keys)]),
        &[("data/a", &ruling(3)), ("data/b", &ruling(4))],
    );
    let results = grade(w, &[("go.sh", "")]);
    results.has(json!({"leaderboard": [{"name": "speed"}, {"name": "length", "value": 7.0}]}));
    assert!(board(&grade(w, &[("go.sh", "test $1 = data/a")])).is_empty());
}

#[test]
fn a_hidden_test_ranks_no_text_and_a_bad_figure_is_a_fault() {
    let w = &World::new();
    let ruling = r#"{"passed": true, "leaderboard": [{"name": "word", "value": "SECRET"}, {"name": "n", "value": 31337}]}"#;
    assignment(
        w,
        &tests(&[("t", "checker = 'cat ruling'\nvisibility = 'hidden'")]),
        &[("ruling", ruling)],
    );
    let shown = board(&run(w, &["--format", "gradescope"]).json());
    assert_eq!(shown, [("n".into(), json!(31000.0))].into());
    w.write("hw/ruling", ruling.replace("31337", "1, \"order\": \"up\""));
    all_are(grade(w, &[]).exits(1), "error");
}
