//! The tutorial and each guide's complete example, followed as a reader would.

use e2e::{Host, REPO, World, on};

use crate::LAPTOP;

/// The file that the sentence before a block names, as in "Save this as `hw/main.c`:".
fn file_after<'a>(prose: &'a str, words: &str) -> Option<&'a str> {
    let (before, name) = prose.trim_end().strip_suffix("`:")?.rsplit_once('`')?;
    let before: Vec<_> = before.split_whitespace().collect();
    before.join(" ").ends_with(words).then_some(name)
}

/// Saves the files, runs the `sh` blocks, and looks for each line of a `text` block in what the last one printed.
fn follow(w: &World, text: &str) {
    let (mut printed, mut checked) = (String::new(), 0);
    let pieces: Vec<_> = text.split("```").collect();
    for pair in pieces.chunks_exact(2) {
        let (language, block) = pair[1].split_once('\n').unwrap();
        if let Some(path) = file_after(pair[0], " as") {
            w.write(path, block);
        } else if let Some(path) = file_after(pair[0], " to the end of") {
            w.write(path, w.read(path) + block);
        } else if language == "sh" && !block.contains("pipx install") {
            let done = w.call(&["sh", "-ec", block]).ok();
            printed = done.stdout + &done.stderr;
        } else if language == "text" {
            let mut lines = printed.lines().map(str::trim);
            for shown in block.lines().map(str::trim).filter(|it| *it != "...") {
                assert!(
                    lines.any(|line| line == shown),
                    "no {shown:?} in:\n{printed}"
                );
            }
            checked += 1;
        }
    }
    assert!(checked > 0, "the page shows no output");
}

#[test]
fn the_tutorial() {
    on(&[Host::Laptop, Host::Docker], |w| {
        follow(w, &w.read(format!("{REPO}/docs/tutorial.md")));
        w.sh("python3 -m zipfile --list autograder.zip | grep run_autograder")
            .ok();
    });
}

macro_rules! guides {
    ($($page:ident),*) => {$(
        #[test]
        fn $page() {
            on(LAPTOP, |w| {
                let name = stringify!($page).replace('_', "-");
                let page = w.read(format!("{REPO}/docs/{name}.md"));
                let mut sections = page.split("\n## ");
                follow(w, sections.find(|it| it.starts_with("A complete example")).unwrap());
            });
        }
    )*};
}

guides!(
    python_functions,
    python_suites,
    junit,
    googletest,
    dialogues,
    servers
);
