//! `framework` and `[test.cases]`, and the tests that a suite's records turn it into.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use regex::Regex;

use crate::load::place::{Place, suggest};
use crate::load::schema::TestKeys;
use crate::model::assignment::{Job, Step};
use crate::model::results::Visibility;
use crate::model::suite::{Case, Listed, Rule, StudentModules, Suite};
use crate::model::test::{Kind, Test};
use crate::support::error::Result;

pub fn read(keys: &TestKeys, place: &Place) -> Result<Option<Kind>> {
    let Some(tool) = keys.framework.filter(|_| keys.run.is_some()) else {
        return match keys.cases.is_some() && place.has("cases") {
            true => Err(place.error(
                "cases",
                "`cases` needs a framework",
                "add framework = \"pytest\" or the like",
            )),
            false => Ok(None),
        };
    };
    let clashes = [
        "stdout",
        "stdout_file",
        "stderr",
        "stderr_file",
        "exit_code",
        "output_files",
        "record",
        "memcheck_points",
        "typed",
        "serve",
        "leaderboard",
    ];
    if let Some(key) = clashes.iter().find(|key| place.has(key)) {
        return Err(place.error(
            key,
            format_args!("`{key}` cannot be used with a framework, whose cases give the score"),
            "put it in a test of its own",
        ));
    }
    let rule = |(text, keys): (&String, &_)| {
        let pattern = regex::escape(text).replace(r"\*", ".*").replace(r"\?", ".");
        let pattern = Regex::new(&format!("(?s)^{pattern}$"))
            .map_err(|cause| place.error("cases", cause, ""))?;
        Ok(Rule {
            text: text.clone(),
            pattern,
            keys: Clone::clone(keys),
        })
    };
    let mut rules: Vec<Rule> = keys
        .cases
        .iter()
        .flatten()
        .map(rule)
        .collect::<Result<_>>()?;
    rules.sort_by_key(|rule| rule.text.chars().filter(|c| !"*?".contains(*c)).count());
    Ok(Some(Kind::Suite(Suite {
        tool,
        points: keys.points.map(|points| points.0),
        rules,
    })))
}

/// One job for each visibility, so that the visible cases run first and apart.
pub fn expand(job: &Job, suite: &Suite, listed: Vec<Listed>) -> Result<Vec<Job>, String> {
    let step = &job.steps[0];
    let mut groups: BTreeMap<Visibility, Vec<Test>> = BTreeMap::new();
    for test in tests(&step.tests[0], suite, listed)? {
        groups.entry(test.visibility).or_default().push(test);
    }
    let is_whole = groups.len() == 1;
    // The reference may keep what it read for an earlier case. What only a more secret one needs stays secret.
    let mut uses = BTreeSet::new();
    let job = |mut tests: Vec<Test>| {
        for test in &mut tests {
            if let Kind::Case(case) = &mut test.kind {
                case.is_among_all = is_whole;
                uses.extend(case.listed.uses.drain(..));
            }
        }
        Job {
            supplied: job.supplied.clone(),
            steps: vec![Step {
                tests,
                student_modules: step.student_modules.clone().map(|modules| StudentModules {
                    uses: Some(uses.clone()),
                    ..modules
                }),
                ..step.clone()
            }],
        }
    };
    Ok(groups.into_values().map(job).collect())
}

/// The last part of an id: `test_mean[1]` for `tests/a.py::Stats::test_mean[1]`.
fn last_part(id: &str) -> &str {
    let plain = id.split(['[', '(', ' ']).next().unwrap_or(id);
    &id[plain.rfind([':', '.', '#']).map_or(0, |at| at + 1)..]
}

/// All that a pattern may match, such as `T#sum(int)[2]`, `T#sum` and `sum` for `edu.T#sum(int)[2]`.
fn names(id: &str) -> impl Iterator<Item = &str> {
    let class = id.split_once('#').map_or("", |(class, _)| class);
    let without_package = &id[class.rfind('.').map_or(0, |at| at + 1)..];
    [id, without_package, last_part(id)]
        .into_iter()
        .flat_map(|name| {
            let before = |marks: &[char]| name.split(marks).next().unwrap_or(name);
            [name, before(&['[']), before(&['[', '('])]
        })
}

