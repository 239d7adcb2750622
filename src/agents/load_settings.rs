//! The settings with which a user changes what an agent loads by itself.

use std::path::{Path, PathBuf};

use oncue_base::files;
use oncue_notes::project::Location;

use crate::Agent;

const MAX_SETTINGS_BYTES: u64 = 1 << 20;

/// Where an agent has such settings, and how to read them.
#[derive(Debug)]
pub struct LoadSettings {
    /// The file's name, in the user's folder and in a project's.
    pub file: &'static str,
    /// Applies the text of that file. It returns None, and changes nothing, if that is invalid.
    pub apply: fn(&str, &mut Loading) -> Option<()>,
}

/// What the settings make of an agent's loading, in one project.
#[derive(Default)]
pub struct Loading {
    /// The agent loads files of these names as well as its own.
    pub further_files: Vec<String>,
    /// The agent loads the first of these in a folder that has none of its own files.
    pub fallback_files: Vec<String>,
    pub max_instruction_bytes: Option<usize>,
}

impl Agent {
    /// Returns how the agent loads the files in this file's project.
    pub fn loading_of(self, file: &Path) -> Loading {
        let autoload = self.autoload();
        let mut loading = Loading {
            max_instruction_bytes: autoload.max_instruction_bytes,
            ..Loading::default()
        };
        let Some(settings) = &autoload.settings else {
            return loading;
        };

        for path in self.load_settings_for(file) {
            if path.is_file()
                && let Ok(text) = files::read_text_up_to(&path, MAX_SETTINGS_BYTES)
            {
                (settings.apply)(&text, &mut loading);
            }
        }
        loading
    }

    /// Returns the settings files that bear on this file. The user's comes first, and the
    /// project's overrides it.
    pub fn load_settings_for(self, file: &Path) -> Vec<PathBuf> {
        let Some(settings) = &self.autoload().settings else {
            return Vec::new();
        };
        let location = Location::of(file.parent().unwrap_or(file));
        let projects_folder = location.top().join(self.folder().name);

        let folders = self.folder().path().into_iter().chain([projects_folder]);
        folders.map(|folder| folder.join(settings.file)).collect()
    }
}

impl Loading {
    /// Whether the settings name the file.
    pub fn names(&self, file: &Path) -> bool {
        let mut names = self.further_files.iter().chain(&self.fallback_files);
        names.any(|name| !name.is_empty() && file.ends_with(name))
    }
}
