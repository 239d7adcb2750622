//! Checks every link from an agent's settings to a verdict, and names the remedy for each link
//! that is broken. This file has the checks of oncue itself.

mod agent;
mod probe;

use std::collections::BTreeMap;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use oncue_base::environment::Environment;
use oncue_base::files;
use oncue_base::paths::Paths;
use oncue_base::settings::Settings;
use oncue_base::text::counted;
use oncue_conversation::activity::Summary;
use oncue_conversation::event::ConversationId;
use oncue_conversation::moment::Moment;
use oncue_daemon::{Client, DaemonVerdicts};
use oncue_inference::models::{Model, Models};
use oncue_notes::project::Location;
use oncue_notes::store::Store;
use oncue_pipeline::{VerdictRequest, VerdictSource};
use oncue_router::Query;
use serde::Serialize;

use crate::health::{DaemonHealth, ModelHealth};

const NOTES_REMEDY: &str = "fix the file with `oncue edit ID`, or remove it with `oncue forget ID`";
const MODEL_REMEDY: &str =
    "run `oncue models pull`; with no network, add `--from DIR` or install from a bundle";
const DAEMON_REMEDY: &str =
    "run `oncue daemon stop` and try again; run/daemon.log in oncue's home may say more";

#[derive(Default)]
pub struct Report {
    pub checks: Vec<Check>,
    /// What each agent's hooks have done lately, by the agent's name.
    pub activity: BTreeMap<&'static str, Summary>,
}

#[derive(Serialize)]
pub struct Check {
    pub name: String,
    pub state: State,
    pub found: String,
    pub remedy: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Ok,
    /// Nothing is broken, but the user may want to act.
    Note,
    Failed,
}

pub fn examine(environment: &Environment) -> Result<Report> {
    let paths = &environment.paths;
    let mut report = Report::default();

    let settings = check_settings(environment, &mut report);
    report.record("notes", check_notes(paths), NOTES_REMEDY);

    // With broken settings the daemon cannot route, and there is no telling if it needs a judge.
    let without_judge = Settings {
        judge: false,
        ..Settings::default()
    };
    let has_embedder = check_models(
        paths,
        settings.as_ref().unwrap_or(&without_judge),
        &mut report,
    );
    if has_embedder && let Some(settings) = &settings {
        report.record("daemon", check_daemon(environment, settings), DAEMON_REMEDY);
    }

    agent::check_all(paths, &mut report)?;
    Ok(report)
}

impl Report {
    pub fn failures(&self) -> usize {
        self.checks
            .iter()
            .filter(|check| check.state == State::Failed)
            .count()
    }

    /// Adds a check that has passed with what it found, or has failed with an error.
    fn record(&mut self, name: &str, outcome: Result<String>, remedy: &str) {
        match outcome {
            Ok(found) => self.pass(name, &found),
            Err(error) => self.fail(name, &format!("{error:#}"), remedy),
        }
    }

    fn pass(&mut self, name: &str, found: &str) {
        self.add(name, State::Ok, found, None);
    }

    fn note(&mut self, name: &str, found: &str, remedy: Option<&str>) {
        self.add(name, State::Note, found, remedy);
    }

    fn fail(&mut self, name: &str, found: &str, remedy: &str) {
        self.add(name, State::Failed, found, Some(remedy));
    }

    fn add(&mut self, name: &str, state: State, found: &str, remedy: Option<&str>) {
        self.checks.push(Check {
            name: name.to_owned(),
            state,
            found: found.to_owned(),
            remedy: remedy.map(str::to_owned),
        });
    }
}

/// Returns the settings if they are valid.
fn check_settings(environment: &Environment, report: &mut Report) -> Option<Settings> {
    let settings = match environment.settings() {
        Ok(settings) => settings,
        Err(error) => {
            report.record("settings", Err(error), "fix or remove that file");
            return None;
        }
    };

    for name in &settings.unknown {
        let found = format!("{name} is not a setting");
        report.note("settings", &found, Some("`oncue config` lists them"));
    }
    report.pass("settings", "OK");
    Some(settings)
}

fn check_notes(paths: &Paths) -> Result<String> {
    let listing = Store::new(paths).list()?;
    if let Some(error) = listing.errors.first() {
        let files = counted(listing.errors.len(), "file");
        bail!("{files} cannot be read, such as: {error:#}");
    }

    for folder in [paths.notes(), paths.ledgers()] {
        files::draft(&folder.join("probe"), b"probe")
            .with_context(|| format!("cannot write in {}", folder.display()))?;
    }

    let notes = counted(listing.notes.len(), "note");
    Ok(format!("{notes} in {}", paths.notes().display()))
}

/// Returns whether the embedder is valid. The daemon can route with that alone.
fn check_models(paths: &Paths, settings: &Settings, report: &mut Report) -> bool {
    let models = Models::at(paths.models.clone());

    let mut has_embedder = false;
    for model in models.installed() {
        match ModelHealth::check(model, settings, || models.verify(model)) {
            ModelHealth::Valid => {
                report.pass(model.name(), "OK");
                has_embedder |= model == Model::Embedder;
            }
            ModelHealth::Unusable(error) => report.record(model.name(), Err(error), MODEL_REMEDY),
            ModelHealth::SwitchedOff => {}
        }
    }
    has_embedder
}

/// Starts the daemon if need be, and times one verdict.
fn check_daemon(environment: &Environment, settings: &Settings) -> Result<String> {
    if let Some(problem) = DaemonHealth::check(environment).problem {
        bail!(problem);
    }
    let client = Client::new(environment);
    let status = client.start_and_wait()?;

    let moment = Moment::of_prompt("run the tests and commit the result", "");
    let request = VerdictRequest {
        conversation: ConversationId::random(),
        query: moment.map(|moment| Query::new(moment, Location::default(), settings)),
        ..VerdictRequest::default()
    };
    let started = Instant::now();
    DaemonVerdicts::for_command(client).verdicts(request)?;

    Ok(format!(
        "pid {}, {} indexed, kernel {}; a verdict took {} ms",
        status.pid,
        status.indexed,
        status.kernel,
        started.elapsed().as_millis()
    ))
}
