//! Explains a Git repository inside the student's own. Git commits only a link to it, which arrives as an empty folder.

use std::collections::HashSet;

use super::entry::Files;
use super::listing::Listing;
use super::names;
use super::wanted::Wanted;
use crate::support::text;

const FIX: &str =
    "move its .git away, run `git rm --cached` on the folder, and then add and commit its files";

pub fn notes(listing: &Listing, taken: &Files, wanted: &Wanted) -> Vec<String> {
    let empty = empty_folders(listing);
    let declared = submodules(listing);
    // Git stores no empty folders, so each one in its export is a link.
    let (links, others): (Vec<&str>, Vec<&str>) =
        (empty.iter()).partition(|folder| listing.is_git_export || declared.contains(**folder));
    let lacks_work = if wanted.rules.required.is_empty() {
        let is_own = |name: &&String| !wanted.supplied.contains_key(*name);
        !taken.keys().filter(is_own).any(|it| names::is_source(it))
    } else {
        !wanted.missing(taken.keys()).is_empty()
    };
    let mut notes = Vec::new();
    if !links.is_empty() {
        notes.push(format!(
            "The folder {} was committed as a link to another repository (a nested repository, or submodule), so its \
             files were not handed in. To fix that, {FIX}.",
            text::list(&links)
        ));
    } else if lacks_work && !others.is_empty() {
        notes.push(format!(
            "The folder {} is empty. If it is a nested repository (a submodule), Git committed only a link to it: {FIX}.",
            text::list(&others)
        ));
    }
    notes.extend(passed_over(listing, taken, wanted));
    notes
}

fn empty_folders(listing: &Listing) -> Vec<&str> {
    let files = listing.entries.iter().map(|entry| &entry.name);
    let all = (files.chain(&listing.folders))
        .chain(&listing.irregular)
        .chain(&listing.clutter);
    let parents: HashSet<&str> = all
        .flat_map(|name| name.match_indices('/').map(|(at, _)| &name[..at]))
        .collect();
    let folders = listing.folders.iter().map(String::as_str);
    let mut empty: Vec<&str> = folders.filter(|it| !parents.contains(it)).collect();
    empty.sort();
    empty
}

/// The paths that the outermost `.gitmodules` lists.
fn submodules(listing: &Listing) -> HashSet<String> {
    let files = listing.entries.iter();
    let lists = files.filter(|entry| names::base(&entry.name) == ".gitmodules");
    let Some(list) = lists.min_by_key(|entry| entry.name.len()) else {
        return HashSet::new();
    };
    let path = |line: &str| {
        let (key, value) = line.split_once('=')?;
        (key.trim() == "path").then(|| format!("{}{}", names::split(&list.name).0, value.trim()))
    };
    let text = list.start(64 << 10);
    String::from_utf8_lossy(&text)
        .lines()
        .filter_map(path)
        .collect()
}

/// A clone inside a clone: the starter code may have been graded, and not the work.
fn passed_over(listing: &Listing, taken: &Files, wanted: &Wanted) -> Option<String> {
    let clones: HashSet<&str> = (listing.clutter.iter())
        .filter_map(|path| path.strip_suffix(".git"))
        .filter(|folder| folder.ends_with('/'))
        .collect();
    listing.entries.iter().find_map(|entry| {
        let mut splits = entry.name.match_indices('/').map(|(at, _)| entry.name.split_at(at + 1));
        let (folder, name) = splits.find(|(folder, _)| clones.contains(folder))?;
        let graded = taken.get(name).filter(|it| !it.name.starts_with(folder))?;
        (names::is_source(name) && wanted.asks_for(name)).then(|| {
            text::one_line(format!(
                "The folder {folder} is a nested repository with its own {name}. The grader took {} and not that one.",
                graded.name
            ))
        })
    })
}
