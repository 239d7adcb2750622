//! Checks every link from the agent's settings to a verdict, and names the remedy for each that is broken.

use std::collections::BTreeMap;
use std::io::{Seek, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;
use serde_json::{Value, json};

use oncue_agents::PROBE_ANSWER;
use oncue_agents::install::{AgentConfigFiles, on_path};
use oncue_agents::{Agent, PROBE_SESSION};
use oncue_base::environment::Environment;
use oncue_base::files;
use oncue_base::paths::Paths;
use oncue_base::text::{counted, excerpt};
use oncue_conversation::activity::{SkipReason, Summary};
use oncue_conversation::event::ConversationId;
use oncue_conversation::moment::Moment;
use oncue_daemon::{Client, DaemonVerdicts, Health, SOCKET_DENIED};
use oncue_inference::models::{Model, Models};
use oncue_notes::project::Location;
use oncue_notes::store::Store;
use oncue_pipeline::{VerdictRequest, VerdictSource};
use oncue_router::Query;

const PATIENCE: Duration = Duration::from_secs(10);
const RUN_INIT: &str = "run `oncue init`";

#[derive(Default)]
pub struct Report {
    pub checks: Vec<Check>,
    /// By agent.
    pub activity: BTreeMap<&'static str, Summary>,
}

#[derive(Serialize)]
pub struct Check {
    pub name: String,
    pub state: State,
    pub found: String,
    pub remedy: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Ok,
    Note,
    Failed,
}

pub fn examine(environment: &Environment) -> Result<Report> {
    let paths = &environment.paths;
    let mut report = Report::default();
    let config = environment.settings();
    let is_judge_on = config.as_ref().is_ok_and(|config| config.judge);
    let settings = config.map(|config| {
        for name in &config.unknown {
            report.add(
                "settings",
                State::Note,
                format!("{name} is not a setting"),
                Some("`oncue config` lists them"),
            );
        }
        "sound".to_owned()
    });
    let mut can_route = report.check("settings", settings, "mend or remove that file");
    report.check(
        "notes",
        notes(paths),
        "mend the file with `oncue edit ID`, or remove it with `oncue forget ID`",
    );
    let models = Models::at(paths.models.clone());
    for model in Model::ALL
        .into_iter()
        .filter(|&model| model == Model::Embedder || is_judge_on)
    {
        let remedy =
            "run `oncue models pull`; with no network, add `--from DIR` or install from a bundle";
        let is_sound = report.check(
            model.name(),
            models.verify(model).map(|()| "sound".to_owned()),
            remedy,
        );
        can_route &= is_sound || model == Model::Judge;
    }
    if can_route {
        report.check(
            "daemon",
            daemon(environment),
            "run `oncue daemon stop` and try again; run/daemon.log in oncue's home may say more",
        );
    }
    let mut agents = 0;
    for agent in Agent::ALL {
        agents += usize::from(report.examine_agent(&AgentConfigFiles::of(agent)?, paths));
    }
    if agents == 0 {
        report.add(
            "agents",
            State::Failed,
            "no agent has oncue's hooks".to_owned(),
            Some(RUN_INIT),
        );
    }
    Ok(report)
}

impl Report {
    fn add(&mut self, name: &str, state: State, found: String, remedy: Option<&str>) {
        self.checks.push(Check {
            name: name.to_owned(),
            state,
            found,
            remedy: remedy.map(str::to_owned),
        });
    }

    /// Returns whether it passed.
    fn check(&mut self, name: &str, outcome: Result<String>, remedy: &str) -> bool {
        let has_passed = outcome.is_ok();
        match outcome {
            Ok(found) => self.add(name, State::Ok, found, None),
            Err(error) => self.add(name, State::Failed, format!("{error:#}"), Some(remedy)),
        }
        has_passed
    }

    /// Returns whether the agent has any of our hooks.
    fn examine_agent(&mut self, site: &AgentConfigFiles, paths: &Paths) -> bool {
        let (title, summary) = (site.agent.title(), Summary::of(paths, &site.agent.id()));
        let hooks = site.installed_hooks().unwrap_or_else(|error| {
            self.check(title, Err(error), "mend that file, and run `oncue init`");
            Vec::new()
        });
        if !hooks.is_empty() {
            self.check(
                &format!("{title} hooks"),
                try_hooks(site, &hooks, paths),
                RUN_INIT,
            );
            if let Ok(Some(switch)) = site.hooks_switched_off() {
                let found = format!(
                    "`{switch}` in {} switches all hooks off",
                    site.hooks.display()
                );
                self.add(
                    &format!("{title} hooks"),
                    State::Failed,
                    found,
                    Some("remove that setting"),
                );
            }
            self.check(&format!("{title} MCP server"), server(site), RUN_INIT);
        } else if site.is_found() {
            self.add(
                title,
                State::Note,
                "it is installed, and has no oncue hooks".to_owned(),
                Some(RUN_INIT),
            );
        }
        if !hooks.is_empty() || summary.hooks > 0 {
            self.describe_activity(site.agent, &summary);
            self.activity.insert(site.agent.name(), summary);
        }
        !hooks.is_empty()
    }

    fn describe_activity(&mut self, agent: Agent, summary: &Summary) {
        let name = format!("{} activity", agent.title());
        let (Some(since), Some(last_seen)) = (summary.since, summary.last_seen) else {
            let remedy = if agent == Agent::Codex {
                "trust the hooks with /hooks in Codex"
            } else {
                "restart the agent, in a folder that it trusts"
            };
            return self.add(
                &name,
                State::Note,
                "no hook has been seen yet".to_owned(),
                Some(remedy),
            );
        };
        let last_hint = summary
            .last_hint
            .map_or_else(|| "never".to_owned(), |time| time.to_string());
        let (hooks, hints, skipped) = (
            counted(summary.hooks, "hook"),
            counted(summary.hints, "hint"),
            summary.skipped.values().sum::<usize>(),
        );
        let found = format!(
            "last seen {last_seen}, last hint {last_hint}; since {since}: {hooks}, {hints}, {} late, {skipped} skipped",
            summary.late
        );
        let slow = (10 * summary.late > summary.hooks)
            .then_some("raise `deadline_ms`, or set `judge` to false, with `oncue config set`");
        self.add(
            &name,
            if slow.is_some() {
                State::Note
            } else {
                State::Ok
            },
            found,
            slow,
        );
        for (reason, count) in &summary.skipped {
            let remedy = (*reason == SkipReason::OverBudget)
                .then_some("raise it with `oncue config set budget N`");
            self.add(
                &name,
                State::Note,
                format!("{count} skipped: {}", String::from(reason.clone())),
                remedy,
            );
        }
    }
}

fn notes(paths: &Paths) -> Result<String> {
    let listing = Store::new(paths).list()?;
    if let Some(error) = listing.errors.first() {
        bail!(
            "{} cannot be read, such as: {error:#}",
            counted(listing.errors.len(), "file")
        );
    }
    for folder in [paths.notes(), paths.ledgers()] {
        files::draft(&folder.join("probe"), b"probe")
            .with_context(|| format!("cannot write in {}", folder.display()))?;
    }
    Ok(format!(
        "{} in {}",
        counted(listing.notes.len(), "note"),
        paths.notes().display()
    ))
}

fn daemon(environment: &Environment) -> Result<String> {
    let client = Client::new(environment);
    match client.health() {
        Health::Stuck(error) => return Err(error.context("it is stuck")),
        Health::Denied => bail!(SOCKET_DENIED),
        Health::Stopped | Health::Running(_) => {}
    }
    let (status, started) = (client.start_and_wait()?, Instant::now());
    let moment = Moment::of_prompt("run the tests and commit the result", "");
    let settings = environment.settings()?;
    let query = moment.map(|moment| Query::new(moment, Location::default(), &settings));
    let request = VerdictRequest {
        conversation: ConversationId::random(),
        query,
        ..VerdictRequest::default()
    };
    DaemonVerdicts::for_command(client).verdicts(request)?;
    Ok(format!(
        "pid {}, {} indexed, kernel {}; a verdict took {} ms",
        status.pid,
        status.indexed,
        status.kernel,
        started.elapsed().as_millis()
    ))
}

fn server(site: &AgentConfigFiles) -> Result<String> {
    let program = site
        .installed_server()?
        .with_context(|| format!("it is not in {}", site.servers.display()))?;
    ensure!(
        Path::new(&program).is_file() || on_path(&program).is_some(),
        "its program {program} is gone"
    );
    Ok(program)
}

fn try_hooks(site: &AgentConfigFiles, hooks: &[(String, String)], paths: &Paths) -> Result<String> {
    for (event, command) in hooks {
        try_hook(event, command, paths)
            .with_context(|| format!("the {event} hook, `{command}`"))?;
    }
    let missing: Vec<&str> = site
        .events()
        .iter()
        .copied()
        .filter(|wanted| hooks.iter().all(|(event, _)| event != wanted))
        .collect();
    ensure!(
        missing.is_empty(),
        "{} has none for {}",
        site.hooks.display(),
        missing.join(", ")
    );
    Ok(format!("all {} answered an event", hooks.len()))
}

/// Through a shell, as the agent runs it.
fn try_hook(event: &str, command: &str, paths: &Paths) -> Result<()> {
    let [mut input, mut output, mut errors] = [
        tempfile::tempfile()?,
        tempfile::tempfile()?,
        tempfile::tempfile()?,
    ];
    write!(
        input,
        "{}",
        json!({ "session_id": PROBE_SESSION, "hook_event_name": event })
    )
    .and_then(|()| input.rewind())?;
    let mut shell = Command::new("/bin/sh");
    let mut hook = shell
        .args(["-c", command])
        .stdin(input)
        .stdout(Stdio::from(output.try_clone()?))
        .stderr(errors.try_clone()?)
        .spawn()?;
    let started = Instant::now();
    while hook.try_wait()?.is_none() {
        if started.elapsed() > PATIENCE {
            hook.kill()?;
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    let [output, errors] = [&mut output, &mut errors].map(|file| {
        file.rewind()
            .and_then(|()| std::io::read_to_string(file))
            .unwrap_or_default()
    });
    let reply: Value = serde_json::from_str(&output).unwrap_or_default();
    let answer = reply["hookSpecificOutput"]["additionalContext"]
        .as_str()
        .and_then(|text| text.strip_prefix(PROBE_ANSWER));
    let Some(home) = answer else {
        bail!(
            "it gave no answer ({}) {}",
            hook.wait()?,
            excerpt(&errors, 200, 0)
        )
    };
    ensure!(
        Path::new(home) == paths.home,
        "it uses the notes of {home}, not {}",
        paths.home.display()
    );
    Ok(())
}
