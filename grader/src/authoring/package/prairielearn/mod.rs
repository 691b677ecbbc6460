//! A PrairieLearn question: `info.json`, `question.html` and `tests/`.

mod image;
mod page;

use std::path::Path;

use runner::Net;
use serde_json::{Value, json};

use self::page::Uploads;
use super::{Bundle, Options};
use crate::model::assignment::Assignment;
use crate::model::policy::PRAIRIELEARN_BUDGET;
use crate::support::error::{Context, Error, Result};
use crate::support::files::{read_staff_text, write_atomically};

const LONGEST_TIMEOUT: u64 = 600;
/// Seconds between the end of the time budget and PrairieLearn's own timeout.
const MARGIN: u64 = 5;

pub fn write(bundle: &mut Bundle, options: &Options) -> Result<()> {
    let (assignment, folder) = (bundle.assignment, &options.output);
    let budget = assignment.time_budget.map(|budget| {
        budget
            .0
            .map_or(u64::MAX, |time| time.as_secs_f64().ceil() as u64)
    });
    let timeout = budget
        .unwrap_or(PRAIRIELEARN_BUDGET.as_secs())
        .saturating_add(MARGIN);
    if timeout > LONGEST_TIMEOUT {
        return Err(Error::Invalid(format!(
            "time_budget must be at most {}s on PrairieLearn",
            LONGEST_TIMEOUT - MARGIN
        )));
    }
    let info_path = folder.join("info.json");
    let mut info = if info_path.exists() {
        read_info(&info_path)?
    } else {
        new_info(assignment)
    };
    info["gradingMethod"] = json!("External");
    let grading = &mut info["externalGradingOptions"];
    let (named, earlier) = (options.image.as_deref(), grading["image"].as_str());
    grading["image"] = json!(image::choose(
        bundle,
        named,
        earlier,
        options.binaries.is_some()
    )?);
    // Servers from before 2026 grade nothing without this key, and later ones ignore it.
    if grading["enabled"].is_null() {
        grading["enabled"] = json!(true);
    }
    grading["entrypoint"] = json!(format!(
        "/grade/tests/{}",
        bundle.add_start_script("prairielearn ")
    ));
    grading["timeout"] = json!(timeout.max(grading["timeout"].as_u64().unwrap_or(0)));
    if bundle.uses_net(Net::Host) {
        grading["enableNetworking"] = json!(true);
    }

    bundle.write_folder(&folder.join("tests"))?;
    write_atomically(&info_path, format!("{info:#}\n").as_bytes())?;
    let page = folder.join("question.html");
    let uploads = Uploads::of(assignment);
    if !page.exists() {
        write_atomically(&page, uploads.page(assignment).as_bytes())?;
    }
    if read_staff_text(&page).is_ok_and(|text| text.contains("<pl-file-upload")) {
        bundle.notes.extend(uploads.note());
    }
    Ok(())
}

fn read_info(path: &Path) -> Result<Value> {
    let info: Value = serde_json::from_str(&read_staff_text(path)?).or_invalid(path.display())?;
    let options = &info["externalGradingOptions"];
    if !info.is_object() || !(options.is_null() || options.is_object()) {
        return Err(Error::Invalid(format!(
            "{} does not describe a question: fix or remove it",
            path.display()
        )));
    }
    Ok(info)
}

fn new_info(assignment: &Assignment) -> Value {
    let uuid = uuid::Uuid::new_v4().to_string();
    json!({"uuid": uuid, "title": assignment.name, "topic": "Programming", "type": "v3", "singleVariant": true})
}
