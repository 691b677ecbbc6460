//! Python's literal values, and the few operations that grading scripts build them with.

use std::rc::Rc;

/// Stands for a part of a text that only running the script would tell, such as the script's own folder.
pub const GAP: char = '\u{fffc}';
const MAX_ITEMS: usize = 100_000;
const MAX_TEXT_BYTES: usize = 64 << 10;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    None,
    Bool(bool),
    Number(f64),
    Text(Rc<str>),
    /// A list, a tuple or a set.
    List(Rc<[Value]>),
    /// What the call with this index returned.
    Returned(usize),
    Unknown,
}

impl Value {
    pub fn from_text(text: &str) -> Self {
        if text.len() > MAX_TEXT_BYTES {
            Self::Unknown
        } else {
            Self::Text(text.into())
        }
    }

    /// Lists of lists are the deepest that tritongrader takes.
    pub fn from_items(items: impl IntoIterator<Item = Value>) -> Self {
        let items: Rc<[Value]> = items.into_iter().take(MAX_ITEMS + 1).collect();
        let is_deep = |item: &Value| {
            item.items()
                .is_some_and(|inner| inner.iter().any(|it| it.items().is_some()))
        };
        let size = |item: &Value| item.items().map_or(1, <[Value]>::len);
        if items.iter().map(size).sum::<usize>() > MAX_ITEMS || items.iter().any(is_deep) {
            return Self::Unknown;
        }
        Self::List(items)
    }

    pub fn text(&self) -> Option<String> {
        match self {
            Self::Text(text) if !text.contains(GAP) => Some(text.to_string()),
            _ => None,
        }
    }

    pub fn number(&self) -> Option<f64> {
        if let Self::Number(number) = *self {
            Some(number).filter(|number| number.is_finite())
        } else {
            None
        }
    }

    pub fn truth(&self) -> Option<bool> {
        if let Self::Bool(truth) = *self {
            Some(truth)
        } else {
            None
        }
    }

    pub fn items(&self) -> Option<&[Value]> {
        if let Self::List(items) = self {
            Some(items)
        } else {
            None
        }
    }

    pub fn texts(&self) -> Option<Vec<String>> {
        self.items()?.iter().map(Self::text).collect()
    }

    /// What `str` gives.
    pub fn shown(&self) -> String {
        match self {
            Self::Text(text) => text.to_string(),
            Self::Number(number) => number.to_string(),
            _ => GAP.into(),
        }
    }

    /// What `format` gives, for no specification or one like `02d`.
    pub fn formatted(&self, specification: &str) -> String {
        let width = specification
            .strip_prefix('0')
            .and_then(|rest| rest.trim_end_matches('d').parse::<u8>().ok());
        match (specification, width, self) {
            ("" | "d" | "s", ..) => self.shown(),
            (_, Some(width), Self::Number(number)) => {
                format!("{number:0width$}", width = width.into())
            }
            _ => GAP.into(),
        }
    }

    pub fn combined(&self, operator: &str, other: &Value) -> Value {
        use Value::{Bool, List, Number, Returned, Text, Unknown};
        match (self, operator, other) {
            (Number(a), "+", Number(b)) => Number(a + b),
            (Number(a), "-", Number(b)) => Number(a - b),
            (Number(a), "*", Number(b)) => Number(a * b),
            (Number(a), "/", Number(b)) => Number(a / b),
            (Number(a), "<", Number(b)) => Bool(a < b),
            (Number(a), "<=", Number(b)) => Bool(a <= b),
            (Number(a), ">", Number(b)) => Bool(a > b),
            (Number(a), ">=", Number(b)) => Bool(a >= b),
            (Number(_), "==" | "!=", Number(_)) => Bool((self == other) == (operator == "==")),
            (Text(_), "==" | "!=", Text(_)) if self.text().and(other.text()).is_some() => {
                Bool((self == other) == (operator == "=="))
            }
            (List(a), "+", List(b)) => Value::from_items(a.iter().chain(b.iter()).cloned()),
            (Text(_), "+", _) | (_, "+", Text(_)) => {
                Value::from_text(&(self.shown() + &other.shown()))
            }
            (Text(_) | Returned(_) | Unknown, "/", Text(_)) => {
                Value::from_text(&(self.shown() + "/" + &other.shown()))
            }
            _ => Unknown,
        }
    }
}

/// The result of a call that has no effect. `function` is as the script spells it.
pub fn built_in(function: &str, arguments: &[Value]) -> Option<Value> {
    let range = |start: f64, end: f64, step: f64| {
        let numbers = std::iter::successors(Some(start), |number| Some(number + step));
        Value::from_items(
            numbers
                .take_while(|number| (end - number) * step > 0.0)
                .map(Value::Number),
        )
    };
    use Value::{List, Number};
    Some(match (function, arguments) {
        ("str" | "Path" | "pathlib.Path" | "os.path.realpath" | "os.path.abspath", [it]) => {
            Value::from_text(&it.shown())
        }
        ("list" | "tuple" | "set", [list @ List(_)]) => list.clone(),
        ("list" | "tuple" | "set", []) => Value::from_items([]),
        ("len", [List(items)]) => Number(items.len() as f64),
        ("range", [Number(end)]) => range(0.0, *end, 1.0),
        ("range", [Number(start), Number(end)]) => range(*start, *end, 1.0),
        ("range", [Number(start), Number(end), Number(step)]) => range(*start, *end, *step),
        ("os.path.join", parts) => {
            Value::from_text(&parts.iter().map(Value::shown).collect::<Vec<_>>().join("/"))
        }
        _ => return None,
    })
}
