//! Which of a submission's files are taken, and under which names. No file is touched here.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::Rules;
use super::listing::Entry;
use crate::support::text;

/// How deep a wrapper folder may lie.
const MAX_WRAPPERS: usize = 6;

#[derive(Default)]
pub struct Selection<'a> {
    /// By the name that each gets.
    pub files: BTreeMap<String, &'a Entry>,
    pub notes: Vec<String>,
    /// The folder that they are taken from, with its last `/`, or nothing for the top.
    pub wrapper: &'a str,
}

/// `model` are the names of the reference's files.
pub fn select<'a>(entries: &'a [Entry], rules: &'a Rules, model: &[String]) -> Selection<'a> {
    let wrapper = wrapper(entries, rules, model);
    let mut selection = Selection {
        wrapper,
        ..Selection::default()
    };
    if !wrapper.is_empty() {
        selection.notes.push(format!(
            "Your files are in the folder {}, so they were taken from there.",
            text::one_line(wrapper)
        ));
    }
    let inside: BTreeMap<&str, &Entry> = entries
        .iter()
        .filter_map(|entry| Some((entry.name.strip_prefix(wrapper)?, entry)))
        .collect();
    let patterns = || rules.required.iter().chain(&rules.optional);
    let model_spelling: HashMap<String, &String> = model
        .iter()
        .map(|name| (name.to_lowercase(), name))
        .collect();

    let mut respelt: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    let mut unwanted = Vec::new();
    for (&name, &entry) in &inside {
        let as_it_is = rules.takes(name);
        // A required name wins over a wider pattern: `Main.c` is the missing `main.c`, although `*.c` matches it.
        let mut spellings = (rules
            .required
            .iter()
            .filter_map(|pattern| pattern.spelling(name))
            .filter(|it| it != name))
        .chain(
            rules
                .optional
                .iter()
                .filter(|_| !as_it_is)
                .filter_map(|pattern| pattern.spelling(name)),
        )
        .peekable();
        let wanted = as_it_is || spellings.peek().is_some();
        let like_model = model_spelling
            .get(&name.to_lowercase())
            .filter(|_| wanted && !model.iter().any(|it| it == name));
        let named_exactly = patterns().any(|pattern| pattern.text == name);
        match like_model
            .map(|it| it.to_string())
            .or(spellings.next())
            .filter(|it| !named_exactly && !inside.contains_key(it.as_str()))
        {
            Some(spelling) => respelt.entry(spelling).or_default().push(name),
            None if as_it_is => _ = selection.files.insert(name.into(), entry),
            None => unwanted.push(name),
        }
    }
    let mut renamed = Vec::new();
    for (spelling, names) in respelt {
        if let [name] = names[..] {
            renamed.push(format!("{name} as {spelling}"));
            selection.files.insert(spelling, inside[name]);
        } else {
            let (names, spelling) = (text::list(&names), text::one_line(spelling));
            selection.notes.push(format!(
                "{names} could each be {spelling}, so none was used: hand in one, with that name."
            ));
        }
    }
    if !renamed.is_empty() {
        selection.notes.push(format!(
            "Letter case matters in the names of files. The grader took {}.",
            text::list(&renamed)
        ));
    }
    let is_complete = rules
        .required
        .iter()
        .all(|it| selection.files.keys().any(|name| it.matches(name)));
    if !is_complete && !unwanted.is_empty() {
        selection.notes.push(format!(
            "These files were not asked for, and were left out: {}.",
            text::list(&unwanted)
        ));
    }
    selection
}

fn wrapper<'a>(entries: &'a [Entry], rules: &Rules, model: &[String]) -> &'a str {
    let patterns = if rules.required.is_empty() && model.is_empty() {
        &rules.optional
    } else {
        &rules.required
    };
    let model: HashMap<String, usize> = model
        .iter()
        .map(|name| name.to_lowercase())
        .zip(0..)
        .collect();
    // For each folder, which of the patterns it has, and which of the reference's files. The patterns count first.
    let mut has: BTreeMap<&str, [BTreeSet<usize>; 2]> = BTreeMap::new();
    for entry in entries {
        let starts = [0].into_iter().chain(
            entry
                .name
                .match_indices('/')
                .map(|(at, _)| at + 1)
                .take(MAX_WRAPPERS),
        );
        for (folder, name) in starts.map(|at| entry.name.split_at(at)) {
            for index in
                (0..patterns.len()).filter(|&index| patterns[index].spelling(name).is_some())
            {
                has.entry(folder).or_default()[0].insert(index);
            }
            if let Some(index) = model.get(&name.to_lowercase()) {
                has.entry(folder).or_default()[1].insert(*index);
            }
        }
    }
    let mut found: BTreeMap<&str, [usize; 2]> = has
        .into_iter()
        .map(|(folder, has)| (folder, has.map(|it| it.len())))
        .collect();
    let at_top = found.remove("").unwrap_or_default();
    let holds_everything = |folder: &str| {
        [entries.first(), entries.last()]
            .iter()
            .flatten()
            .all(|it| it.name.starts_with(folder))
    };
    let is_part = |folder: &str| {
        rules.folder_name.as_deref() == folder.trim_end_matches('/').rsplit('/').next()
    };
    // With some of the files at the top, a fuller folder beside them is more likely the starter code or a backup.
    let mut better: Vec<_> = found
        .iter()
        .filter(|(folder, has)| **has > at_top && (at_top == [0, 0] || holds_everything(folder)))
        .map(|(folder, has)| {
            (
                (
                    *has,
                    is_part(folder),
                    usize::MAX - folder.matches('/').count(),
                ),
                *folder,
            )
        })
        .collect();
    better.sort();
    match better[..] {
        [.., (second, _), (best, _)] if second == best => "",
        [.., (_, folder)] => folder,
        [] => "",
    }
}
