//! The folder in which a submission's work lies, when that is not the top.

use std::collections::{BTreeMap, BTreeSet};

use super::entry::Entry;
use super::names;
use super::wanted::Wanted;

/// How deep a wrapper folder may lie.
const MAX_WRAPPERS: usize = 6;
/// A build tool may look in these without any command naming them.
const PROJECT_FOLDERS: &str = "app bin cmd inc include lib pkg source src test tests";

/// For each folder, which of the patterns it has, and which other expected files. The patterns count first.
type Finds<'a> = BTreeMap<&'a str, [BTreeSet<String>; 2]>;

/// The best folders, each with its last `/`: none for the top, and several if they are equally good.
pub fn best<'a>(entries: &'a [Entry], wanted: &Wanted) -> Vec<&'a str> {
    let rules = wanted.rules;
    let patterns = if rules.required.is_empty() && wanted.reference.is_empty() {
        &rules.optional
    } else {
        &rules.required
    };
    let by_staffs_files = |name: &str| {
        let matching = patterns.iter().filter(|it| it.spelling(name).is_some());
        let in_reference = (wanted.spelling(name)).filter(|it| wanted.reference.contains_key(*it));
        [
            matching.map(|pattern| pattern.text.clone()).collect(),
            Vec::from_iter(in_reference.cloned()),
        ]
    };
    let by_commands = |name: &str| {
        let is_used = wanted.would_use(name) || names::is_source(name) && wanted.would_glob(name);
        [Vec::new(), Vec::from_iter(is_used.then(|| name.into()))]
    };
    let own_name = |entry: &Entry| vec![entry.name.clone()];
    let any_name = |entry: &Entry| {
        let originals = names::originals(&entry.name).into_iter().map(|it| it.name);
        originals.chain([entry.name.clone()]).collect()
    };

    let mut finds = search(entries, own_name, by_staffs_files);
    if finds.is_empty() && !wanted.is_literal {
        finds = search(entries, any_name, by_staffs_files);
    }
    let staff_search = wanted.runs("find") || wanted.commands_say("*/");
    if finds.is_empty() && patterns.is_empty() && !staff_search {
        finds = search(entries, any_name, by_commands);
        let is_only_a_program = |part: &str| {
            wanted.commands_say(&format!("-o {part}"))
                && !wanted.runs("cd -C")
                && !wanted.commands_say(&format!("{part}/"))
        };
        let may_be_meant = |part: &str| {
            let inside = format!("{part}/");
            names::is_among(part, PROJECT_FOLDERS)
                || wanted.knows(part) && !is_only_a_program(part)
                || wanted.supplied.keys().any(|it| it.starts_with(&inside))
        };
        // What lies in such a folder is where staff expect it, and so counts for the top.
        if finds
            .keys()
            .any(|it| !it.is_empty() && may_be_meant(it.split('/').next().unwrap_or(it)))
        {
            return Vec::new();
        }
        finds.retain(|folder, _| !folder.split_terminator('/').any(may_be_meant));
    }
    choose(finds, entries, rules.folder_name.as_deref())
}

/// Asks `judge` about each name of each entry, as it is seen from each folder above it.
fn search(
    entries: &[Entry],
    names_of: impl Fn(&Entry) -> Vec<String>,
    judge: impl Fn(&str) -> [Vec<String>; 2],
) -> Finds<'_> {
    let mut finds = Finds::new();
    for entry in entries {
        let folders = entry.name.match_indices('/').map(|(at, _)| at + 1);
        let names = names_of(entry);
        for at in [0].into_iter().chain(folders.take(MAX_WRAPPERS)) {
            for name in &names {
                for (rank, found) in judge(&name[at..]).into_iter().enumerate() {
                    if !found.is_empty() {
                        finds.entry(&entry.name[..at]).or_default()[rank].extend(found);
                    }
                }
            }
        }
    }
    finds
}

fn choose<'a>(mut finds: Finds<'a>, entries: &[Entry], part: Option<&str>) -> Vec<&'a str> {
    let count = |found: [BTreeSet<String>; 2]| found.map(|it| it.len());
    let at_top = count(finds.remove("").unwrap_or_default());
    let holds_everything = |folder: &str| {
        let ends = entries.first().into_iter().chain(entries.last());
        ends.into_iter().all(|it| it.name.starts_with(folder))
    };
    // With some of the files at the top, a fuller folder beside them is more likely the starter code or a backup.
    let better: Vec<_> = finds
        .into_iter()
        .map(|(folder, found)| (folder, count(found)))
        .filter(|(folder, has)| *has > at_top && (at_top == [0, 0] || holds_everything(folder)))
        .map(|(folder, has)| {
            let is_part = part == folder.trim_end_matches('/').rsplit('/').next();
            let depth = std::cmp::Reverse(folder.matches('/').count());
            ((has, is_part, depth), folder)
        })
        .collect();
    let top_rank = better.iter().map(|(rank, _)| *rank).max();
    let best = better.iter().filter(|(rank, _)| Some(*rank) == top_rank);
    best.map(|(_, folder)| *folder).collect()
}
