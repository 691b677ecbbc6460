//! Keeps the imports pointing one way, and programs and signals in `process/`.

use std::path::Path;

use regex::Regex;

/// A folder may import only from the rows after its own.
const ROWS: [&[&str]; 9] = [
    &["commands"],
    &["authoring", "platforms", "class", "autograd"],
    &["render"],
    &["grade"],
    &["checks"],
    &["load", "submission"],
    &["process"],
    &["model"],
    &["support"],
];

/// What is wrong with the file at `path`, which starts below `src/`.
fn breaches(path: &Path, text: &str) -> Vec<String> {
    let pattern = |text| Regex::new(text).unwrap();
    let row = |name: &str| ROWS.iter().position(|row| row.contains(&name));
    let folder = path.iter().next().unwrap().to_str().unwrap();
    let Some(own) = row(folder) else {
        return vec!["it is in no layer".into()];
    };
    let imports = pattern(r"crate::(\w+|\{)");
    let imported = imports
        .captures_iter(text)
        .map(|import| import.extract::<1>().1[0]);
    let is_allowed = |name: &&str| [folder, "seeded"].contains(name) || row(name) > Some(own);
    let mut found: Vec<_> = imported
        .filter(|name| !is_allowed(name))
        .map(|name| format!("it imports crate::{name}"))
        .collect();
    if text.contains(&"super::".repeat(path.iter().count() - usize::from(path.ends_with("mod.rs"))))
    {
        found.push("it leaves its layer through super".into());
    }
    if folder != "process"
        && pattern(r"std::process::(\{[^}]*)?\bCommand\b|signal_hook|sys::signal").is_match(text)
    {
        found.push("it starts a program or handles a signal outside process/".into());
    }
    found
}

#[test]
fn every_file_keeps_to_its_layer() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = walkdir::WalkDir::new(&source)
        .into_iter()
        .map(Result::unwrap)
        .filter(|entry| entry.file_type().is_file());
    let mut all = Vec::new();
    for file in files {
        let path = file.path().strip_prefix(&source).unwrap();
        if !["lib.rs", "main.rs", "layers.rs"]
            .map(Path::new)
            .contains(&path)
            && path.extension().is_some_and(|it| it == "rs")
        {
            let text = std::fs::read_to_string(file.path()).unwrap();
            all.extend(
                breaches(path, &text)
                    .iter()
                    .map(|breach| format!("{}: {breach}", path.display())),
            );
        }
    }
    assert!(all.is_empty(), "\n{}", all.join("\n"));
}

#[test]
fn each_kind_of_breach_is_seen() {
    for (path, text) in [
        ("model/a.rs", "use crate::load::schema;"),
        ("class/a.rs", "use crate::platforms::gradescope;"),
        ("load/a.rs", "use crate::{checks, model};"),
        ("load/mod.rs", "use super::checks;"),
        ("checks/a.rs", "use std::process::{Command, Stdio};"),
        ("loose.rs", ""),
    ] {
        assert_eq!(breaches(Path::new(path), text).len(), 1, "{path}: {text}");
    }
    assert!(
        breaches(
            Path::new("checks/a.rs"),
            "use super::b; use crate::model::c;"
        )
        .is_empty()
    );
}
