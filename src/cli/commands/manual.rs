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
    let (mut command, mut page) = (Cli::command().disable_help_subcommand(true), Vec::new());
    command.build();
    let top = Man::new(command.clone());
    for section in [
        Man::render_title,
        Man::render_name_section,
        Man::render_synopsis_section,
        Man::render_options_section,
    ] {
        section(&top, &mut page)?;
    }
    describe(&command, &mut page)?;
    Ok(std::io::stdout().write_all(&page)?)
}

fn describe(parent: &clap::Command, page: &mut Vec<u8>) -> Result<()> {
    for command in parent
        .get_subcommands()
        .filter(|command| !command.is_hide_set())
    {
        let title = command.get_bin_name().unwrap_or_default().to_uppercase();
        let own = command.clone().mut_args(|arg| {
            if arg.is_global_set() || arg.get_id() == "help" {
                arg.hide(true)
            } else {
                arg
            }
        });
        let (man, mut roff) = (Man::new(own), Vec::new());
        for section in [
            Man::render_synopsis_section,
            Man::render_description_section,
            Man::render_options_section,
        ] {
            section(&man, &mut roff)?;
        }
        writeln!(page, ".SH \"{title}\"")?;
        for line in String::from_utf8(roff)?.lines() {
            writeln!(
                page,
                "{}",
                if line.starts_with(".SH ") {
                    ".PP"
                } else {
                    line
                }
            )?;
        }
        describe(command, page)?;
    }
    Ok(())
}
