//! What the first release wrote must still be read. Never write `fixtures/v1` anew: add a folder beside it.

use std::mem::discriminant;

use crate::*;

fn released() -> World {
    let w = World::new();
    w.copy(format!("{REPO}/grader/tests/fixtures/v1"), "v1");
    w
}

fn parse(w: &World, path: &str) -> Value {
    Json::parse(&w.read(path)).value
}

/// Without the fields that measure or describe the host, and without prose, which the snapshots watch.
fn stable(value: Value) -> Value {
    let varies = |name: &str| {
        name.ends_with("_ms")
            || [
                "value",
                "peak_memory_bytes",
                "isolation",
                "warnings",
                "message",
                "output",
                "notes",
            ]
            .contains(&name)
    };
    match value {
        Value::Array(items) => items.into_iter().map(stable).collect(),
        Value::Object(fields) => fields
            .into_iter()
            .filter(|(name, _)| !varies(name))
            .map(|(name, value)| (name, stable(value)))
            .collect(),
        other => other,
    }
}

/// Fields may be added, but none may go or change its type.
#[track_caller]
fn keeps_fields(new: &Value, old: &Value) {
    assert_eq!(discriminant(new), discriminant(old), "{old} became {new}");
    for (name, value) in old.as_object().into_iter().flatten() {
        keeps_fields(&new[name], value);
    }
    if let (Value::Array(new), Value::Array(old)) = (new, old) {
        new.iter()
            .zip(old)
            .for_each(|(new, old)| keeps_fields(new, old));
    }
}

#[test]
fn old_records_give_the_old_results() {
    let w = &released();
    let old = parse(w, "v1/results.json");
    let new = w
        .call(&[
            "grader",
            "run",
            "v1/hw",
            "v1/students/bo",
            "--format",
            "json",
        ])
        .json();
    keeps_fields(&new, &old);
    new.exits(0).has(stable(old));
    ends(
        &w.call(&["grader", "check", "v1/hw"]).run(),
        0,
        &["ok    the reference: 7/7"],
    );
}

#[test]
fn recording_again_only_fixes_the_surroundings() {
    let w = &released();
    w.copy("v1/hw/expected", "before");
    w.call(&["grader", "record", "v1/hw"]).ok();
    ends(
        &w.call(&[
            "diff",
            "-rI",
            "^fixed_surroundings = true$",
            "before",
            "v1/hw/expected",
        ])
        .run(),
        0,
        &[],
    );
}

#[test]
fn an_old_class_is_published_again_and_nobody_is_regraded() {
    let w = &released();
    let outputs = ["v1/leaderboard.json", "v1/leaderboard-gradebook.csv"];
    let (grades, gradebook) = (parse(w, outputs[0]), w.read(outputs[1]));
    w.call(&["rm", outputs[0], outputs[1]]).ok();
    ends(
        &w.call(&["grader", "class"]).cwd("v1").run(),
        0,
        &["2 students", "nothing new to grade"],
    );
    Json::parse(&w.read(outputs[0])).has(grades);
    assert_eq!(w.read(outputs[1]), gradebook);
}

#[test]
fn an_old_report_is_read_whole_and_a_new_one_has_its_fields() {
    let w = &released();
    let old = parse(w, "v1/report.json");
    let report: runner::Report = serde_json::from_value(old.clone()).unwrap();
    assert_eq!(report.stdout.0, b"a\xff");
    Json::parse(&serde_json::to_string(&report).unwrap()).has(old.clone());

    let new = w
        .call(&[
            "runner",
            "--",
            "sh",
            "-c",
            r"printf 'a\377'; echo b >&2; exit 3",
        ])
        .json();
    keeps_fields(&new, &old);
    new.has(stable(old));
}
