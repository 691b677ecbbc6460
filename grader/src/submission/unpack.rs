//! Looks into the archives among a submission's files, when the work is not beside them.

use std::collections::HashMap;

use super::archive::{self, Room};
use super::entry::{Entry, Files};
use super::listing::Listing;
use super::select::{Selection, select};
use super::wanted::Wanted;
use super::{Failure, copy, names, or_refusal};
use crate::support::text;

const MAX_ARCHIVES: usize = 16;
const MAX_NESTING: usize = 3;

/// What is taken from `listing`, and from those of its archives that hold what is missing.
pub fn gather(listing: &Listing, wanted: &Wanted) -> Result<Selection, Failure> {
    let mut search = Search {
        wanted,
        room: Room::default(),
        opened: 0,
    };
    search.gather(listing, 0)
}

struct Search<'a> {
    wanted: &'a Wanted<'a>,
    room: Room,
    opened: usize,
}

impl Search<'_> {
    fn gather(&mut self, listing: &Listing, depth: usize) -> Result<Selection, Failure> {
        let wanted = self.wanted;
        let mut loose = select(listing, wanted);
        let is_packed_work = |entry: &&Entry| {
            archive::has_archive_name(&entry.name) && !stays_packed(&entry.name, wanted)
        };
        let mut archives: Vec<&Entry> = listing.entries.iter().filter(is_packed_work).collect();
        if archives.is_empty() {
            return Ok(loose);
        }
        let missing = wanted.missing(loose.files.keys());
        let has_work = loose.files.keys().any(|name| is_expected(name, wanted));
        let is_needed = |name: &String| match &missing[..] {
            _ if loose.files.contains_key(name) => false,
            // Beside the work itself, an archive is more likely a backup or a library.
            [] if has_work => {
                names::is_work(name) && wanted.asks_for(name) && is_expected(name, wanted)
            }
            [] => is_expected(name, wanted),
            missing => missing.iter().any(|pattern| pattern.matches(name)),
        };
        let is_lacking = !missing.is_empty() || !has_work;
        if missing.is_empty() && !wanted.rules.required.is_empty() || !wanted.expects_anything() {
            return Ok(loose);
        }

        // The work is seldom in a library, or far down.
        archives.sort_by_key(|it| (it.name.ends_with(".jar"), it.name.matches('/').count()));
        let (mut useful, mut failures) = (Vec::new(), Vec::new());
        for archive in archives.into_iter().take(MAX_ARCHIVES + 1) {
            match or_refusal(self.open(archive, depth))? {
                Ok(inner) if inner.files.keys().any(is_needed) => useful.push((archive, inner)),
                // They may say why it has nothing to give.
                Ok(inner) => failures.extend(inner.notes.into_iter().map(|why| (archive, why))),
                Err(why) if listing.entries.len() == 1 && (depth > 0 || !missing.is_empty()) => {
                    return Err(Failure::Refused(why));
                }
                Err(why) => failures.push((archive, why)),
            }
        }
        if useful.is_empty() && is_lacking {
            let note = |(archive, why): (&Entry, String)| {
                format!("{} was not used. {why}", text::one_line(&archive.name))
            };
            loose.notes.extend(failures.into_iter().take(5).map(note));
        }
        let is_for_this_part = |(archive, _): &(&Entry, Selection)| {
            wanted.rules.folder_name.as_deref() == names::base(&archive.name).split('.').next()
        };
        if useful.iter().any(is_for_this_part) {
            useful.retain(is_for_this_part);
        }
        match conflict(&loose.files, &useful, wanted) {
            Some(note) => loose.notes.push(note),
            None => {
                (useful.into_iter()).for_each(|(archive, inner)| merge(&mut loose, archive, inner))
            }
        }
        Ok(loose)
    }

    fn open(&mut self, archive: &Entry, depth: usize) -> Result<Selection, Failure> {
        self.opened += 1;
        let excess = if depth >= MAX_NESTING {
            format!("archives that are nested more than {MAX_NESTING} deep")
        } else if self.opened > MAX_ARCHIVES {
            format!("more than {MAX_ARCHIVES} archives")
        } else {
            let listing = archive::list(archive, &mut self.room)?;
            let inner = self.gather(&listing, depth + 1)?;
            return copy::check_limits(&inner.files, self.wanted.rules).map(|()| inner);
        };
        Err(Failure::Refused(format!(
            "The submission has {excess}: hand in one zip, or the files themselves."
        )))
    }
}

/// Whether staff mean to get the archive itself.
fn stays_packed(name: &str, wanted: &Wanted) -> bool {
    let own = names::base(name);
    let mut endings = own.match_indices('.').map(|(at, _)| &own[at..]);
    wanted.patterns().any(|it| it.spelling(name).is_some())
        || wanted.reference.contains_key(name)
        || wanted.has_word(own)
        || endings.any(|ending| wanted.has_word(&format!("*{ending}")))
}

fn is_expected(name: &str, wanted: &Wanted) -> bool {
    let has_only_data = || !wanted.reference.keys().any(|it| names::is_work(it));
    !wanted.supplied.contains_key(name)
        && (wanted.patterns().any(|pattern| pattern.matches(name))
            || wanted.reference.contains_key(name) && (names::is_work(name) || has_only_data())
            || wanted.would_use(name)
            || names::is_source(name) && wanted.would_glob(name))
}

/// Says so if two places hold different versions of a file that matters.
fn conflict(loose: &Files, useful: &[(&Entry, Selection)], wanted: &Wanted) -> Option<String> {
    let mut seen: HashMap<&String, (&Entry, Option<&String>)> = loose
        .iter()
        .map(|(name, entry)| (name, (entry, None)))
        .collect();
    for (archive, inner) in useful {
        for (name, entry) in inner
            .files
            .iter()
            .filter(|(name, _)| is_expected(name, wanted))
        {
            match seen.insert(name, (entry, Some(&archive.name))) {
                Some((earlier, place)) if !earlier.has_same_content(entry) => {
                    return Some(text::one_line(format!(
                        "There is one {name} in {} and another {}, so the grader cannot choose: hand in one.",
                        archive.name,
                        place.map_or("outside it".into(), |other| format!("in {other}"))
                    )));
                }
                _ => {}
            }
        }
    }
    None
}

fn merge(loose: &mut Selection, archive: &Entry, inner: Selection) {
    loose.files.retain(|_, entry| entry.name != archive.name);
    loose.unwanted.retain(|name| !archive.name.ends_with(name));
    loose.notes.push(format!(
        "The archive {} was unpacked.",
        text::one_line(&archive.name)
    ));
    for (name, entry) in inner.files {
        loose.files.entry(name).or_insert(entry);
    }
    loose.folders.extend(inner.folders);
    loose.notes.extend(inner.notes);
    loose.unwanted.extend(inner.unwanted);
    loose.irregular.extend(inner.irregular);
    loose.has_macos_files |= inner.has_macos_files;
}
