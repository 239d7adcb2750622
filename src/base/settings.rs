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
const MAX_STRICTNESS: f64 = 3.0;
const MAX_FILE_BYTES: u64 = 1 << 20;
pub const MAX_DEADLINE_MS: u64 = 600_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase", try_from = "String")]
pub enum DeviceChoice {
    /// A GPU if one works and is faster, and else the CPU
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
    pub large_judge: bool,
    pub max_hints: usize,
    /// This is added to the threshold's log-odds.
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

/// Each setting's name and meaning, as `oncue config` lists them.
pub const SETTINGS: [(&str, &str); 13] = [
    ("judge", "false routes with the embedder alone"),
    (
        "large_judge",
        "false leaves the large judge unloaded, even if its files are there",
    ),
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
            large_judge: true,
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
    /// Reads the settings, or returns the defaults if there is no file.
    pub fn load(path: &Path) -> Result<Self> {
        if !path.exists() {
            return Ok(Self::default());
        }
        files::read_text_up_to(path, MAX_FILE_BYTES)
            .and_then(|text| Self::parse(&text))
            .with_context(|| format!("bad settings in {}", path.display()))
    }

    pub fn parse(text: &str) -> Result<Self> {
        let mut table = toml::Table::new();
        for (key, mut value) in text.parse::<toml::Table>()? {
            if let toml::Value::String(text) = &mut value {
                *text = text.to_lowercase();
            }
            table.insert(setting_name(&key), value);
        }
        let format = table.remove("format");
        version::check(format.and_then(|format| format.try_into().ok()))?;

        let unknown = table
            .keys()
            .filter(|key| !is_setting(key))
            .cloned()
            .collect();
        let mut settings: Self = table.try_into()?;
        settings.unknown = unknown;
        settings.check()?;
        Ok(settings)
    }

    fn check(&self) -> Result<()> {
        ensure!(
            (1..=MOST_HINTS).contains(&self.max_hints),
            "max_hints must be from 1 to {MOST_HINTS}"
        );
        ensure!(
            self.strictness.abs() <= MAX_STRICTNESS,
            "strictness must be from -{MAX_STRICTNESS} to {MAX_STRICTNESS}"
        );
        ensure!(
            self.deadline_ms.max(self.prompt_deadline_ms) <= MAX_DEADLINE_MS,
            "a deadline must be at most {MAX_DEADLINE_MS} ms"
        );
        ensure!(
            (1..=u32::MAX.into()).contains(&self.idle_seconds),
            "idle_seconds must be from 1 to {}",
            u32::MAX
        );
        ensure!(
            self.threads <= MOST_THREADS,
            "threads must be at most {MOST_THREADS}"
        );
        Ok(())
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
