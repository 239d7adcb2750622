//! The command line: a file for each command.

/// Prints a line that may hold users' text. Unlike `println!`, a closed pipe is an error to return.
macro_rules! say {
    ($($format:tt)*) => { $crate::output::line(&format!($($format)*))? };
}

mod bench;
mod bundle;
mod cmr;
mod config;
mod conversation;
mod daemon;
mod dataset;
mod demo;
mod doctor;
mod edit;
mod eval;
mod export;
mod feedback;
mod forget;
mod hook;
mod import;
mod init;
mod list;
mod manual;
mod models;
mod pairs;
mod replay;
mod retrieve;
mod review;
mod search;
mod show;
mod status;
mod trust;
mod why;
mod write;

use std::io::{ErrorKind, IsTerminal};
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use clap::{Parser, Subcommand};

use crate::output;
use oncue_agents::Agent;
use oncue_base::paths::Paths;
use oncue_base::settings::{DEVICE_VARIABLE, DeviceChoice};
use oncue_operations::activity::{self, Outcome};

/// Saves notes with a plain-language condition, and hands each to your coding agent when it holds.
#[derive(Parser)]
#[command(name = "oncue", version)]
struct Cli {
    /// Forbid downloads, as HF_HUB_OFFLINE=1 does. Only `models pull`, `init` and `demo` ever make one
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
    /// Add oncue's hooks, MCP server and rule to your agents; from a bundle, install it first
    Init(init::Init),
    /// Save a note
    Write(write::Write),
    /// List notes, newest first
    List(list::List),
    /// Print one note
    Show(show::Show),
    /// Change a note, by flags or in your editor. A trigger's flag replaces that list, and keeps the others
    Edit(edit::Edit),
    /// Remove notes; `restore` brings them back
    Forget(forget::Forget),
    /// Bring back forgotten notes
    Restore(forget::Restore),
    /// Write all notes as JSONL
    Export(export::Export),
    /// Add notes from other tools' memory and rule files, or from JSONL
    Import(import::Import),
    /// Print the notes that a prompt would be given
    Retrieve(retrieve::Retrieve),
    /// Find the notes nearest to a query, by text as well as by condition
    Search(search::Search),
    /// List what the notes are about, or one topic's notes
    Topics(search::Topics),
    /// Show the hints of this directory's latest conversation
    Log(why::Log),
    /// Say why a note was or was not given at a recent event
    Why(why::Why),
    /// Say that a hint was wrong, so that the note stays quiet at such moments
    Wrong(feedback::Teach),
    /// Say that a note should have been given, so that it is at such moments
    Missed(feedback::Teach),
    /// List, undo or export the examples from `wrong` and `missed`
    Feedback(feedback::Feedback),
    /// Show where notes would have fired in a past conversation
    Replay(replay::Replay),
    /// Go through stale, duplicate, contradictory, noisy and unused notes
    Review(review::Review),
    /// Read and accept the team's new and changed notes
    Trust(trust::Trust),
    /// Silence notes, for you alone
    Mute(trust::Mute),
    /// Let muted notes fire again
    Unmute(trust::Mute),
    /// Forget every note
    Reset(cmr::Reset),
    /// Serve the MCP tools on stdin and stdout
    Mcp,
    /// Answer a hook event with the nudge to save a note, as cmr-memory's `remind` does
    Remind,
    /// Answer an agent's hook event on stdin
    Hook(hook::Hook),
    /// Show the state of notes, models and daemon
    Status(status::Status),
    /// Check the hooks, models, daemon and notes, and name the remedy for each error
    Doctor(doctor::Doctor),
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
    /// Pack this binary and the models into one archive, for a machine with no network
    Bundle(bundle::Bundle),
    /// Take oncue out of your agents' settings, and keep your notes
    Uninstall(init::Uninstall),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    Man,
    /// Render training data for the recipe
    #[command(hide = true)]
    Dataset(dataset::Dataset),
    /// Print the features of pairs of notes, for the recipe
    #[command(hide = true)]
    Pairs(pairs::Pairs),
}

