//! An assignment's folder in Classroom 50's `autograders/`, which is published for all to read.

use std::io::Cursor;
use std::path::Path;
use std::time::Duration;

use super::Bundle;
use crate::model::policy::CLASSROOM50_BUDGET;
use crate::support::error::{Error, Result};

/// Classroom 50 fetches no larger archive.
const MAX_COMPRESSED_BYTES: usize = 10 << 20;
/// A minute less than the whole job may take.
const LONGEST_BUDGET: Duration = Duration::from_secs(14 * 60);

pub fn write(bundle: &mut Bundle, output: &Path) -> Result<()> {
    let budget = bundle.assignment.time_budget;
    let budget = budget.map_or(CLASSROOM50_BUDGET, |it| it.0.unwrap_or(Duration::MAX));
    if budget > LONGEST_BUDGET {
        return Err(Error::Invalid(
            "time_budget must be at most 14m: Classroom 50 stops its job after 15 minutes, and then publishes no result"
                .into(),
        ));
    } else if budget > CLASSROOM50_BUDGET {
        bundle.notes.push(
            "Classroom 50's 15 minutes include the checkout and any installs. Check that your time_budget leaves enough for them."
                .into(),
        );
    }
    bundle.reserve("autograder.py")?;
    bundle.add_start_script("");
    bundle.tree.text(
        "autograder.py",
        include_str!("../../../starters/autograder.py"),
    );
    let mut compressed = Cursor::new(Vec::new());
    bundle.tree.zip(&mut compressed)?;
    let size = compressed.get_ref().len();
    if size > MAX_COMPRESSED_BYTES {
        return Err(Error::Invalid(format!(
            "the package compresses to {:.1} MiB, and Classroom 50 takes {}: remove large files, or put the binaries \
             in the assignment's container and use --no-binaries",
            size as f64 / f64::from(1 << 20),
            MAX_COMPRESSED_BYTES >> 20
        )));
    }
    bundle.write_folder(output)?;
    bundle
        .notes
        .push("Classroom 50 publishes this folder, hidden tests included.".into());
    let package = &bundle.assignment.package;
    if !package.is_empty() {
        bundle.notes.push(
            "[package] is not run there: name what GitHub's machines lack in the runtime block."
                .into(),
        );
    }
    Ok(())
}
