//! The settings with which a user keeps all of an agent's hooks from running.

use anyhow::Result;
use toml_edit::{DocumentMut, Item};

use super::JsonSyntax;

/// A setting that keeps all hooks from running when it has this value.
pub struct OffSwitch {
    pub file: SwitchFile,
    /// The keys that lead to the setting, with dots between them.
    pub key: &'static str,
    pub value: bool,
}

pub enum SwitchFile {
    /// The JSON file that has the hooks.
    Hooks,
    /// The TOML file of this name in the agent's folder.
    Toml(&'static str),
}

impl OffSwitch {
    /// Returns whether the text of its file has the setting.
    pub(super) fn is_set_in(&self, text: &str, syntax: JsonSyntax) -> Result<bool> {
        let mut keys = self.key.split('.');
        let value = match self.file {
            SwitchFile::Hooks => {
                let settings = syntax.read(text)?;
                keys.fold(&settings, |value, key| &value[key]).as_bool()
            }
            SwitchFile::Toml(_) => {
                let settings: DocumentMut = text.parse()?;
                let item = keys.try_fold(settings.as_item(), |item, key| item.get(key));
                item.and_then(Item::as_bool)
            }
        };
        Ok(value == Some(self.value))
    }
}
