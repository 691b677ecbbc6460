use proptest::prelude::*;

use super::*;

fn values() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![
        Just(Value::None),
        any::<bool>().prop_map(Value::Bool),
        any::<i128>().prop_map(|it| Value::Int(it.to_string())),
        prop::num::f64::ANY.prop_map(Value::Float),
        any::<(f64, f64)>().prop_map(|(re, im)| Value::Complex(re, im)),
        "(?s).{0,6}".prop_map(Value::Text),
        "[\\x00-\\xff]{0,6}".prop_map(Value::Bytes),
    ];
    scalar.prop_recursive(3, 20, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::List),
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::Tuple),
            prop::collection::vec(inner.clone(), 0..2).prop_map(Value::Set),
            prop::collection::vec((inner.clone(), inner), 0..2).prop_map(Value::Dict),
        ]
    })
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn what_is_written_is_read_back(value in values()) {
        prop_assert_eq!(parse(&value.to_string()).unwrap().identity(), value.identity());
    }

    #[test]
    fn whatever_is_read_can_be_written(text in r#"([\[\](){}<>,:'"\\#+ .0-9ejxbré-]|set\(){0,8}"#) {
        if let Ok(value) = parse(&text) {
            prop_assert_eq!(parse(&value.to_string()).unwrap().identity(), value.identity());
        }
    }
}

#[test]
fn literals_are_read_as_python_reads_them() {
    for (written, meant) in [
        ("1, 2", "(1, 2)"),
        ("(1)", "1"),
        (" [1_000, -0x1e, 0b11, -0, # why\n]", "[1000, -30, 3, 0]"),
        (
            "[.5, 1E-3, -float('inf'), math.nan]",
            "[0.5, 0.001, -inf, nan]",
        ),
        (r#"'a' "b" '''c'd''' r'\n'"#, r#""abc'd\\n""#),
        (r"'\101\x41\u00e9\q'", r"'AAé\\q'"),
        ("{1: 'a', 1.0: 'b'}", "{1.0: 'b'}"),
        ("frozenset([1, 1])", "{1}"),
        ("1 - 2j", "(1.0-2.0j)"),
    ] {
        assert_eq!(parse(written).unwrap().to_string(), meant);
    }
    let deep = "[".repeat(100_000);
    for bad in [
        "", "hello", "true", "1 + 2", "[1", "'a", "1,000", "f'a'", "<'x'>", "1 2", &deep,
    ] {
        assert!(parse(bad).is_err(), "{bad}");
    }
}
