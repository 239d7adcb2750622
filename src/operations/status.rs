//! A quick look at the notes, the models and the daemon. Unlike `doctor`, it starts nothing.

use std::fmt;
use std::path::PathBuf;

use anyhow::{Result, bail};
use oncue_base::environment::Environment;
use oncue_base::settings::{DeviceChoice, Settings};
use oncue_conversation::feedback::Feedback;
use oncue_daemon::{JUDGE_SWITCHED_OFF, LargeJudgeStatus};
use oncue_import::record::ImportRecord;
use oncue_inference::models::{Model, Models};
use oncue_notes::project::Location;
use oncue_notes::repository::Registry;
use oncue_notes::store::Store;
use oncue_notes::team;
use oncue_notes::trigger_cache::TriggerCache;
use serde::{Serialize, Serializer};

use crate::health::{DaemonHealth, DaemonState, ModelHealth};
use crate::projects::{self, GoneProject};

/// The fields are those of `oncue status --json`.
#[derive(Serialize)]
pub struct Status {
    pub home: PathBuf,
    pub models: PathBuf,
    pub notes: usize,
    pub routing: Routing,
    /// Why routing uses less than the embedder and the judge.
    pub routing_reason: Option<String>,
    /// Whether the large judge decides where the small one is unsure.
    pub large_judge: bool,
    pub daemon: DaemonState,
    pub process: Option<oncue_daemon::Status>,
    /// Where the daemon's models run, or would run. It is `auto` until a daemon has chosen between
    /// a GPU and the CPU.
    pub device: Option<DeviceChoice>,
    /// Why `auto` falls back to the CPU.
    pub device_reason: Option<String>,
    /// The time at which a hook last gave up, then a space and the error.
    #[serde(rename = "last_hook_fault")]
    pub last_hook_error: Option<String>,
    pub problems: Vec<String>,
    /// The files that have changed since they were imported.
    pub changed_sources: Vec<PathBuf>,
    /// How many of this project's team notes wait for `oncue trust`.
    pub untrusted: usize,
    /// How many trusted team notes have lost their files here.
    pub removed_team_notes: usize,
    pub team_folders: Vec<PathBuf>,
    /// The other paths of this project's repository, whose notes apply here too.
    pub clones: Vec<PathBuf>,
    pub gone_projects: Vec<GoneProject>,
}

/// The models that decide on hints.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Routing {
    Off,
    EmbedderAlone,
    EmbedderAndJudge,
}

impl Status {
    pub fn gather(environment: &Environment) -> Result<Self> {
        let paths = &environment.paths;
        let listing = Store::new(paths).list()?;
        let imports = ImportRecord::list(paths);
        let here = Location::here(paths).unwrap_or_default();
        let (team_notes, team_errors) = team::shared(paths, &here);
        let removed = team::removed(paths, &TriggerCache::load(paths, None), &here);

        let mut errors = listing.errors;
        errors.extend(imports.errors);
        errors.extend(Feedback::load(paths).errors);
        errors.extend(team_errors);
        let registry = Registry::load(paths).unwrap_or_else(|error| {
            errors.push(error);
            Registry::default()
        });

        let mut problems: Vec<_> = errors.iter().map(|error| format!("{error:#}")).collect();
        for problem in imports.records.iter().flat_map(|record| &record.problems) {
            problems.push(format!("a rule is left out, because of {problem}"));
        }

        let settings = read_settings(environment, &mut problems);
        let daemon = DaemonHealth::check(environment);
        problems.extend(daemon.problem);

        let changed = imports
            .records
            .into_iter()
            .filter(ImportRecord::source_has_changed);
        let mut status = Self {
            home: paths.home.clone(),
            models: paths.models.clone(),
            notes: listing.notes.len(),
            routing: Routing::EmbedderAndJudge,
            routing_reason: None,
            large_judge: false,
            daemon: daemon.state,
            process: daemon.process,
            device: None,
            device_reason: None,
            last_hook_error: std::fs::read_to_string(paths.last_hook_error()).ok(),
            problems,
            changed_sources: changed.map(|record| record.path).collect(),
            untrusted: team_notes.iter().filter(|note| note.is_waiting()).count(),
            removed_team_notes: removed.len(),
            team_folders: team::folders(paths).unwrap_or_default(),
            clones: here.clones().to_vec(),
            gone_projects: projects::gone(&registry, &listing.notes),
        };
        status.check_models(&settings);
        status.check_device(&settings);
        Ok(status)
    }

