//! Groups and `needs`: what the names stand for, the order that follows, and what may not depend on what.

use std::collections::HashMap;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use super::FILE_NAME;
use super::place::{Place, StaffFile, suggest};
use crate::model::assignment::{Job, Part};
use crate::model::groups::{Group, Member, Needs};
use crate::model::results::Visibility;
use crate::model::test::{Kind, Test};
use crate::support::error::{Error, Result};
use crate::support::text;

/// Makes a group of the jobs of the table at `place`. Each comes back with the table's position.
pub(super) fn join(
    mut jobs: Vec<Job>,
    name: &str,
    place: &Place,
) -> impl Iterator<Item = (usize, Job)> + use<> {
    let position = place.position();
    for test in jobs
        .iter_mut()
        .flat_map(|job| &mut job.steps)
        .flat_map(|step| &mut step.tests)
    {
        let name = match test.kind {
            Kind::Memory(_) => format!("{name} (memory)"),
            _ => name.into(),
        };
        test.group = Group { position, name };
        // What `[defaults]` has all tests wait for does not wait itself.
        if !place.has("needs")
            && test
                .names()
                .any(|own| test.needs.iter().any(|it| it == own))
        {
            test.needs.clear();
        }
    }
    jobs.into_iter().map(move |job| (position, job))
}

/// To be called once the part has its final tests.
pub fn link(part: &mut Part) -> Result<()> {
    check_shared_scores(part)?;
    if tests(part).all(|(_, test)| test.needs.is_empty()) {
        return Ok(());
    }
    let mut named = names(part);
    for (_, test) in tests(part) {
        if let Some(name) = test
            .needs
            .iter()
            .find(|name| !named.contains_key(name.as_str()))
        {
            let mut known: Vec<_> = named.keys().collect();
            known.sort();
            let problem = format!(
                "\"{}\" needs \"{name}\", but no test or group has that name",
                test.name
            );
            return Err(error(part, test, problem, &suggest(name, &known)));
        }
        for name in &test.needs {
            named.entry(name).and_modify(|it| it.is_needed = true);
        }
    }
    named.retain(|_, it| it.is_needed);
    let stages = stages(part, &named)?;
    for (number, job) in part.jobs.iter().enumerate() {
        for test in job.tests() {
            test.needs
                .iter()
                .try_for_each(|name| check_need(part, number, test, name, &named[name.as_str()]))?;
        }
    }
    let members = named
        .into_iter()
        .map(|(name, it)| (name.to_owned(), it.members))
        .collect();
    part.needs = Needs { members, stages };
    Ok(())
}

/// All that has one name.
#[derive(Default)]
struct Named {
    members: Vec<Member>,
    /// That of the most secret member.
    visibility: Visibility,
    /// That of the most secret test which runs in one job with a member.
    runs_with: Visibility,
    is_needed: bool,
}

fn tests(part: &Part) -> impl Iterator<Item = (Member, &Test)> {
    part.jobs.iter().enumerate().flat_map(|(job, it)| {
        it.steps.iter().enumerate().flat_map(move |(step, it)| {
            it.tests
                .iter()
                .enumerate()
                .map(move |(test, it)| (Member::Test { job, step, test }, it))
        })
    })
}

fn names(part: &Part) -> HashMap<&str, Named> {
    let most_secret = |job: &Job| {
        job.tests()
            .map(|test| test.visibility)
            .max()
            .unwrap_or_default()
    };
    let of_jobs: Vec<_> = part.jobs.iter().map(most_secret).collect();
    let build = part
        .build
        .iter()
        .map(|build| (build.name.as_str(), Member::Build, Visibility::Visible));
    let sources = part
        .sources
        .iter()
        .enumerate()
        .map(|(index, rule)| (rule.name(), Member::Source(index), rule.visibility));
    let tests = tests(part).flat_map(|(member, test)| {
        test.names()
            .map(move |name| (name, member, test.visibility))
    });
    let mut named = HashMap::<_, Named>::new();
    for (name, member, visibility) in build.chain(sources).chain(tests) {
        let all = named.entry(name).or_default();
        all.members.push(member);
        all.visibility = all.visibility.max(visibility);
        all.runs_with = all
            .runs_with
            .max(member.job().map(|job| of_jobs[job]).unwrap_or_default());
    }
    named
}

