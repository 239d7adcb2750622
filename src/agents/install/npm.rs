//! Keeps an agent from waiting for npm's registry where there is none.
//!
//! Some agents install a package into each of their folders, and wait for that before they load any
//! plugin. With no registry, npm's retries make each start a minute longer. The settings here end
//! that wait at the first failure, or after ten silent seconds. Where there is a registry, the
//! user's own plugins still get their packages.

use std::path::Path;

use anyhow::Result;

use super::FileChange;

const RETRIES_KEY: &str = "fetch-retries";
const SETTINGS: &str = "\
    # Added by oncue, so that the agent does not wait for a registry that it cannot reach.\n\
    fetch-retries=0\n\
    fetch-timeout=10000\n";
/// Without a manifest, npm would take its settings from any folder above that has one.
const MANIFEST: &str = "{ \"description\": \"Added by oncue, so that npm reads .npmrc here.\" }\n";

/// Works out the changes that add the settings to a folder. The user's own choice of them stays.
pub(super) fn install(folder: &Path) -> Result<[FileChange; 2]> {
    let mut settings = FileChange::open(&folder.join(".npmrc"))?;
    settings.change(|text| {
        if text.contains(RETRIES_KEY) {
            return Ok(text.to_owned());
        }
        // The last value of a key counts, so ours go first.
        Ok(format!("{SETTINGS}{text}"))
    })?;

    let mut manifest = FileChange::open(&folder.join("package.json"))?;
    manifest.change(|text| Ok(if text.is_empty() { MANIFEST } else { text }.to_owned()))?;
    Ok([settings, manifest])
}

/// Works out the changes that undo `install`. A manifest that npm has added to stays.
pub(super) fn uninstall(folder: &Path) -> Result<[FileChange; 2]> {
    let mut settings = FileChange::open(&folder.join(".npmrc"))?;
    settings.change(|text| Ok(text.replacen(SETTINGS, "", 1)))?;

    let mut manifest = FileChange::open(&folder.join("package.json"))?.removed_once_empty();
    manifest.change(|text| Ok(if text == MANIFEST { "" } else { text }.to_owned()))?;
    Ok([settings, manifest])
}