fn tests(template: &Test, suite: &Suite, listed: Vec<Listed>) -> Result<Vec<Test>, String> {
    let matches = |rule: &Rule, case: &Listed| {
        names(&case.id)
            .chain(case.title.as_deref())
            .any(|name| rule.pattern.is_match(name))
    };
    let counts: Vec<usize> = suite
        .rules
        .iter()
        .map(|rule| listed.iter().filter(|case| matches(rule, case)).count())
        .collect();
    if let Some((rule, _)) = suite
        .rules
        .iter()
        .zip(&counts)
        .find(|(_, count)| **count == 0)
    {
        let names: Vec<String> = listed
            .iter()
            .map(|case| last_part(&case.id).into())
            .collect();
        let problem = format!(
            "in \"{}\", the pattern `{}` of [test.cases] matches no case; {}",
            template.name,
            rule.text,
            suggest(&rule.text, &names)
        );
        return Err(problem.trim_end_matches([' ', ';']).into());
    }
    // A file's name tells nothing if all cases are in it.
    let file = listed
        .first()
        .and_then(|first| first.id.split_once(".py::"))
        .map(|(file, _)| format!("{file}.py::"));
    let file = file
        .filter(|file| listed.iter().all(|case| case.id.starts_with(file)))
        .unwrap_or_default();
    let has_weights = listed.iter().any(|case| case.weight.is_some());

    let (mut tests, mut shares, mut seen) =
        (Vec::new(), Vec::new(), HashMap::<String, usize>::new());
    for case in listed {
        let short = &case.id[file.len()..];
        let mut test = Test {
            name: case
                .title
                .clone()
                .unwrap_or_else(|| format!("{}: {short}", template.name)),
            visibility: case.visibility.unwrap_or(template.visibility),
            ..template.clone()
        };
        let mut share = Some(match case.leaderboard {
            Some(_) => 0.0,
            None => case.weight.unwrap_or(if has_weights { 0.0 } else { 1.0 }),
        });
        for (Rule { keys, .. }, count) in suite
            .rules
            .iter()
            .zip(&counts)
            .filter(|(rule, _)| matches(rule, &case))
        {
            let name = keys.name.as_ref().map(|name| {
                if *count == 1 {
                    name.clone()
                } else {
                    format!("{name}: {}", last_part(short))
                }
            });
            (test.name, test.hint) = (name.unwrap_or(test.name), keys.hint.clone().or(test.hint));
            test.visibility = keys.visibility.unwrap_or(test.visibility);
            if let Some(points) = keys.points {
                (test.points, share) = (points.0, None);
            }
        }
        let times = seen
            .entry(test.name.clone())
            .and_modify(|times| *times += 1)
            .or_insert(1);
        if *times > 1 {
            test.name = format!("{} ({times})", test.name);
        }
        let public_name = test
            .name
            .split_once('[')
            .filter(|_| case.id.contains('[') && test.visibility != Visibility::Visible);
        let public_name =
            public_name.map(|(function, _)| format!("{function}[case {}]", tests.len() + 1));
        test.kind = Kind::Case(Case {
            tool: suite.tool,
            listed: case,
            is_among_all: false,
            public_name,
        });
        tests.push(test);
        shares.push(share);
    }
    let total: f64 = shares.iter().flatten().sum();
    let unit = suite
        .points
        .map_or(1.0, |points| if total > 0.0 { points / total } else { 0.0 });
    for (test, share) in tests.iter_mut().zip(shares) {
        test.points = share.map_or(test.points, |share| share * unit);
    }
    Ok(tests)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::assignment::Amount;
    use crate::model::suite::{CaseKeys, Tool};

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_cases_share_what_the_others_leave(weights in prop::collection::vec(prop::option::of(1u8..9), 2..30), points in prop::option::of(1u8..99)) {
            let case = |(n, weight): (usize, &Option<u8>)| Listed { id: format!("a.py::t{n}"), weight: weight.map(f64::from), ..Listed::default() };
            let keys = CaseKeys { points: Some(Amount(100.0)), ..CaseKeys::default() };
            let rules = vec![Rule { text: "t0".into(), pattern: Regex::new("^t0$")?, keys }];
            let suite = Suite { tool: Tool::Pytest, points: points.map(f64::from), rules };
            let made = tests(&Test::default(), &suite, weights.iter().enumerate().map(case).collect()).unwrap();
            let by_default = if weights.iter().any(Option::is_some) { 0 } else { 1 };
            let own: f64 = weights[1..].iter().map(|weight| f64::from(weight.unwrap_or(by_default))).sum();
            let shared: f64 = made[1..].iter().map(|test| test.points).sum();
            prop_assert_eq!(made[0].points, 100.0);
            prop_assert!((shared - suite.points.filter(|_| own > 0.0).unwrap_or(own)).abs() < 1e-9);
        }
    }

    #[test]
    fn a_case_is_known_with_or_without_its_package_class_and_arguments() {
        let names: Vec<_> = super::names("edu.cs.T#sum(int, int)[2]").collect();
        for name in [
            "sum",
            "sum(int, int)",
            "T#sum",
            "T#sum(int, int)[2]",
            "edu.cs.T#sum",
        ] {
            assert!(names.contains(&name), "{name}");
        }
        assert!(!names.contains(&"T"));
    }
}
