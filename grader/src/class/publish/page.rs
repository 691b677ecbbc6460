//! The pages for staff and for students. What students may not see never reaches their template.

use std::collections::HashMap;
use std::io::{self, Write};

use askama::Template;

use super::failures::{self, Group};
use super::pseudonyms::Pseudonyms;
use super::standing::{Entry, Standing, compare};
use crate::class::record::Tally;
use crate::render::html::with_code;
use crate::support::text;

const BANDS: usize = 10;
const MOST_GROUPS: usize = 100;

#[derive(Clone, Copy)]
pub enum Reader<'a> {
    Staff,
    Students(&'a Pseudonyms<'a>),
}

#[derive(Template)]
#[template(path = "class.html")]
struct Page {
    for_staff: bool,
    updated: String,
    boards: Vec<Board>,
}

struct Board {
    name: String,
    graded: usize,
    median: String,
    rows: Vec<Row>,
    bands: Vec<Bar>,
    tests: Vec<Bar>,
    failures: Vec<Group>,
    /// How many rarer ways to fail are not listed.
    more_failures: usize,
}

struct Row {
    /// Equals share one; errors have none.
    rank: String,
    name: String,
    commit: String,
    passed: String,
    score: String,
    time: String,
    status: &'static str,
    details: String,
}

struct Bar {
    label: String,
    count: usize,
    percent: usize,
    is_hidden: bool,
}

pub fn write(out: &mut dyn Write, standings: &[Standing], reader: Reader) -> io::Result<()> {
    let page = Page {
        for_staff: matches!(reader, Reader::Staff),
        updated: jiff::ZonedDateTime::now().strftime("%F %R %Z").to_string(),
        boards: standings
            .iter()
            .map(|standing| board(standing, reader))
            .collect(),
    };
    page.write_into(out)
}

fn board(standing: &Standing, reader: Reader) -> Board {
    let for_staff = matches!(reader, Reader::Staff);
    let shown = |entry: &Entry| match reader {
        Reader::Staff => {
            let mut tally = entry.tally();
            tally.score = entry.score().unwrap_or(tally.score);
            tally.max_score = entry.max_score().unwrap_or(tally.max_score);
            (tally, text::one_line(entry.label()))
        }
        Reader::Students(pseudonyms) => {
            let name = pseudonyms.of(standing, entry);
            (
                entry.visible_tally(),
                name.unwrap_or_else(|| text::one_line(&entry.name)),
            )
        }
    };
    let mut ranked: Vec<_> = standing
        .entries
        .iter()
        .map(|entry| (entry, shown(entry)))
        .collect();
    let merit = |(entry, (tally, _)): &(&Entry, (Tally, String))| (entry.has_error(), *tally);
    // Ranked anew, since the order would give away hidden tests, and the alphabetical order of real names.
    ranked.sort_by(|one, other| {
        compare(merit(one), merit(other)).then_with(|| one.1.1.cmp(&other.1.1))
    });

    let (mut rows, mut rank) = (Vec::new(), 1);
    for (index, (entry, (tally, name))) in ranked.iter().enumerate() {
        if index > 0 && compare(merit(&ranked[index - 1]), merit(&ranked[index])).is_ne() {
            rank = index + 1;
        }
        let if_any = |text: String| if tally.total > 0 { text } else { String::new() };
        rows.push(Row {
            rank: if entry.has_error() {
                String::new()
            } else {
                rank.to_string()
            },
            name: name.clone(),
            commit: if for_staff {
                format!("{:.7}", entry.commit)
            } else {
                String::new()
            },
            passed: if_any(format!("{} / {}", tally.passed, tally.total)),
            score: match tally.total > 0 || for_staff && entry.has_set_score() {
                true => text::score(tally.score, tally.max_score).join(" / "),
                false => String::new(),
            },
            time: tally
                .runtime()
                .map(|time| format!("{time:.2}"))
                .unwrap_or_default(),
            status: status(entry, for_staff),
            details: if for_staff {
                details(entry)
            } else {
                String::new()
            },
        });
    }
    let graded = ranked
        .iter()
        .filter(|(entry, _)| !entry.has_error())
        .map(|(_, (tally, _))| tally);
    let mut shares: Vec<f64> = graded
        .map(|tally| {
            if tally.max_score > 0.0 {
                tally.score / tally.max_score
            } else {
                0.0
            }
        })
        .collect();
    shares.sort_by(f64::total_cmp);
    let median = shares
        .get(shares.len() / 2)
        .map(|upper| (upper + shares[(shares.len() - 1) / 2]) / 2.0);
    let mut failures =
        failures::groups(ranked.iter().map(|(entry, _)| *entry).filter(|_| for_staff));
    let more_failures = failures.drain(MOST_GROUPS.min(failures.len())..).count();
    Board {
        failures,
        more_failures,
        name: text::one_line(&standing.name),
        graded: shares.len(),
        median: median
            .map(|share| format!("{}%", text::percent(share)))
            .unwrap_or_default(),
        rows,
        bands: bands(&shares),
        tests: pass_rates(standing, for_staff),
    }
}

