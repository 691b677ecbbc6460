//! `leaderboard`.

use super::place::Place;
use super::schema::{LeaderboardKeys, TestKeys};
use crate::model::leaderboard::{Leaderboard, Measure};
use crate::support::error::Result;

const MOST_RUNS: usize = 100;

/// The test's entry, and the number of runs that it asks for.
pub fn read(keys: &TestKeys, place: &Place) -> Result<(Option<Leaderboard>, usize)> {
    let (name, measure, runs) = match &keys.leaderboard {
        None => return Ok((None, 1)),
        Some(LeaderboardKeys::Name(name)) => (name, None, 1),
        Some(LeaderboardKeys::Table {
            name,
            measure,
            best_of,
        }) => (name, Some(*measure), best_of.map_or(1, usize::from)),
    };
    if runs > MOST_RUNS {
        return Err(place.error(
            "leaderboard",
            format_args!("`best_of` can be at most {MOST_RUNS}"),
            "",
        ));
    }
    if keys.serve.is_some() && matches!(measure, Some(Measure::Cpu | Measure::Memory)) {
        return Err(place.error(
            "leaderboard",
            "with `serve`, this would measure your client",
            "write measure = \"time\"",
        ));
    }
    let entry = Leaderboard {
        name: name.clone(),
        measure,
        is_shared: true,
    };
    Ok((Some(entry), runs))
}
