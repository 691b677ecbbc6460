use proptest::prelude::*;

use super::Problem;
use super::compare::compare;
use crate::model::feedback::{Body, Side};
use crate::model::test::{Comparison, Mode, Target};
use crate::support::code_spans;

const MODES: [Mode; 6] = [
    Mode::Exact,
    Mode::Trim,
    Mode::TrimLines,
    Mode::Tokens,
    Mode::Unordered,
    Mode::Contains,
];

fn by(mode: Mode) -> Comparison {
    Comparison {
        mode,
        ..Comparison::default()
    }
}

fn problem(
    how: Comparison,
    expected: impl AsRef<[u8]>,
    actual: impl AsRef<[u8]>,
) -> Option<Problem> {
    compare(&Target::Stdout, expected.as_ref(), actual.as_ref(), &how).err()
}

#[test]
fn each_mode_forgives_what_it_says_and_no_more() {
    let near = Comparison {
        tolerance: Some(0.01),
        ..by(Mode::Tokens)
    };
    let any_case = |mode| Comparison {
        ignore_case: true,
        ..by(mode)
    };
    let stripped = |mode| Comparison {
        strip: true,
        ..by(mode)
    };
    let cases: [(Comparison, &str, &[&str], &[&str]); 13] = [
        (
            by(Mode::Exact),
            "42\n",
            &["42\n"],
            &["42", "42\r\n", " 42\n"],
        ),
        (
            by(Mode::Trim),
            "a\nb",
            &["a \r\n\tb\n \n\n"],
            &["\na\nb", "a\n\nb", "a b"],
        ),
        (
            by(Mode::TrimLines),
            "a\nb\n",
            &[" a\r\nb", "a\rb\r"],
            &["a\nb\n\n"],
        ),
        (
            by(Mode::Tokens),
            "1 2",
            &["\n1\t2 "],
            &["1", "1 2 3", "1.0 2"],
        ),
        (
            near,
            "x -2.25 1",
            &["x -2.251 1.01", "x -225e-2 0.99"],
            &[
                "x 2.25 1",
                "x nan 1",
                "x -inf 1",
                "y -2.25 1",
                "x -2.25 1.02",
            ],
        ),
        (near, "1000 nan", &["1010 nan"], &["1011 nan", "1000 0"]),
        (
            by(Mode::Unordered),
            "a\nb\nb\n",
            &["b\r\na\nb"],
            &["a\nb\n", "a\na\nb\n", "a\nb\nb\nc\n"],
        ),
        (by(Mode::Contains), "4.", &["is 4. ok"], &["42"]),
        (
            by(Mode::Regex),
            r"^n=\d+$",
            &["n=17", "n=17\n"],
            &["x\nn=17", "N=17"],
        ),
        (any_case(Mode::Regex), "é+", &["CAFÉ"], &["cafe"]),
        (any_case(Mode::Exact), "Ärger\n", &["äRGER\n"], &["ärger"]),
        (
            any_case(Mode::Unordered),
            "A\nb\n",
            &["B\na\n"],
            &["b\nb\n"],
        ),
        (stripped(Mode::Exact), " a\nb\n", &["\na\r\nb"], &["a \nb"]),
    ];
    for (how, expected, good, bad) in cases {
        good.iter().for_each(|actual| {
            assert!(
                problem(how, expected, actual).is_none(),
                "{how:?} {actual:?}"
            )
        });
        bad.iter().for_each(|actual| {
            assert!(
                problem(how, expected, actual).is_some(),
                "{how:?} {actual:?}"
            )
        });
    }
}

