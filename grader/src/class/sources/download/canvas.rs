//! Canvas's download: files named `NAME_[LATE_]USER_ATTACHMENT_FILE`, in which the name and the file may hold `_` and digits too.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::{Found, Gradebook, Timing, letters};
use crate::class::sources::Origin;
use crate::submission::bundle::Packed;
use crate::support::text;

/// One way to read a file's name.
#[derive(Clone, Debug, PartialEq)]
struct Reading {
    /// Empty under anonymous grading.
    name: String,
    id: String,
    is_late: bool,
    /// With the file's own name. An answer that is text or a link has none.
    attachment: Option<(u64, String)>,
}

fn number(word: &str) -> Option<u64> {
    word.parse().ok().filter(|_| !word.starts_with(['0', '+']))
}

fn readings(file: &str) -> Vec<Reading> {
    let words: Vec<&str> = file.split('_').collect();
    let read = |name: &[&str], id: String, rest: &[&str], is_late| {
        let attachment = match rest {
            ["text.html" | "link.html"] => None,
            [attachment, file @ ..] if !file.concat().is_empty() => {
                Some((number(attachment)?, file.join("_")))
            }
            _ => return None,
        };
        Some(Reading {
            name: name.join("_"),
            id,
            is_late,
            attachment,
        })
    };
    if file.contains('/') {
        return Vec::new();
    }
    let mut readings = Vec::new();
    for at in (1..words.len()).filter(|at| number(words[*at]).is_some()) {
        let (name, is_late) = match &words[..at] {
            [name @ .., "LATE"] if !name.is_empty() => (name, true),
            name => (name, false),
        };
        let is_foreign = |c: char| c.is_ascii_uppercase() || " .".contains(c);
        if !name.concat().contains(is_foreign) {
            readings.extend(read(name, words[at].into(), &words[at + 1..], is_late));
        }
    }
    let is_late = words[0] == "LATE";
    if let ["anon", id, rest @ ..] = &words[usize::from(is_late)..]
        && (readings.is_empty() || number(id).is_none())
    {
        return Vec::from_iter(read(&[], format!("anon_{id}"), rest, is_late));
    }
    readings
}

pub fn is_its_name(file: &str) -> bool {
    !readings(file).is_empty()
}

/// Whether each user has one name and each attachment once, unlike `lab_1_2_ada.zip` and `lab_1_2_bo.zip`.
pub fn could_all_be_its(files: &BTreeSet<&str>) -> bool {
    let (mut names, mut attachments) = (HashMap::new(), HashSet::new());
    let mut sure = files
        .iter()
        .filter_map(|file| <[_; 1]>::try_from(readings(file)).ok());
    sure.all(|[reading]| {
        let attachment = reading.attachment.map(|(number, _)| number);
        attachments.insert((reading.id.clone(), attachment))
            && *names.entry(reading.id).or_insert(reading.name.clone()) == reading.name
    })
}

/// The student chooses the end of the name, and could make it look like a classmate's ids. So the first reading holds, unless
/// there is a sign that its digits belong to a name such as `team_3`.
fn choose(readings: Vec<Reading>, gradebook: Option<&Gradebook>) -> Option<Reading> {
    let row = |reading: &Reading| gradebook?.row(&reading.id);
    let is_listed = |reading: &Reading| row(reading).is_some();
    let is_named =
        |reading: &Reading| row(reading).is_some_and(|row| is_same_name(&row.name, &reading.name));
    // Only `team_3_4711_901_main.c` is of that kind: the second reading's user is the first one's attachment.
    let is_in_name = |first: &Reading, next: &Reading| {
        let follows = (first.attachment.as_ref()).is_some_and(|it| it.0.to_string() == next.id);
        let is_short = first.id.len() <= 2 && next.id.len() > first.id.len() + 1;
        !first.is_late
            && (next.is_late && follows_name(first, next)
                || follows
                    && !is_named(first)
                    && if gradebook.is_some() {
                        is_listed(next) && next.id.len() >= first.id.len()
                    } else {
                        is_short
                    })
    };
    let mut readings = readings.into_iter();
    let mut chosen = readings.next()?;
    for next in readings {
        if is_in_name(&chosen, &next) {
            chosen = next;
        }
    }
    Some(chosen)
}

/// Whether all that stands between the two is digits, as in `team_3_4_LATE_4711_901_main.c`.
fn follows_name(first: &Reading, next: &Reading) -> bool {
    let rest = next.name.strip_prefix(&first.name).unwrap_or_default();
    first.id.len() <= 2 && rest.chars().all(|c| c.is_ascii_digit() || c == '_')
}