    fn check_models(&mut self, settings: &Settings) {
        let needs = [
            (Model::Embedder, Routing::Off),
            (Model::Judge, Routing::EmbedderAlone),
        ];
        for (model, routing_without) in needs {
            let reason = match ModelHealth::check(model, settings, || self.verify(model)) {
                ModelHealth::Valid => continue,
                ModelHealth::Unusable(error) => format!("{error:#}"),
                ModelHealth::SwitchedOff => JUDGE_SWITCHED_OFF.to_owned(),
            };
            self.routing = routing_without;
            self.routing_reason = Some(reason);
            return;
        }

        let model = Model::LargeJudge;
        if Models::at(self.models.clone()).is_present(model) {
            match ModelHealth::check(model, settings, || self.verify_large_judge()) {
                ModelHealth::Valid => self.large_judge = true,
                ModelHealth::Unusable(error) => self
                    .problems
                    .push(format!("the small judge decides alone, since {error:#}")),
                ModelHealth::SwitchedOff => {}
            }
        }
    }

    fn verify_large_judge(&self) -> Result<()> {
        if let Some(process) = &self.process
            && let LargeJudgeStatus::Failed(reason) = &process.large_judge
        {
            bail!("{reason}");
        }
        self.verify(Model::LargeJudge)
    }

    /// Checks only the files that the daemon would load, and none if it has loaded them already.
    fn verify(&self, model: Model) -> Result<()> {
        let models = Models::at(self.models.clone());
        if self.is_loaded(model) {
            Ok(())
        } else if models.is_prepared(model) {
            models.verify_prepared_if_due(model)
        } else if models.has_base(model) {
            models.verify_base(model)
        } else {
            bail!("the {model}'s files are missing: run `oncue models pull`")
        }
    }

    fn is_loaded(&self, model: Model) -> bool {
        let Some(process) = &self.process else {
            return false;
        };
        let is_routing = !process.loading && process.failure.is_none();
        match model {
            Model::Embedder => is_routing,
            Model::Judge => is_routing && process.judge_off.is_none(),
            Model::LargeJudge => process.large_judge == LargeJudgeStatus::Ready,
        }
    }

    /// Only the daemon starts a GPU, since that takes seconds.
    fn check_device(&mut self, settings: &Settings) {
        if let Some(process) = &self.process
            && !process.loading
        {
            self.device = process.device;
            self.device_reason = process.device_reason.clone();
            if process.device.is_none() {
                self.routing = Routing::Off;
                self.routing_reason = process.failure.clone();
            }
            return;
        }

        match oncue_inference::check_support(settings.device) {
            Ok(()) => self.device = Some(settings.device),
            Err(error) if settings.device == DeviceChoice::Auto => {
                self.device = Some(DeviceChoice::Cpu);
                self.device_reason = Some(format!("{error:#}"));
            }
            Err(error) => {
                let device = settings.device;
                self.routing = Routing::Off;
                self.routing_reason = Some(format!("cannot use the device {device}: {error:#}"));
            }
        }
    }
}

/// Returns the settings in force, and adds what is wrong with them to the problems.
fn read_settings(environment: &Environment, problems: &mut Vec<String>) -> Settings {
    let settings = match environment.settings() {
        Ok(settings) => settings,
        Err(error) => {
            problems.push(format!("only exact triggers fire, because of {error:#}"));
            return environment.default_settings();
        }
    };

    let file = environment.paths.config();
    for name in &settings.unknown {
        problems.push(format!("unknown setting {name} in {}", file.display()));
    }
    settings
}

impl fmt::Display for Routing {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Off => "off",
            Self::EmbedderAlone => "embedder alone",
            Self::EmbedderAndJudge => "embedder and judge",
        })
    }
}

impl Serialize for Routing {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use oncue_base::environment::GlobalFlags;

    use super::*;

    #[test]
    fn with_no_models_routing_is_off_and_an_unknown_setting_is_a_problem() {
        let home = tempfile::tempdir().unwrap();
        let flags = GlobalFlags {
            offline: true,
            device: Some(DeviceChoice::Cpu),
        };
        let mut environment = Environment::resolve(flags).unwrap().with_home(home.path());
        environment.paths.models = home.path().join("models");
        std::fs::write(environment.paths.config(), "colour = true\n").unwrap();

        let status = Status::gather(&environment).unwrap();
        assert_eq!(status.routing, Routing::Off);
        assert_eq!(status.daemon, DaemonState::Stopped);
        assert!(status.routing_reason.unwrap().contains("embedder"));
        assert!(status.problems[0].starts_with("unknown setting colour"));
    }
}
