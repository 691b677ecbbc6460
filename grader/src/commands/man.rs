//! `grader man`.

use std::io::{self, Write};
use std::process::ExitCode;

use clap_mangen::Man;

use super::completions::Program;
use crate::support::error::{Context, Result};

/// Print the manual page of grader or runner
///
/// To read it, run: grader man | man -l -
#[derive(clap::Args)]
#[command(verbatim_doc_comment)]
pub struct Args {
    /// The program whose page is printed
    #[arg(value_enum, default_value = "grader")]
    program: Program,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let mut command = args.program.command().disable_help_subcommand(true);
    command.build();
    let mut page = Vec::new();
    render(&command, &mut page)
        .and_then(|()| io::stdout().write_all(&page))
        .or_fault("cannot print the man page")?;
    Ok(ExitCode::SUCCESS)
}

/// One page holds all the subcommands, where the library would refer to a page for each.
fn render(command: &clap::Command, page: &mut Vec<u8>) -> io::Result<()> {
    let man = Man::new(command.clone());
    man.render_title(page)?;
    man.render_name_section(page)?;
    man.render_synopsis_section(page)?;
    man.render_description_section(page)?;
    man.render_options_section(page)?;
    writeln!(page, ".SH COMMANDS")?;
    render_subcommands(command, page)?;
    if let Some(text) = command.get_after_help() {
        writeln!(page, ".SH NOTES\n.nf")?;
        for line in text.to_string().lines() {
            writeln!(page, r"\&{}", line.replace('\\', r"\e").replace('-', r"\-"))?;
        }
        writeln!(page, ".fi")?;
    }
    Ok(())
}

fn render_subcommands(command: &clap::Command, page: &mut Vec<u8>) -> io::Result<()> {
    for subcommand in command
        .get_subcommands()
        .filter(|subcommand| !subcommand.is_hide_set())
    {
        writeln!(
            page,
            ".SS {}",
            subcommand.get_bin_name().unwrap_or(subcommand.get_name())
        )?;
        let (man, mut sections) = (Man::new(subcommand.clone()), Vec::new());
        man.render_synopsis_section(&mut sections)?;
        man.render_description_section(&mut sections)?;
        man.render_options_section(&mut sections)?;
        for line in String::from_utf8_lossy(&sections).lines() {
            writeln!(
                page,
                "{}",
                if line.starts_with(".SH") { ".PP" } else { line }
            )?;
        }
        render_subcommands(subcommand, page)?;
    }
    Ok(())
}
