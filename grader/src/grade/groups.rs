//! What `needs`, `all_or_nothing` and `failure` do to the choice of jobs and to the results.

use std::collections::HashSet;

use super::sheet::{Row, all_passed};
use crate::model::assignment::{Job, Part};
use crate::model::groups::Group;
use crate::model::results::{Status, TestResult};
use crate::support::text;

/// For each job, whether it is asked for, or the score of one that is asked for rests on it.
pub fn jobs_to_run(part: &Part, is_asked: impl Fn(&Job) -> bool) -> Vec<bool> {
    fn shared(job: &Job) -> impl Iterator<Item = &Group> {
        job.tests()
            .filter(|test| test.all_or_nothing)
            .map(|test| &test.group)
    }
    let groups: HashSet<_> = part
        .jobs
        .iter()
        .filter(|job| is_asked(job))
        .flat_map(shared)
        .collect();
    let is_scored = |job| is_asked(job) || shared(job).any(|group| groups.contains(group));
    let mut waiting: Vec<_> = (0..part.jobs.len())
        .filter(|&job| is_scored(&part.jobs[job]))
        .collect();
    let (mut wanted, mut followed) = (vec![false; part.jobs.len()], HashSet::new());
    while let Some(job) = waiting.pop() {
        if std::mem::replace(&mut wanted[job], true) {
            continue;
        }
        let names = part.jobs[job].tests().flat_map(|test| &test.needs);
        let members = names
            .filter(|name| followed.insert(*name))
            .flat_map(|name| part.needs.members_of(name));
        waiting.extend(members.filter_map(|member| member.job()));
    }
    wanted
}

/// Applies `failure` and `all_or_nothing`. A test that has not run yet has not passed. `prefix` is the part's.
pub fn settle(rows: &mut [Row], prefix: &str) {
    let has_lost = |row: &&Row| row.test.all_or_nothing && !all_passed(&row.results);
    let lost: HashSet<&Group> = rows
        .iter()
        .filter(has_lost)
        .map(|row| &row.test.group)
        .collect();
    for Row { test, results, .. } in rows {
        let is_lost = test.all_or_nothing && lost.contains(&test.group);
        for result in results {
            if let Some(words) = test
                .failure
                .as_ref()
                .filter(|_| result.status == Status::Failed)
            {
                result.message = text::one_line(words.trim());
            }
            if is_lost && result.score > 0.0 {
                forfeit(result, &format!("{prefix}{}", test.group.name));
            }
        }
    }
}

fn forfeit(result: &mut TestResult, group: &str) {
    let rule = format!("\"{group}\" earns points only if all of it passes.");
    result.score = 0.0;
    result.counted = Some((0, result.counted.map_or(1, |(_, total)| total)));
    result.output.prose("Note", &rule);
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::grade::schedule::At;
    use crate::model::test::Test;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, ..crate::seeded() })]

        #[test]
        fn a_group_keeps_all_of_its_points_or_none(
            tests in prop::collection::vec((0..3usize, prop::sample::select(&[Status::Passed, Status::Passed, Status::Failed, Status::Skipped])), 1..9),
        ) {
            let is_strict = |group| group > 0;
            let test = |&(position, _): &(usize, Status)| Test {
                group: Group { position, name: "same".into() },
                all_or_nothing: is_strict(position),
                ..Test::default()
            };
            let made: Vec<_> = tests.iter().map(test).collect();
            let mut rows: Vec<_> = made.iter().zip(&tests).map(|(test, (_, status))| Row {
                at: At { job: 0, step: 0 },
                test,
                is_asked: true,
                results: vec![TestResult::new("", 1.0, Default::default()).with(*status, "")],
            }).collect();
            settle(&mut rows, "");
            for (row, &(group, status)) in rows.iter().zip(&tests) {
                let is_whole = tests.iter().all(|it| it.0 != group || it.1 == Status::Passed);
                let earns = status == Status::Passed && (is_whole || !is_strict(group));
                prop_assert_eq!((row.results[0].score, row.results[0].status), (f64::from(u8::from(earns)), status));
            }
        }
    }
}
