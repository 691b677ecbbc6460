//! Each report in `tests/fixtures/junit` was written by the real tool, for the source file beside it.

use proptest::prelude::*;

use super::*;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/junit");

fn parse(report: &str, keeps_old_names: bool) -> Vec<Case> {
    let mut cases = Cases::new(Path::new("/work"), keeps_old_names);
    cases.add(report.as_bytes()).unwrap();
    cases.finish(Some(1))
}

fn fixture(name: &str) -> String {
    std::fs::read_to_string(format!("{FIXTURES}/{name}.xml")).unwrap()
}

fn statuses(cases: &[Case]) -> Vec<(&str, Status)> {
    cases
        .iter()
        .map(|case| (case.id.as_str(), case.status))
        .collect()
}

fn recorded(name: &str, ids: &[&str], is_old: bool) -> Vec<Case> {
    let ids: Vec<_> = ids.iter().map(|id| id.to_string()).collect();
    as_recorded(
        parse(&fixture(name), is_old),
        &ids,
        is_old,
        Feedback::default(),
    )
}

#[test]
fn the_tools_own_reports() {
    let mut read = String::new();
    for name in [
        "ctest",
        "doctest",
        "catch2",
        "gtest",
        "gtest-environment",
        "node",
        "node-new",
        "node-file",
        "node-file-new",
        "node-suite",
    ] {
        read += &format!("== {name}\n");
        for case in parse(&fixture(name), false) {
            read += &format!(
                "{:?} {}: {}\n",
                case.status,
                case.id,
                crate::support::code_spans::plain(&case.message)
            );
        }
    }
    insta::with_settings!({
        snapshot_path => concat!(env!("CARGO_MANIFEST_DIR"), "/tests/snapshots"),
        prepend_module_to_snapshot => false,
        omit_expression => true,
    }, { insta::assert_snapshot!("junit_dialects", read) });
}

#[test]
fn an_exception_beside_the_recorded_sections_fails_them() {
    let ids = ["c.global.passes", "c.global.throws after its parts/good"];
    let cases = recorded("catch2", &ids, false);
    assert_eq!(
        statuses(&cases),
        [(ids[0], Status::Passed), (ids[1], Status::Failed)]
    );
    assert!(cases[1].message.contains("no such key"));

    let report = "<r><testcase name='a'/><testcase name='ab'/><testcase name='a/b/c'><error/></testcase></r>";
    let cases = as_recorded(
        parse(report, false),
        &["a".into(), "ab".into()],
        false,
        Feedback::default(),
    );
    assert_eq!(
        statuses(&cases),
        [("a", Status::Failed), ("ab", Status::Passed)]
    );
}

#[test]
fn the_first_releases_names_still_match() {
    let node = recorded("node", &["test.has a size (2)"], true);
    assert_eq!(statuses(&node), [("test.has a size (2)", Status::Passed)]);
    let doctest = recorded("doctest", &["/tmp/gone/1/doctest.cpp.passes"], true);
    assert_eq!(statuses(&doctest), [("doctest.cpp.passes", Status::Passed)]);
    let ctest = recorded("ctest", &["passes.passes", "disabled.disabled"], true);
    assert_eq!(statuses(&ctest), [("passes.passes", Status::Passed)]);
}

#[test]
fn other_tools_keep_their_names_and_their_exit_code_is_ignored() {
    let report = "<testsuite name='pytest' hostname='h'><testcase classname='test' name='a'/><testcase classname='/api/users' name='get'/></testsuite>";
    assert_eq!(
        statuses(&parse(report, false)),
        [
            ("test.a", Status::Passed),
            ("/api/users.get", Status::Passed)
        ]
    );
}

#[test]
fn a_failed_hook_of_one_file_spares_the_other_files() {
    let report = fixture("node-file-new").replace(
        "<testsuites>",
        "<testsuites><testcase name='a' file='/work/a.mjs'/>",
    );
    assert_eq!(
        statuses(&parse(&report, false)),
        [("a", Status::Passed), ("test.passes", Status::Failed)]
    );
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_failed_teardown_fails_its_own_suite_alone(suites in prop::collection::vec((prop::collection::vec(any::<bool>(), 1..4), any::<bool>()), 1..5)) {
        let (mut report, mut expected) = (String::new(), Vec::new());
        for (cases, is_torn) in suites {
            report += "<testsuite>";
            for passes in cases {
                report += if passes { "<testcase name='a'/>" } else { "<testcase name='a'><failure/></testcase>" };
                expected.push(passes && !is_torn);
            }
            report += if is_torn { "<testcase name='' classname=''><failure/></testcase></testsuite>" } else { "</testsuite>" };
        }
        let cases = parse(&report, false);
        prop_assert_eq!(cases.iter().map(|case| case.status == Status::Passed).collect::<Vec<_>>(), expected);
        prop_assert_eq!(cases.iter().map(|case| &case.id).collect::<std::collections::HashSet<_>>().len(), cases.len());
    }
}
