//! `oncue config`

use anyhow::{Context, Result, ensure};
use toml_edit::{DocumentMut, Item, Value};

use super::output;
use crate::config::{self, SETTINGS, is_setting, setting_name};
use crate::files;
use crate::infer::Backend;
use crate::paths::Paths;

#[derive(clap::Args)]
pub struct Config {
    #[command(subcommand)]
    command: Option<Command>,
    /// Print a JSON object
    #[arg(long)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print one setting
    Get { name: String },
    /// Change a setting
    Set {
        name: String,
        #[arg(allow_hyphen_values = true)]
        value: String,
    },
    /// Return a setting to its default
    Unset { name: String },
}

impl Config {
    pub fn run(self, paths: &Paths) -> Result<()> {
        let current = || anyhow::Ok(serde_json::to_value(config::Config::load(&paths.config())?)?);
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
}

fn known(name: &str) -> Result<String> {
    let name = setting_name(name);
    ensure!(is_setting(&name), "there is no setting {name}; there are {}", SETTINGS.map(|(name, _)| name).join(", "));
    Ok(name)
}

/// Keeps the file's comments and order, and leaves it alone if the result would be unsound.
fn change(paths: &Paths, name: &str, value: Option<&str>) -> Result<()> {
    let path = paths.config();
    let text = if path.exists() { files::read_text(&path)? } else { String::new() };
    let mut document: DocumentMut = text.parse().with_context(|| format!("bad settings in {}", path.display()))?;
    document.retain(|key, _| setting_name(key) != name || (key == name && value.is_some()));
    if let Some(value) = value {
        let mut new: Value = value.to_lowercase().parse().unwrap_or_else(|_| value.to_lowercase().into());
        if let Some(old) = document.get(name).and_then(Item::as_value) {
            *new.decor_mut() = old.decor().clone();
        }
        document[name] = Item::Value(new);
    }
    let unchanged = || format!("{} was left as it is", path.display());
    let changed = config::Config::parse(&document.to_string()).with_context(unchanged)?;
    if name == "device" {
        Backend::open(changed.device()?).with_context(unchanged)?;
    }
    files::replace(&path, document.to_string().as_bytes())
}
