//! A change to one of the user's files, which is worked out whole before anything is written.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use oncue_base::files;
use oncue_base::paths::Paths;

const BYTE_ORDER_MARK: char = '\u{feff}';

pub struct FileChange {
    pub path: PathBuf,
    /// The file as it is on disk, if it exists.
    original: Option<String>,
    /// The original with plain line ends and no byte-order mark.
    before: String,
    /// The changed text, in the same form as `before`.
    after: String,
    needs_backup: bool,
    /// Whether the file goes once it is empty, even with no record that oncue created it.
    is_removed_once_empty: bool,
}

impl FileChange {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let original = read_if_present(path)?;
        let text = original.as_deref().unwrap_or_default();
        let before = text
            .trim_start_matches(BYTE_ORDER_MARK)
            .replace("\r\n", "\n");

        Ok(Self {
            path: path.to_owned(),
            original,
            after: before.clone(),
            before,
            needs_backup: false,
            is_removed_once_empty: false,
        })
    }

    /// Marks a file that is all oncue's, and that the agent would complain of if it were empty.
    pub(super) fn removed_once_empty(mut self) -> Self {
        self.is_removed_once_empty = true;
        self
    }

    /// Parses the text with the changes so far. An error names the file.
    pub(super) fn read<T>(&self, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
        let name = self.path.display();
        parse(&self.after)
            .with_context(|| format!("cannot understand {name}, which was left as it is"))
    }

    pub(super) fn change(&mut self, change: impl FnOnce(&str) -> Result<String>) -> Result<()> {
        self.after = self.read(change)?;

        let metadata = fs::metadata(&self.path);
        let is_read_only = metadata.is_ok_and(|metadata| metadata.permissions().readonly());
        ensure!(
            !(is_read_only && self.is_needed()),
            "cannot change {}: the file is read-only",
            self.path.display()
        );
        Ok(())
    }

    /// Makes a change that `uninstall` cannot undo. If it has any effect, the file gets a backup.
    pub(super) fn change_with_backup(
        &mut self,
        change: impl FnOnce(&str) -> Result<String>,
    ) -> Result<()> {
        let previous = self.after.clone();
        self.change(change)?;
        self.needs_backup |= self.after != previous;
        Ok(())
    }

    pub(super) fn is_needed(&self) -> bool {
        self.after != self.before
    }

    /// The diff has no lines of context, since those could hold the user's secrets.
    pub fn diff(&self) -> String {
        let name = self.path.display().to_string();
        similar::TextDiff::from_lines(&self.before, &self.after)
            .unified_diff()
            .context_radius(0)
            .header(&name, &name)
            .to_string()
    }

    /// Writes the change, and returns the path of the backup if it made one. A file that oncue
    /// created is removed again once nothing is left in it.
    pub fn apply(&self, paths: &Paths) -> Result<Option<PathBuf>> {
        // The agent may have rewritten the file since it was read.
        ensure!(
            read_if_present(&self.path)? == self.original,
            "{} has just changed: try again",
            self.path.display()
        );

        let mut created = CreatedFiles::load(paths);
        let Some(original) = &self.original else {
            created.add(&self.path)?;
            files::replace(&self.path, self.after.as_bytes())?;
            return Ok(None);
        };

        let backup = if self.needs_backup {
            Some(back_up(&self.path, original)?)
        } else {
            None
        };
        let is_ours = self.is_removed_once_empty || created.contains(&self.path);
        if is_blank(&self.after) && is_ours && !self.path.is_symlink() {
            fs::remove_file(&self.path)
                .with_context(|| format!("cannot remove {}", self.path.display()))?;
            created.remove(&self.path)?;
        } else {
            files::replace(&self.path, in_form_of(original, &self.after).as_bytes())?;
        }
        Ok(backup)
    }
}

/// The record of the agents' files and folders that did not exist before `init`.
struct CreatedFiles {
    record: PathBuf,
    files: Vec<PathBuf>,
}

impl CreatedFiles {
    /// A missing or damaged record counts as empty, so that no file is removed by mistake.
    fn load(paths: &Paths) -> Self {
        let record = paths.files_made();
        let bytes = fs::read(&record).unwrap_or_default();
        let files = serde_json::from_slice(&bytes).unwrap_or_default();
        Self { record, files }
    }

    fn contains(&self, path: &Path) -> bool {
        self.files.iter().any(|file| file == path)
    }

    /// Records a file that is about to be written, and the folders that it needs.
    fn add(&mut self, path: &Path) -> Result<()> {
        let missing = path.ancestors().take_while(|path| !path.exists());
        self.files.extend(missing.map(Path::to_owned));
        self.save()
    }

    /// Forgets a file that is gone, and removes the folders that were made for it, if now empty.
    fn remove(&mut self, path: &Path) -> Result<()> {
        self.files.retain(|file| file != path);
        for folder in path.ancestors().skip(1) {
            if !self.contains(folder) || fs::remove_dir(folder).is_err() {
                break;
            }
            self.files.retain(|file| file != folder);
        }
        self.save()
    }

    fn save(&self) -> Result<()> {
        files::replace(&self.record, &serde_json::to_vec(&self.files)?)
    }
}

/// A link that leads nowhere is an error, and not a missing file.
fn read_if_present(path: &Path) -> Result<Option<String>> {
    match fs::read_to_string(path) {
        Ok(text) => Ok(Some(text)),
        Err(error) if error.kind() == ErrorKind::NotFound && !path.is_symlink() => Ok(None),
        Err(error) => Err(error).with_context(|| format!("cannot read {}", path.display())),
    }
}

/// Saves the text under the first free name of the form `FILE.N.bak`.
fn back_up(path: &Path, text: &str) -> Result<PathBuf> {
    let backup = (1..)
        .map(|number| path.with_added_extension(format!("{number}.bak")))
        .find(|backup| !backup.exists())
        .expect("numbers do not run out");

    files::replace(&backup, text.as_bytes())?;
    Ok(backup)
}

fn is_blank(text: &str) -> bool {
    let visible: String = text.split_whitespace().collect();
    visible.is_empty() || visible == "{}"
}

/// Gives the text the line ends and the byte-order mark of the original.
fn in_form_of(original: &str, text: &str) -> String {
    let mut text = text.to_owned();
    if original.contains("\r\n") {
        text = text.replace('\n', "\r\n");
    }
    if original.starts_with(BYTE_ORDER_MARK) {
        text.insert(0, BYTE_ORDER_MARK);
    }
    text
}
