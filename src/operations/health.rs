//! The questions that `status` and `doctor` both ask. None of them starts the daemon.

use std::fmt;

use anyhow::Result;
use oncue_base::environment::Environment;
use oncue_base::settings::Settings;
use oncue_daemon::{Client, Health, SOCKET_DENIED};
use oncue_inference::models::Model;
use serde::{Serialize, Serializer};

pub struct DaemonHealth {
    pub state: DaemonState,
    /// What the daemon says of itself, if it answers.
    pub process: Option<oncue_daemon::Status>,
    /// Why the daemon cannot be used, and what to do about it.
    pub problem: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DaemonState {
    Stopped,
    Loading,
    Running,
    /// This process may not connect to the daemon's socket.
    OutOfReach,
    Stuck,
}

impl DaemonHealth {
    pub fn check(environment: &Environment) -> Self {
        let mut health = Self {
            state: DaemonState::Stopped,
            process: None,
            problem: None,
        };

        match Client::new(environment).health() {
            Health::Stopped => {}
            Health::Running(status) => {
                health.state = if status.loading {
                    DaemonState::Loading
                } else {
                    DaemonState::Running
                };
                health.process = Some(status);
            }
            Health::Denied => {
                health.state = DaemonState::OutOfReach;
                health.problem = Some(SOCKET_DENIED.to_owned());
            }
            Health::Stuck(error) => {
                health.state = DaemonState::Stuck;
                health.problem = Some(format!(
                    "the daemon is stuck ({error:#}): `oncue daemon stop` ends it"
                ));
            }
        }
        health
    }
}

/// Whether a model can be used.
pub enum ModelHealth {
    Valid,
    /// The model's files are missing or damaged.
    Unusable(anyhow::Error),
    /// The settings say not to use the model.
    SwitchedOff,
}

impl ModelHealth {
    /// Calls `verify` only if the model is in use, since that reads all of its files.
    pub fn check(model: Model, settings: &Settings, verify: impl FnOnce() -> Result<()>) -> Self {
        let is_wanted = match model {
            Model::Embedder => true,
            Model::Judge => settings.judge,
            Model::LargeJudge => settings.judge && settings.large_judge,
        };
        if !is_wanted {
            return Self::SwitchedOff;
        }
        verify().map_or_else(Self::Unusable, |()| Self::Valid)
    }
}

impl fmt::Display for DaemonState {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Stopped => "stopped",
            Self::Loading => "loading",
            Self::Running => "running",
            Self::OutOfReach => "out of reach",
            Self::Stuck => "stuck",
        })
    }
}

impl Serialize for DaemonState {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
