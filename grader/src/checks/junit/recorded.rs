//! A submission's cases, matched with the reference's.

use std::collections::BTreeMap;

use super::{Case, Shared, without_source_folder};
use crate::model::feedback::Feedback;
use crate::model::results::Status;

/// One case for each of the `recorded` names. `output` is what the whole command printed.
///
/// The first release took CTest's disabled cases for passed ones, so they are left out of `old_records`.
pub fn as_recorded(
    cases: Vec<Case>,
    recorded: &[String],
    old_records: bool,
    mut output: Feedback,
) -> Vec<Case> {
    let recorded: Vec<_> = recorded
        .iter()
        .map(|id| without_source_folder(id))
        .collect();
    let mut others: BTreeMap<_, _> = cases
        .into_iter()
        .map(|case| (case.id.clone(), case))
        .collect();
    let mut kept: BTreeMap<_, _> = recorded
        .iter()
        .filter_map(|id| others.remove_entry(id))
        .collect();
    for other in others.values().filter(|case| case.status == Status::Failed) {
        blame_relatives(other, &mut kept);
    }
    // Why a case is missing shows in the output, or in a case that the reference lacks, such as a failed import.
    output.append(
        others
            .into_values()
            .map(|case| case.trace)
            .find(|trace| !trace.is_empty())
            .unwrap_or_default(),
    );
    let case = |id: String| {
        kept.remove(&id).unwrap_or_else(|| Case {
            id,
            status: Status::Failed,
            message: "The case did not run.".into(),
            trace: std::mem::take(&mut output),
            ..Case::default()
        })
    };
    recorded
        .into_iter()
        .map(case)
        .filter(|case| !(old_records && case.is_disabled))
        .collect()
}

/// Catch2 lists a case, or a section `CASE/SECTION` of one, only if it asserts something itself or throws. So an
/// exception can be in an entry that the reference lacks. It fails the sections in there, or else the one around it.
fn blame_relatives(failed: &Case, kept: &mut BTreeMap<String, Case>) {
    let failure = Shared {
        message: failed.message.clone(),
        trace: failed.trace.clone(),
    };
    // `0` is the character after `/`.
    let inside = format!("{}/", failed.id)..format!("{}0", failed.id);
    if kept.range(inside.clone()).next().is_some() {
        return failure.apply(kept.range_mut(inside).map(|(_, case)| case));
    }
    let mut around = failed
        .id
        .rmatch_indices('/')
        .map(|(at, _)| &failed.id[..at]);
    if let Some(id) = around.find(|id| kept.contains_key(*id)) {
        failure.apply(kept.get_mut(id).into_iter());
    }
}
