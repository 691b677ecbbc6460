//! Which files of one listing are taken, and under which names. Nothing is written here.

use std::cell::{Cell, LazyCell};
use std::collections::BTreeMap;

use unicode_normalization::UnicodeNormalization;

use super::entry::{Entry, Files, others_say, texts};
use super::listing::{Listing, fits_a_file_system};
use super::wanted::Wanted;
use super::{names, note_on, repositories, wrapper};
use crate::support::pattern::folded;
use crate::support::text;

/// How often one listing's files are read to settle a name.
const MAX_LOOKS: usize = 200;

#[derive(Default)]
pub struct Selection {
    pub files: Files,
    pub folders: Vec<String>,
    pub notes: Vec<String>,
    /// What no pattern takes.
    pub unwanted: Vec<String>,
    pub irregular: Vec<String>,
    pub has_macos_files: bool,
}

/// Why a file gets another name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Change {
    LetterCase,
    UnicodeForm,
    CopyMark,
}

impl Change {
    fn between(name: &str, new: &str) -> Self {
        if name.nfc().eq(new.nfc()) {
            Self::UnicodeForm
        } else if folded(name) == folded(new) {
            Self::LetterCase
        } else {
            Self::CopyMark
        }
    }

    fn reason(self) -> &'static str {
        match self {
            Self::LetterCase => "Letter case matters in the names of files",
            Self::UnicodeForm => "Systems differ in how they store accented letters in names",
            Self::CopyMark => "Downloading, copying or uploading a file can change its name",
        }
    }
}

pub fn select(listing: &Listing, wanted: &Wanted) -> Selection {
    let mut selection = Selection {
        irregular: listing.irregular.clone(),
        has_macos_files: listing.has_macos_files(),
        ..Selection::default()
    };
    let wrapper = match wrapper::best(&listing.entries, wanted)[..] {
        [] => "",
        [folder] => {
            selection.notes.push(format!(
                "Your files are in the folder {}, so they were taken from there.",
                text::one_line(folder)
            ));
            folder
        }
        ref folders => {
            selection.notes.push(format!(
                "The folders {} could each hold your work, so the grader cannot choose: hand in one.",
                text::list(folders)
            ));
            ""
        }
    };
    let inside = |name: &str| name.strip_prefix(wrapper).map(String::from);
    selection.folders = listing.folders.iter().filter_map(|it| inside(it)).collect();
    let entries = listing.entries.iter();
    let files = entries.filter_map(|entry| Some((inside(&entry.name)?, entry.clone())));
    selection.take(&files.collect(), wanted);
    let notes = repositories::notes(listing, &selection.files, wanted);
    selection.notes.extend(notes);
    selection
}

