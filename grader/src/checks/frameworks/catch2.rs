//! Catch2, versions 2 and 3, by its XML reporter. That is read line by line, since `printf` writes into the middle of it.

use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;

use super::steering::owned;
use super::watch::keep;
use super::{Event, Framework, Outcome, Reader, Steering, Verdict};
use crate::checks::ending::pattern;
use crate::support::error::{Error, Result};

/// Staff's options that would redirect the report, or end it early.
const REPLACED: [&str; 8] = [
    "-r",
    "--reporter",
    "-o",
    "--out",
    "-a",
    "--abort",
    "-x",
    "--abortx",
];
const TAKES_VALUE: &str = "-r --reporter -o --out -x --abortx -f --input-file -n --name -w --warn -d --durations -D \
    --min-duration -c --section -v --verbosity --order --rng-seed --use-colour --colour-mode --benchmark-samples \
    --benchmark-resamples --benchmark-confidence-interval --benchmark-warmup-time";

pub struct Catch2;

impl Framework for Catch2 {
    fn steer(&self, steering: &mut Steering) -> Result<()> {
        let names = steering
            .chosen
            .map(|ids| Vec::from_iter(ids.iter().map(|id| literal(id))).join(","));
        let is_built = |path: &str| {
            path.contains('/')
                && !path.starts_with('/')
                && !path.ends_with(".sh")
                && path != "./configure"
        };
        if steering.rewrite(|words| is_built(words[0]).then(|| steered(words, names.as_deref()))) {
            return Ok(());
        }
        Err(Error::Fault(
            "`run` must start the program with Catch2's tests itself, as in ./tests, so that grader can add options to it".into(),
        ))
    }

    fn reader(&self) -> Box<dyn Reader> {
        Box::<Report>::default()
    }

    /// `run` may compile the tests, which takes long with Catch2's one header.
    fn start_up(&self) -> Duration {
        Duration::from_secs(30)
    }
}

