//! Applies an assignment's `[late]` to a class, or says why that cannot be done.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::config::{Assignment, Task};
use super::sources::download::{Download, Platform, Timing};
use super::sources::{Listing, Origin};
use crate::model::policy::Late;
use crate::support::text;

fn policy(task: &Task) -> Option<&Late> {
    task.assignment()?.policy.late.as_ref()
}

fn percent_off(late: &Late, timing: &Timing, due: Option<Timestamp>) -> f64 {
    match (timing, due) {
        (Timing::MarkedLate, _) => late.for_periods(1),
        (Timing::HandedIn(time), Some(due)) => late.percent_off(time.duration_since(due)),
        (Timing::HandedIn(_), None) => 0.0,
    }
}

/// Brings the percents up to date, for each task that is not skipped.
pub fn update(
    penalties: &mut BTreeMap<String, f64>,
    assignment: &Assignment,
    download: Option<&Download>,
    id: &str,
) {
    let timing = download.and_then(|download| download.timing.get(id));
    for task in assignment.tasks.iter().filter(|task| task.tests.is_some()) {
        let percent = policy(task).zip(timing).map_or(0.0, |(late, timing)| {
            percent_off(late, timing, assignment.due)
        });
        penalties.remove(&task.name);
        penalties.extend((percent > 0.0).then(|| (task.name.clone(), percent)));
    }
}

/// For staff.
pub fn notes(assignment: &Assignment, listing: &Listing) -> Vec<String> {
    let policies: Vec<&Late> = assignment.tasks.iter().filter_map(policy).collect();
    let not_applied = |why: &str| {
        vec![format!(
            "The assignment's [late] is not applied, because {why}"
        )]
    };
    let Some(download) = &listing.download else {
        return match policies[..] {
            [] => Vec::new(),
            _ => not_applied(
                "this source does not say when work was handed in; `adjustments` can take points off",
            ),
        };
    };
    let mut notes = Vec::new();
    match (download.platform, assignment.due) {
        (Platform::Gradescope, Some(_)) if policies.is_empty() => {
            notes.push("`due` has no effect, because no task's assignment.toml has [late]".into());
        }
        _ if policies.is_empty() => {}
        (Platform::Moodle, _) => {
            return not_applied(
                "Moodle's download does not say who was late; `adjustments` can take points off",
            );
        }
        (Platform::Gradescope, None) => {
            return not_applied("Gradescope's export has no due date; give it with `due`");
        }
        (Platform::Gradescope, Some(due)) => {
            let is_late = |timing: &&Timing| {
                policies
                    .iter()
                    .any(|late| percent_off(late, timing, Some(due)) > 0.0)
            };
            notes.push(format!(
                "[late] is applied to {}, counting from {}",
                text::count(download.timing.values().filter(is_late).count(), "student"),
                due.strftime("%F %T UTC")
            ));
            let timeless = (listing.students.iter()).filter(|it| {
                !download.timing.contains_key(&it.id) && !matches!(it.origin, Origin::Missing(_))
            });
            let names: Vec<_> = timeless.map(|student| &student.name).collect();
            if !names.is_empty() {
                notes.push(format!(
                    "[late] is not applied to {}, for whom the export has no readable time",
                    text::list(&names)
                ));
            }
        }
        (Platform::Canvas, _) if download.timing.is_empty() => {}
        (Platform::Canvas, _) => {
            notes.push(format!(
                "[late] is applied to {} whom Canvas marked LATE, and takes {} off. If the course has a late policy in Canvas, \
                 that deducts again after the upload; use only one of the two",
                text::count(download.timing.len(), "student"),
                text::list(&Vec::from_iter(policies.iter().map(|late| format!("{}%", late.for_periods(1)))))
            ));
            if policies.iter().any(|late| late.needs_a_time()) {
                notes.push("Canvas does not say how late they were, so `percent` is taken once, whatever `per` and `grace` say".into());
            }
        }
    }
    if !policies.is_empty() {
        let exempt = assignment
            .tasks
            .iter()
            .filter(|task| task.tests.is_some() && policy(task).is_none());
        notes.extend(exempt.map(|task| {
            format!(
                "The task `{}` has no [late], so late work loses nothing in it",
                task.name
            )
        }));
    }
    notes
}
