//! What a full export carries beside the notes: feedback, settings, and what is followed.

use std::collections::HashSet;

use anyhow::{Context, Result};
use oncue_base::paths::Paths;
use oncue_base::settings::Settings;
use oncue_base::version;
use oncue_conversation::feedback::{Example, Feedback};
use oncue_import::record::ImportRecord;
use oncue_notes::project::users_home;
use oncue_notes::store::attachment::Attachment;
use oncue_notes::team;
use serde_json::{Value, json};

use crate::config;

/// These settings suit one machine, and so do not move.
const MACHINE_SETTINGS: [&str; 2] = ["device", "threads"];

/// What could be read, and an error for each file that could not.
pub struct Gathered {
    pub attachments: Vec<Attachment>,
    pub errors: Vec<anyhow::Error>,
}

/// What an export has and this home lacks. The home's own examples and settings always stay.
#[derive(Default)]
pub struct Restoration {
    pub examples: Vec<Example>,
    pub settings: Vec<Setting>,
    pub errors: Vec<anyhow::Error>,
}

pub struct Setting {
    pub name: String,
    /// The value is as `oncue config set` takes it.
    pub value: String,
}

/// Gathers the examples, the settings that differ from their defaults, the records of imports and
/// the team folders.
pub fn gather(paths: &Paths) -> Result<Gathered> {
    let mut attachments = Vec::new();
    for (name, value) in changed_settings(paths)? {
        if !MACHINE_SETTINGS.contains(&name.as_str()) {
            attachments.push(Attachment::Setting { name, value });
        }
    }

    let feedback = Feedback::load(paths);
    for example in &feedback.examples {
        attachments.push(Attachment::Example(json!(example)));
    }

    let imports = ImportRecord::list(paths);
    attachments.extend(oncue_import::exported_records(imports.records));
    attachments.extend(
        team::folders(paths)?
            .into_iter()
            .map(Attachment::TeamFolder),
    );
    attachments.extend(users_home().map(|home| Attachment::Home(home.to_owned())));

    let mut errors = feedback.errors;
    errors.extend(imports.errors);
    Ok(Gathered {
        attachments,
        errors,
    })
}

impl Restoration {
    pub fn plan(paths: &Paths, attachments: Vec<Attachment>) -> Result<Self> {
        let mut plan = Self::default();
        if attachments.is_empty() {
            return Ok(plan);
        }
        let own_settings = changed_settings(paths)?;
        let own_examples = Feedback::load(paths).examples;
        let mut example_ids: HashSet<String> = own_examples.iter().map(Example::id).collect();

        for attachment in attachments {
            match attachment {
                Attachment::Setting { name, .. } if own_settings.contains_key(&name) => {}
                Attachment::Setting { name, value } => match setting(&name, value) {
                    Ok(setting) => plan.settings.push(setting),
                    Err(error) => plan.errors.push(error),
                },
                Attachment::Example(fields) => match example(fields) {
                    Ok(example) => {
                        let is_new = example_ids.insert(example.id());
                        if is_new {
                            plan.examples.push(example);
                        }
                    }
                    Err(error) => plan.errors.push(error.context("a broken example")),
                },
                // These are restored with the notes.
                Attachment::Import(_) | Attachment::TeamFolder(_) | Attachment::Home(_) => {}
            }
        }
        Ok(plan)
    }

    /// Saves all that it can. A setting that is refused moves to the errors.
    pub fn save(&mut self, paths: &Paths) -> Result<()> {
        for example in &self.examples {
            example.save(paths)?;
        }
        for setting in std::mem::take(&mut self.settings) {
            match config::change(paths, &setting.name, Some(&setting.value)) {
                Ok(()) => self.settings.push(setting),
                Err(error) => self.errors.push(error),
            }
        }
        Ok(())
    }
}

fn changed_settings(paths: &Paths) -> Result<serde_json::Map<String, Value>> {
    let defaults = json!(Settings::default());
    let settings = json!(Settings::load(&paths.config())?);

    let mut changed = settings.as_object().context("no settings")?.clone();
    changed.retain(|name, value| defaults[name] != *value);
    Ok(changed)
}

fn setting(name: &str, value: Value) -> Result<Setting> {
    let value = match value {
        Value::String(text) => text,
        other => other.to_string(),
    };
    Ok(Setting {
        name: config::known_name(name)?,
        value,
    })
}

fn example(fields: Value) -> Result<Example> {
    version::check(fields["format"].as_u64())?;
    Ok(serde_json::from_value(fields)?)
}
