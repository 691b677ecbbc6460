//! Figures for the leaderboard: those that a checker names, and the best of several runs.

use serde::Deserialize;
use serde_json::Value;

use crate::model::results::{Ranking, TestResult};
use crate::support::text;

pub const MOST_FIGURES: usize = 100;
const LONGEST_TEXT: usize = 100;

/// As a checker prints it.
#[derive(Debug, Deserialize)]
pub struct Figure {
    name: String,
    value: Reading,
    #[serde(default)]
    order: Order,
}

#[derive(Debug, Deserialize)]
#[serde(untagged, expecting = "a figure's value must be a number or text")]
enum Reading {
    Number(serde_json::Number),
    Text(String),
}

/// Gradescope's default is that more is better.
#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Order {
    Asc,
    #[default]
    Desc,
}

impl From<Figure> for Ranking {
    fn from(figure: Figure) -> Self {
        let order = match figure.order {
            Order::Asc => "asc",
            Order::Desc => "desc",
        };
        Self {
            name: text::brief(figure.name, LONGEST_TEXT),
            value: match figure.value {
                Reading::Number(number) => Value::Number(number),
                Reading::Text(words) => text::brief(words, LONGEST_TEXT).into(),
            },
            order: Some(order.into()),
            visibility: Default::default(),
        }
    }
}

/// Gives `results` each figure of the `earlier` runs of their step that is better than their own.
pub fn keep_best(results: &mut [Vec<TestResult>], earlier: &[Vec<TestResult>]) {
    let pairs = results
        .iter_mut()
        .zip(earlier)
        .flat_map(|(now, before)| now.iter_mut().zip(before));
    for (now, before) in pairs {
        now.usage = now.usage.least(before.usage);
        for figure in &mut now.figures {
            let old = before.figures.iter().find(|old| old.name == figure.name);
            if let Some(old) = old.filter(|old| is_better(old, figure)) {
                figure.value = old.value.clone();
            }
        }
    }
}

fn is_better(one: &Ranking, other: &Ranking) -> bool {
    match (one.value.as_f64(), other.value.as_f64()) {
        (Some(a), Some(b)) if other.order.as_deref() == Some("asc") => a < b,
        (Some(a), Some(b)) => a > b,
        _ => false,
    }
}