/// Runs the command that this process's arguments name. It must be called before any thread is started.
pub fn run() -> ExitCode {
    let installed = hook::Hook::as_installed().map(|hook| Cli {
        offline: true,
        device: None,
        command: Command::Hook(hook),
    });
    let cli = match installed.map_or_else(Cli::try_parse, Ok) {
        Ok(cli) => cli,
        // A usage error's exit code, 2, would make the agent block the call or erase the prompt.
        Err(error) if error.use_stderr() && is_run_as_hook() => {
            if let Ok(paths) = Paths::from_env() {
                let error = anyhow!("{}", error.to_string().lines().next().unwrap_or_default());
                activity::record(&paths, Agent::Claude, &Outcome::failed(error));
            }
            return ExitCode::SUCCESS;
        }
        Err(error) => error.exit(),
    };
    match cli.run() {
        Err(error)
            if error
                .downcast_ref::<std::io::Error>()
                .is_none_or(|error| error.kind() != ErrorKind::BrokenPipe) =>
        {
            output::complain("error", &format!("{error:#}"));
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn is_run_as_hook() -> bool {
    let mut words = std::env::args_os()
        .skip(1)
        .filter(|word| !word.as_encoded_bytes().starts_with(b"-"));
    let is_device = |word: &std::ffi::OsString| {
        word.to_str()
            .is_some_and(|word| DeviceChoice::try_from(word.to_owned()).is_ok())
    };
    let command = words.find(|word| !is_device(word)).unwrap_or_default();
    (command == "hook" || command == "remind" || (command == "retrieve" && words.next().is_none()))
        && !std::io::stdin().is_terminal()
}

impl Cli {
    fn run(self) -> Result<()> {
        if let Some(device) = self.device {
            // SAFETY: no thread has been started yet.
            unsafe { std::env::set_var(DEVICE_VARIABLE, device.to_string()) };
        }
        let paths = Paths::from_env;
        match self.command {
            Command::Hook(command) => command.run(),
            Command::Remind => {
                if std::io::stdin().is_terminal() {
                    output::complain("error", "remind expects hook JSON via stdin");
                } else {
                    crate::hook::remind().ok();
                }
                Ok(())
            }
            Command::Init(command) => command.run(&paths()?, self.offline),
            Command::Uninstall(command) => command.run(&paths()?),
            Command::Bundle(command) => command.run(&paths()?),
            Command::Doctor(command) => command.run(&paths()?),
            Command::Search(command) => command.run(&paths()?),
            Command::Topics(command) => command.run(&paths()?),
            Command::Log(command) => command.run(&paths()?),
            Command::Why(command) => command.run(&paths()?),
            Command::Wrong(command) => command.run(&paths()?, false),
            Command::Missed(command) => command.run(&paths()?, true),
            Command::Feedback(command) => command.run(&paths()?),
            Command::Replay(command) => command.run(&paths()?),
            Command::Review(command) => command.run(&paths()?),
            Command::Trust(command) => command.run(&paths()?),
            Command::Mute(command) => command.run(&paths()?, true),
            Command::Unmute(command) => command.run(&paths()?, false),
            Command::Pairs(command) => command.run(&paths()?),
            Command::Reset(command) => command.run(&paths()?),
            Command::Mcp => crate::mcp::serve(paths()?),
            Command::Completions { shell } => manual::completions(shell),
            Command::Man => manual::man(),
            Command::Demo(command) => command.run(&paths()?, self.offline),
            Command::Write(command) => command.run(&paths()?),
            Command::List(command) => command.run(&paths()?),
            Command::Show(command) => command.run(&paths()?),
            Command::Edit(command) => command.run(&paths()?),
            Command::Forget(command) => command.run(&paths()?),
            Command::Restore(command) => command.run(&paths()?),
            Command::Export(command) => command.run(&paths()?),
            Command::Import(command) => command.run(&paths()?),
            Command::Retrieve(command) => command.run(),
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
