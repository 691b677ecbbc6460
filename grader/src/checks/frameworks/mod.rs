//! A course's own test suite, case by case. Each framework is one file that implements [`Framework`].
//!
//! The command's two streams are read as one, while it runs. The framework's reader turns them into events, so the case
//! that is running is always known, and one that hangs or crashes loses only itself.

mod cargo;
mod catch2;
mod ctest;
mod go;
mod gtest;
mod junit;
mod marked;
mod pytest;
mod results;
mod steering;
mod unittest;
mod watch;

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use runner::{Request, Status};
use serde::Deserialize;

pub use self::steering::{FOLDER, Steering};
use self::watch::Watched;
use super::missing::Symptoms;
use super::step::Trial;
use super::{Check, Conducted, Problem};
use crate::model::suite::{Case, Listed, Tool};
use crate::model::test::{Kind, Test};
use crate::process::sandbox::Stop;
use crate::support::error::Result;
use crate::support::text;

const MOST_CASES: usize = 10_000;
/// Of the names that one run chooses. They must fit in one argument, and in one of CMake's regular expressions.
const MOST_BYTES: usize = 48 << 10;

pub trait Framework: Sync {
    /// Adds to staff's command what makes it report each case, and run only the chosen ones.
    fn steer(&self, steering: &mut Steering) -> Result<()>;

    fn reader(&self) -> Box<dyn Reader>;

    /// The time that it may need outside the cases, beyond a case's own, as to start or to compile.
    fn start_up(&self) -> Duration {
        Duration::from_secs(3)
    }
}

pub trait Reader: Send {
    /// What a line says. It has no newline and no colour codes.
    fn line(&mut self, line: &str) -> Vec<Event>;

