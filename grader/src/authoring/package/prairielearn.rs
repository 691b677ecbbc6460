//! A PrairieLearn question: `info.json`, `question.html` and `tests/`.

use std::path::Path;

use runner::Net;
use serde_json::{Value, json};

use super::{Bundle, OURS, Options};
use crate::model::assignment::Assignment;
use crate::model::policy::PRAIRIELEARN_BUDGET;
use crate::support::error::{Context, Error, Result};
use crate::support::files::{read_staff_text, write_atomically};

const LONGEST_TIMEOUT: u64 = 600;
/// Seconds between the end of the time budget and PrairieLearn's own timeout.
const MARGIN: u64 = 5;

/// PrairieLearn's own images, and the packages that each has.
const STOCK_IMAGES: [(&str, &str); 3] = [
    (
        "prairielearn/grader-c",
        "gcc g++ clang make gdb valgrind libc6-dev build-essential check pkg-config",
    ),
    (
        "prairielearn/grader-java",
        "default-jdk default-jdk-headless default-jre default-jre-headless make jq",
    ),
    ("prairielearn/grader-python", "python3 gcc make"),
];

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
    let image = options
        .image
        .clone()
        .or_else(|| grading["image"].as_str().map(String::from));
    grading["image"] = json!(choose_image(bundle, image, options.binaries.is_some())?);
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
    if !page.exists() {
        write_atomically(&page, question(bundle).as_bytes())?;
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

/// PrairieLearn installs nothing, so `[package]` can only guide the choice of an image.
fn choose_image(bundle: &mut Bundle, named: Option<String>, has_binaries: bool) -> Result<String> {
    let assignment = bundle.assignment;
    let package = &assignment.package;
    let has_all = |packages: &str| {
        package
            .apt
            .iter()
            .all(|name| packages.split(' ').any(|known| known == name))
    };
    let patterns = assignment
        .parts
        .iter()
        .flat_map(|part| &part.submission.required);
    let language = patterns.filter_map(|pattern| {
        [".c", ".java", ".py"]
            .iter()
            .position(|it| pattern.text.ends_with(it))
    });
    let wants_python = (!package.pip.is_empty()).then_some(2);
    let usual = STOCK_IMAGES[language.min().or(wants_python).unwrap_or(0)];
    let fitting = [usual]
        .into_iter()
        .chain(STOCK_IMAGES)
        .find(|(_, packages)| has_all(packages));
    let image = named.unwrap_or(fitting.unwrap_or(usual).0.into());

    let stock = STOCK_IMAGES.iter().find(|(name, _)| *name == image);
    if stock.is_some() && !has_binaries {
        return Err(Error::Invalid(format!(
            "{image} has no grader: with --no-binaries, name your own --image"
        )));
    }
    if package.setup.is_some()
        || !package.pip.is_empty()
        || stock.map_or(!package.apt.is_empty(), |(_, packages)| !has_all(packages))
    {
        add_dockerfile(bundle, usual.0)?;
        if stock.is_some() {
            bundle.notes.push(format!(
                "{image} lacks what [package] asks for, and PrairieLearn installs nothing. In the question's folder, \
                 run `docker build -t NAME tests/{OURS}`, push the image, and package again with --image NAME."
            ));
        }
    }
    Ok(image)
}

/// The image will be public, so its build sees none of the assignment but the set-up script.
fn add_dockerfile(bundle: &mut Bundle, base: &str) -> Result<()> {
    let mut dockerfile = format!("ARG BASE={base}\nFROM ${{BASE}}\n");
    let calls = bundle.add_installers()?;
    if !calls.is_empty() {
        dockerfile += "COPY install-* /tmp/\n";
    }
    for call in calls {
        dockerfile += &format!("RUN sh /tmp/{call}\n");
    }
    if let Some(script) = bundle.setup_script()? {
        bundle.tree.script(format!("{OURS}/setup"), script);
        dockerfile += "COPY setup /tmp/\nRUN chmod +x /tmp/setup && DEBIAN_FRONTEND=noninteractive /tmp/setup\n";
    }
    bundle.tree.text(format!("{OURS}/Dockerfile"), dockerfile);
    Ok(())
}

fn question(bundle: &mut Bundle) -> String {
    let assignment = bundle.assignment;
    let mut lists: [(&str, Vec<String>); 3] = [
        "file-names",
        "optional-file-names",
        "optional-file-patterns",
    ]
    .map(|name| (name, Vec::new()));
    for rules in assignment.parts.iter().map(|part| &part.submission) {
        let required = rules
            .required
            .iter()
            .map(|pattern| (pattern.text.as_str(), rules.goes_on));
        let mut patterns: Vec<_> = required
            .chain(rules.optional.iter().map(|it| (it.text.as_str(), true)))
            .collect();
        if patterns.is_empty() {
            patterns.push(("*", true));
        }
        for (text, is_optional) in patterns {
            let name = text.rsplit('/').next().unwrap_or(text);
            if name != text.trim_start_matches("**/") {
                bundle.notes.push(format!(
                    "Uploads have no folders, so {text} needs a workspace or a pl-file-editor."
                ));
            }
            let list = if name.contains(['*', '?', '[']) {
                2
            } else {
                usize::from(is_optional)
            };
            let name = as_text(&name.replace(',', r"\,"));
            if !lists.iter().any(|(_, names)| names.contains(&name)) {
                lists[list].1.push(name);
            }
        }
    }
    let lists = lists.iter().filter(|(_, names)| !names.is_empty());
    let attributes: String = lists
        .map(|(attribute, names)| format!(" {attribute}=\"{}\"", names.join(",")))
        .collect();
    format!(
        "<pl-question-panel>\n  <p>{}</p>\n  <pl-file-upload{attributes}></pl-file-upload>\n</pl-question-panel>\n\n\
         <pl-submission-panel>\n  <pl-external-grader-results></pl-external-grader-results>\n  \
         <pl-file-preview></pl-file-preview>\n</pl-submission-panel>\n",
        as_text(assignment.message.as_ref().unwrap_or(&assignment.name))
    )
}

/// The page is a Mustache template as well as HTML.
fn as_text(text: &str) -> String {
    text.chars()
        .map(|c| {
            if "&<>\"{}".contains(c) {
                format!("&#{};", c as u32)
            } else {
                c.into()
            }
        })
        .collect()
}
