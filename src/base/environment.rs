//! oncue's environment variables and global flags. A process resolves them once, at its start.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use etcetera::BaseStrategy;

use crate::paths::Paths;
use crate::settings::{DeviceChoice, MAX_DEADLINE_MS, Settings};

pub const HOME_VARIABLE: &str = "ONCUE_HOME";
pub const MODELS_VARIABLE: &str = "ONCUE_MODELS";
pub const DEVICE_VARIABLE: &str = "ONCUE_DEVICE";
const DEADLINE_VARIABLE: &str = "ONCUE_DEADLINE_MS";
const OFFLINE_VARIABLE: &str = "HF_HUB_OFFLINE";

#[derive(Clone, Debug)]
pub struct Environment {
    pub paths: Paths,
    /// Whether downloads are forbidden.
    pub is_offline: bool,
    /// The device that overrides the setting. It stays text until the settings are read, so that
    /// a misspelt name does not stop the commands that need no device.
    device: Option<String>,
    /// This overrides both deadlines.
    deadline_ms: Option<u64>,
}

/// The flags that every command takes. Each overrides its variable.
#[derive(Clone, Copy, Default)]
pub struct GlobalFlags {
    pub offline: bool,
    pub device: Option<DeviceChoice>,
}

impl Environment {
    pub fn resolve(flags: GlobalFlags) -> Result<Self> {
        let paths = Paths {
            home: data_folder(HOME_VARIABLE, "oncue")?,
            models: data_folder(MODELS_VARIABLE, "oncue-models")?,
        };
        let offline = variable(OFFLINE_VARIABLE)
            .unwrap_or_default()
            .to_lowercase();
        let device_flag = flags.device.map(|device| device.to_string());

        Ok(Self {
            paths,
            is_offline: flags.offline || ["1", "true", "yes", "on"].contains(&offline.as_str()),
            device: device_flag.or_else(|| variable(DEVICE_VARIABLE)),
            deadline_ms: variable(DEADLINE_VARIABLE).and_then(|text| text.trim().parse().ok()),
        })
    }

    /// The same models and overrides, with another folder of notes and settings.
    pub fn with_home(&self, home: &Path) -> Self {
        let mut environment = self.clone();
        environment.paths.home = home.to_owned();
        environment
    }

    /// The settings in force: those of `config.toml`, with the overrides applied.
    pub fn settings(&self) -> Result<Settings> {
        let mut settings = self.with_deadline(Settings::load(&self.paths.config())?);
        if let Some(device) = self.forced_device()? {
            settings.device = device;
        }
        Ok(settings)
    }

    /// The settings to carry on with when `settings` fails.
    pub fn default_settings(&self) -> Settings {
        self.with_deadline(Settings::default())
    }

    /// The device that `--device` or `ONCUE_DEVICE` names.
    pub fn forced_device(&self) -> Result<Option<DeviceChoice>> {
        let device = self.device.clone().map(DeviceChoice::try_from).transpose();
        device.with_context(|| format!("bad {DEVICE_VARIABLE}"))
    }

    /// The variables that give a child process the same folders and device.
    pub fn for_child(&self) -> Vec<(&'static str, std::ffi::OsString)> {
        let mut variables = vec![
            (HOME_VARIABLE, self.paths.home.clone().into()),
            (MODELS_VARIABLE, self.paths.models.clone().into()),
        ];
        if let Some(device) = &self.device {
            variables.push((DEVICE_VARIABLE, device.into()));
        }
        variables
    }

    fn with_deadline(&self, mut settings: Settings) -> Settings {
        if let Some(deadline_ms) = self.deadline_ms {
            settings.deadline_ms = deadline_ms.min(MAX_DEADLINE_MS);
            settings.prompt_deadline_ms = settings.deadline_ms;
        }
        settings
    }
}

/// An empty variable counts as unset.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The folder that the variable names, or else `name` in the platform's data folder.
///
/// Models do not go in the cache folder: without a network, what a cleaner removes is gone.
fn data_folder(variable: &str, name: &str) -> Result<PathBuf> {
    if let Some(folder) = std::env::var_os(variable).filter(|value| !value.is_empty()) {
        return std::path::absolute(folder).with_context(|| format!("cannot resolve {variable}"));
    }
    let platform = etcetera::base_strategy::choose_native_strategy()
        .with_context(|| format!("cannot find a home folder: set {variable}"))?;
    Ok(platform.data_dir().join(name))
}
