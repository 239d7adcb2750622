//! `oncue completions` and `oncue man`, both made from the definition that `--help` prints.

use std::io::Write;

use anyhow::Result;
use clap::CommandFactory;
use clap_mangen::Man;

use super::Cli;

pub fn completions(shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "oncue", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}

/// One page, with a section for each command.
pub fn man() -> Result<()> {
    let mut command = Cli::command().disable_help_subcommand(true);
    command.build();

    let mut page = Vec::new();
    let top = Man::new(command.clone());
    top.render_title(&mut page)?;
    top.render_name_section(&mut page)?;
    top.render_synopsis_section(&mut page)?;
    top.render_options_section(&mut page)?;
    add_subcommands(&command, &mut page)?;
    Ok(std::io::stdout().write_all(&page)?)
}

fn add_subcommands(parent: &clap::Command, page: &mut Vec<u8>) -> Result<()> {
    for command in parent.get_subcommands() {
        if !command.is_hide_set() {
            add_section(command, page)?;
            add_subcommands(command, page)?;
        }
    }
    Ok(())
}

fn add_section(command: &clap::Command, page: &mut Vec<u8>) -> Result<()> {
    let mut roff = Vec::new();
    let man = Man::new(command.clone().mut_args(hide_if_common));
    man.render_synopsis_section(&mut roff)?;
    man.render_description_section(&mut roff)?;
    man.render_options_section(&mut roff)?;

    let title = command.get_bin_name().unwrap_or_default().to_uppercase();
    writeln!(page, ".SH \"{title}\"")?;
    for line in String::from_utf8(roff)?.lines() {
        // The command's own headings become paragraphs of its section.
        let line = if line.starts_with(".SH ") {
            ".PP"
        } else {
            line
        };
        writeln!(page, "{line}")?;
    }
    Ok(())
}

/// The top of the page already has the flags that every command takes.
fn hide_if_common(argument: clap::Arg) -> clap::Arg {
    if argument.is_global_set() || argument.get_id() == "help" {
        argument.hide(true)
    } else {
        argument
    }
}
