//! The leaderboard's entries, from the results of a part.

use super::sheet::{Row, all_passed};
use crate::model::leaderboard::{Leaderboard, Measure};
use crate::model::results::{Ranking, TestResult, Visibility};
use crate::model::test::Kind;
use crate::support::text;

const MIB: f64 = (1 << 20) as f64;

pub fn entries(rows: &[Row]) -> Vec<Ranking> {
    let mut entries = Vec::new();
    // The tests of a table follow each other.
    for table in rows.chunk_by(|a, b| a.test.group.position == b.test.group.position) {
        let rows: Vec<_> = table
            .iter()
            .filter(|row| !matches!(row.test.kind, Kind::Memory(_)))
            .collect();
        let is_asked = |rows: &&[&Row]| rows.iter().any(|row| row.is_asked);
        entries.extend(
            rows.chunk_by(|a, b| share_an_entry(a, b))
                .filter(is_asked)
                .filter_map(measured),
        );
        entries.extend(Some(&rows[..]).filter(is_asked).into_iter().flat_map(named));
    }
    entries
}

fn share_an_entry(one: &Row, next: &Row) -> bool {
    let both = one
        .test
        .leaderboard
        .as_ref()
        .zip(next.test.leaderboard.as_ref());
    both.is_some_and(|(one, next)| one.is_shared && one.name == next.name)
}

fn timed<'a>(rows: &[&'a Row]) -> impl Iterator<Item = &'a TestResult> {
    rows.iter()
        .flat_map(|row| &row.results)
        .filter(|result| result.timed)
}

/// The entry that the `leaderboard` key of `rows` asks for, if all of them passed.
fn measured(rows: &[&Row]) -> Option<Ranking> {
    let Leaderboard { name, measure, .. } = rows[0].test.leaderboard.as_ref()?;
    if !rows.iter().all(|row| all_passed(&row.results)) {
        return None;
    }
    let visibility = timed(rows).map(|result| result.visibility).max()?;
    // The results of one step are of one run.
    let over_runs = |figure: fn(&TestResult) -> f64| {
        let runs = rows.chunk_by(|a, b| a.at == b.at);
        runs.map(move |run| timed(run).map(figure).fold(0.0, f64::max))
    };
    let seconds = |ms: f64| (ms * 10.0).round() / 1e4;
    let value = match measure {
        None => seconds(timed(rows).map(|result| result.wall_ms).sum()),
        Some(Measure::Time) => seconds(over_runs(|it| it.usage.wall_ms).sum()),
        Some(Measure::Cpu) => seconds(over_runs(|it| it.usage.cpu_ms).sum()),
        Some(Measure::Memory) => {
            let peak = over_runs(|it| it.usage.memory_bytes as f64).fold(0.0, f64::max);
            (peak / MIB * 100.0).round() / 100.0
        }
    };
    Some(Ranking {
        name: text::one_line(name),
        value: value.into(),
        order: Some("asc".into()),
        visibility,
    })
}

/// The figures that the results of one table carry.
fn named(rows: &[&Row]) -> Vec<Ranking> {
    let results = rows.iter().flat_map(|row| &row.results);
    let figures = results
        .flat_map(|result| {
            result.figures.iter().map(|it| Ranking {
                visibility: result.visibility,
                ..it.clone()
            })
        })
        // Everyone sees the leaderboard, and text could quote a hidden input.
        .filter(|it| it.value.is_number() || it.visibility == Visibility::Visible);
    if !rows
        .iter()
        .any(|row| matches!(row.test.kind, Kind::Checker(_) | Kind::Interactor(_)))
    {
        figures.collect()
    } else if rows.iter().all(|row| all_passed(&row.results)) {
        totals(figures)
    } else {
        // A total without the hardest inputs could beat a whole one.
        Vec::new()
    }
}

/// Adds up the numbers that have the same name.
fn totals(figures: impl Iterator<Item = Ranking>) -> Vec<Ranking> {
    let (mut totals, mut places) = (Vec::<Ranking>::new(), std::collections::HashMap::new());
    for figure in figures {
        let place = *places.entry(figure.name.clone()).or_insert(totals.len());
        let Some(total) = totals.get_mut(place) else {
            totals.push(figure);
            continue;
        };
        if let Some((sum, more)) = total.value.as_f64().zip(figure.value.as_f64()) {
            total.value = (sum + more).into();
            total.visibility = total.visibility.max(figure.visibility);
        }
    }
    totals
}
