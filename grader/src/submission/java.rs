//! A `package` line that an IDE wrote, and that staff's `java Main` does not expect.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::entry::{Files, Texts, texts};
use super::wanted::Wanted;
use super::{names, note_on};
use crate::support::code_spans::code;
use crate::support::text;

const MAX_PACKAGES: usize = 20;

#[derive(Default)]
pub struct Packages {
    /// The files whose line is to be blanked.
    pub ignored: BTreeSet<String>,
    pub notes: Vec<String>,
}

struct Declaration {
    name: String,
    span: Range<usize>,
    line: usize,
}

fn declaration(source: &[u8]) -> Option<Declaration> {
    static PACKAGE: LazyLock<Regex> = LazyLock::new(|| {
        let comment = r"//[^\n]*\n|/\*[^*]*\*+(?:[^/*][^*]*\*+)*/";
        Regex::new(&format!(
            r"(?-u)\A(?:\s|{comment})*(package\s+([\w.\x80-\xff]+)\s*;)"
        ))
        .expect("the pattern is valid")
    });
    let found = PACKAGE.captures(source)?;
    let span = found.get(1)?.range();
    Some(Declaration {
        name: String::from_utf8_lossy(&found[2]).into(),
        line: 1 + memchr::memchr_iter(b'\n', &source[..span.start]).count(),
        span,
    })
}

/// Turns the declaration into spaces, so that the compiler's line numbers stay right.
pub fn blank_package(source: &mut [u8]) {
    if let Some(Declaration { span, .. }) = declaration(source) {
        let visible = source[span]
            .iter_mut()
            .filter(|it| !it.is_ascii_whitespace());
        visible.for_each(|byte| *byte = b' ');
    }
}

pub fn packages(files: &Files, wanted: &Wanted) -> Packages {
    let is_own_java = |name: &String| {
        name.ends_with(".java")
            && (wanted.rules.replaces_supplied || !wanted.supplied.contains_key(name))
    };
    let mut packages = Packages::default();
    if !files.keys().any(is_own_java) {
        return packages;
    }
    let (own, reference) = (texts(files), texts(&wanted.reference));
    let declared: Vec<(&String, Option<Declaration>)> = (own.iter())
        .filter(|(name, _)| is_own_java(name))
        .map(|(name, text)| (name, declaration(text.as_bytes())))
        .collect();
    let in_reference = |name: &str| {
        let mut same_name = reference
            .iter()
            .filter(|(it, _)| names::base(it) == names::base(name));
        let (_, text) = same_name.next()?;
        Some(declaration(text.as_bytes()).map(|it| it.name))
    };
    let shown = |name: &str, it: &Declaration| {
        format!(
            "{} at {name}:{}",
            code(format_args!("package {};", it.name)),
            it.line
        )
    };

    let all: BTreeSet<&String> = declared
        .iter()
        .flat_map(|it| &it.1)
        .map(|it| &it.name)
        .collect();
    let (mut ignored, mut kept) = (Vec::new(), Vec::new());
    for package in all.into_iter().take(MAX_PACKAGES) {
        let members = || {
            let all = declared
                .iter()
                .filter_map(|(name, it)| Some((*name, it.as_ref()?)));
            all.filter(|(_, it)| it.name == *package)
        };
        let is_expected_bare = |name: &str| match in_reference(name) {
            Some(expected) => expected.is_none(),
            None => wanted.knows(names::stem(name)),
        };
        let staff_know_it = wanted.commands_say(&format!("{package}."))
            || mentions(&wanted.code, package, true)
            || mentions(&reference, package, true);
        if staff_know_it || !members().any(|(name, _)| is_expected_bare(name)) {
            continue;
        }
        // In its own folder, or named by other code, the package may be what makes the program work.
        let folder = format!("/{}/", package.replace('.', "/"));
        let is_in_its_folder = |name: &str| format!("/{}", names::split(name).0).ends_with(&folder);
        let lines = members().map(|(name, it)| shown(name, it));
        if mentions(&own, package, false) || members().any(|(name, _)| is_in_its_folder(name)) {
            kept.extend(lines);
        } else {
            ignored.extend(lines);
            packages
                .ignored
                .extend(members().map(|(name, _)| name.clone()));
        }
    }
    packages.notes.extend(note_on(
        "The tests expect classes that are in no package, so the grader ignored",
        &ignored,
    ));
    packages.notes.extend(note_on(
        "The tests expect classes that are in no package. If yours are not found, remove",
        &kept,
    ));
    let misplaced = declared.iter().filter_map(|(name, own)| {
        let expected = in_reference(name)??;
        let found = match own {
            Some(own) if own.name == expected => return None,
            Some(own) => format!("found {}", shown(name, own)),
            None => "found no package line".into(),
        };
        let is_used =
            wanted.commands_say(&format!("{expected}.")) || mentions(&wanted.code, &expected, true);
        is_used.then(|| {
            format!(
                "The tests expect {} at the top of {name}, but the grader {found}.",
                code(format_args!("package {expected};"))
            )
        })
    });
    packages
        .notes
        .extend(misplaced.take(5).map(|note| text::brief(note, 400)));
    packages
}

/// Whether any text has a name inside `package`, or, `with_declarations`, is in it.
fn mentions(texts: &Texts, package: &str, with_declarations: bool) -> bool {
    let inside = format!("{package}.");
    texts.values().any(|text| {
        let own = declaration(text.as_bytes());
        let body = text
            .get(own.as_ref().map_or(0, |it| it.span.end)..)
            .unwrap_or(text);
        // `hw1.Main` and `hw1.*`, but not `myhw1.Main`, `hw1.txt` or `hw1.util.List`.
        let names_a_class = |(at, _)| {
            !body[..at].ends_with(|c: char| c.is_alphanumeric() || c == '.')
                && body[at + inside.len()..].starts_with(|c: char| c.is_uppercase() || c == '*')
        };
        with_declarations && own.is_some_and(|it| it.name == package)
            || body.match_indices(&inside).any(names_a_class)
    })
}
