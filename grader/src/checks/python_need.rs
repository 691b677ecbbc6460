//! Whether staff's text has a use for Python. Only then does it matter that the caller's cannot be had.

use super::missing::{Lookup, StaffText, Tool, tools_of_script};
use crate::model::assignment::{Assignment, Part};
use crate::process::python::{Python, Refusal, sets_path};
use crate::process::sandbox::Sandbox;
use crate::support::error::Result;

/// A fault, if the assignment would be graded with another Python than the caller's.
pub fn check_assignment(assignment: &Assignment, sandbox: &Sandbox) -> Result<()> {
    let Some(refusal) = sandbox.python_refusal() else {
        return Ok(());
    };
    let mut lookup = Lookup::new(sandbox);
    let mut parts = assignment.parts.iter();
    if parts.any(|part| part_needs(part, refusal, &mut lookup)) {
        return Err(refusal.fault.clone());
    }
    Ok(())
}

/// The same, for a class's test script.
pub fn check_script(script: &str, python: &Python) -> Result<()> {
    match &python.refusal {
        Some(refusal) if needs(script, &tools_of_script(script), refusal) => {
            Err(refusal.fault.clone())
        }
        _ => Ok(()),
    }
}

fn part_needs(part: &Part, refusal: &Refusal, lookup: &mut Lookup) -> bool {
    let mut required = part.submission.required.iter();
    let takes_python = required.any(|pattern| is_python_file(&pattern.text));
    let mut text_needs = |text: StaffText| {
        !sets_path(&text.options.env)
            && (takes_python || needs(text.command, &lookup.tools(text), refusal))
    };
    let of_build = part.build.iter().any(|build| {
        text_needs(StaffText {
            command: &build.run,
            options: &build.options,
            supplied: &part.supplied,
        })
    });
    of_build
        || part.jobs.iter().any(|job| {
            let supplied = [&part.supplied[..], &job.supplied].concat();
            job.steps.iter().any(|step| {
                step.commands().any(|command| {
                    text_needs(StaffText {
                        command: command.text(),
                        options: &step.options,
                        supplied: &supplied,
                    })
                })
            })
        })
}

/// A student's `./main.py` starts Python by its first line.
fn needs(text: &str, tools: &[Tool], refusal: &Refusal) -> bool {
    let mut words = text.split_whitespace();
    words.any(|word| word.starts_with("./") && is_python_file(word))
        || tools.iter().any(|it| refusal.commands.contains(&it.name))
}

fn is_python_file(name: &str) -> bool {
    name.ends_with(".py") || name.ends_with(".ipynb")
}
