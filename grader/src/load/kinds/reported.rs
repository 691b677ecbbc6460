//! `results`.

use crate::load::place::Place;
use crate::load::schema::TestKeys;
use crate::model::test::{Framework, Kind, Reported};
use crate::support::error::Result;
use crate::support::pattern::Pattern;

pub fn read(keys: &TestKeys, place: &Place) -> Result<Option<Kind>> {
    let Some(framework) = keys.results.clone().filter(|_| keys.run.is_some()) else {
        return Ok(None);
    };
    if let Framework::Junit(pattern) = &framework {
        Pattern::new(pattern).map_err(|problem| place.error("results", problem, ""))?;
    }
    Ok(Some(Kind::Reported(Reported {
        framework,
        cases: None,
        has_old_records: false,
    })))
}
