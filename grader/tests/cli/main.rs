//! The `grader` binary as staff and students meet it, for any user on any host where `runner` works.
//! What needs root or a particular host is in the top `tests` folder.

mod apart;
mod archives;
mod assignments;
mod binaries;
mod class;
mod compatibility;
mod compiled_frameworks;
mod control;
mod crashes;
mod debugging;
mod dialogues;
mod downloads;
mod examples;
mod feedback;
mod folders;
mod formats;
mod frameworks;
mod functions;
mod groups;
mod help;
mod import;
mod init;
mod judges;
mod leaderboards;
mod manual;
mod memory;
mod outcome;
mod packages;
mod python_setups;
mod records;
mod repairs;
mod secrets;
mod servers;
mod signals;
mod source;
mod strays;
mod submissions;
mod surroundings;
mod tools;
mod wording;
mod world;

use std::collections::BTreeMap;

use serde_json::{Value, json};

use outcome::{Done, Json};
use tools::*;
use world::{Call, World};

const REPO: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const HW: &str = "hw";
const HAND_IN: &str = "hand-in";

type Files<'a> = &'a [(&'a str, &'a str)];

fn fill(w: &World, folder: &str, files: Files) {
    w.remove(folder);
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

fn run<'a>(w: &'a World, options: &[&str]) -> Call<'a> {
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
    let text = |value: &Value| value.as_str().unwrap().to_owned();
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

#[track_caller]
fn assert_mentions(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "no {word:?} in: {text}");
    }
}

#[track_caller]
fn assert_refused(done: Done, code: i32, words: &[&str]) {
    assert_eq!(done.code, code, "{done}");
    assert_mentions(&done.stderr, words);
}