pub fn read(files: &[Packed], gradebook: Option<&Gradebook>) -> Found {
    let mut found = Found::default();
    let mut users: BTreeMap<String, Vec<(Reading, &Packed)>> = BTreeMap::new();
    for file in files {
        match choose(readings(file.name()), gradebook) {
            Some(reading) => users
                .entry(reading.id.clone())
                .or_default()
                .push((reading, file)),
            None => found.stray(super::top(file.name())),
        }
    }
    let (mut groups, mut has_anonymous) = (Vec::new(), false);
    for (id, mut handed) in users {
        // Of two files that get one name, the later upload is written last.
        handed.sort_by_key(|(reading, _)| reading.attachment.as_ref().map(|it| it.0));
        let written = handed[0].0.name.clone();
        let row = gradebook.and_then(|gradebook| gradebook.row(&id));
        has_anonymous |= written.is_empty();
        if let Some(row) = row.filter(|row| !is_same_name(&row.name, &written)) {
            groups.push(format!("{written} ({})", row.name));
        }
        if handed.iter().any(|(reading, _)| reading.is_late) {
            found.timing.insert(id.clone(), Timing::MarkedLate);
        }
        let attached = || {
            handed
                .iter()
                .filter_map(|(it, file)| Some((it.attachment.as_ref()?, file)))
        };
        let names: BTreeSet<&str> = attached().map(|((_, name), _)| &**name).collect();
        let twice = names
            .iter()
            .find_map(|it| Some((names.get(&*unnumbered(it)?)?, it)));
        if let Some((plain, numbered)) = twice {
            let who = row.map_or(&written, |row| &row.name);
            found.note(format!(
                "{who} ({id}) handed in both {plain} and {numbered}. If only the first is asked for, the second is not \
                 graded; to grade that instead, delete the first from the unpacked download"
            ));
        }
        let origin = match attached().next() {
            Some(((attachment, _), _)) => {
                let name = feedback_name(&written, &id, *attachment);
                found.feedback_names.insert(id.clone(), name);
                Origin::Packed(
                    attached()
                        .map(|((_, name), file)| file.renamed(name))
                        .collect(),
                )
            }
            None => Origin::Missing("They handed in text or a link, and no file.".into()),
        };
        let name = match row {
            Some(row) => row.name.clone(),
            None if written.is_empty() => id.clone(),
            None => written,
        };
        found.add(vec![(name, id)], origin);
    }
    if !groups.is_empty() {
        found.notes.push(format!(
            "Canvas names only one member of a group, and these look like groups: {}. Whoever is listed as having handed in \
             nothing may be a member; check their grades after the upload",
            text::list(&groups)
        ));
    }
    if has_anonymous && gradebook.is_some() {
        found.notes.push(
            "The download is anonymous, so nobody can be found in the gradebook, and whoever is listed as having handed in \
             nothing may well have done so"
                .into(),
        );
    }
    found
}

/// `main.c` for `main-1.c`, which is Canvas's name for a second file called `main.c`.
fn unnumbered(name: &str) -> Option<String> {
    let (stem, extension) = name.split_at(name.find('.').unwrap_or(name.len()));
    let (stem, count) = stem.rsplit_once('-')?;
    number(count).map(|_| format!("{stem}{extension}"))
}

/// The order of the names is a setting of the course.
fn is_same_name(one: &str, other: &str) -> bool {
    let sorted = |name| {
        let mut letters: Vec<char> = letters(name).chars().collect();
        letters.sort_unstable();
        letters
    };
    sorted(one) == sorted(other)
}

/// Canvas takes the first two numbers for the ids, and a leading `anon` for anonymous grading.
fn feedback_name(name: &str, id: &str, attachment: u64) -> String {
    let plain: String = letters(name)
        .chars()
        .filter(char::is_ascii_alphabetic)
        .take(60)
        .collect();
    let prefix = match &*plain {
        _ if id.starts_with("anon_") => String::new(),
        "" | "anon" => "student_".into(),
        _ => plain + "_",
    };
    format!("{prefix}{id}_{attachment}_feedback.txt")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn parts(file: &str) -> Option<(String, bool, String)> {
        let reading = choose(readings(file), None)?;
        let own = reading.attachment.map(|(_, name)| name).unwrap_or_default();
        Some((reading.id, reading.is_late, own))
    }

    #[test]
    fn each_kind_of_name_is_read() {
        for (file, id, is_late, own) in [
            ("müllerzoë_4712_902_a_1_b.c", "4712", false, "a_1_b.c"),
            ("3_4711_901_main.c", "4711", false, "main.c"),
            ("team_3_4711_901_main.c", "4711", false, "main.c"),
            ("team_3_LATE_4711_901_main.c", "4711", true, "main.c"),
            ("team_3_4_LATE_4711_901_main.c", "4711", true, "main.c"),
            (
                "ada_4711_901_LATE_4712_902_main.c",
                "4711",
                false,
                "LATE_4712_902_main.c",
            ),
            ("ada_LATE_4711_text.html", "4711", true, ""),
            ("ada_4711_901_text.html", "4711", false, "text.html"),
            ("LATE_anon_aB3x9_901_main.c", "anon_aB3x9", true, "main.c"),
            (
                "anon_ab3x9_901_1_2_main.c",
                "anon_ab3x9",
                false,
                "1_2_main.c",
            ),
        ] {
            assert_eq!(
                parts(file),
                Some((id.into(), is_late, own.into())),
                "{file}"
            );
        }
        for file in ["main.c", "lab_1.pdf", "ada_4711_901_", "a/b_1_2_c"] {
            assert_eq!(parts(file), None, "{file}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_file_name_changes_whose_it_is(
            name in "[b-zé]{1,8}(_[a-z]{1,3})?", id in 100..99_999_999u64, attachment in 1..999_999_999u64, is_late: bool,
            own in "((LATE|[1-9][0-9]{0,8}|[a-z])_){0,5}[a-z ]{1,5}\\.c",
        ) {
            let late = if is_late { "LATE_" } else { "" };
            let file = format!("{name}_{late}{id}_{attachment}_{own}");
            prop_assert_eq!(parts(&file), Some((id.to_string(), is_late, own)));
        }
    }
}
