use super::listing::{Entry, Origin};
use super::*;
use crate::support::pattern::Pattern;

/// The names under which files are taken, and where from.
fn taken(required: &[&str], model: &[&str], names: &[&str]) -> Vec<String> {
    let mut entries: Vec<_> = names
        .iter()
        .map(|name| Entry {
            name: name.to_string(),
            size: 0,
            executable: false,
            origin: Origin::Zip(0),
        })
        .collect();
    entries.sort_by(|a, b| a.name.cmp(&b.name));
    let rules = Rules {
        required: required
            .iter()
            .map(|text| Pattern::new(text).unwrap())
            .collect(),
        ..Rules::default()
    };
    let model: Vec<_> = model.iter().map(|name| name.to_string()).collect();
    select::select(&entries, &rules, &model)
        .files
        .iter()
        .map(|(name, entry)| format!("{name}<{}", entry.name))
        .collect()
}

#[test]
fn a_wrapper_is_entered_only_if_that_makes_the_paths_match() {
    assert_eq!(
        taken(&["a.c"], &[], &["hw/hw/a.c", "README"]),
        ["a.c<hw/hw/a.c"]
    );
    assert_eq!(taken(&["src/a.c"], &[], &["src/a.c"]), ["src/a.c<src/a.c"]);
    assert_eq!(taken(&["a.c", "b.c"], &[], &["hw/a.c"]), ["a.c<hw/a.c"]);
    assert_eq!(
        taken(&["a.c", "b.c"], &[], &["a.c", "starter/a.c", "starter/b.c"]),
        ["a.c<a.c"]
    );
    assert_eq!(taken(&["a.c"], &[], &["one/a.c", "two/a.c"]), [""; 0]);
    assert_eq!(taken(&[], &["a.c"], &["hw/a.c"]), ["a.c<hw/a.c"]);
    assert_eq!(taken(&[], &["src/a.c"], &["src/a.c"]), ["src/a.c<src/a.c"]);
    assert_eq!(taken(&[], &[], &["src/a.c"]), ["src/a.c<src/a.c"]);
    assert_eq!(
        taken(&["**/*.java"], &["pkg/A.java"], &["hw/pkg/A.java"]),
        ["pkg/A.java<hw/pkg/A.java"]
    );
}

#[test]
fn letter_case_is_fixed_unless_that_would_be_a_guess() {
    assert_eq!(taken(&["a.c"], &[], &["A.C"]), ["a.c<A.C"]);
    assert_eq!(taken(&["a.c"], &[], &["A.C", "a.c"]), ["a.c<a.c"]);
    assert_eq!(taken(&["a.c"], &[], &["A.C", "A.c"]), [""; 0]);
    assert_eq!(
        taken(&["main.c", "*.c"], &[], &["Main.c", "Util.c"]),
        ["Util.c<Util.c", "main.c<Main.c"]
    );
    assert_eq!(
        taken(&[], &["Main.java"], &["main.java"]),
        ["Main.java<main.java"]
    );
}
