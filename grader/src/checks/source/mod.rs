//! `[[source]]`: rules on what C and C++ files include, use and define.
//!
//! The compiler and the parser both read the student's text, so both run in the sandbox: `grader` starts itself there,
//! with an [`Inspection`] on stdin.

mod compiler;
mod headers;
pub mod inspect;
mod syntax;

use std::path::Path;

use runner::{Request, Size, Status};
use serde::{Deserialize, Serialize};

use super::{Problem, Verdict};
use crate::model::assignment::{Part, Source, staff_files};
use crate::model::test::Content;
use crate::process::sandbox::{Sandbox, Stop};
use crate::support::code_spans::code;
use crate::support::error::{Context, Error};
use crate::support::pattern::Pattern;
use crate::support::shell;
use crate::support::text;

const CPP_EXTENSIONS: [&str; 8] = ["cpp", "cc", "cxx", "c++", "C", "hpp", "hh", "hxx"];
const SHOWN_FINDINGS: usize = 10;

#[derive(Debug, Serialize, Deserialize)]
pub struct Inspection {
    files: Vec<String>,
    /// Staff's files, to which the rules do not apply.
    supplied: Vec<String>,
    /// Where to look for a header that the flags do not lead to.
    header_folders: Vec<String>,
    headers_are_cpp: bool,
    compiler: Option<String>,
    flags: Vec<String>,
    banned_includes: Vec<String>,
    allowed_includes: Option<Vec<String>>,
    banned_functions: Vec<String>,
    required_functions: Vec<String>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// Without its full stop.
    sentence: String,
    /// The line that it is about, or the compiler's words.
    detail: String,
}

fn has_extension(name: &str, extensions: &[&str]) -> bool {
    Path::new(name)
        .extension()
        .is_some_and(|own| extensions.iter().any(|other| own == *other))
}

/// `dir` holds the student's `files` as they were handed in, among the built ones.
pub fn check(
    rule: &Source,
    part: &Part,
    dir: &Path,
    files: &[String],
    sandbox: &Sandbox,
) -> Result<Verdict, Stop> {
    let inspection = plan(rule, part, files)?;
    if inspection.files.is_empty() {
        let which = if rule.files.is_empty() {
            "C or C++ file".into()
        } else {
            rule.files.join(" or ")
        };
        return Ok(Err(Problem::new(format!(
            "The submission has no {which} to check."
        ))));
    }
    let grader = std::env::current_exe().or_fault("cannot find grader's own file")?;
    let mut request = Request::new([grader.as_os_str(), "inspect-source".as_ref()]);
    let mut options = part
        .build
        .as_ref()
        .map(|build| build.options.access())
        .unwrap_or_default();
    options.limits.memory = Some(Size(Some(1 << 30)));
    sandbox.confine(&mut request, &options, dir);
    request.ro.push(grader);
    let input = Content::Text(
        serde_json::to_string(&inspection).or_fault("cannot describe a source rule")?,
    );
    let mut findings: Vec<Finding> = sandbox.run(request, Some(&input), |report| match report.status {
        Status::Exited if report.exit_code == Some(0) => {
            serde_json::from_slice(&report.stdout.0).or_fault("inspect-source")
        }
        Status::Exited | Status::StartFailed => Err(Error::Fault(format!("{}{}", report.stderr, report.message))),
        _ => {
            let sentence = "The source is too large, too deeply nested or too slow to compile, so it cannot be checked";
            Ok(vec![Finding { sentence: sentence.into(), detail: String::new() }])
        }
    })??;

    // The marks of code spans are this process's own, so the one in the sandbox could not set them.
    for wanted in &rule.required_functions {
        for (start, end) in [
            ("The function ", " is not defined"),
            (" other types than ", ""),
        ] {
            for Finding { sentence, .. } in &mut findings {
                if let Some(rest) = sentence.strip_suffix(&format!("{start}`{wanted}`{end}")) {
                    *sentence = format!("{rest}{start}{}{end}", code(wanted));
                }
            }
        }
    }
    let Some(first) = findings.first() else {
        return Ok(Ok(()));
    };
    let more = if findings.len() > 1 {
        format!(" ({} in all)", text::count(findings.len(), "problem"))
    } else {
        String::new()
    };
    let mut problem = Problem::new(format!("{}{more}.", first.sentence));
    for finding in findings.iter().take(SHOWN_FINDINGS) {
        match finding.detail.as_str() {
            "" if findings.len() == 1 => {}
            "" => problem
                .feedback
                .prose("", &format!("{}.", finding.sentence)),
            detail => problem.feedback.code(&finding.sentence, detail, 15),
        }
    }
    problem.feedback.hint(rule.hint.as_deref());
    Ok(Err(problem))
}

fn plan(rule: &Source, part: &Part, files: &[String]) -> crate::support::error::Result<Inspection> {
    let patterns: Result<Vec<_>, _> = rule.files.iter().map(|text| Pattern::new(text)).collect();
    let patterns = patterns.or_invalid("files")?;
    let is_source =
        |name: &str| has_extension(name, &["c", "h"]) || has_extension(name, &CPP_EXTENSIONS);
    let is_chosen = |name: &&String| {
        patterns.iter().any(|it| it.text == **name)
            || (is_source(name)
                && (patterns.is_empty() || patterns.iter().any(|it| it.matches(name))))
    };
    let supplied = staff_files(&part.supplied)?
        .into_iter()
        .map(|(to, _)| to.display().to_string());
    let supplied: Vec<String> = supplied.filter(|name| !files.contains(name)).collect();
    let all = || files.iter().chain(&supplied);
    let headers = all().filter(|name| has_extension(name, &["h", "hpp", "hh", "hxx"]));
    let folders = headers
        .flat_map(|name| Path::new(name).ancestors().skip(1))
        .map(|dir| format!("./{}", dir.display()));
    Ok(Inspection {
        files: files.iter().filter(is_chosen).cloned().collect(),
        header_folders: folders
            .collect::<std::collections::BTreeSet<_>>()
            .into_iter()
            .take(100)
            .collect(),
        headers_are_cpp: all().any(|name| has_extension(name, &CPP_EXTENSIONS)),
        supplied,
        compiler: rule.compiler.clone(),
        flags: rule.flags.clone().unwrap_or_else(|| {
            part.build
                .iter()
                .flat_map(|build| preprocessor_flags(&build.run))
                .collect()
        }),
        banned_includes: rule.banned_includes.clone(),
        allowed_includes: rule.allowed_includes.clone(),
        banned_functions: rule.banned_functions.clone(),
        required_functions: rule.required_functions.clone(),
    })
}

/// The options of a build command that change what the compiler reads.
fn preprocessor_flags(command: &str) -> Vec<String> {
    let mut words = shell::read(command)
        .calls
        .into_iter()
        .flat_map(|call| call.words)
        .map(|word| word.text);
    let mut flags = Vec::new();
    while let Some(word) = words.next() {
        if ["-D", "-U", "-I"].contains(&word.as_str()) {
            flags.extend(words.next().map(|value| word + &value));
        } else if ["-D", "-U", "-I", "-std="]
            .iter()
            .any(|option| word.starts_with(option))
        {
            flags.push(word);
        }
    }
    flags.retain(|flag| !flag.contains(['$', '`']) && !flag.starts_with("-DCMAKE_"));
    flags
}
