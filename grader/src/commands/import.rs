//! `grader import`.

use std::path::PathBuf;
use std::process::ExitCode;

use crate::authoring::import::import;
use crate::support::error::Result;
use crate::support::shell::quoted;

/// Turn an existing course's tests into an assignment
///
/// The source is read as data and never run. What could not be carried over is listed, here and at the top of the
/// new assignment.toml.
#[derive(clap::Args)]
pub struct Args {
    /// A Gradescope autograder that uses gradescope-utils, as a folder or a zip; a diff-engine course repository; a
    /// tritongrader tests folder or grading script; or an autograding.json, or the repository that holds it
    source: PathBuf,
    /// The folder to make. No file is ever overwritten
    dir: PathBuf,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let imported = import(&args.source, &args.dir)?;
    println!(
        "Imported {} as {}.",
        imported.origin,
        args.dir.join("assignment.toml").display()
    );
    if !imported.notes.is_empty() {
        println!("\nNot carried over, or for you to check:");
        imported
            .notes
            .iter()
            .for_each(|note| println!("  - {note}"));
    }
    println!("\nNext:");
    if !args.dir.join("reference").exists() {
        println!(
            "  put your solution in {}",
            args.dir.join("reference").display()
        );
    }
    if imported.needs_records {
        println!("  grader record {}", quoted(&args.dir));
    }
    println!("  grader check {}", quoted(&args.dir));
    Ok(ExitCode::SUCCESS)
}
