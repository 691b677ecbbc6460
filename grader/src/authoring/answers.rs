//! Finds the expected output of tests that are not visible in the files that students' code can read.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use aho_corasick::AhoCorasick;
use sha2::{Digest, Sha256};

use crate::checks::step::blank;
use crate::model::assignment::{Assignment, staff_files};
use crate::model::results::Visibility;
use crate::model::test::{Comparison, Content};
use crate::support::error::{Context, Result};
use crate::support::files::unix_text;
use crate::support::text;

/// Files are searched for so much of each answer's start, all at once, and only then for a whole one.
const HEAD: usize = 64;
/// A larger file, or one of a tool's, is read only if it is about as large as an answer.
const SEARCHED_BYTES: u64 = 64 << 20;
/// So many entries of a tool's `ro` folder are looked at.
const TOOL_ENTRIES: usize = 20_000;
const SHOWN_FILES: usize = 20;

struct Answer<'a> {
    test: String,
    content: &'a Content,
}

/// Each readable file that holds an answer, and the tests whose answer it is.
type Findings = BTreeMap<PathBuf, BTreeSet<String>>;

pub fn warnings(assignment: &Assignment) -> Result<Vec<String>> {
    let (open, secret) = (answers(assignment, true), answers(assignment, false));
    if secret.is_empty() {
        return Ok(Vec::new());
    }
    let (files, folders) = readable(assignment)?;
    let mut found = copies(&secret, &open, &files)?;
    for answer in &secret {
        if let Content::File(path) | Content::WindowsFile(path) = answer.content
            && let Ok(path) = path.canonicalize()
            && answer.content.size() > 0
            && (files.contains_key(&path) || folders.iter().any(|it| path.starts_with(it)))
        {
            found.entry(path).or_default().insert(answer.test.clone());
        }
    }
    let warning = |(path, tests): (&PathBuf, &BTreeSet<String>)| {
        let path = path.strip_prefix(&assignment.dir).unwrap_or(path);
        format!(
            "students' code can read {}, which holds the expected output of {}. Keep hidden tests' answers out of `supplied` and `ro`",
            text::one_line(path.display().to_string()),
            text::list(&Vec::from_iter(tests))
        )
    };
    let more = (found.len() > SHOWN_FILES).then(|| {
        format!(
            "students' code can read hidden tests' answers in {} files in all",
            found.len()
        )
    });
    Ok(found
        .iter()
        .take(SHOWN_FILES)
        .map(warning)
        .chain(more)
        .collect())
}

fn answers(assignment: &Assignment, visible: bool) -> Vec<Answer<'_>> {
    let mut answers = Vec::new();
    for part in &assignment.parts {
        let tests = part.steps().flat_map(|step| &step.tests);
        for test in tests.filter(|test| (test.visibility == Visibility::Visible) == visible) {
            answers.extend(test.expected.iter().map(|(_, content)| Answer {
                test: format!("\"{}\"", blank(test, part).name),
                content,
            }));
        }
    }
    answers
}

/// The files that some command can read, each with whether it is the assignment's own, and the `ro` paths.
fn readable(assignment: &Assignment) -> Result<(BTreeMap<PathBuf, bool>, BTreeSet<PathBuf>)> {
    let (mut files, mut folders) = (BTreeMap::new(), BTreeSet::new());
    for part in &assignment.parts {
        let supplied = part
            .jobs
            .iter()
            .flat_map(|job| &job.supplied)
            .chain(&part.supplied);
        let distinct: BTreeMap<_, _> = supplied.map(|it| (&it.from, it.clone())).collect();
        for (_, path) in staff_files(&Vec::from_iter(distinct.into_values()))? {
            files.extend(path.canonicalize().map(|path| (path, true)));
        }
        let of_build = part.build.iter().map(|build| &build.options);
        let options = part.steps().map(|step| &step.options).chain(of_build);
        folders.extend(
            options
                .flat_map(|it| &it.ro)
                .flat_map(|path| path.canonicalize()),
        );
    }
    for folder in &folders {
        let is_own = folder.starts_with(&assignment.dir);
        // The assignment stays hidden inside a folder that is shown.
        let walk = walkdir::WalkDir::new(folder).into_iter();
        let entries = walk
            .filter_entry(|entry| entry.path() != assignment.dir)
            .flatten();
        for entry in entries.take(if is_own { usize::MAX } else { TOOL_ENTRIES }) {
            if entry.file_type().is_file() {
                files.entry(entry.into_path()).or_insert(is_own);
            }
        }
    }
    folders.retain(|folder| !assignment.dir.starts_with(folder));
    Ok((files, folders))
}

