//! A change to one of the user's files, which is worked out whole before anything is written.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use oncue_base::files;
use oncue_base::paths::Paths;

const MARK: char = '\u{feff}';

pub struct Edit {
    pub path: PathBuf,
    /// As it is on disk.
    original: Option<String>,
    /// Both with plain line ends, and no byte-order mark.
    before: String,
    after: String,
}

impl Edit {
    pub fn open(path: &Path) -> Result<Self> {
        let original = match fs::read_to_string(path) {
            Err(error) if error.kind() == ErrorKind::NotFound && !path.is_symlink() => None,
            text => Some(text.with_context(|| format!("cannot read {}", path.display()))?),
        };
        let before = original
            .as_deref()
            .unwrap_or_default()
            .trim_start_matches(MARK)
            .replace("\r\n", "\n");
        Ok(Self {
            path: path.to_owned(),
            original,
            after: before.clone(),
            before,
        })
    }

    pub fn read<T>(&self, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
        parse(&self.after).with_context(|| {
            format!(
                "cannot understand {}, which was left as it is",
                self.path.display()
            )
        })
    }

    pub fn change(&mut self, change: impl FnOnce(&str) -> Result<String>) -> Result<()> {
        self.after = self.read(change)?;
        let is_read_only = fs::metadata(&self.path).is_ok_and(|meta| meta.permissions().readonly());
        ensure!(
            !(is_read_only && self.is_change()),
            "cannot change {}: the file is read-only",
            self.path.display()
        );
        Ok(())
    }

    pub fn is_change(&self) -> bool {
        self.after != self.before
    }

    /// With no lines of context, which could hold the user's secrets.
    pub fn diff(&self) -> String {
        let name = self.path.display().to_string();
        similar::TextDiff::from_lines(&self.before, &self.after)
            .unified_diff()
            .context_radius(0)
            .header(&name, &name)
            .to_string()
    }

    /// Copies the file as it is to a free name beside it, if it mentions `word`.
    pub fn back_up_if_it_has(&self, word: &str) -> Result<Option<PathBuf>> {
        let Some(original) = self.original.as_ref().filter(|text| text.contains(word)) else {
            return Ok(None);
        };
        let mut names = (1..).map(|number| self.path.with_added_extension(format!("{number}.bak")));
        let backup = names
            .find(|path| !path.exists())
            .expect("numbers do not run out");
        files::replace(&backup, original.as_bytes()).map(|()| Some(backup))
    }

    /// A file that oncue made is removed again once nothing is left in it.
    pub fn apply(&self, paths: &Paths) -> Result<()> {
        let record = paths.files_made();
        let mut made: Vec<PathBuf> = fs::read(&record)
            .ok()
            .and_then(|bytes| serde_json::from_slice(&bytes).ok())
            .unwrap_or_default();
        // The agent may have rewritten it since it was read.
        ensure!(
            Self::open(&self.path)?.original == self.original,
            "{} has just changed: try again",
            self.path.display()
        );
        let is_blank = matches!(
            self.after.split_whitespace().collect::<String>().as_str(),
            "" | "{}"
        );
        if is_blank && made.contains(&self.path) && !self.path.is_symlink() {
            fs::remove_file(&self.path)
                .with_context(|| format!("cannot remove {}", self.path.display()))?;
            made.retain(|path| *path != self.path);
            return files::replace(&record, &serde_json::to_vec(&made)?);
        }
        let Some(original) = &self.original else {
            made.push(self.path.clone());
            files::replace(&record, &serde_json::to_vec(&made)?)?;
            return files::replace(&self.path, self.after.as_bytes());
        };
        let text = if original.contains("\r\n") {
            self.after.replace('\n', "\r\n")
        } else {
            self.after.clone()
        };
        let mark = original
            .starts_with(MARK)
            .then_some(MARK)
            .map(String::from)
            .unwrap_or_default();
        files::replace(&self.path, (mark + &text).as_bytes())
    }
}
