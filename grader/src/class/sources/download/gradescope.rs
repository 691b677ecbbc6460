//! Gradescope's export: `submission_N/` for each submission, and a file that says whose each is.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use jiff::Timestamp;
use serde::Deserialize;

use super::{Found, Timing};
use crate::class::sources::Origin;
use crate::submission::bundle::Packed;
use crate::support::error::{Error, Result};
use crate::support::yaml;

pub const METADATA: &str = "submission_metadata.yml";
const MAX_METADATA_BYTES: u64 = 4 << 30;
/// Of what is left without the earlier submissions and the autograder's output.
const MAX_KEPT_BYTES: usize = 8 << 20;

#[derive(Deserialize)]
struct Submission {
    #[serde(rename = ":submitters")]
    submitters: Option<Vec<Submitter>>,
    #[serde(rename = ":created_at")]
    created_at: Option<String>,
}

#[derive(Deserialize)]
struct Submitter {
    #[serde(rename = ":name")]
    name: Option<String>,
    #[serde(rename = ":sid")]
    sid: Option<String>,
    #[serde(rename = ":email")]
    email: Option<String>,
}

fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().map(str::trim).filter(|it| !it.is_empty())
}

/// The file less `:results` and `:history`. Those are nearly all of it and hold what students' programs printed, which must
/// neither fill our memory nor make the file unreadable for the whole class.
fn without_output(file: impl Read) -> io::Result<String> {
    let (mut file, mut kept, mut line) = (BufReader::new(file), String::new(), Vec::new());
    let mut dropped_at = None;
    while (&mut file).take(1 << 16).read_until(b'\n', &mut line)? > 0 {
        if !line.ends_with(b"\n") {
            file.skip_until(b'\n')?;
        }
        let text = String::from_utf8_lossy(&line);
        let (text, content) = (text.trim_end(), text.trim_start_matches(' ').trim_end());
        let indent = text.len() - content.len();
        // A quote that closes a text stands in the first column.
        let goes_on = |at| {
            indent > at
                || indent == at && content.starts_with('-')
                || ["", "'", "\""].contains(&content)
        };
        if !dropped_at.is_some_and(goes_on) {
            let key = content.trim_start_matches(['\'', '"']);
            dropped_at =
                (key.starts_with(":results") || key.starts_with(":history")).then_some(indent);
            if dropped_at.is_none() && text != "..." {
                kept.extend([text.trim_start_matches('\u{feff}'), "\n"]);
            }
        }
        if kept.len() > MAX_KEPT_BYTES {
            break;
        }
        line.clear();
    }
    Ok(kept)
}

/// Ruby writes `2026-03-02 09:15:07.123456000 Z`.
fn instant(written: &str) -> Option<Timestamp> {
    let compact = written.replace(" UTC", "Z").replace(" Z", "Z");
    compact.replace(" +", "+").replace(" -", "-").parse().ok()
}

fn metadata(file: &Packed) -> Result<BTreeMap<String, Submission>> {
    let too_large = || Error::Invalid(format!("{METADATA} is too large"));
    if file.size() > MAX_METADATA_BYTES {
        return Err(too_large());
    }
    match file.read(|file| without_output(file))? {
        text if text.len() > MAX_KEPT_BYTES => Err(too_large()),
        text => yaml::parse(Path::new(METADATA), &text),
    }
}

pub fn read(files: &[Packed]) -> Result<Found> {
    let (mut found, mut submissions) = (Found::default(), BTreeMap::new());
    let mut folders: BTreeMap<&str, Vec<Packed>> = BTreeMap::new();
    for file in files {
        match file.name().split_once('/') {
            None if file.name() == METADATA => submissions = metadata(file)?,
            Some((folder, own)) => folders.entry(folder).or_default().push(file.renamed(own)),
            None => folders.entry(file.name()).or_default().push(file.clone()),
        }
    }
    let mut emails: HashMap<&str, Vec<_>> = HashMap::new();
    for person in submissions
        .values()
        .flat_map(|it| it.submitters.iter().flatten())
    {
        emails
            .entry(given(&person.sid).unwrap_or_default())
            .or_default()
            .push(given(&person.email));
    }
    // Students type their own ids, so two may have the same.
    let is_personal = |sid: &&str| emails[sid].iter().all(|email| *email == emails[sid][0]);

    let time = |submission: &Submission| instant(given(&submission.created_at)?);
    let mut newest_first: Vec<_> = submissions.iter().collect();
    newest_first.sort_by_key(|(_, submission)| std::cmp::Reverse(time(submission)));
    let mut taken = HashMap::new();
    for (folder, submission) in newest_first {
        let mut members = Vec::new();
        for (place, person) in submission.submitters.iter().flatten().enumerate() {
            let id = given(&person.sid)
                .filter(is_personal)
                .or(given(&person.email));
            let id = id.map_or_else(|| format!("{folder}.{}", place + 1), String::from);
            let name = given(&person.name).unwrap_or(&id).to_owned();
            if let Some(sid) = given(&person.sid).filter(|sid| *sid != id) {
                found.notes.push(format!(
                    "{name} shares the id {sid} with another student, and so is listed as {id}"
                ));
            }
            match taken.get(&id) {
                Some(newer) => found.notes.push(format!(
                    "{name} is in {folder} and in the newer {newer}, which counts"
                )),
                None => {
                    taken.insert(id.clone(), folder);
                    found
                        .timing
                        .extend(time(submission).map(|time| (id.clone(), Timing::HandedIn(time))));
                    members.push((name, id));
                }
            }
        }
        if !members.is_empty() {
            let missing = || Origin::Missing(format!("The download has no files in {folder}."));
            found.add(
                members,
                folders
                    .remove(&**folder)
                    .map_or_else(missing, Origin::Packed),
            );
        }
    }
    folders.into_keys().for_each(|name| found.stray(name));
    Ok(found)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn rubys_times_are_read() {
        for written in [
            "2026-03-02 09:15:07.000000000 Z",
            "2026-03-02 01:15:07.000000000 -08:00",
            "2026-03-02T09:15:07Z",
        ] {
            assert_eq!(
                instant(written).unwrap().to_string(),
                "2026-03-02T09:15:07Z"
            );
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn output_is_dropped_whatever_it_says(lines in prop::collection::vec("(submission_2:|:submitters:|- |\\.\\.\\.|[\\x00-\\x09'\"*&{é])*", 0..6)) {
            let (first, second) = ("---\nsubmission_1:\n", "  :submitters:\n  - :name: A\n");
            let output: String = lines.iter().map(|line| format!("      {line}\n\n")).collect();
            let whole = format!("{first}  :results:\n    output: '\n{output}'\n  :history:\n  - :submitters: []\n{second}...\n");
            prop_assert_eq!(without_output(whole.as_bytes()).unwrap(), format!("{first}{second}"));
        }
    }
}
