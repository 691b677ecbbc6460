//! `grader` against hostile submissions, on each kind of host and on the platforms.
//! What needs neither root nor a particular host is tested in grader/tests/cli.

mod assignments;
mod crashes;
mod examples;
mod folders;
mod hostile;
mod judges;
mod neighbours;
mod platforms;
mod python_setups;
mod servers;
mod source;
mod submissions;

use std::collections::BTreeMap;

use e2e::{Call, Done, Host, Json, World};

const HW: &str = "/srv/hw";
const HAND_IN: &str = "/srv/hand-in";
/// One host that hides by permissions, and one that hides by mounts.
const USUAL: &[Host] = &[Host::Gradescope, Host::Laptop];

type Files<'a> = &'a [(&'a str, &'a str)];

fn fill(w: &World, folder: &str, files: Files) {
    _ = std::fs::remove_dir_all(folder);
    w.mkdir(folder);
    for (name, content) in files {
        w.write(format!("{folder}/{name}"), content);
    }
}

fn assignment(w: &World, toml: &str, files: Files) {
    fill(w, HW, files);
    w.write(format!("{HW}/assignment.toml"), toml);
}

/// One `[[test]]` for each name and its keys.
fn tests(tests: &[(&str, &str)]) -> String {
    tests
        .iter()
        .map(|(name, keys)| format!("[[test]]\nname = \"{name}\"\n{keys}\n"))
        .collect()
}

fn run(w: &World, options: &[&str]) -> Call {
    w.mkdir(HAND_IN);
    w.call(&[&["grader", "run", HW, HAND_IN], options].concat())
}

fn grade(w: &World, files: Files) -> Json {
    fill(w, HAND_IN, files);
    run(w, &["--format", "json"]).json()
}

#[track_caller]
fn named(results: &Json, name: &str) -> Json {
    let test = results["tests"]
        .as_array()
        .unwrap()
        .iter()
        .find(|test| test["name"] == name);
    Json::parse(
        &test
            .unwrap_or_else(|| panic!("no test {name:?} in {results}"))
            .to_string(),
    )
}

fn statuses(results: &Json) -> BTreeMap<String, String> {
    let text = |value: &e2e::Value| value.as_str().unwrap().to_owned();
    results["tests"]
        .as_array()
        .unwrap()
        .iter()
        .map(|test| (text(&test["name"]), text(&test["status"])))
        .collect()
}

#[track_caller]
fn all_are(results: &Json, status: &str) {
    assert!(!statuses(results).is_empty(), "{results}");
    for (name, actual) in statuses(results) {
        assert_eq!(actual, status, "{}", named(results, &name));
    }
}

#[track_caller]
fn ends(done: &Done, code: i32, words: &[&str]) {
    let said = format!("{}{}", done.stdout, done.stderr);
    assert!(
        done.code == code && words.iter().all(|word| said.contains(word)),
        "expected {code} and {words:?}: {done}"
    );
}
