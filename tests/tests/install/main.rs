//! Installing the files of a release, which `scripts/suites/install` packs, on a machine that has no checkout.

mod archive;
mod module;
mod wheel;

use e2e::{Done, Host, Json, REPO, Setup, World, json, repository};

const DOWNLOADS: &str = "/opt/downloads";
const NOTICES: [(&str, &str); 3] = [
    ("crates.txt", "tree-sitter"),
    ("c-libraries.txt", "GNU LESSER GENERAL PUBLIC LICENSE"),
    ("rust-library.html", "Rust"),
];

/// Like `e2e::on`, with the release's files in the work directory, and no `grader` or `runner` on `PATH`.
#[track_caller]
fn with_release(hosts: &[Host], body: impl FnOnce(&World)) {
    let setup = Setup::new().share(repository().join("target/downloads"), DOWNLOADS);
    setup.on(hosts, |w| {
        let path = format!("{}/.local/bin:{DOWNLOADS}/tools:/usr/bin:/bin", w.home);
        w.export("PATH", &path);
        w.export("PIP_NO_INDEX", "1");
        w.export("UV_OFFLINE", "1");
        w.sh(&format!("ln -s {DOWNLOADS}/*.whl {DOWNLOADS}/*.tar.gz ."))
            .ok();
        assert_ne!(w.sh("command -v grader || command -v runner").run().code, 0);
        body(w);
    });
}

/// The first block of code in a page of the manual that has these words.
#[track_caller]
fn block(w: &World, page: &str, words: &str) -> String {
    let page = w.read(format!("{REPO}/docs/{page}.md"));
    let mut blocks = page.split("```").skip(1).step_by(2);
    let block = blocks.find(|block| block.contains(words)).expect(words);
    block.split_once('\n').unwrap().1.into()
}

/// Runs the blocks of docs/install.md that have these words, in one shell, and then `more`.
#[track_caller]
fn follow(w: &World, blocks: &[&str], more: &str) -> Done {
    let script = String::from_iter(blocks.iter().map(|words| block(w, "install", words)));
    w.call(&["bash", "-ec", &(script + more)]).ok()
}

/// Installs as the block with these words says, and goes on to a graded submission and a package that grades one too.
#[track_caller]
fn install_and_use(w: &World, words: &str) {
    let more = "grader run demo demo/samples/starts-at-zero >feedback || true
        echo 'int main(void) { return *(volatile int *)0; }' >crash/largest.c
        grader run demo crash >crash-feedback || true
        grader package gradescope demo --output demo.zip";
    w.mkdir("crash");
    follow(w, &[words, "runner doctor"], more);
    assert_mentions(&w.read("feedback"), &["negative numbers", "Score: "]);
    // For this, `grader` must be able to start itself in the sandbox, from wherever it is installed.
    assert_mentions(&w.read("crash-feedback"), &["largest.c:1"]);

    w.mkdir("/autograder/results");
    w.copy("demo/reference", "/autograder/submission");
    w.sh("unzip -q demo.zip -d /autograder/source").ok();
    w.call(&["bash", "/autograder/source/run_autograder"])
        .cwd("/autograder")
        .env("PATH", "/usr/bin:/bin")
        .ok();
    Json::parse(&w.read("/autograder/results/results.json")).has(json!({"score": 10}));
}

#[track_caller]
fn assert_has_notices(w: &World, folder: &str) {
    for (file, words) in NOTICES {
        assert_mentions(&w.read(format!("{folder}/notices/{file}")), &[words]);
    }
    assert!(w.exists(format!("{folder}/LICENSE-MIT")));
}

#[track_caller]
fn assert_mentions(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "no {word:?} in: {text:.3000}");
    }
}
