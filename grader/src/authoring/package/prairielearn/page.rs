//! `question.html`. Its upload element takes files without folders, by exact names or by Python's `fnmatch`.

use crate::authoring::package::needs::is_among;
use crate::model::assignment::{Assignment, Part};
use crate::support::pattern::{Pattern, Piece, pieces};
use crate::support::text;

/// Without an ending, any other name may be a folder's.
const PLAIN_FILES: &str = "makefile gnumakefile readme license authors dockerfile";

/// What the upload element takes.
#[derive(Default)]
pub struct Uploads {
    required: Vec<String>,
    optional: Vec<String>,
    patterns: Vec<String>,
    /// Those of `[submission]`'s patterns that ask for a folder, or may.
    folders: Vec<String>,
}

impl Uploads {
    pub fn of(assignment: &Assignment) -> Self {
        let mut uploads = Self::default();
        for part in &assignment.parts {
            let rules = &part.submission;
            if rules.required.is_empty() && rules.optional.is_empty() {
                add(&mut uploads.patterns, "*");
            }
            for pattern in &rules.required {
                uploads.add_pattern(pattern, !rules.goes_on, part);
            }
            for pattern in &rules.optional {
                uploads.add_pattern(pattern, false, part);
            }
        }
        // The grader unpacks a zip, and names what is missing. The element would demand each file beside the zip.
        if !uploads.folders.is_empty() {
            add(&mut uploads.patterns, "*.zip");
            for name in std::mem::take(&mut uploads.required) {
                add(&mut uploads.optional, &name);
            }
        }
        uploads.optional.retain(|it| !uploads.required.contains(it));
        uploads
    }

    fn add_pattern(&mut self, pattern: &Pattern, is_required: bool, part: &Part) {
        if pattern.is_plain() {
            let path = &pattern.text;
            let is_folder = is_folder(path, part);
            if is_folder != Some(false) || path.contains('/') {
                add(&mut self.folders, path);
            }
            if is_folder != Some(true) {
                self.add_name(last_name(path), is_required);
            }
            return;
        }
        let Some(alternatives) = pattern.alternatives() else {
            return add(&mut self.patterns, "*");
        };
        for path in &alternatives {
            let name = last_name(path);
            if name != path.trim_start_matches("**/") {
                add(&mut self.folders, &pattern.text);
            }
            let pieces = pieces(name);
            match pieces.iter().map(Piece::letter).collect::<Option<String>>() {
                // Any one of the alternatives satisfies the pattern.
                Some(name) => self.add_name(&name, is_required && alternatives.len() == 1),
                None => add(&mut self.patterns, &as_fnmatch(&pieces)),
            }
        }
    }

    fn add_name(&mut self, name: &str, is_required: bool) {
        match is_required {
            true => add(&mut self.required, name),
            false => add(&mut self.optional, name),
        }
    }

    pub fn note(&self) -> Option<String> {
        (!self.folders.is_empty()).then(|| {
            format!(
                "Uploads have no folders, so for {} students must upload a zip of their work. Say so in question.html, \
                 and keep *.zip in its optional-file-patterns, or use a workspace or a pl-file-editor.",
                text::list(&self.folders)
            )
        })
    }

    pub fn page(&self, assignment: &Assignment) -> String {
        let lists = [
            ("file-names", &self.required),
            ("optional-file-names", &self.optional),
            ("optional-file-patterns", &self.patterns),
        ];
        let item = |name: &String| as_text(&name.replace('\\', r"\\").replace(',', r"\,"));
        let attributes: String = lists
            .iter()
            .filter(|(_, names)| !names.is_empty())
            .map(|(attribute, names)| {
                let items = Vec::from_iter(names.iter().map(item));
                format!(" {attribute}=\"{}\"", items.join(","))
            })
            .collect();
        format!(
            "<pl-question-panel>\n  <p>{}</p>\n  <pl-file-upload{attributes}></pl-file-upload>\n</pl-question-panel>\n\n\
             <pl-submission-panel>\n  <pl-external-grader-results></pl-external-grader-results>\n  \
             <pl-file-preview></pl-file-preview>\n</pl-submission-panel>\n",
            as_text(assignment.message.as_ref().unwrap_or(&assignment.name))
        )
    }
}

fn add(list: &mut Vec<String>, name: &str) {
    if !name.is_empty() && !list.iter().any(|known| known == name) {
        list.push(name.into());
    }
}

fn last_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// `None` if neither the reference nor the name tells.
fn is_folder(path: &str, part: &Part) -> Option<bool> {
    let in_reference = part.reference.as_ref().map(|folder| folder.join(path));
    let name = last_name(path).to_lowercase();
    match in_reference.filter(|path| path.exists()) {
        Some(path) => Some(path.is_dir()),
        None => (name.contains('.') || is_among(&name, PLAIN_FILES)).then_some(false),
    }
}

/// `fnmatch` has no backslash, and only `!` negates a class.
fn as_fnmatch(pieces: &[Piece]) -> String {
    let mut text = String::new();
    for piece in pieces {
        match piece {
            Piece::Letter(letter @ ('*' | '?' | '[')) => text += &format!("[{letter}]"),
            Piece::Sign('*') if text.ends_with('*') => {}
            Piece::Letter(letter) | Piece::Sign(letter) => text.push(*letter),
            Piece::Class(class) => match class.strip_prefix("[^") {
                Some(rest) => text += &format!("[!{rest}"),
                None => text += class,
            },
        }
    }
    text
}

/// The page is a Mustache template as well as HTML.
fn as_text(text: &str) -> String {
    text.chars()
        .map(|c| {
            if "&<>\"{}".contains(c) {
                format!("&#{};", c as u32)
            } else {
                c.into()
            }
        })
        .collect()
}
