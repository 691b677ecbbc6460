//! Packaging assignments and following the guides, as their authors do.

#[path = "../../../grader/tests/cli/import/courses.rs"]
mod courses;
#[path = "../images/guide.rs"]
mod guide;
mod guides;
mod init;
mod package;
mod policy;
mod walkthroughs;

use e2e::{Done, Host, Json, World};

const LAPTOP: &[Host] = &[Host::Laptop];

fn write_all(w: &World, folder: &str, files: &[(&str, &str)]) {
    w.mkdir(folder);
    for (name, content) in files {
        w.write(format!("{folder}/{name}"), content);
    }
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

/// Unpacks a zip as Gradescope does, at worst: with no execute bits.
fn deploy_to_gradescope(w: &World, zip: &str) {
    w.mkdir("/autograder/results");
    w.call(&["unzip", "-q", zip, "-d", "/autograder/source"])
        .ok();
    w.sh("find /autograder/source -type f -exec chmod 644 {} +")
        .ok();
    w.script(
        "/autograder/run_autograder",
        w.read("/autograder/source/run_autograder"),
    );
    w.call(&["bash", "/autograder/source/setup.sh"])
        .env("PATH", "/usr/bin:/bin")
        .ok();
}

fn run_on_gradescope(w: &World) -> Json {
    w.call(&["/autograder/run_autograder"])
        .cwd("/autograder")
        .env("PATH", "/usr/bin:/bin")
        .ok();
    Json::parse(&w.read("/autograder/results/results.json"))
}
