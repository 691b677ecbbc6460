//! `grader import`.

use std::path::PathBuf;
use std::process::ExitCode;

use crate::authoring::import::import;
use crate::support::error::Result;
use crate::support::shell::quoted;

/// Convert tests that were written for another tool into an assignment
///
/// grader reads the old tests and never runs them. It lists whatever it could not convert, both on the
/// terminal and at the top of the new assignment.toml. SOURCE can be:
///   - a Gradescope autograder that uses gradescope-utils, as a folder or a zip file
///   - the repository of a course that uses Gradescope's diff-based testing
///   - a tritongrader tests folder or grading script
///   - GitHub Classroom's autograding.json, or the repository that holds it
#[derive(clap::Args)]
#[command(verbatim_doc_comment)]
pub struct Args {
    /// The file or folder that holds the existing tests
    source: PathBuf,
    /// The folder to create. grader never overwrites a file that exists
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
