//! `memcheck_points` and `memcheck_reachable`, which add a second test.

use crate::load::place::Place;
use crate::load::schema::TestKeys;
use crate::model::test::{Kind, Memcheck, Test};
use crate::support::error::Result;

pub fn read(keys: &TestKeys, first: &Test, place: &Place) -> Result<Option<Test>> {
    let Some(points) = keys
        .memcheck_points
        .filter(|points| points.0 > 0.0 && keys.run.is_some())
    else {
        return Ok(None);
    };
    if keys
        .common
        .interpreter
        .as_ref()
        .is_some_and(|prefix| !prefix.is_empty())
    {
        return Err(place.error(
            "memcheck_points",
            "valgrind cannot see into an `interpreter`",
            "keep one of them",
        ));
    }
    Ok(Some(Test {
        name: format!("{} (memory)", first.name),
        points: points.0,
        visibility: first.visibility,
        all_or_nothing: first.all_or_nothing,
        kind: Kind::Memory(Memcheck {
            reachable: keys.memcheck_reachable.unwrap_or_default(),
        }),
        ..Test::default()
    }))
}
