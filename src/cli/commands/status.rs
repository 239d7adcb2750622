//! `oncue status`

use anyhow::Result;
use serde_json::json;

use crate::output;
use oncue_base::environment::Environment;
use oncue_base::settings::{DeviceChoice, Settings};
use oncue_base::text::counted;
use oncue_conversation::feedback;
use oncue_daemon::{Client, Health};
use oncue_import::record::Record;
use oncue_inference::Backend;
use oncue_inference::models::{Model, Models};
use oncue_notes::project::Location;
use oncue_notes::store::Store;
use oncue_notes::team;

#[derive(clap::Args)]
pub struct Status {
    /// Print a JSON object
    #[arg(long)]
    json: bool,
}

impl Status {
    pub fn run(self, environment: &Environment) -> Result<()> {
        let paths = &environment.paths;
        let listing = Store::new(paths).list()?;
        let ((records, broken_records), broken_examples) =
            (Record::all(paths), feedback::Feedback::load(paths).errors);
        let (shared, broken_shared) = Location::here()
            .map(|here| team::shared(paths, &here))
            .unwrap_or_default();
        let errors = [
            &listing.errors,
            &broken_records,
            &broken_examples,
            &broken_shared,
        ]
        .into_iter()
        .flatten();
        let mut problems: Vec<String> = errors.map(|error| format!("{error:#}")).collect();
        let config = environment.settings().unwrap_or_else(|error| {
            problems.push(format!("only exact triggers fire, because of {error:#}"));
            Settings::default()
        });
        problems.extend(
            config
                .unknown
                .iter()
                .map(|name| format!("unknown setting {name} in {}", paths.config().display())),
        );
        let (state, running) = match Client::new(environment).health() {
            Health::Stopped => ("stopped", None),
            Health::Running(status) => (
                if status.loading { "loading" } else { "running" },
                Some(status),
            ),
            Health::Denied => {
                problems.push(oncue_daemon::SOCKET_DENIED.to_owned());
                ("out of reach", None)
            }
            Health::Stuck(error) => {
                problems.push(format!(
                    "the daemon is stuck ({error:#}): `oncue daemon stop` ends it"
                ));
                ("stuck", None)
            }
        };
        let (mut routing, mut reason) =
            routing(&Models::at(paths.models.clone()), &config, running.as_ref());
        let (device, device_reason) = device(&config, running.as_ref()).unwrap_or_else(|error| {
            (routing, reason) = ("off", Some(format!("{error:#}")));
            (None, None)
        });
        let changed: Vec<_> = records
            .into_iter()
            .filter(Record::has_changed)
            .map(|record| record.path)
            .collect();
        let waiting = shared.iter().filter(|one| one.is_waiting()).count();
        let last_fault = std::fs::read_to_string(paths.last_fault()).ok();
        if self.json {
            return output::json(&json!({
                "home": paths.home, "models": paths.models, "notes": listing.notes.len(),
                "routing": routing, "routing_reason": reason, "daemon": state, "process": running,
                "device": device, "device_reason": device_reason, "last_hook_fault": last_fault, "problems": problems,
                "changed_sources": changed, "untrusted": waiting,
            }));
        }
        say!(
            "Notes:    {} in {}",
            listing.notes.len(),
            paths.notes().display()
        );
        say!("Models:   {}", paths.models.display());
        say!(
            "Routing:  {routing}{}",
            reason
                .map(|reason| format!(", since {reason}"))
                .unwrap_or_default()
        );
        if let Some(device) = device {
            say!(
                "Device:   {device}{}",
                device_reason
                    .map(|reason| format!(", since {reason}"))
                    .unwrap_or_default()
            );
        }
        match running {
            Some(oncue_daemon::Status {
                pid,
                indexed,
                backlog,
                kernel,
                threads,
                ..
            }) => {
                say!(
                    "Daemon:   {state}, pid {pid}, {indexed} indexed and {backlog} to go, kernel {kernel}, {threads} threads"
                );
            }
            None if state == "stopped" => say!("Daemon:   stopped; the next hook starts it"),
            None => say!("Daemon:   {state}"),
        }
        for source in changed {
            say!(
                "Changed:  {} since its import; `oncue import` takes the changes",
                source.display()
            );
        }
        if waiting > 0 {
            say!(
                "Team:     {} off until `oncue trust` accepts them",
                counted(waiting, "new or changed note")
            );
        }
        if let Some(error) = last_fault {
            say!("A hook last gave up at {}", error.replacen(' ', ": ", 1));
        }
        for problem in problems {
            say!("Problem:  {problem}");
        }
        Ok(())
    }
}

/// Where the daemon's models run, or would, and why if `auto` falls back to the CPU.
fn device(
    config: &Settings,
    running: Option<&oncue_daemon::Status>,
) -> Result<(Option<DeviceChoice>, Option<String>)> {
    match running.filter(|status| status.device.is_some()) {
        Some(status) => Ok((status.device, status.device_reason.clone())),
        None => {
            Backend::open(config.device).map(|(backend, reason)| (Some(backend.kind()), reason))
        }
    }
}

/// What decides on hints, and why if that is less than both models.
fn routing(
    models: &Models,
    config: &Settings,
    running: Option<&oncue_daemon::Status>,
) -> (&'static str, Option<String>) {
    let error = |model: Model, loaded: bool| match model {
        _ if loaded => None,
        _ if models.is_prepared(model) => models
            .verify_prepared(model)
            .err()
            .map(|error| format!("{error:#}")),
        _ if models.has_base(model) => models
            .verify_base(model)
            .err()
            .map(|error| format!("{error:#}")),
        _ => Some(format!(
            "the {model}'s files are missing: run `oncue models pull`"
        )),
    };
    let running = running.filter(|status| !status.loading && status.failure.is_none());
    if let Some(error) = error(Model::Embedder, running.is_some()) {
        return ("off", Some(error));
    }
    let judge_is_loaded = running.is_some_and(|status| status.judge_off.is_none());
    match if config.judge {
        error(Model::Judge, judge_is_loaded)
    } else {
        Some(oncue_daemon::JUDGE_SWITCHED_OFF.to_owned())
    } {
        None => ("embedder and judge", None),
        reason => ("embedder alone", reason),
    }
}
