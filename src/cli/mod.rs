//! The command line: a file for each command.

/// Prints a line that may hold users' text. Unlike `println!`, a closed pipe is an error to return.
macro_rules! say {
    ($($format:tt)*) => { $crate::cli::output::line(&format!($($format)*))? };
}

mod bench;
mod config;
mod daemon;
mod dataset;
mod demo;
mod edit;
mod eval;
mod export;
mod forget;
mod import;
mod list;
mod models;
mod output;
mod retrieve;
mod show;
mod status;
mod write;

use std::io::{ErrorKind, IsTerminal};
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::{Parser, Subcommand, ValueEnum};

use crate::config::{DEVICE_VARIABLE, DeviceChoice};
use crate::hook;
use crate::paths::Paths;

/// Saves notes with a plain-language condition, and hands each to your coding agent when it holds.
#[derive(Parser)]
#[command(name = "oncue", version)]
struct Cli {
    /// Forbid downloads, as HF_HUB_OFFLINE=1 does. Only `models pull` and `demo` ever make one
    #[arg(long, global = true)]
    offline: bool,
    /// Where the models run, whatever the setting. A daemon keeps the choice that it was started with
    #[arg(long, global = true, value_enum, ignore_case = true)]
    device: Option<DeviceChoice>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Play an example conversation against example notes, leaving yours alone
    Demo(demo::Demo),
    /// Save a note
    Write(write::Write),
    /// List notes, newest first
    List(list::List),
    /// Print one note
    Show(show::Show),
    /// Change a note, by flags or in your editor
    Edit(edit::Edit),
    /// Remove notes; `restore` brings them back
    Forget(forget::Forget),
    /// Bring back forgotten notes
    Restore(forget::Restore),
    /// Write all notes as JSONL
    Export(export::Export),
    /// Add notes from JSONL
    Import(import::Import),
    /// Print the notes that a prompt would be given
    Retrieve(retrieve::Retrieve),
    /// Answer an agent's hook event on stdin
    Hook {
        /// Only queue the event; a later hook collects its hints
        #[arg(long)]
        submit: bool,
        /// Whose event it is
        #[arg(long, value_enum, default_value = "claude")]
        agent: Agent,
    },
    /// Show the state of notes, models and daemon
    Status(status::Status),
    /// Show or change settings
    Config(config::Config),
    /// Get, list or check the models
    #[command(subcommand)]
    Models(models::Command),
    /// Start or stop the daemon, which otherwise looks after itself
    #[command(subcommand)]
    Daemon(daemon::Command),
    /// Score routing on labelled suites
    Eval(eval::Eval),
    /// Time the models on this machine's CPU and GPU
    Bench(bench::Bench),
    /// Render training data for the recipe
    #[command(hide = true)]
    Dataset(dataset::Dataset),
}

#[derive(Clone, ValueEnum)]
enum Agent {
    /// Claude Code
    Claude,
}

/// Runs the command that this process's arguments name. It must be called before any thread is started.
pub fn run() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        // A usage error's exit code, 2, would make the agent block the call or erase the prompt.
        Err(error) if error.use_stderr() && is_run_as_hook() => {
            if let Ok(paths) = Paths::from_env() {
                hook::record_fault(&paths, error.to_string().lines().next().unwrap_or_default());
            }
            return ExitCode::SUCCESS;
        }
        Err(error) => error.exit(),
    };
    match cli.run() {
        Err(error)
            if error.downcast_ref::<std::io::Error>().is_none_or(|error| error.kind() != ErrorKind::BrokenPipe) =>
        {
            output::complain("error", &format!("{error:#}"));
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn is_run_as_hook() -> bool {
    let command = std::env::args_os().skip(1).find(|word| !word.as_encoded_bytes().starts_with(b"-"));
    command.is_some_and(|word| word == "hook") && !std::io::stdin().is_terminal()
}

impl Cli {
    fn run(self) -> Result<()> {
        if let Some(device) = self.device {
            // SAFETY: no thread has been started yet.
            unsafe { std::env::set_var(DEVICE_VARIABLE, device.to_string()) };
        }
        let paths = Paths::from_env;
        match self.command {
            Command::Hook { .. } if std::io::stdin().is_terminal() => {
                bail!("the hook reads an agent's event on stdin; to try a prompt, use `oncue retrieve`")
            }
            Command::Hook { submit, agent: Agent::Claude } => {
                hook::run(submit);
                Ok(())
            }
            Command::Demo(command) => command.run(&paths()?, self.offline),
            Command::Write(command) => command.run(&paths()?),
            Command::List(command) => command.run(&paths()?),
            Command::Show(command) => command.run(&paths()?),
            Command::Edit(command) => command.run(&paths()?),
            Command::Forget(command) => command.run(&paths()?),
            Command::Restore(command) => command.run(&paths()?),
            Command::Export(command) => command.run(&paths()?),
            Command::Import(command) => command.run(&paths()?),
            Command::Retrieve(command) => command.run(&paths()?),
            Command::Status(command) => command.run(&paths()?),
            Command::Config(command) => command.run(&paths()?),
            Command::Models(command) => command.run(&paths()?, self.offline),
            Command::Daemon(command) => command.run(&paths()?),
            Command::Eval(command) => command.run(&paths()?),
            Command::Bench(command) => command.run(&paths()?),
            Command::Dataset(command) => command.run(),
        }
    }
}