impl Selection {
    fn take(&mut self, inside: &Files, wanted: &Wanted) {
        let looks = Cell::new(0);
        let may_look = || looks.replace(looks.get() + 1) < MAX_LOOKS;
        let texts = LazyCell::new(|| texts(inside));
        // The student's own Makefile or `#include` may count on the name as it is.
        let is_in_use = |name: &str| {
            wanted.rules.takes(name)
                && (!may_look()
                    || wanted.commands_say(name)
                    || others_say(&texts, name, names::base(name)))
        };
        let mut claims: BTreeMap<String, Vec<&String>> = BTreeMap::new();
        let mut spare_copies = Vec::new();
        for (name, entry) in inside {
            let is_free = |new: &String| !inside.contains_key(new) && fits_a_file_system(new);
            let is_settled = wanted.patterns().any(|pattern| pattern.text == *name);
            let guess = || {
                let may_guess = !wanted.is_literal && !wanted.asks_for(name);
                let guessed = may_guess.then(|| guessed_name(name, wanted)).flatten();
                guessed.filter(|_| !is_in_use(name))
            };
            let is_copy = || names::originals(name).iter().any(|it| it.is_sure);
            match (!is_settled)
                .then(|| listed_name(name, wanted).or_else(guess))
                .flatten()
            {
                Some(new) if is_free(&new) => claims.entry(new).or_default().push(name),
                Some(new)
                    if Change::between(name, &new) == Change::CopyMark
                        && (is_copy() && names::is_work(name) || !wanted.rules.takes(name)) =>
                {
                    spare_copies.push(name)
                }
                _ => self.take_as_it_is(name, entry, wanted),
            }
        }

        let mut renamed: BTreeMap<Change, Vec<String>> = BTreeMap::new();
        for (new, mut names) in claims {
            // A name that differs only in its spelling is nearer than one with a mark.
            let is_marked = |name: &&String| Change::between(name, &new) == Change::CopyMark;
            if !names.iter().all(is_marked) {
                spare_copies.extend(names.extract_if(.., |name| is_marked(name)));
            }
            let first = &inside[names[0]];
            let is_alike = |name: &&String| may_look() && inside[*name].has_same_content(first);
            if names[1..].iter().all(|it| is_marked(it) && is_alike(it)) {
                let change = Change::between(names[0], &new);
                let told = format!("{} as {new}", names[0]);
                renamed.entry(change).or_default().push(told);
                self.files.insert(new, first.clone());
                continue;
            }
            self.notes.push(format!(
                "{} could each be {}, so the grader cannot choose: hand in one, with that name.",
                text::list(&names),
                text::one_line(&new)
            ));
            // `part-1.c` and `part-2.c` may both be meant.
            let is_plain = |name: &str| !names::originals(name).iter().any(|it| it.is_sure);
            for name in names.into_iter().filter(|it| is_marked(it) && is_plain(it)) {
                self.take_as_it_is(name, &inside[name], wanted);
            }
        }
        for (change, told) in renamed {
            let (reason, told) = (change.reason(), text::list(&told));
            self.notes
                .push(format!("{reason}. The grader took {told}."));
        }
        self.notes.extend(note_on(
            "These look like copies of files that you also handed in, and were left out",
            &spare_copies,
        ));
    }

    fn take_as_it_is(&mut self, name: &str, entry: &Entry, wanted: &Wanted) {
        if wanted.rules.takes(name) {
            self.files.insert(name.into(), entry.clone());
        } else {
            self.unwanted.push(name.into());
        }
    }
}

/// How the reference or a pattern spells `name`, if they spell it otherwise.
fn listed_name(name: &str, wanted: &Wanted) -> Option<String> {
    let rules = wanted.rules;
    let as_it_is = rules.takes(name);
    // A required name wins over a wider pattern: `Main.c` is the missing `main.c`, although `*.c` matches it.
    let required = rules.required.iter().filter_map(|it| it.spelling(name));
    let optional = rules.optional.iter().filter(|_| !as_it_is);
    let by_pattern = (required.filter(|it| it != name))
        .chain(optional.filter_map(|it| it.spelling(name)))
        .next();
    let by_reference = wanted.spelling(name).filter(|it| {
        wanted.reference.contains_key(*it)
            && !wanted.reference.contains_key(name)
            && (as_it_is || by_pattern.is_some())
    });
    by_reference.cloned().or(by_pattern)
}

/// The name that the file most likely had, where no rule spells it out.
fn guessed_name(name: &str, wanted: &Wanted) -> Option<String> {
    let rules = wanted.rules;
    let composed: String = name.nfc().collect();
    let as_staff_write = |name: &str| {
        let listed = listed_name(name, wanted);
        listed.unwrap_or_else(|| wanted.spelling(name).map_or(name, |it| it).into())
    };
    let originals: Vec<(String, bool)> = (names::originals(&composed).into_iter())
        .map(|original| (as_staff_write(&original.name), original.is_sure))
        .filter(|(new, is_sure)| {
            rules.takes(new)
                && (*is_sure || wanted.lists(new) || !wanted.supplied.contains_key(new))
        })
        .collect();
    let expected = originals.iter().find(|(new, is_sure)| {
        wanted.lists(new)
            || (*is_sure || names::is_work(new)) && (wanted.asks_for(new) || wanted.would_use(new))
    });
    // A class cannot have a hyphen in its name.
    let certain = (originals.iter())
        .rfind(|(new, is_sure)| *is_sure && names::is_work(new) || new.ends_with(".java"));
    let unmarked = expected.or(certain).map(|(new, _)| new.clone());
    let respelt = || {
        Some(as_staff_write(&composed))
            .filter(|new| new != name && rules.takes(new) && !wanted.supplied.contains_key(new))
    };
    unmarked.or_else(respelt)
}
