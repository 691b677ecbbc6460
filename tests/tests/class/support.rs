//! A small class in the work directory, whose test script runs each student's `go.sh`.

use e2e::{Call, Done, Host, Json, Value, World};

/// One host of each kind of caller.
pub const USUAL: &[Host] = &[Host::Gradescope, Host::Laptop];
pub const ONE: &[Host] = &[Host::Laptop];
pub const ROSTER: &str = "roster: roster.csv";
pub const SCRIPT: &str = "{name: cpu, test_script_path: test.sh}";

/// A command that prints a result out of two tests.
pub fn verdict(passed: u32, times: &str) -> String {
    format!(r#"echo '{{"passed": {passed}, "total": 2, "times": [{times}]}}'"#)
}

/// Commits `files` in `/srv/repos/NAME`, which is made if need be, and returns the commit.
pub fn commit_at(w: &World, name: &str, files: &[(&str, &str)], date: &str) -> String {
    let folder = w.mkdir(format!("/srv/repos/{name}"));
    for (file, content) in files {
        w.write(format!("{folder}/{file}"), content);
    }
    let script = "git init -q -b main && git add -A && git -c user.name=s -c user.email=s@example.edu commit -qm work \
                  && git rev-parse HEAD";
    w.sh(script)
        .cwd(folder)
        .env("GIT_COMMITTER_DATE", date)
        .ok()
        .stdout
        .trim()
        .into()
}

pub fn commit(w: &World, name: &str, code: &str) -> String {
    commit_at(w, name, &[("go.sh", code)], "2020-01-01T00:00:00Z")
}

pub fn roster(w: &World, names: &[&str]) {
    let rows: String = names
        .iter()
        .map(|name| format!("{name},/srv/repos/{name}\n"))
        .collect();
    w.write("roster.csv", format!("name,repository\n{rows}"));
}

/// The repositories and the roster of these students, the test script and a configuration with one task.
pub fn enrol(w: &World, students: &[(&str, &str)]) {
    students
        .iter()
        .for_each(|(name, code)| drop(commit(w, name, code)));
    roster(
        w,
        &students.iter().map(|(name, _)| *name).collect::<Vec<_>>(),
    );
    w.script("test.sh", "#!/bin/sh\nsh go.sh\n");
    configure(w, "", ROSTER, &[SCRIPT]);
}

/// Each argument is YAML in flow style: more keys for `grader`, more keys for the assignment `hw`, and its tasks.
pub fn configure(w: &World, grader: &str, assignment: &str, tasks: &[&str]) {
    w.mkdir("/srv/clones");
    let tasks = tasks.join(", ");
    let grader =
        format!("grader: {{working_dir: /srv/clones, grades_file: leaderboard.json, {grader}}}");
    w.write(
        "grader-config.yaml",
        format!("{grader}\nassignments:\n  - {{name: hw, {assignment}, tasks: [{tasks}]}}\n"),
    );
}

pub fn class(w: &World) -> Call {
    w.call(&["grader", "class", "/srv/work/grader-config.yaml"])
        .cwd("/")
}

pub fn grades(w: &World) -> Json {
    Json::parse(&w.read("leaderboard.json"))
}

pub fn names(w: &World) -> Vec<String> {
    grades(w)["hw"]
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| entry["name"].as_str().unwrap().into())
        .collect()
}

#[track_caller]
pub fn entry(w: &World, name: &str) -> Json {
    let grades = grades(w);
    let found = grades["hw"]
        .as_array()
        .unwrap()
        .iter()
        .find(|entry| entry["name"] == name);
    Json::parse(&Value::to_string(
        found.unwrap_or_else(|| panic!("no {name} in {grades}")),
    ))
}

/// The students that a run graded, by its log.
pub fn graded(done: &Done) -> Vec<&str> {
    let steps = done.stderr.lines().filter(|line| line.starts_with('['));
    let mut names: Vec<_> = steps
        .filter_map(|line| line.split(':').next()?.rsplit(" / ").next())
        .collect();
    names.sort();
    names
}

#[track_caller]
pub fn says(text: &str, words: &str) {
    assert!(text.contains(words), "no {words:?} in:\n{text}");
}

/// An assignment in `/srv/hw` whose second test is hidden. `echo $((2 * $1))` passes both.
pub fn doubling(w: &World) -> &'static str {
    w.write(
        "/srv/hw/assignment.toml",
        r#"name = "Double"
[[test]]
name = "two"
run = "sh go.sh 2"
stdout = "4\n"
[[test]]
name = "the large one"
run = "sh go.sh 31337"
stdout = "62674\n"
points = 4
visibility = "hidden"
"#,
    );
    "{name: tests, assignment: /srv/hw}"
}
