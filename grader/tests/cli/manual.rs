//! The manual agrees with the schema and with itself. Its commands are run by the `authoring` suite.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use regex::{Captures, Regex};

use crate::*;

fn schema() -> Value {
    World::new().call(&["grader", "schema"]).json().value
}

fn row(key: &str, property: &Value) -> String {
    let about = property["description"].as_str().expect(key);
    let about = about.replace('\n', " ");
    let (meaning, default) = about.split_once(" Default: ").unwrap_or((&about, ""));
    let default = default.trim_end_matches('.');
    format!("| `{key}` | {meaning} | {default} |\n").replace("|  |", "| |")
}

/// The page says which keys a table has, and in what order. The schema says the rest.
#[test]
fn the_reference_describes_each_key_once_as_the_schema_does() {
    let path = format!("{REPO}/docs/assignments.md");
    let (page, schema) = (fs::read_to_string(&path).unwrap(), schema());
    let table = Regex::new(r"(<!-- keys of (\S+) -->\n\|.*\n\|.*\n)((?:\|.*\n)+)").unwrap();
    let mut described = BTreeSet::new();
    let current = table.replace_all(&page, |found: &Captures| {
        let keys = found[3].lines().map(|row| row.split('`').nth(1).unwrap());
        let rows = keys.map(|key| {
            let pointer = format!("{}/properties/{key}", &found[2][1..]);
            assert!(
                described.insert(pointer.clone()),
                "{pointer} is there twice"
            );
            row(key, schema.pointer(&pointer).expect(&pointer))
        });
        found[1].to_owned() + &rows.collect::<String>()
    });

    let of_tests = &schema["definitions"]["TestKeys"]["properties"];
    let tables = schema["definitions"].as_object().unwrap().iter();
    let tables = tables.map(|(name, table)| (format!("/definitions/{name}"), table));
    for (place, table) in tables.chain([(String::new(), &schema)]) {
        for (key, property) in table["properties"].as_object().into_iter().flatten() {
            let is_a_tests_key = table["properties"] != *of_tests && of_tests[key] == *property;
            let pointer = format!("{place}/properties/{key}");
            assert!(
                is_a_tests_key || described.contains(&pointer),
                "give {pointer} a row in {path}"
            );
        }
    }
    if current != page {
        let may_write = std::env::var("INSTA_UPDATE").as_deref() == Ok("always");
        assert!(may_write, "run: INSTA_UPDATE=always cargo test manual");
        fs::write(path, &*current).unwrap();
    }
}

fn pages() -> Vec<PathBuf> {
    let folders = [REPO.into(), format!("{REPO}/docs")];
    let files = folders.iter().flat_map(|it| fs::read_dir(it).unwrap());
    files
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension() == Some("md".as_ref()))
        .collect()
}

/// The page without its blocks of code.
fn prose(page: &Path) -> String {
    let text = fs::read_to_string(page).unwrap();
    text.split("```").step_by(2).collect()
}

/// As GitHub names the headings.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |heading: &str| {
        let title = heading.trim_start_matches('#').trim().to_lowercase();
        title
            .replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "")
            .replace(' ', "-")
    };
    let prose = prose(page);
    let headings = prose.lines().filter(|line| line.starts_with('#'));
    headings.map(anchor).collect()
}

#[test]
fn every_link_leads_somewhere_and_the_readme_leads_to_every_page() {
    let link = Regex::new(r"\]\(([^)#:\s]*)(?:#([^)\s]+))?\)").unwrap();
    let readme = prose(&Path::new(REPO).join("README.md"));
    let mut broken = Vec::new();
    for page in pages() {
        let name = page.file_name().unwrap().to_str().unwrap();
        if name != "README.md" && !readme.contains(name) {
            broken.push(format!("README.md has no link to {name}"));
        }
        for found in link.captures_iter(&prose(&page)) {
            let target = match &found[1] {
                "" => page.clone(),
                path => page.with_file_name(path),
            };
            let is_there =
                |anchor: regex::Match| anchors(&target).contains(&anchor.as_str().into());
            if !target.exists() || !found.get(2).is_none_or(is_there) {
                broken.push(format!("{name}: {}", &found[0]));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn troubleshooting_quotes_messages_that_the_programs_still_have() {
    let sources =
        ["grader/src", "runner/src", "grader/tests/snapshots"].map(|it| format!("{REPO}/{it}"));
    let files = sources.iter().flat_map(walkdir::WalkDir::new).flatten();
    let source: String = files
        .flat_map(|file| fs::read_to_string(file.path()))
        .collect();
    let source = Regex::new(r"\\\n *").unwrap().replace_all(&source, "");
    let page = fs::read_to_string(format!("{REPO}/docs/troubleshooting.md")).unwrap();
    let headings = page.lines().filter(|line| line.starts_with("### "));
    let gone: Vec<_> = headings
        .flat_map(|heading| heading.split('`').skip(1).step_by(2))
        .flat_map(|message| message.split("..."))
        .filter(|words| !source.contains(words))
        .collect();
    assert!(gone.is_empty(), "{gone:#?}");
}
