//! Settings, from `config.toml`.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use crate::files;
use crate::version;

pub const MOST_HINTS: usize = 5;
pub const MOST_THREADS: usize = 256;
const MAX_FILE_BYTES: u64 = 1 << 20;
pub(crate) const MAX_DEADLINE_MS: u64 = 600_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase", try_from = "String")]
pub enum DeviceChoice {
    /// A GPU if this build and machine have one, and else the CPU
    #[default]
    Auto,
    Cpu,
    Cuda,
    Metal,
}

impl TryFrom<String> for DeviceChoice {
    type Error = anyhow::Error;

    fn try_from(name: String) -> Result<Self> {
        Self::from_str(name.trim(), true)
            .map_err(|_| anyhow!("the device must be auto, cpu, cuda or metal, not {name:?}"))
    }
}

impl fmt::Display for DeviceChoice {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Nudge {
    Off,
    Rare,
    Always,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub judge: bool,
    pub max_hints: usize,
    /// Added to the threshold's log-odds.
    pub strictness: f64,
    pub deadline_ms: u64,
    pub prompt_deadline_ms: u64,
    pub idle_seconds: u64,
    pub threads: usize,
    pub device: DeviceChoice,
    pub budget: usize,
    pub show_hints: bool,
    pub opening: bool,
    pub nudge: Nudge,
    /// Settings that this version does not know, which `status` points out.
    #[serde(skip)]
    pub unknown: Vec<String>,
}

pub const SETTINGS: [(&str, &str); 12] = [
    ("judge", "false routes with the embedder alone"),
    ("max_hints", "the most hints for one event, 1 to 5"),
    (
        "strictness",
        "-3 to 3: higher is quieter, lower misses less",
    ),
    (
        "deadline_ms",
        "the longest that a hook waits at a tool call",
    ),
    (
        "prompt_deadline_ms",
        "the longest that a hook waits at a prompt",
    ),
    (
        "idle_seconds",
        "the daemon exits after so long without work",
    ),
    (
        "threads",
        "for the models, from the daemon's next start; 0 is automatic",
    ),
    ("device", "auto, cpu, cuda or metal"),
    (
        "budget",
        "the most characters that hooks add to a conversation between compactions",
    ),
    ("show_hints", "show you a line for each hint"),
    (
        "opening",
        "tell each session its project, git state and topics",
    ),
    (
        "nudge",
        "suggest saving a note: rare, off, or always (after every tool call)",
    ),
];

impl Default for Settings {
    fn default() -> Self {
        Self {
            judge: true,
            max_hints: 3,
            strictness: 0.0,
            deadline_ms: 1000,
            prompt_deadline_ms: 2000,
            idle_seconds: 1800,
            threads: 0,
            device: DeviceChoice::Auto,
            budget: 60_000,
            show_hints: true,
            opening: true,
            nudge: Nudge::Rare,
            unknown: Vec::new(),
        }
    }
}

impl Settings {
    /// The defaults, if there is no file.
    pub fn load(path: &Path) -> Result<Self> {
        if !path.exists() {
            return Ok(Self::default());
        }
        files::read_text_up_to(path, MAX_FILE_BYTES)
            .and_then(|text| Self::parse(&text))
            .with_context(|| format!("bad settings in {}", path.display()))
    }

    pub fn parse(text: &str) -> Result<Self> {
        let table: toml::Table = text.parse()?;
        let in_lower_case = |value: toml::Value| {
            value
                .as_str()
                .map(|text| text.to_lowercase().into())
                .unwrap_or(value)
        };
        let mut table: toml::Table = table
            .into_iter()
            .map(|(key, value)| (setting_name(&key), in_lower_case(value)))
            .collect();
        version::check(
            table
                .remove("format")
                .and_then(|format| format.try_into().ok()),
        )?;
        let unknown = table
            .keys()
            .filter(|key| !is_setting(key))
            .cloned()
            .collect();
        let config = Self {
            unknown,
            ..table.try_into()?
        };
        ensure!(
            (1..=MOST_HINTS).contains(&config.max_hints),
            "max_hints must be from 1 to {MOST_HINTS}"
        );
        ensure!(
            (-3.0..=3.0).contains(&config.strictness),
            "strictness must be from -3 to 3"
        );
        ensure!(
            config.deadline_ms.max(config.prompt_deadline_ms) <= MAX_DEADLINE_MS,
            "a deadline must be at most {MAX_DEADLINE_MS} ms"
        );
        ensure!(
            (1..=u32::MAX.into()).contains(&config.idle_seconds),
            "idle_seconds must be from 1 to {}",
            u32::MAX
        );
        ensure!(
            config.threads <= MOST_THREADS,
            "threads must be at most {MOST_THREADS}"
        );
        Ok(config)
    }

    /// The longest that a hook waits at a tool call.
    pub fn tool_deadline(&self) -> Duration {
        Duration::from_millis(self.deadline_ms)
    }

    pub fn prompt_deadline(&self) -> Duration {
        Duration::from_millis(self.prompt_deadline_ms)
    }
}

/// `Max-Hints` is `max_hints`.
pub fn setting_name(key: &str) -> String {
    key.to_lowercase().replace('-', "_")
}

pub fn is_setting(name: &str) -> bool {
    SETTINGS.iter().any(|(known, _)| *known == name)
}
