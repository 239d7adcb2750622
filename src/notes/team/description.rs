//! A waiting note as `trust` shows it. Nothing that the agent would get may stay hidden.

use std::fmt;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use similar::TextDiff;

use super::{Removed, Shared};
use crate::note::Note;
use crate::store::format;

/// These are the characters that a terminal draws as nothing, or as a plain space.
const INVISIBLE: &str =
    r"[\p{Default_Ignorable_Code_Point}\p{Other}\p{Separator}\u{2800}--[ \n\t]]";

impl fmt::Display for Shared {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let path = self.path.display();
        let text = match &self.accepted {
            None => format!("New: {path}\n{}", self.note),
            Some(accepted) => format!(
                "Changed: {path}\n{}\n{}",
                self.note,
                difference(accepted, &self.note)
            ),
        };
        write_revealed(out, &text)
    }
}

impl fmt::Display for Removed {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let effect = if self.copy.triggers.guard {
            "It is a guard, and holds until you accept its removal."
        } else {
            "It is off while its file is gone."
        };
        let path = self.path.display();
        write_revealed(out, &format!("Removed: {path}\n{}\n{effect}", self.copy))
    }
}

fn write_revealed(out: &mut fmt::Formatter, text: &str) -> fmt::Result {
    let revealed = reveal(text);
    out.write_str(&revealed)?;
    if revealed != text {
        out.write_str("\nIt has invisible characters, which are spelled out above.")?;
    }
    Ok(())
}

/// Compares the two in all their fields, so that a change to a trigger shows as well.
fn difference(accepted: &Note, waiting: &Note) -> String {
    let as_file = |note: &Note| {
        let mut note = note.clone();
        note.created = None;
        note.project = None;
        note.metadata.team = None;
        format::render(&note)
    };
    let before = as_file(accepted);
    let after = as_file(waiting);
    if before == after {
        return "Only the file's comments, layout or date differ from what you accepted."
            .to_owned();
    }

    let lines = TextDiff::from_lines(&before, &after)
        .unified_diff()
        .header("accepted, and in force", "waiting")
        .to_string();
    lines.trim_end_matches('\n').to_owned()
}

fn reveal(text: &str) -> String {
    static PATTERN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(INVISIBLE).expect("the pattern is valid"));

    let spell_out = |found: &Captures| found[0].escape_unicode().to_string();
    PATTERN.replace_all(text, spell_out).into_owned()
}

#[cfg(test)]
mod tests {
    use super::reveal;

    #[test]
    fn each_kind_of_invisible_character_is_spelled_out() {
        let letters = "\u{e0151}\u{fe0f}\u{200d}\u{ad}\u{3164}\u{2800}\u{a0}\u{2028}\u{e000}\u{1b}";
        assert_eq!(reveal(letters), letters.escape_unicode().to_string());
    }

    #[test]
    fn visible_text_stays_as_it_is() {
        let text = "Größe 語 🙂\n\tnext";
        assert_eq!(reveal(text), text);
    }
}
