//! The command line. Each command has a file here, in which it parses, calls and prints.
//!
//! To add one, write its file, and give it a variant and a match arm in one of the groups below.

mod bench;
mod bundle;
mod cmr;
mod config;
mod daemon;
mod demo;
mod doctor;
mod edit;
mod eval;
mod export;
mod feedback;
mod first_notes;
mod forget;
mod hook;
mod import;
mod init;
pub mod learn;
mod list;
mod log;
mod manual;
mod models;
mod moves;
mod note_flags;
mod past_event;
mod replay;
mod retrieve;
mod review;
mod search;
mod show;
mod status;
mod teach;
mod trust;
mod why;
mod write;

use std::io::IsTerminal;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use oncue_base::environment::{Environment, GlobalFlags};
use oncue_base::settings::DeviceChoice;

/// Saves notes with a plain-language condition, and hands each to your coding agent when it holds.
#[derive(Parser)]
#[command(name = "oncue", version)]
pub struct Cli {
    /// Forbid downloads, as HF_HUB_OFFLINE=1 does. Only `models pull`, `init` and `demo` ever make
    /// one
    #[arg(long, global = true)]
    offline: bool,
    /// Where the models run, whatever the setting. A daemon keeps the choice that it was started
    /// with
    #[arg(long, global = true, value_enum, ignore_case = true)]
    device: Option<DeviceChoice>,
    #[command(subcommand)]
    command: Command,
}

/// `--help` lists the commands in these groups.
#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Everyday(Everyday),
    #[command(flatten)]
    Setup(Setup),
    #[command(flatten)]
    Tuning(Tuning),
    #[command(flatten)]
    Upkeep(Upkeep),
    #[command(flatten)]
    Advanced(Advanced),
}

#[derive(Subcommand)]
enum Everyday {
    /// Save a note
    Write(Box<write::Write>),
    /// List notes, newest first, with how often each has fired
    List(list::List),
    /// Print one note, and its history
    Show(show::Show),
    /// Find the notes nearest to a query, by text as well as by condition
    Search(search::Search),
    /// Change a note, by flags or in your editor
    Edit(Box<edit::Edit>),
    /// Remove notes; `restore` brings them back
    Forget(forget::Forget),
    /// Print the notes that a prompt would be given
    Retrieve(retrieve::Retrieve),
    /// Show the state of notes, models and daemon
    Status(status::Status),
}

#[derive(Subcommand)]
enum Setup {
    /// Play an example conversation against example notes, leaving yours alone
    Demo(demo::Demo),
    /// Add oncue's hooks, MCP server and rule to your agents; from a bundle, install it first
    Init(init::Init),
    /// Add notes from other tools' memory and rule files, or from JSONL
    Import(import::Import),
    /// Propose notes from what you said in past conversations
    Learn(learn::Learn),
    /// Check the hooks, models, daemon and notes, and say how to fix each problem
    Doctor(doctor::Doctor),
    /// Show or change settings
    Config(config::Config),
    /// Get, list or check the models
    #[command(subcommand)]
    Models(models::Command),
    /// Pack this binary and the models into one archive, for a machine with no network
    Bundle(bundle::Bundle),
    /// Take oncue out of your agents' settings, and keep your notes
    Uninstall(init::Uninstall),
}

#[derive(Subcommand)]
enum Tuning {
    /// Show the hints, or all events, of this directory's latest conversation
    Log(log::Log),
    /// Say why a note was or was not given at a recent event, and how to change that
    Why(why::Why),
    /// Say that a hint was wrong, so that the note stays quiet at such moments
    Wrong(teach::Teach),
    /// Say that a note should have been given, so that it is at such moments
    Missed(teach::Missed),
    /// List, undo or export the examples from `wrong` and `missed`
    Feedback(feedback::Feedback),
    /// Show where notes would have fired in past conversations, and sum up by note
    Replay(replay::Replay),
}

#[derive(Subcommand)]
enum Upkeep {
    /// Go through stale, duplicate, contradictory, noisy and unused notes
    Review(review::Review),
    /// Read and accept the team's new and changed notes
    Trust(trust::Trust),
    /// Silence notes, for you alone
    Mute(trust::Mute),
    /// Let muted notes fire again
    Unmute(trust::Mute),
    /// List what the notes are about, or one topic's notes
    Topics(search::Topics),
    /// Bring back forgotten notes
    Restore(forget::Restore),
    /// Give this project the notes of one that is gone
    Adopt(moves::Adopt),
    /// Write all notes as JSONL
    Export(export::Export),
    /// Forget every note
    Reset(cmr::Reset),
}

#[derive(Subcommand)]
enum Advanced {
    /// Answer an agent's hook event on stdin
    Hook(hook::Hook),
    /// Serve the MCP tools on stdin and stdout
    Mcp,
    /// Answer a hook event with the nudge to save a note, as cmr-memory's `remind` does
    Remind,
    /// Start or stop the daemon, which otherwise looks after itself
    #[command(subcommand)]
    Daemon(daemon::Command),
    /// Score routing on labelled suites
    Eval(eval::Eval),
    /// Time the models on this machine's CPU and GPU
    Bench(bench::Bench),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    Man,
}

