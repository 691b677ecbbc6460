//! A test that calls a function of the student's Python module.

use crate::support::literal::{self, Value};

/// In the work directory: the driver, the call, and what came of it.
pub const FOLDER: &str = ".grader-call";
pub const DRIVER: &str = "grader_call.py";

#[derive(Clone, Debug)]
pub struct Call {
    /// The student's `.py` or `.ipynb` file.
    pub module: String,
    /// The statements before the last one.
    pub set_up: String,
    /// The statement that gives the value, or raises.
    pub last: String,
    pub expected: Expected,
    pub tolerance: Option<f64>,
}

#[derive(Clone, Debug)]
pub enum Expected {
    /// Only what it prints or writes counts.
    AnyValue,
    Returns(Value),
    /// The name of an exception's class.
    Raises(String),
    /// To be replaced by what the reference does, which must be one of these.
    Unrecorded {
        returns: bool,
        raises: bool,
    },
}

impl Call {
    pub fn text(&self) -> String {
        format!("{}{}", self.set_up, self.last)
    }
}

impl Expected {
    /// `returns 3` or `raises ValueError`.
    pub fn record(&self) -> Option<String> {
        match self {
            Self::Returns(value) => Some(format!("returns {value}\n")),
            Self::Raises(name) => Some(format!("raises {name}\n")),
            Self::AnyValue | Self::Unrecorded { .. } => None,
        }
    }

    pub fn from_record(record: &str) -> Result<Self, String> {
        match record.trim_end().split_once(' ') {
            Some(("returns", value)) => literal::parse(value).map(Self::Returns),
            Some(("raises", name)) => Ok(Self::Raises(name.into())),
            _ => Err("it starts with neither `returns` nor `raises`".into()),
        }
    }
}
