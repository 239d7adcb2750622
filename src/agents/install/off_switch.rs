//! The settings with which a user, a project or an administrator keeps hooks from running.

use std::path::{Path, PathBuf};

use anyhow::Result;
use toml_edit::{DocumentMut, Item};

use super::{FileChange, JsonSyntax};

/// A setting that keeps oncue's hooks from running when it has this value.
pub struct OffSwitch {
    /// The files in which the setting has that effect. Each is JSON or TOML, as its name says.
    pub files: &'static [SwitchFile],
    /// The keys that lead to the setting, with dots between them.
    pub key: &'static str,
    pub value: bool,
}

pub enum SwitchFile {
    /// The file has this path in the agent's folder.
    User(&'static str),
    /// The file has this path in the project.
    Project(&'static str),
    System {
        linux: &'static str,
        macos: &'static str,
    },
}

impl OffSwitch {
    /// Returns the first file that has the setting. One that cannot be read has none.
    pub(super) fn find(&self, agents_folder: &Path, project: &Path) -> Option<PathBuf> {
        let mut paths = self.files.iter().map(|file| match *file {
            SwitchFile::User(name) => agents_folder.join(name),
            SwitchFile::Project(name) => project.join(name),
            SwitchFile::System { macos, .. } if cfg!(target_os = "macos") => macos.into(),
            SwitchFile::System { linux, .. } => linux.into(),
        });
        paths.find(|path| {
            self.value_in(path)
                .is_ok_and(|value| value == Some(self.value))
        })
    }

    fn value_in(&self, path: &Path) -> Result<Option<bool>> {
        let mut keys = self.key.split('.');
        let is_toml = path.extension().is_some_and(|ending| ending == "toml");

        FileChange::open(path)?.read(|text| {
            if is_toml {
                let settings: DocumentMut = text.parse()?;
                let item = keys.try_fold(settings.as_item(), |item, key| item.get(key));
                Ok(item.and_then(Item::as_bool))
            } else {
                let settings = JsonSyntax::WithComments.read(text)?;
                Ok(keys.fold(&settings, |value, key| &value[key]).as_bool())
            }
        })
    }
}
