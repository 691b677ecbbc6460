//! Python's equality, with a tolerance, and the first place where it does not hold.

use std::collections::HashMap;

use crate::support::literal::Value;

/// Of the members of one set or dict that are near their partner and not equal to it. Pairing them takes quadratic time.
const MOST_INEXACT: usize = 3000;

pub struct Difference<'a> {
    /// Subscripts, such as `[2]['name']`.
    pub path: String,
    pub what: What<'a>,
}

pub enum What<'a> {
    Unequal {
        expected: &'a Value,
        actual: &'a Value,
    },
    /// The shorter is the start of the longer, which goes on with `next`.
    Length {
        expected: usize,
        actual: usize,
        next: &'a Value,
    },
    /// A key or an item, by that noun.
    Missing(&'static str, &'a Value),
    Extra(&'static str, &'a Value),
}

pub fn first<'a>(
    expected: &'a Value,
    actual: &'a Value,
    tolerance: Option<f64>,
) -> Option<Difference<'a>> {
    let inside = |subscript: &dyn std::fmt::Display, expected, actual| {
        let mut found = first(expected, actual, tolerance)?;
        found.path.insert_str(0, &format!("[{subscript}]"));
        Some(found)
    };
    let what = match (expected, actual) {
        (Value::List(wanted), Value::List(got)) | (Value::Tuple(wanted), Value::Tuple(got)) => {
            let mut pairs = wanted.iter().zip(got).enumerate();
            if let Some(found) = pairs.find_map(|(at, (one, other))| inside(&at, one, other)) {
                return Some(found);
            }
            What::Length {
                expected: wanted.len(),
                actual: got.len(),
                next: wanted.get(got.len()).or(got.get(wanted.len()))?,
            }
        }
        (Value::Set(wanted), Value::Set(got)) => {
            let [wanted, got] = [wanted, got].map(Vec::from_iter);
            partners("item", &wanted, &got, tolerance).err()?
        }
        (Value::Dict(wanted), Value::Dict(got)) => {
            let keys = [wanted, got].map(|pairs| Vec::from_iter(pairs.iter().map(|it| &it.0)));
            match partners("key", &keys[0], &keys[1], tolerance) {
                Ok(places) => {
                    let mut pairs = wanted.iter().zip(places);
                    return pairs.find_map(|((key, value), at)| inside(key, value, &got[at].1));
                }
                Err(what) => what,
            }
        }
        _ if is_same_scalar(expected, actual, tolerance) => return None,
        _ => What::Unequal { expected, actual },
    };
    let path = String::new();
    Some(Difference { path, what })
}

/// For each of `wanted`, the place of its equal in `got`.
fn partners<'a>(
    noun: &'static str,
    wanted: &[&'a Value],
    got: &[&'a Value],
    tolerance: Option<f64>,
) -> Result<Vec<usize>, What<'a>> {
    let places: HashMap<_, _> = got.iter().map(|it| it.identity()).zip(0..).collect();
    let exact = Vec::from_iter(wanted.iter().map(|it| places.get(&it.identity()).copied()));
    let mut is_free = vec![true; got.len()];
    exact.iter().flatten().for_each(|&at| is_free[at] = false);
    let mut free = Vec::from_iter((0..got.len()).filter(|&at| is_free[at]));
    let may_be_near = tolerance.is_some() && free.len() <= MOST_INEXACT;
    let mut found = Vec::new();
    for (&member, exact) in wanted.iter().zip(exact) {
        let near = || {
            let is_near = |&at: &usize| may_be_near && first(member, got[at], tolerance).is_none();
            Some(free.remove(free.iter().position(is_near)?))
        };
        found.push(exact.or_else(near).ok_or(What::Missing(noun, member))?);
    }
    match free.first() {
        Some(&at) => Err(What::Extra(noun, got[at])),
        None => Ok(found),
    }
}

fn is_same_scalar(expected: &Value, actual: &Value, tolerance: Option<f64>) -> bool {
    match (expected, actual) {
        (Value::None, Value::None) => true,
        (Value::Text(one), Value::Text(other)) | (Value::Bytes(one), Value::Bytes(other)) => {
            one == other
        }
        _ => number(expected).zip(number(actual)).is_some_and(|(e, a)| {
            let (gap, size) = ((a.0 - e.0).hypot(a.1 - e.1), e.0.hypot(e.1));
            let is_truth = matches!(expected, Value::Bool(_));
            // Two large integers may be one float.
            let is_near = |tolerance: f64| tolerance > 0.0 && gap <= tolerance * size.max(1.0);
            size.is_finite() && !is_truth && tolerance.is_some_and(is_near)
                || expected.identity() == actual.identity()
        }),
    }
}

/// Its real and imaginary parts.
fn number(value: &Value) -> Option<(f64, f64)> {
    match value {
        Value::Bool(truth) => Some((u8::from(*truth).into(), 0.0)),
        Value::Int(digits) => Some((digits.parse().ok()?, 0.0)),
        Value::Float(re) => Some((*re, 0.0)),
        Value::Complex(re, im) => Some((*re, *im)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::literal::{parse, parse_described};

    #[test]
    fn equality_is_pythons() {
        let near = Some(1e-6);
        for (expected, actual, tolerance, is_equal) in [
            ("[3, 1, 0, 2]", "[3.0, True, -0.0, 2+0j]", None, true),
            ("{1: {2, 3}, 'a': 0}", "{'a': 0, 1.0: {3, 2}}", None, true),
            ("[nan, inf]", "[nan, inf]", None, true),
            ("9007199254740993", "9007199254740992.0", None, false),
            ("9007199254740993", "9007199254740992", Some(0.0), false),
            ("[1]", "(1,)", None, false),
            ("[1]", "[1, 1]", None, false),
            ("{1}", "{1, 2}", None, false),
            ("set()", "{}", None, false),
            ("'a'", "b'a'", None, false),
            ("None", "<'_ANY'>", None, false),
            ("0.3", "0.30000001", None, false),
            ("{0.1: [{0.3}]}", "{0.10000001: [{0.30000001}]}", near, true),
            ("{0.3, 5}", "{0.30000001, 0.30000002}", near, false),
            ("1e9", "1000000001", near, true),
            ("inf", "1", near, false),
            ("1", "nan", near, false),
        ] {
            let values = (parse(expected).unwrap(), parse_described(actual).unwrap());
            let found = first(&values.0, &values.1, tolerance);
            assert_eq!(found.is_none(), is_equal, "{expected} and {actual}");
        }
    }
}