    /// What a line says before it is finished. The whole of it comes to [`Self::line`] later.
    fn unfinished(&mut self, _line: &str) -> Vec<Event> {
        Vec::new()
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// Saying so twice is harmless.
    Start(Listed),
    /// Text that the program printed.
    Printed(String),
    /// A case that ends twice has passed only if it did so both times.
    End(String, Outcome),
    /// The cases whose ids start so cannot be loaded.
    Broken(String, Outcome),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Skipped,
    Passed,
    /// An assertion did not hold.
    #[default]
    Failed,
    /// Anything else went wrong, which the machine could have caused.
    Error,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Outcome {
    pub verdict: Verdict,
    /// The assertion or the exception, in one line. If it is empty, one is looked for in what was printed.
    pub message: String,
    /// One more sentence, about a likely cause.
    pub note: String,
    /// See [`crate::model::suite::StudentModules::uses`].
    pub uses: Vec<String>,
    /// The trace, or the rest of the framework's account.
    pub details: String,
    /// Each file and line of the trace, the innermost first.
    pub places: Vec<(String, u32)>,
    /// What the case printed, if the framework captured that. By default it is what [`Event::Printed`] had.
    pub printed: Option<String>,
    /// Of its weight, from `@partial_credit`.
    pub score: Option<f64>,
    /// From `@leaderboard`.
    pub figure: Option<serde_json::Value>,
    /// The case was a program of its own, which died of this signal.
    pub signal: Option<i32>,
    pub wall_ms: f64,
}

impl Event {
    pub fn start(id: &str) -> Self {
        Self::Start(Listed {
            id: id.into(),
            ..Listed::default()
        })
    }

    pub fn printed(line: &str) -> Self {
        Self::Printed(format!("{line}\n"))
    }
}

impl Outcome {
    fn not_compiled(error: &str) -> Self {
        Self {
            message: format!("The tests could not be compiled: {error}"),
            ..Verdict::Error.into()
        }
    }

    fn exited(code: Option<i32>) -> Self {
        let code = code
            .map(|code| format!(", with code {code}"))
            .unwrap_or_default();
        Self {
            message: format!(
                "The program exited in the middle of this case{code}. Look for a call of exit."
            ),
            ..Verdict::Error.into()
        }
    }
}

impl From<Verdict> for Outcome {
    fn from(verdict: Verdict) -> Self {
        Self {
            verdict,
            ..Self::default()
        }
    }
}

fn framework(tool: Tool) -> &'static dyn Framework {
    match tool {
        Tool::Pytest => &pytest::Pytest,
        Tool::Unittest => &unittest::Unittest,
        Tool::Ctest => &ctest::Ctest,
        Tool::Gtest => &gtest::Gtest,
        Tool::Junit => &junit::Junit,
        Tool::Catch2 => &catch2::Catch2,
        Tool::Cargo => &cargo::Cargo,
        Tool::Go => &go::Go,
    }
}

fn case(test: &Test) -> &Case {
    match &test.kind {
        Kind::Case(case) => case,
        _ => unreachable!("a suite's step has only its cases"),
    }
}

/// The request that runs the step's tests with these numbers, to find out where they crash or hang.
pub fn request_for(trial: Trial, tests: &[usize]) -> Result<Request> {
    let cases: Vec<&Case> = tests
        .iter()
        .map(|&index| case(&trial.step.tests[index]))
        .collect();
    let ids: Vec<&str> = cases.iter().map(|case| case.listed.id.as_str()).collect();
    Steering::request(trial, framework(cases[0].tool), Some(&ids), false)
}

/// Like [`request_for`], with time for all of those tests, for a run that nothing watches.
pub fn request_by_hand(trial: Trial, tests: &[usize]) -> Result<Request> {
    steering::clear(trial.dir)?;
    let mut room = MOST_BYTES;
    let fits = |index: &&usize| {
        let has_room = room > 0;
        room = room.saturating_sub(case(&trial.step.tests[**index]).listed.id.len() + 8);
        has_room
    };
    let tests = Vec::from_iter(tests.iter().take_while(fits).copied());
    let mut request = request_for(trial, &tests)?;
    let start_up = framework(case(&trial.step.tests[0]).tool).start_up();
    request.timeout.0 = (request.timeout.0).map(|each| {
        each.saturating_mul(tests.len() as u32)
            .saturating_add(start_up)
    });
    Ok(request)
}

/// The cases of the reference, and why it fails each that it does not pass.
pub type Listing = (Vec<Listed>, Vec<String>);

pub fn list(trial: Trial, tool: Tool) -> Result<(Result<Listing, Problem>, Symptoms), Stop> {
    let mut run = watch::run(trial, framework(tool), None, &mut 1.0)?;
    let (symptoms, verdicts) = (run.symptoms(), std::mem::take(&mut run.ended));
    let verdict = |case: &Listed| {
        verdicts
            .get(&case.id)
            .map_or(Verdict::Error, |outcome| outcome.verdict)
    };
    let mut listed = std::mem::take(&mut run.started);
    listed.retain(|case| verdict(case) != Verdict::Skipped);
    for case in &mut listed {
        case.uses.extend(
            verdicts
                .get(&case.id)
                .into_iter()
                .flat_map(|it| it.uses.clone()),
        );
    }
    let why = |case: &Listed| verdicts.get(&case.id).map(|it| results::message(it, trial));
    let failing: Vec<String> = listed
        .iter()
        .filter(|case| verdict(case) != Verdict::Passed)
        .map(|case| {
            format!(
                "{}: {}",
                case.id,
                text::brief(why(case).unwrap_or_default(), 400)
            )
        })
        .collect();
    let problem = match (&run.current, run.broken.first()) {
        (Some(id), _) => format!(
            "In the case {id}: {}",
            results::cut_short(&run, trial).0.message
        ),
        (_, Some((_, outcome))) => format!("{}\n{}", outcome.message, outcome.details),
        _ if listed.is_empty() || run.report.status != Status::Exited => {
            let outcome = results::cut_short(&run, trial).0;
            let advice = match tool {
                Tool::Pytest | Tool::Unittest => {
                    " If a script sets PYTHONPATH, set it in `env` instead."
                }
                Tool::Junit => {
                    " A test class in a package needs its full name, as in `edu.cs.StackTest`."
                }
                _ => "",
            };
            format!(
                "Its command reports no case of {}, or stops among them. Check that it names your tests correctly, and does not redirect its output.{advice}\n{}\n{}",
                tool.name(),
                outcome.message,
                run.printed
            )
        }
        _ if failing.len() == listed.len() => format!("It passes no case, such as {}", failing[0]),
        _ if listed.len() > MOST_CASES => format!("It has more than {MOST_CASES} cases."),
        _ => return Ok((Ok((listed, failing)), symptoms)),
    };
    Ok((Err(Problem::new(problem)), symptoms))
}

pub struct Cases;

impl Check for Cases {
    fn conduct(&self, _: &Test, trial: Trial) -> Option<Result<Conducted, Stop>> {
        Some(judge(trial))
    }
}

/// Runs the cases that are left, again and again, for as long as that settles any.
fn judge(trial: Trial) -> Result<Conducted, Stop> {
    let tests = &trial.step.tests;
    steering::clear(trial.dir)?;
    let (id, first) = (
        |index: usize| case(&tests[index]).listed.id.as_str(),
        case(&tests[0]),
    );
    let (mut results, mut symptoms) = (HashMap::new(), Symptoms::default());
    let (mut unexplained, mut stretch, mut runs_all) = (Vec::new(), 1.0, first.is_among_all);
    while results.len() < tests.len() {
        let (mut room, left) = (
            MOST_BYTES,
            (0..tests.len()).filter(|index| !results.contains_key(index)),
        );
        let fits = |&index: &usize| {
            let has_room = runs_all || room > 0;
            room = room.saturating_sub(id(index).len() + 8);
            has_room
        };
        let mut chosen: Vec<usize> = left.take_while(fits).collect();
        let ids: Vec<&str> = chosen.iter().map(|&index| id(index)).collect();
        let was_whole = std::mem::take(&mut runs_all);
        let run: Watched = match watch::run(
            trial,
            framework(first.tool),
            (!was_whole).then_some(&ids),
            &mut stretch,
        ) {
            Ok(run) => run,
            Err(stop) => {
                (0..tests.len()).for_each(|index| {
                    _ = results
                        .entry(index)
                        .or_insert_with(|| results::stopped(&tests[index], trial, &stop))
                });
                break;
            }
        };
        symptoms = run.symptoms();
        let before = results.len();
        for index in chosen.extract_if(.., |index| run.ended.contains_key(id(*index))) {
            let outcome = run.ended[id(index)].clone();
            unexplained.extend(results::symptom_of(&outcome).map(|symptom| (vec![index], symptom)));
            results.insert(index, results::of(&tests[index], trial, outcome));
        }
        let has_settled_some = results.len() > before;
        // The cases before it may have used up most of such a limit.
        let is_shared_limit =
            !run.has_hung && !matches!(run.report.status, Status::Exited | Status::Signaled);
        let running = chosen
            .iter()
            .copied()
            .find(|&index| Some(id(index)) == run.current.as_deref());
        let is_foreign = was_whole && run.current.is_some() && running.is_none();
        let blamed = match running {
            _ if run.was_held_up || is_foreign => continue,
            Some(index) if !is_shared_limit || !has_settled_some => vec![index],
            _ if has_settled_some => continue,
            _ => chosen,
        };
        let (outcome, symptom) = results::cut_short(&run, trial);
        let broken = |index| {
            run.broken
                .iter()
                .rfind(|(start, _)| id(index).starts_with(start))
                .or(run.broken.first())
                .filter(|_| running.is_none())
        };
        let mut unaccounted = HashSet::new();
        for &index in &blamed {
            unaccounted.extend(broken(index).is_none().then_some(index));
            results.insert(
                index,
                results::of(
                    &tests[index],
                    trial,
                    broken(index).map_or(&outcome, |it| &it.1).clone(),
                ),
            );
        }
        unexplained.extend(
            symptom
                .filter(|_| unaccounted.len() == blamed.len())
                .map(|symptom| (blamed, symptom)),
        );
    }
    symptoms.unexplained = super::diagnose::Symptom::of_cases(unexplained);
    Ok((
        (0..tests.len())
            .map(|index| results.remove(&index).into_iter().collect())
            .collect(),
        symptoms,
    ))
}