impl Cli {
    pub fn from_arguments() -> Result<Self, clap::Error> {
        if let Some(hook) = hook::Hook::as_installed() {
            return Ok(Self {
                offline: true,
                device: None,
                command: Command::Advanced(Advanced::Hook(hook)),
            });
        }
        let matches = Self::command()
            .help_template(help_template())
            .try_get_matches()?;
        Self::from_arg_matches(&matches)
    }

    pub fn run(self) -> Result<()> {
        let flags = GlobalFlags {
            offline: self.offline,
            device: self.device,
        };
        let environment = match Environment::resolve(flags) {
            Ok(environment) => environment,
            // With no home there is nothing to hint, and the hook must not fail.
            Err(_) if is_run_as_hook() => return Ok(()),
            Err(error) => return Err(error),
        };
        if self.command.follows_moves() {
            moves::follow(&environment.paths);
        }
        match self.command {
            Command::Everyday(command) => command.run(&environment),
            Command::Setup(command) => command.run(&environment),
            Command::Tuning(command) => command.run(&environment),
            Command::Upkeep(command) => command.run(&environment),
            Command::Advanced(command) => command.run(&environment),
        }
    }
}

impl Command {
    /// Whether moved projects' notes are rewritten first. A hook has no time, and `status` only
    /// looks.
    fn follows_moves(&self) -> bool {
        !matches!(
            self,
            Self::Advanced(_) | Self::Everyday(Everyday::Status(_))
        ) && !is_run_as_hook()
    }
}

impl Everyday {
    fn run(self, environment: &Environment) -> Result<()> {
        match self {
            Self::Write(command) => command.run(environment),
            Self::List(command) => command.run(environment),
            Self::Show(command) => command.run(environment),
            Self::Search(command) => command.run(environment),
            Self::Edit(command) => command.run(environment),
            Self::Forget(command) => command.run(environment),
            Self::Retrieve(command) => command.run(environment),
            Self::Status(command) => command.run(environment),
        }
    }
}

impl Setup {
    fn run(self, environment: &Environment) -> Result<()> {
        match self {
            Self::Demo(command) => command.run(environment),
            Self::Init(command) => command.run(environment),
            Self::Import(command) => command.run(environment),
            Self::Learn(command) => command.run(environment),
            Self::Doctor(command) => command.run(environment),
            Self::Config(command) => command.run(environment),
            Self::Models(command) => command.run(environment),
            Self::Bundle(command) => command.run(environment),
            Self::Uninstall(command) => command.run(environment),
        }
    }
}

impl Tuning {
    fn run(self, environment: &Environment) -> Result<()> {
        match self {
            Self::Log(command) => command.run(environment),
            Self::Why(command) => command.run(environment),
            Self::Wrong(command) => command.wrong(environment),
            Self::Missed(command) => command.run(environment),
            Self::Feedback(command) => command.run(environment),
            Self::Replay(command) => command.run(environment),
        }
    }
}

impl Upkeep {
    fn run(self, environment: &Environment) -> Result<()> {
        match self {
            Self::Review(command) => command.run(environment),
            Self::Trust(command) => command.run(environment),
            Self::Mute(command) => command.mute(environment),
            Self::Unmute(command) => command.unmute(environment),
            Self::Topics(command) => command.run(environment),
            Self::Restore(command) => command.run(environment),
            Self::Adopt(command) => command.run(environment),
            Self::Export(command) => command.run(environment),
            Self::Reset(command) => command.run(environment),
        }
    }
}

impl Advanced {
    fn run(self, environment: &Environment) -> Result<()> {
        match self {
            Self::Hook(command) => command.run(environment),
            Self::Mcp => crate::mcp::serve(environment.clone()),
            Self::Remind => cmr::remind(environment),
            Self::Daemon(command) => command.run(environment),
            Self::Eval(command) => command.run(environment),
            Self::Bench(command) => command.run(environment),
            Self::Completions { shell } => manual::completions(shell),
            Self::Man => manual::man(),
        }
    }
}

/// clap would list all commands under one heading.
fn help_template() -> String {
    let groups = [
        group_help::<Everyday>("Everyday"),
        group_help::<Setup>("Setting up"),
        group_help::<Tuning>("When a hint is wrong or missing"),
        group_help::<Upkeep>("Keeping notes true"),
        group_help::<Advanced>("For agents and developers"),
    ];
    format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{}Options:\n{{options}}\n\n\
         `oncue help COMMAND` describes a command's flags.",
        groups.concat()
    )
}

fn group_help<Group: Subcommand>(heading: &str) -> String {
    let mut text = format!("{heading}:\n");
    let group = Group::augment_subcommands(clap::Command::new("group"));
    for command in group.get_subcommands() {
        let about = command.get_about().unwrap_or_default();
        text += &format!("  {:<12} {about}\n", command.get_name());
    }
    text + "\n"
}

/// Whether an agent is running this process as a hook, even with arguments that do not parse.
pub fn is_run_as_hook() -> bool {
    let words = std::env::args_os()
        .skip(1)
        .map(|word| word.to_string_lossy().into_owned());
    let mut words = words.filter(|word| !word.starts_with('-'));
    let is_device = |word: &String| DeviceChoice::try_from(word.clone()).is_ok();
    let is_hook_command = match words.find(|word| !is_device(word)).as_deref() {
        Some("hook" | "remind") => true,
        Some("retrieve") => words.next().is_none(),
        _ => false,
    };
    is_hook_command && !std::io::stdin().is_terminal()
}
