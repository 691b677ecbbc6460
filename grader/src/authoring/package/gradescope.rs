//! The zip that Gradescope builds an image from.

use std::io::Cursor;
use std::path::Path;
use std::time::Duration;

use super::{Bundle, OURS};
use crate::support::error::{Error, Result};
use crate::support::files::write_atomically;
use crate::support::shell::quoted;
use crate::support::tree::inner_path;

const SETUP: &str = "setup.sh";
const RENAMED_SETUP: &str = "course-setup.sh";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10 * 60);
const LONGEST_TIMEOUT: Duration = Duration::from_secs(40 * 60);

pub fn write(bundle: &mut Bundle, output: &Path) -> Result<()> {
    if output.is_dir() {
        return Err(Error::Invalid(format!(
            "{} is a folder: name the zip to write",
            output.display()
        )));
    }
    match bundle
        .assignment
        .time_budget
        .map(|budget| budget.0.unwrap_or(Duration::MAX))
    {
        Some(budget) if budget >= LONGEST_TIMEOUT => {
            return Err(Error::Invalid(
                "time_budget must be under 40m, when Gradescope stops and scores 0".into(),
            ));
        }
        Some(budget) if budget >= DEFAULT_TIMEOUT => {
            bundle
                .notes
                .push("Raise Gradescope's autograder timeout above your time_budget.".into());
        }
        _ => {}
    }
    let package = &bundle.assignment.package;
    if package.is_empty() {
        bundle.notes.push(
            "[package] installs nothing. Name any compiler that the base image lacks in apt."
                .into(),
        );
    }
    if package.setup.is_none()
        && bundle.needs_valgrind()
        && !package.apt.iter().any(|name| name == "valgrind")
    {
        bundle
            .notes
            .push("memcheck_points needs valgrind. Unless the base image has it, add it to [package] apt.".into());
    }

    bundle.reserve("run_autograder")?;
    add_setup_script(bundle)?;
    bundle
        .tree
        .script("run_autograder", include_str!("../../../../run_autograder"));
    let mut archive = Cursor::new(Vec::new());
    bundle.tree.zip(&mut archive)?;
    write_atomically(output, archive.get_ref())
}

fn add_setup_script(bundle: &mut Bundle) -> Result<()> {
    let mut steps = String::new();
    for call in bundle.add_installers(&bundle.assignment.package)? {
        steps += &format!("sh {OURS}/{call}\n");
    }
    // The course's own script stays where it is, beside the files that it reads, unless it has the name of ours.
    let own = bundle
        .assignment
        .package
        .setup
        .as_deref()
        .and_then(inner_path);
    if own.as_deref() != Some(Path::new(SETUP)) {
        bundle.reserve(SETUP)?;
    }
    if let Some(script) = bundle.setup_script()? {
        let path = match own.filter(|path| path != Path::new(SETUP)) {
            Some(path) => path,
            None => bundle
                .reserve(RENAMED_SETUP)
                .map(|()| RENAMED_SETUP.into())?,
        };
        steps += &format!("{}\n", quoted(Path::new(".").join(&path)));
        bundle.tree.script(path, script);
    }
    let script = format!(
        "#!/usr/bin/env bash\n# Written by `grader package`. To install more, use [package] in assignment.toml.\n\
         set -eu\nexport DEBIAN_FRONTEND=noninteractive\ncd \"$(dirname \"${{BASH_SOURCE[0]}}\")\"\n{}{steps}",
        bundle.restore_modes()
    );
    bundle.tree.script(SETUP, script);
    Ok(())
}