/// The graph has a node for each job and for each name, so that a group which needs a group costs no product of edges.
fn stages(part: &Part, named: &HashMap<&str, Named>) -> Result<Vec<usize>> {
    let mut graph = DiGraph::<Option<&str>, ()>::new();
    part.jobs.iter().for_each(|_| _ = graph.add_node(None));
    let mut nodes = HashMap::new();
    for (&name, all) in named {
        let node = graph.add_node(Some(name));
        nodes.insert(name, node);
        for job in all.members.iter().filter_map(|member| member.job()) {
            graph.add_edge(node, NodeIndex::new(job), ());
        }
    }
    for (number, job) in part.jobs.iter().enumerate() {
        for name in job.tests().flat_map(|test| &test.needs) {
            graph.add_edge(NodeIndex::new(number), nodes[name.as_str()], ());
        }
    }
    let mut stages = vec![0; graph.node_count()];
    // What is needed comes first.
    for component in kosaraju_scc(&graph) {
        let [node] = component[..] else {
            let mut names: Vec<_> = component
                .iter()
                .filter_map(|node| Some(format!("\"{}\"", graph[*node]?)))
                .collect();
            names.sort();
            let first = component
                .iter()
                .min()
                .and_then(|job| part.jobs[job.index()].tests().next());
            let problem = format!("`needs` goes in a circle, through {}", text::list(&names));
            return Err(error(
                part,
                first.expect("a circle has a test"),
                problem,
                "none of these could run first",
            ));
        };
        let below = graph.neighbors(node).map(|it| stages[it.index()] + 1).max();
        stages[node.index()] = below.unwrap_or_default();
    }
    stages.truncate(part.jobs.len());
    Ok(stages)
}

/// `test` is of the job with the number `job`.
fn check_need(part: &Part, job: usize, test: &Test, name: &str, needed: &Named) -> Result<()> {
    let last_job = needed.members.last().and_then(|member| member.job());
    let (problem, fix) = if needed.visibility > test.visibility {
        (
            "whose result it would reveal",
            "make it at least as hidden as what it needs",
        )
    } else if part.shared_directory && last_job > Some(job) {
        (
            "which runs after it",
            "with shared_directory, put it below what it needs",
        )
    } else if !part.shared_directory && needed.runs_with > test.visibility {
        (
            "whose script has more hidden tests, which must run after it",
            "move those into a script of their own",
        )
    } else {
        return Ok(());
    };
    Err(error(
        part,
        test,
        format!("\"{}\" needs \"{name}\", {problem}", test.name),
        fix,
    ))
}

/// With `all_or_nothing`, each score tells whether the others passed.
fn check_shared_scores(part: &Part) -> Result<()> {
    let sharing = || {
        tests(part)
            .map(|(_, test)| test)
            .filter(|test| test.all_or_nothing)
    };
    let mut most_secret = HashMap::<&Group, &Test>::new();
    for test in sharing() {
        let other = most_secret.entry(&test.group).or_insert(test);
        if test.visibility > other.visibility {
            *other = test;
        }
    }
    match sharing()
        .find(|test| test.points > 0.0 && test.visibility < most_secret[&test.group].visibility)
    {
        Some(test) => {
            let problem = format!(
                "with `all_or_nothing`, the score of \"{}\" would reveal the result of \"{}\", which is more hidden",
                test.name, most_secret[&test.group].name
            );
            Err(error(
                part,
                test,
                problem,
                "give them the same visibility, or give the more visible one no points",
            ))
        }
        None => Ok(()),
    }
}

/// An error at the first line of the table that made `test`.
fn error(part: &Part, test: &Test, problem: String, fix: &str) -> Error {
    let at_table = |file: StaffFile| {
        let start = test.group.position.min(file.text.len());
        let line = file.text.get(start..).and_then(|rest| rest.lines().next());
        file.error(start..start + line.map_or(0, str::len), problem, fix)
    };
    StaffFile::read(&part.dir.join(FILE_NAME)).map_or_else(|cause| cause, at_table)
}