/// Without what an editor may change: line endings, and whitespace at both ends.
fn essence(bytes: Vec<u8>) -> Vec<u8> {
    unix_text(bytes).trim_ascii().to_vec()
}

fn text_of(answer: &Answer) -> Result<Vec<u8>> {
    Ok(essence(
        Comparison::default().expected(answer.content)?.into_owned(),
    ))
}

fn copies(secret: &[Answer], open: &[Answer], files: &BTreeMap<PathBuf, bool>) -> Result<Findings> {
    // What a visible test shows anyway, such as `yes`, gives nothing away.
    let known = open
        .iter()
        .map(|answer| Ok(Sha256::digest(text_of(answer)?).to_vec()));
    let known: BTreeSet<_> = known.collect::<Result<_>>()?;
    let mut whole: BTreeMap<Vec<u8>, Vec<&Answer>> = BTreeMap::new();
    let mut heads: BTreeMap<Vec<u8>, Vec<&Answer>> = BTreeMap::new();
    for answer in secret {
        let text = text_of(answer)?;
        let digest = Sha256::digest(&text).to_vec();
        if !text.is_empty() && !known.contains(&digest) {
            whole.entry(digest).or_default().push(answer);
            if is_distinctive(&text) {
                heads
                    .entry(text[..text.len().min(HEAD)].into())
                    .or_default()
                    .push(answer);
            }
        }
    }
    let sizes: BTreeSet<u64> = secret.iter().map(|answer| answer.content.size()).collect();
    let searcher = AhoCorasick::new(heads.keys()).or_fault("cannot search for the answers")?;
    let heads: Vec<_> = heads.into_values().collect();

    let mut found = Findings::new();
    for (path, is_own) in files {
        let is_worth_reading = |size: u64| {
            (*is_own && size <= SEARCHED_BYTES)
                || sizes
                    .range(size.saturating_sub(2)..=size + 2)
                    .next()
                    .is_some()
        };
        let Some(text) = read(path, is_worth_reading) else {
            continue;
        };
        let mut held = whole
            .get(&Sha256::digest(&text)[..])
            .cloned()
            .unwrap_or_default();
        if held.is_empty() {
            let seen: BTreeSet<_> = searcher
                .find_overlapping_iter(&text)
                .map(|it| it.pattern())
                .collect();
            for answer in seen.into_iter().flat_map(|head| &heads[head.as_usize()]) {
                held.extend(stands_in(&text_of(answer)?, &text).then_some(*answer));
            }
        }
        for answer in held {
            found
                .entry(path.clone())
                .or_default()
                .insert(answer.test.clone());
        }
    }
    Ok(found)
}

fn read(path: &Path, is_worth_reading: impl Fn(u64) -> bool) -> Option<Vec<u8>> {
    let file = path.metadata().ok()?;
    (file.is_file() && is_worth_reading(file.len())).then(|| fs::read(path).ok().map(essence))?
}

/// Whether it is unlikely to be part of a larger file by chance, as `0` or `error` would be.
fn is_distinctive(answer: &[u8]) -> bool {
    answer.len() >= 12 || (answer.len() >= 5 && answer.iter().any(u8::is_ascii_digit))
}

/// Whether `answer` is in `text`, and not as a part of longer words or numbers.
fn stands_in(answer: &[u8], text: &[u8]) -> bool {
    let ends_word = |byte: Option<&u8>| !byte.is_some_and(u8::is_ascii_alphanumeric);
    memchr::memmem::find_iter(text, answer)
        .any(|at| ends_word(text[..at].last()) && ends_word(text.get(at + answer.len())))
}
