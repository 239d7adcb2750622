//! Claude Code's plugins. Its `plugins` folder also holds those that a marketplace only lists, and
//! those that are disabled.

use std::path::{Path, PathBuf};

use oncue_base::files;
use oncue_notes::project::resolve;
use serde_json::Value;

const INSTALLED_FILE: &str = "installed_plugins.json";

pub fn is_plugins_folder(folder: &Path) -> bool {
    folder.ends_with(".claude/plugins")
        || (folder.ends_with("plugins") && folder.join(INSTALLED_FILE).exists())
}

/// Returns the folder of skills of each plugin that the user has enabled for every project.
pub fn enabled_skills(plugins_folder: &Path) -> Vec<PathBuf> {
    let settings = read_json(&plugins_folder.with_file_name("settings.json"));
    let installed = read_json(&plugins_folder.join(INSTALLED_FILE));

    let mut folders = Vec::new();
    for (name, installs) in installed["plugins"].as_object().into_iter().flatten() {
        if settings["enabledPlugins"][name] != true {
            continue;
        }
        for install in installs.as_array().into_iter().flatten() {
            if install["scope"] == "user"
                && let Some(path) = install["installPath"].as_str()
            {
                folders.push(resolve(&Path::new(path).join("skills")));
            }
        }
    }

    folders.retain(|folder| folder.starts_with(plugins_folder) && folder.is_dir());
    folders
}

/// A file that is missing or broken enables nothing.
fn read_json(path: &Path) -> Value {
    let text = files::read_text(path).unwrap_or_default();
    serde_json::from_str(&text).unwrap_or_default()
}