fn status(entry: &Entry, for_staff: bool) -> &'static str {
    match entry.score() {
        Some(_) if entry.has_set_score() && for_staff => "set by staff",
        _ if entry.parts.iter().any(|part| part.result.is_none()) => "not graded",
        _ if entry.has_error() => "error",
        _ if entry.parts.iter().any(|part| part.problem.is_some()) => "earlier result",
        _ => "",
    }
}

fn details(entry: &Entry) -> String {
    let mut lines = entry.remarks();
    let results = entry.joined(|part| {
        let excerpt = part
            .result
            .as_ref()
            .map(|result| result.code_spans.marked(&result.excerpt));
        let texts = [part.warning(), part.error().map(Into::into), excerpt]
            .into_iter()
            .flatten();
        Some(text::visible(texts.collect::<Vec<_>>().join("\n").trim()))
            .filter(|text| !text.is_empty())
    });
    lines.extend(Some(results).filter(|text| !text.is_empty()));
    lines.join("\n")
}

fn bands(shares: &[f64]) -> Vec<Bar> {
    let mut counts = [0usize; BANDS];
    for share in shares {
        // The slack keeps a share such as 0.7, which is not exact as a float, in its own band.
        counts[((share * BANDS as f64 + 1e-9) as usize).min(BANDS - 1)] += 1;
    }
    let most = counts.into_iter().max().unwrap_or_default().max(1);
    let bar = |(band, count): (usize, usize)| Bar {
        label: (band * 100 / BANDS).to_string(),
        count,
        percent: count * 100 / most,
        is_hidden: false,
    };
    counts.into_iter().enumerate().map(bar).collect()
}

/// Among the students who have a score in the task. A script names no tests, so it counts as one.
fn pass_rates(standing: &Standing, with_hidden: bool) -> Vec<Bar> {
    let mut bars = Vec::new();
    for task in &standing.tasks {
        let parts = standing
            .entries
            .iter()
            .flat_map(|entry| &entry.parts)
            .filter(|part| part.task == *task);
        let results: Vec<_> = parts
            .filter_map(|part| part.result.as_ref())
            .filter(|result| result.error.is_none())
            .collect();
        let (mut tests, mut positions) = (
            Vec::<(&str, bool, usize, usize)>::new(),
            HashMap::<_, usize>::new(),
        );
        for result in &results {
            let whole = result.tests.is_empty().then_some((
                "all its tests",
                true,
                result.all.passed == result.all.total.max(1),
            ));
            let marks = result
                .tests
                .iter()
                .map(|mark| (mark.name.as_str(), mark.visible, mark.passed));
            for (name, visible, passed) in marks.chain(whole) {
                let position = *positions.entry((name, visible)).or_insert_with(|| {
                    tests.push((name, visible, 0, 0));
                    tests.len() - 1
                });
                tests[position].2 += usize::from(passed);
                tests[position].3 += 1;
            }
        }
        for (name, visible, count, of) in tests
            .into_iter()
            .filter(|(_, visible, ..)| *visible || with_hidden)
        {
            let is_plain =
                standing.tasks.len() == 1 && results.iter().all(|result| !result.tests.is_empty());
            let name = (results.iter().map(|result| result.code_spans.marked(name)))
                .find(|marked| marked != name)
                .unwrap_or_else(|| name.into());
            let label = text::one_line(if is_plain {
                name
            } else {
                format!("{task}: {name}")
            });
            bars.push(Bar {
                label,
                count,
                percent: text::percent(count as f64 / of as f64),
                is_hidden: !visible,
            });
        }
    }
    bars
}
