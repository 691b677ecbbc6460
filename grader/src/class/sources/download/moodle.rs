//! Moodle's download: `NAME_NUMBER_assignsubmission_file/FILE`, or the same with `_` for the slash.
//!
//! The number is the participant's, or a group's. A group's can be that of a stranger too.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use regex::Regex;

use super::gradebook::Row;
use super::{Found, Gradebook, letters};
use crate::class::sources::Origin;
use crate::submission::bundle::Packed;

/// The name, the number, the kind of answer, and the file.
static NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s)^([^/]*?)_([0-9]*)_?assignsubmission_([a-z0-9]+)(?:_?/|_)(.*)$")
        .expect("the pattern is valid")
});

pub fn is_its_name(name: &str) -> bool {
    NAME.is_match(name)
}

pub fn read(files: &[Packed], worksheet: Option<&Gradebook>) -> Found {
    let mut found = Found::default();
    let mut folders: BTreeMap<(&str, &str), Vec<Packed>> = BTreeMap::new();
    for file in files {
        match NAME.captures(file.name()).map(|it| it.extract().1) {
            Some([name, number, kind, own]) if !number.is_empty() => {
                let files = folders.entry((number, name)).or_default();
                files.extend((kind == "file").then(|| file.renamed(own)));
            }
            Some(_) => found.note(format!(
                "{} is shared by all who are in no group, and is left out; they are listed as having handed in nothing",
                super::top(file.name())
            )),
            None => found.stray(super::top(file.name())),
        }
    }
    let (mut names, mut numbers) = (HashMap::<_, usize>::new(), HashMap::<_, usize>::new());
    for (number, name) in folders.keys() {
        *names.entry(letters(name)).or_default() += 1;
        *numbers.entry(*number).or_default() += 1;
    }
    let mut groups: HashMap<String, Vec<&Row>> = HashMap::new();
    for row in worksheet.iter().flat_map(|it| &it.rows) {
        for group in &row.groups {
            groups.entry(letters(group)).or_default().push(row);
        }
    }

    for ((number, name), files) in folders {
        let numbered = worksheet.and_then(|it| it.row(number));
        let is_theirs = |row: &&Row| {
            [&row.name, &row.word]
                .map(|it| letters(it))
                .contains(&letters(name))
        };
        // Of two groups of one name, nothing tells who is in which.
        let group = groups
            .get(&letters(name))
            .filter(|_| names[&letters(name)] == 1);
        let rows = match (group, numbered.filter(is_theirs)) {
            (_, Some(row)) => vec![row],
            (Some(members), None) => members.clone(),
            (None, None) => Vec::new(),
        };
        let is_strangers = match numbered {
            Some(numbered) => rows.iter().all(|row| row.id != numbered.id),
            None => rows.is_empty() && numbers[number] > 1,
        };
        let mut members: Vec<_> = rows
            .iter()
            .map(|row| (row.name.clone(), row.id.clone()))
            .collect();
        if members.is_empty() {
            let id = if is_strangers {
                format!("{name}_{number}")
            } else {
                number.into()
            };
            members.push((name.into(), id));
            found.notes.extend(worksheet.map(|_| format!(
                "{name} ({number}) does not match a student or exactly one group in the worksheet. If that is a group, whoever is listed as \
                 having handed in nothing may be a member; otherwise, check that the worksheet is this assignment's"
            )));
        }
        if is_strangers {
            found.notes.push(format!(
                "{name} gets no feedback file, because Moodle might give it to the other participant with the number {number}"
            ));
        } else {
            let names = members
                .iter()
                .map(|(_, id)| (id.clone(), feedback_name(name, number)));
            found.feedback_names.extend(names);
        }
        let origin = match &files[..] {
            [] => Origin::Missing("They handed in text, and no file.".into()),
            _ => Origin::Packed(files),
        };
        found.add(members, origin);
    }
    for row in worksheet
        .iter()
        .flat_map(|it| &it.rows)
        .filter(|row| !row.is_in_group)
    {
        // Moodle gives a file to whoever has no submission too.
        if !numbers.contains_key(&*row.id) {
            let name = feedback_name(&row.name, &row.id);
            found.feedback_names.entry(row.id.clone()).or_insert(name);
        }
    }
    if worksheet.is_none() {
        found.notes.push(
            "Without `gradebook`, a group cannot be told from a student. If students work in groups, name Moodle's grading \
             worksheet there before you upload anything"
                .into(),
        );
    }
    found
}

/// The flat form, which every version takes. Moodle does not check the name, but it must have no `_` and not start with a dot.
fn feedback_name(name: &str, number: &str) -> String {
    let words = name
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty());
    let name = words.collect::<Vec<_>>().join(" ");
    let name = if name.is_empty() {
        "Participant"
    } else {
        &name
    };
    format!("{name:.50}_{number}_assignsubmission_file_feedback.html")
}
