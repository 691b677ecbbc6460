//! `setup.sh` and `requirements.txt` as `[package]`.

use super::{Autograder, ROOT};
use crate::authoring::import::draft::{Draft, Toml};
use crate::authoring::import::{read_text, shell};
use crate::model::assignment::Package;
use crate::support::error::Result;
use crate::support::text;

const SETUP: &str = "setup.sh";
/// The installer itself, and what has a stand-in.
const NEEDLESS: [&str; 5] = [
    "pip",
    "setuptools",
    "wheel",
    "gradescope-utils",
    "subprocess32",
];

/// Options of pip that do not change what is installed.
const PLAIN_OPTIONS: [&str; 9] = [
    "-r",
    "--requirement",
    "-U",
    "--upgrade",
    "-q",
    "--quiet",
    "--user",
    "--no-cache-dir",
    "--break-system-packages",
];

pub fn add(autograder: &Autograder, toml: &mut Toml, draft: &mut Draft) -> Result<()> {
    let script = read_own(autograder, SETUP)?;
    let (mut apt, mut libraries, mut others) = (vec!["python3".to_owned()], Vec::new(), Vec::new());
    for line in shell::lines(&script) {
        if let Some(packages) = shell::apt_packages(&line.words) {
            apt.extend(packages);
        } else if let Some(requirements) = pip_requirements(autograder, &line.words)? {
            libraries.extend(requirements);
        } else if !["set", "echo", "cd", "export"].contains(&line.words[0].as_str())
            || line.text.contains(['&', ';', '>', '|'])
        {
            others.push(line.text);
        }
    }
    apt.sort();
    apt.dedup();
    toml.table("[package]").set("apt", apt);
    if !libraries.is_empty() {
        draft.note(format!(
            "[package] pip installs these on the platform. Install them wherever else you record or grade: {}.",
            text::list(&libraries)
        ));
        toml.set("pip", libraries);
    }
    if !others.is_empty() {
        draft.note(format!(
            "{SETUP} runs only when a platform's image is built, and must leave supplied/ unchanged. Move what the \
             tests need of this to supplied/{ROOT}/build.sh, or do it wherever you record or grade: {}.",
            text::list(&others)
        ));
        let moved = format!("/autograder/source/supplied/{ROOT}/source");
        draft
            .tree
            .script(SETUP, script.replace("/autograder/source", &moved));
        toml.set("setup", SETUP);
    }
    Ok(())
}

/// Empty if there is no such regular file.
fn read_own(autograder: &Autograder, name: &str) -> Result<String> {
    let path = autograder.folder.join(name);
    match path.canonicalize() {
        Ok(real) if real.starts_with(&autograder.folder) => read_text(&real),
        _ => Ok(String::new()),
    }
}

/// What a plain `pip install` installs that is needed. `None` for any other command.
fn pip_requirements(autograder: &Autograder, words: &[String]) -> Result<Option<Vec<String>>> {
    let is_plain = !words.iter().any(|word| word.contains(['&', ';', '|', '$']));
    let at = words
        .windows(2)
        .position(|pair| pair[0].starts_with("pip") && pair[1] == "install");
    let Some(at) = at.filter(|_| is_plain) else {
        return Ok(None);
    };
    let mut options = words[at + 2..].iter().filter(|word| word.starts_with('-'));
    if !options.all(|option| PLAIN_OPTIONS.contains(&option.as_str())) {
        return Ok(None);
    }
    let mut requirements = Vec::new();
    for pair in words[at + 1..]
        .windows(2)
        .filter(|pair| !pair[1].starts_with('-'))
    {
        if ["-r", "--requirement"].contains(&pair[0].as_str()) {
            let name = pair[1].rsplit("source/").next().unwrap_or_default();
            let file = read_own(autograder, name)?;
            let lines = file.lines().filter_map(|line| line.split('#').next());
            requirements.extend(lines.map(|line| line.trim().to_owned()));
        } else {
            requirements.push(pair[1].clone());
        }
    }
    requirements.retain(|it| is_needed(it));
    let are_named = requirements.iter().all(|it| Package::is_requirement(it));
    Ok(are_named.then_some(requirements))
}

fn is_needed(requirement: &str) -> bool {
    let name = requirement
        .split(['<', '>', '=', '~', '!', ' ', ';'])
        .next()
        .unwrap_or_default();
    !name.is_empty() && !NEEDLESS.contains(&name.to_lowercase().replace('_', "-").as_str())
}
