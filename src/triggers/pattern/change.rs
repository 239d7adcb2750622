//! What a call does to one file's text, and whether that adds a match of a pattern.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use oncue_base::files;
use oncue_conversation::action::Action;
use oncue_conversation::event::Event;
use oncue_notes::project::resolve;

use super::text::Text;
use crate::path;
use crate::shell::{Effects, Outline, Replaced};

/// A larger file is not read, so all that is written over it counts as added.
const MAX_OLD_FILE_BYTES: u64 = 16 << 20;
/// Each further match may scan the rest of the text, so this keeps the time linear. A text with
/// more matches counts as adding some.
const MOST_MATCHES: usize = 1000;

pub struct FileChange<'a> {
    pub file: PathBuf,
    pub new: Text<'a>,
    old: OldText<'a>,
    /// The old text is read only once a pattern is found in the new one.
    old_on_disk: OnceCell<String>,
}

/// Where the text is that the new one takes the place of.
enum OldText<'a> {
    Given(Cow<'a, str>),
    WholeFile,
    /// An edit of a notebook gives only a cell's new text.
    NotebookCell,
}

impl<'a> FileChange<'a> {
    pub fn all_of(action: &'a Action, event: &Event) -> Vec<Self> {
        let (name, new, old) = match action {
            Action::Edit { path, old, new } if old.is_empty() && path.ends_with(".ipynb") => {
                (path, new, OldText::NotebookCell)
            }
            Action::Edit { path, old, new } => (path, new, OldText::Given(old.into())),
            Action::Write { path, content } => (path, content, OldText::WholeFile),
            Action::Run { script, .. } => return Self::of_script(script, event),
            _ => return Vec::new(),
        };
        vec![Self::new(
            path::absolute(name, &event.cwd),
            Text::new(new),
            old,
            event,
        )]
    }

    fn of_script(script: &str, event: &Event) -> Vec<Self> {
        if !Outline::of(script).may_write() {
            return Vec::new();
        }

        let mut changes = Vec::new();
        for write in Effects::of(script, &resolve(&event.cwd)).writes {
            let old = match write.replaced {
                Replaced::Nothing => OldText::Given("".into()),
                Replaced::WholeFile => OldText::WholeFile,
                Replaced::Matches(pattern) => OldText::Given(pattern.into()),
            };
            changes.push(Self::new(write.path, Text::new(write.text), old, event));
        }
        changes
    }

    fn new(file: PathBuf, new: Text<'a>, mut old: OldText<'a>, event: &Event) -> Self {
        // The disk has the file as it is now, and not as it was at a past event.
        if event.is_past && !matches!(old, OldText::Given(_)) {
            old = OldText::Given("".into());
        }
        Self {
            file,
            new,
            old,
            old_on_disk: OnceCell::new(),
        }
    }

    /// Whether the new text has a match more often than the old one. So a match that only moves, or
    /// whose line changes around it, is not added.
    pub fn adds(&self, pattern: &str) -> bool {
        let Some(regex) = self.new.regex_if_found(pattern) else {
            return false;
        };

        let mut old_matches: HashMap<&str, usize> = HashMap::new();
        for found in regex.find_iter(self.old_text()).take(MOST_MATCHES) {
            *old_matches.entry(found.as_str().trim()).or_default() += 1;
        }

        for found in regex.find_iter(self.new.as_str()) {
            match old_matches.get_mut(found.as_str().trim()) {
                Some(left) if *left > 0 => *left -= 1,
                _ => return true,
            }
        }
        false
    }

    /// The text that the call itself names as replaced. A write names none.
    pub fn replaced_text(&self) -> Text<'a> {
        match &self.old {
            OldText::Given(text) => Text::new(text.clone()),
            OldText::WholeFile | OldText::NotebookCell => Text::new(""),
        }
    }

    fn old_text(&self) -> &str {
        let read = || files::read_text_up_to(&self.file, MAX_OLD_FILE_BYTES).unwrap_or_default();
        match &self.old {
            OldText::Given(text) => text,
            OldText::WholeFile => self.old_on_disk.get_or_init(read),
            OldText::NotebookCell => self
                .old_on_disk
                .get_or_init(|| likeliest_cell(&read(), self.new.as_str())),
        }
    }
}

/// Returns the notebook's cell that has the most lines of the new text, if any has one.
fn likeliest_cell(notebook: &str, new: &str) -> String {
    let notebook: serde_json::Value = serde_json::from_str(notebook).unwrap_or_default();
    let new_lines: HashSet<&str> = new.lines().collect();

    let mut likeliest = String::new();
    let mut most_shared = 0;
    for cell in notebook["cells"].as_array().into_iter().flatten() {
        let source: String = match cell["source"].as_array() {
            Some(lines) => lines.iter().filter_map(|line| line.as_str()).collect(),
            None => cell["source"].as_str().unwrap_or_default().to_owned(),
        };
        let is_shared = |line: &&str| !line.trim().is_empty() && new_lines.contains(line);
        let shared = source.lines().filter(is_shared).count();
        if shared > most_shared {
            most_shared = shared;
            likeliest = source;
        }
    }
    likeliest
}