#[test]
fn one_sentence_names_the_difference() {
    for (expected, actual, words) in [
        (
            "42\n",
            "42 \n",
            "only in whitespace: line 1 has extra space at its end",
        ),
        ("42\n", "42", "line 1 lacks the newline at its end"),
        ("42", "42\n", "should not end with a newline"),
        ("42\n", "42\r\n", "a Windows line ending"),
        ("a\nb\n", "a\n\nb\n", "line 2 is an extra blank line"),
        ("a b\n", "a\tb\n", "tabs and spaces"),
        ("Yes\n", "yes\n", "only in letter case"),
        (
            "a\nb\n",
            "a\n",
            "ends after 1 line, where `b` should follow",
        ),
        (
            "a\n",
            "a\nb\n",
            "should end after 1 line, but goes on with `b`",
        ),
        ("a\n", "", "printed nothing"),
    ] {
        let message =
            code_spans::plain(&problem(by(Mode::Exact), expected, actual).unwrap().message);
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn the_changed_part_is_marked_and_later_lines_are_aligned() {
    let found = problem(
        by(Mode::Exact),
        "one\nsum: 15 items\ntwo\nthree\n",
        "one\nsum: 17 items\ndebug\ntwo\nthree\n",
    )
    .unwrap();
    let expected = "\
Differences in the output (- expected, + yours):
    1 | one
  - 2 | sum: 15 items
      |       ^
  + 2 | sum: 17 items
      |       ^
  + 3 | debug
    4 | two
    5 | three";
    assert_eq!(found.feedback.to_string(), expected);
}

#[test]
fn whitespace_is_drawn_and_binary_is_dumped() {
    let shown = |expected: &[u8], actual: &[u8]| {
        problem(by(Mode::Exact), expected, actual)
            .unwrap()
            .feedback
            .to_string()
    };
    assert!(shown(b"42", b"42 \r\n").contains("+ 1 | 42·␍↵"));
    let dump = shown(b"0123456789abcdef\0\xffA", b"0123456789abcdef\0\xfeA");
    assert!(
        dump.contains("- 00000010 | 00 ff 41 ") && dump.contains("..A\n             |    ^^\n"),
        "{dump}"
    );
}

#[test]
fn a_difference_deep_in_a_long_line_stays_in_sight() {
    let line = |middle: &str| format!("{0}{middle}{0}", "é".repeat(100_000));
    let shown = problem(by(Mode::Exact), line("right"), line("wrong"))
        .unwrap()
        .feedback
        .to_string();
    assert!(shown.len() < 1000 && shown.contains("éwrongé"), "{shown}");
}

fn within(tolerance: f64) -> Comparison {
    Comparison {
        tolerance: Some(tolerance),
        ..by(Mode::Tokens)
    }
}

#[test]
fn a_tolerance_finds_numbers_beside_punctuation_and_nothing_else() {
    for (expected, actual, passes) in [
        ("[0.3, 2]", "[0.30000000000000004, 2.0]", true),
        ("$10.5.", "$10.501.", true),
        ("$10.", "$10.0.", true),
        ("(1.5,-2e3);", "(1.5001,-2001);", true),
        ("x=.5", "x=0.5", true),
        ("[1., 1.e-05]", "[1.0, 0.00001]", true),
        ("[-0.0]", "[0]", true),
        ("≈3.14°", "≈3.1416°", true),
        ("1.5kg 50%", "1.501kg 50.01%", true),
        ("1.5-2.5i", "1.501-2.501i", true),
        ("1.", "1", true),
        ("[0.3]", "[-0.3]", false),
        ("[-.3]", "[.3]", false),
        ("-$5", "$5", false),
        ("1-2i", "1+2i", false),
        ("[0.3]", "(0.3)", false),
        ("$10.5.", "$10.5", false),
        ("$10.", "$10", false),
        ("[1,2]", "[1,2,3]", false),
        ("[1.0]", "[nan]", false),
        ("[1e999]", "[2e999]", false),
        ("id1000", "id1001", false),
        ("1000ab", "1001ab", false),
        ("v1.2", "v1.02", false),
        ("2024-01-05", "2025-01-05", false),
        ("192.168.1.1", "192.169.1.1", false),
    ] {
        let found = problem(within(0.01), expected, actual);
        assert_eq!(found.is_none(), passes, "{expected} {actual}");
    }
    assert!(problem(by(Mode::Tokens), "[1.0]", "[1.00]").is_some());
}

#[test]
fn contains_blames_whitespace_only_where_it_is_to_blame() {
    for (expected, actual, is_blamed) in [
        ("a b", "x a  b y", true),
        ("a\nb\n", "a\r\nb\r\n", true),
        ("sum: 42\n", "the sum:42", true),
        ("Name: ", "Name:Ada", true),
        ("  a\n", "x\n\ta\n", true),
        ("42\n", "421\n42 \n", true),
        ("42\n", "421\n", false),
        ("42\n", "42.5\n", false),
        (" 42", "142", false),
        ("a b", "a c", false),
    ] {
        let message = problem(by(Mode::Contains), expected, actual)
            .unwrap()
            .message;
        assert_eq!(
            message.contains("whitespace"),
            is_blamed,
            "{expected:?} {actual:?}"
        );
    }
}

#[test]
fn every_mode_names_colour_and_fails_on_it() {
    for mode in MODES.into_iter().chain([Mode::Regex]) {
        let message = |actual| problem(by(mode), "is 4", actual).unwrap().message;
        assert!(
            message("is \x1b[33m4\x1b[39m").contains("only in colour"),
            "{mode:?}"
        );
        assert!(
            !message("is \x1b[33m5\x1b[39m").contains("colour"),
            "{mode:?}"
        );
    }
}

#[test]
fn letter_case_that_is_ignored_is_not_marked() {
    let how = Comparison {
        ignore_case: true,
        ..by(Mode::Exact)
    };
    let line = |letter: &str, end: &str| letter.repeat(500) + end;
    let found = problem(how, line("É", "right"), line("é", "wrong")).unwrap();
    assert!(found.feedback.to_string().contains("éwrong"));
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn every_mode_shows_the_one_wrong_number_of_a_long_line(
        wrong in prop_oneof![Just(0), Just(299), 0..300usize],
        separator in prop::sample::select(&[" ", ",", ", ", ""][..]),
        mode in prop::sample::select([&MODES[..], &[Mode::Regex]].concat()),
    ) {
        prop_assume!(mode != Mode::Regex || wrong > 3);
        let mut numbers: Vec<_> = (1000..1300).map(|n| n.to_string()).collect();
        let expected = numbers.join(separator);
        numbers[wrong] = "7777".into();
        let found = problem(by(mode), expected, numbers.join(separator)).unwrap();
        let Body::Diff(rows) = &found.feedback.0[0].body else { panic!("{found:?}") };
        let row = rows.iter().find(|row| row.side == Side::Actual).unwrap();
        let shown = format!("{}{}{}", row.before, row.changed, row.after);
        prop_assert!(shown.contains("7777") && found.feedback.to_string().len() < 1500, "{:?}", found);
    }

    #[test]
    fn punctuation_changes_no_verdict_on_a_number(
        wanted in -50.0..50.0f64, error in -0.5..0.5f64, flipped: bool,
        around in prop::sample::select(&[("[", ","), ("$", "."), ("x=", ";"), ("(1,", ")"), ("\"", "\"")][..]),
    ) {
        let got = (wanted + error) * if flipped { -1.0 } else { 1.0 };
        let passes = |(before, after): (&str, &str)| {
            problem(within(0.01), format!("{before}{wanted}{after}"), format!("{before}{got:e}{after}")).is_none()
        };
        prop_assert_eq!(passes(around), passes(("", "")));
    }

    #[test]
    fn any_words_get_a_verdict_under_a_tolerance(pair in [numerals(), numerals()]) {
        let passes = |how| problem(how, &pair[0], &pair[1]).is_none();
        prop_assert_eq!(passes(by(Mode::Tokens)), pair[0] == pair[1]);
        prop_assert!(passes(within(0.1)) || !passes(within(0.0)));
    }

    #[test]
    fn any_two_outputs_get_a_verdict_and_short_safe_feedback(
        pair in [texts(), texts()], mode in prop::sample::select(&MODES[..]), ignore_case: bool, strip: bool,
    ) {
        let how = Comparison { mode, ignore_case, strip, tolerance: None };
        prop_assert!(problem(how, &pair[0], &pair[0]).is_none());
        let found = problem(how, &pair[0], &pair[1]);
        if mode == Mode::Exact && !ignore_case && !strip {
            prop_assert_eq!(found.is_none(), pair[0] == pair[1]);
        }
        let shown = found.map(|it| format!("{}{}", it.message, it.feedback)).unwrap_or_default();
        prop_assert!(shown.len() < 20_000 && !shown.contains(['\0', '\r', '\x1b']));
    }

    #[test]
    fn any_xml_is_survived(pieces in prop::collection::vec(prop::sample::select(&["<a", "<a>", "</a>", ">", "/>", " b='", "&", "&lt;", "<![CDATA[", "]]>"][..]), 0..40)) {
        let (document, _) = super::xml::parse(pieces.concat().as_bytes());
        prop_assert!(document.all("a").len() <= pieces.len());
    }
}

fn numerals() -> impl Strategy<Value = String> {
    let (digits, word) = ("1".repeat(45), "x".repeat(45));
    let pieces = ["1", "0", ".", "-", "+", "e", ",", "é", "è", &digits, &word].map(String::from);
    prop::collection::vec(prop::sample::select(pieces.to_vec()), 0..6)
        .prop_map(|pieces| pieces.concat())
}

fn texts() -> impl Strategy<Value = Vec<u8>> {
    let pieces: &[&'static [u8]] = &[
        b"a",
        b"a",
        b"B",
        b" ",
        b"\n",
        b"\n",
        b"\r",
        b"\t",
        "é".as_bytes(),
        "è".as_bytes(),
        "İ".as_bytes(),
        b"\x1b",
        b"\x1b[1m",
    ];
    let text = prop::collection::vec(prop::sample::select(pieces.to_vec()), 0..12)
        .prop_map(|pieces| pieces.concat());
    prop_oneof![4 => text, 1 => prop::collection::vec(any::<u8>(), 0..80)]
}