/// In quotes, since a leading dash would make it an option.
fn literal(name: &str) -> String {
    static SPECIAL: LazyLock<Regex> = LazyLock::new(|| pattern(r#"[\\,\[\]"~*]"#));
    format!("\"{}\"", SPECIAL.replace_all(name, r"\$0"))
}

/// Catch2 would mix staff's choice of cases with ours, so ours takes its place.
fn steered(words: &[&str], names: Option<&str>) -> Vec<String> {
    let (mut kept, mut rest) = (vec![words[0]], words[1..].iter().copied());
    while let Some(word) = rest.next() {
        let option = word.split(['=', ':']).next().unwrap_or(word);
        let value = TAKES_VALUE
            .split(' ')
            .any(|it| it == word)
            .then(|| rest.next());
        let is_choice = !word.starts_with('-') || ["-f", "--input-file"].contains(&option);
        if !(REPLACED.contains(&option) || is_choice && names.is_some()) {
            kept.extend([word].into_iter().chain(value.flatten()));
        }
    }
    // Version 3 shuffles the cases by default.
    if !kept.iter().any(|word| word.starts_with("--order")) {
        kept.extend(["--order", "decl"]);
    }
    kept.extend(["--reporter", "xml"].into_iter().chain(names));
    owned(&kept)
}

struct Tag<'a> {
    before: &'a str,
    /// With its slash, if it closes an element.
    name: &'a str,
    attributes: &'a str,
    after: &'a str,
}

impl<'a> Tag<'a> {
    fn find(line: &'a str) -> Option<Self> {
        static TAG: LazyLock<Regex> = LazyLock::new(|| {
            pattern(concat!(
                r"^(.*?) *<(/?(?:Catch|Catch2TestRun|Group|TestCase|Section|Expression|Original|Expanded|Exception|Failure|Skip|",
                r#"Info|Warning|FatalErrorCondition|StdOut|StdErr|OverallResult\w*)|\?xml)((?: [\w-]+="[^"]*")*)[/?]?>(.*)$"#
            ))
        });
        let [before, name, attributes, after] = TAG.captures(line)?.extract().1;
        Some(Self {
            before,
            name,
            attributes,
            after,
        })
    }

    fn get(&self, attribute: &str) -> String {
        let rest = self
            .attributes
            .split_once(&format!(" {attribute}=\""))
            .unwrap_or_default()
            .1;
        unescaped(rest.split('"').next().unwrap_or_default())
    }
}

fn unescaped(xml: &str) -> String {
    quick_xml::escape::unescape(xml).map_or_else(|_| xml.into(), Into::into)
}

#[derive(Default)]
struct Report {
    running: Option<String>,
    outcome: Outcome,
    /// Of the element that is open, if it is one that holds text.
    text: Option<String>,
    /// Of the assertion that is being reported, if it failed.
    failed_macro: Option<String>,
    place: String,
    /// The assertion as it is written, and then with its values.
    assertion: String,
    /// The program is about to die of a signal, which the driver explains better.
    is_dying: bool,
}

impl Report {
    fn fail(&mut self, message: String) {
        keep(
            &mut self.outcome.details,
            &format!("{}: {message}\n", self.place),
        );
        if self.outcome.message.is_empty() {
            self.outcome.message = message.split_whitespace().collect::<Vec<_>>().join(" ");
        }
    }

    fn take(&mut self, tag: &Tag) -> Option<Event> {
        let text = self.text.take().unwrap_or_default();
        let said = text.trim();
        if ["Expression", "Exception", "Failure"].contains(&tag.name) {
            self.place = format!("{}:{}", tag.get("filename"), tag.get("line"));
        }
        if [
            "Original",
            "Expanded",
            "Exception",
            "Failure",
            "Skip",
            "Info",
            "Warning",
            "FatalErrorCondition",
            "StdOut",
            "StdErr",
        ]
        .contains(&tag.name)
        {
            self.text = Some(String::new());
        }
        match tag.name {
            "TestCase" => {
                *self = Self {
                    running: Some(tag.get("name")),
                    ..Self::default()
                };
                return Some(Event::start(&tag.get("name")));
            }
            "Expression" => {
                self.failed_macro = (tag.get("success") == "false").then(|| tag.get("type"))
            }
            "/Original" => self.assertion = said.into(),
            "/Expanded" => {
                let values = (said != self.assertion).then(|| format!(": {said}"));
                let name = self.failed_macro.as_deref()?;
                self.assertion = format!(
                    "{name}({}) failed{}",
                    self.assertion,
                    values.unwrap_or_default()
                );
            }
            "/Expression" if self.failed_macro.is_some() => {
                self.failed_macro = None;
                self.fail(self.assertion.clone());
            }
            "/Exception" => {
                self.failed_macro = None;
                self.fail(format!("An exception was thrown: {said}"));
            }
            "/Failure" => self.fail(said.into()),
            "/Info" | "/Warning" | "/Skip" => keep(&mut self.outcome.details, &format!("{said}\n")),
            "/StdOut" | "/StdErr" => return Some(Event::printed(said)),
            "FatalErrorCondition" => self.is_dying = true,
            "OverallResult" => {
                self.outcome.verdict =
                    match (tag.get("success").as_str(), tag.get("skips").as_str()) {
                        ("true", "" | "0") => Verdict::Passed,
                        ("true", _) => Verdict::Skipped,
                        _ => Verdict::Failed,
                    }
            }
            "/TestCase" if !self.is_dying => {
                return Some(Event::End(
                    self.running.take()?,
                    std::mem::take(&mut self.outcome),
                ));
            }
            _ => (),
        }
        None
    }
}

impl Reader for Report {
    fn line(&mut self, line: &str) -> Vec<Event> {
        match (Tag::find(line), &mut self.text) {
            (Some(tag), _) => {
                let printed = |text: &str| (!text.is_empty()).then(|| Event::printed(text));
                [printed(tag.before), self.take(&tag), printed(tag.after)]
                    .into_iter()
                    .flatten()
                    .collect()
            }
            (None, Some(text)) => {
                keep(text, &(unescaped(line) + "\n"));
                Vec::new()
            }
            (None, None) => Vec::from_iter((!line.is_empty()).then(|| Event::printed(line))),
        }
    }

    fn unfinished(&mut self, line: &str) -> Vec<Event> {
        let tag = Tag::find(line).filter(|tag| tag.name == "TestCase");
        Vec::from_iter(tag.map(|tag| Event::start(&tag.get("name"))))
    }
}
