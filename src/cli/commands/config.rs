//! `oncue config`

use anyhow::{Context, Result, ensure};
use toml_edit::{DocumentMut, Item, Value};

use super::cmr::ProviderFlags;
use crate::output;
use oncue_base::environment::Environment;
use oncue_base::files;
use oncue_base::paths::Paths;
use oncue_base::settings::{self, MOST_HINTS, SETTINGS, is_setting, setting_name};
use oncue_base::version;
use oncue_inference::Backend;

#[derive(clap::Args)]
pub struct Config {
    #[command(subcommand)]
    command: Option<Command>,
    /// Print a JSON object
    #[arg(long, global = true)]
    json: bool,
    /// The same as `set max_hints N`
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_hints: Option<u32>,
    /// The same as `set nudge always` or `set nudge off`
    #[arg(long, value_parser = ["on", "off"])]
    reminder: Option<String>,
    #[arg(long, hide = true, value_parser = clap::value_parser!(u32).range(1..))]
    reasoning_pairs: Option<u32>,
    #[command(flatten)]
    provider: ProviderFlags,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print one setting
    Get {
        /// As `oncue config` lists it
        name: String,
    },
    /// Change a setting
    Set {
        /// As `oncue config` lists it
        name: String,
        /// Its new value
        #[arg(allow_hyphen_values = true)]
        value: String,
    },
    /// Return a setting to its default
    Unset {
        /// As `oncue config` lists it
        name: String,
    },
}

impl Config {
    pub fn run(self, environment: &Environment) -> Result<()> {
        let paths = &environment.paths;
        let current = || {
            anyhow::Ok(serde_json::to_value(settings::Settings::load(
                &paths.config(),
            )?)?)
        };
        if self.take_cmr_flags(paths)? && self.command.is_none() {
            return Ok(());
        }
        let (name, value) = match self.command {
            None if self.json => return output::json(&current()?),
            None => {
                let values = current()?;
                say!("# {}", paths.config().display());
                for (name, meaning) in SETTINGS {
                    say!("{:<26} # {meaning}", format!("{name} = {}", values[name]));
                }
                return Ok(());
            }
            Some(Command::Get { name }) => return output::json(&current()?[known(&name)?]),
            Some(Command::Set { name, value }) => (known(&name)?, Some(value)),
            Some(Command::Unset { name }) => (known(&name)?, None),
        };
        change(paths, &name, value.as_deref())?;
        say!("{name} = {}", current()?[&name]);
        Ok(())
    }

    /// Returns whether there were any.
    fn take_cmr_flags(&self, paths: &Paths) -> Result<bool> {
        if let Some(wanted) = self.max_hints {
            change(
                paths,
                "max_hints",
                Some(&MOST_HINTS.min(wanted as usize).to_string()),
            )?;
            if wanted as usize > MOST_HINTS {
                output::complain(
                    "warning",
                    &format!("max_hints is now {MOST_HINTS}, the most that an event gets"),
                );
            }
        }
        if let Some(reminder) = &self.reminder {
            change(
                paths,
                "nudge",
                Some(if reminder == "on" { "always" } else { "off" }),
            )?;
        }
        let has_changed = self.max_hints.is_some() || self.reminder.is_some();
        if has_changed {
            say!("Updated configuration.");
        }
        if self.reasoning_pairs.is_some() {
            say!(
                "No --reasoning-pairs is needed: oncue's models were tuned to read the request and the last step."
            );
        }
        Ok(self.provider.dismiss()? || has_changed || self.reasoning_pairs.is_some())
    }
}

fn known(name: &str) -> Result<String> {
    let name = setting_name(name);
    ensure!(
        is_setting(&name),
        "there is no setting {name}; there are {}",
        SETTINGS.map(|(name, _)| name).join(", ")
    );
    Ok(name)
}

/// Keeps the file's comments and order, and leaves it alone if the result would be unsound.
fn change(paths: &Paths, name: &str, value: Option<&str>) -> Result<()> {
    let path = paths.config();
    version::spare_newer(settings::Settings::load(&path))?;
    let text = if path.exists() {
        files::read_text(&path)?
    } else {
        String::new()
    };
    let mut document: DocumentMut = text
        .parse()
        .with_context(|| format!("bad settings in {}", path.display()))?;
    document.retain(|key, _| setting_name(key) != name || (key == name && value.is_some()));
    if let Some(value) = value {
        let mut new: Value = value
            .to_lowercase()
            .parse()
            .unwrap_or_else(|_| value.to_lowercase().into());
        if let Some(old) = document.get(name).and_then(Item::as_value) {
            *new.decor_mut() = old.decor().clone();
        }
        document[name] = Item::Value(new);
    }
    let unchanged = || format!("{} was left as it is", path.display());
    let changed = settings::Settings::parse(&document.to_string()).with_context(unchanged)?;
    if name == "device" {
        Backend::open(changed.device).with_context(unchanged)?;
    }
    files::replace(&path, document.to_string().as_bytes())
}
