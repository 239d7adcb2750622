//! Cuts a long edit down to its telling lines.
//!
//! A condition on an edit is seldom about its first or last line. It is about the one line that
//! silences a linter, swallows an error or reads a secret, wherever that stands.

use std::cmp::Reverse;
use std::collections::HashSet;

use oncue_base::text::{excerpt, head};

const GAP: &str = " … ";
const MOST_LINES_READ: usize = 2000;
/// A longer line is cut to this many characters.
const LINE_SIZE: usize = 90;

/// Groups of what a line may contain, in lower case, from the most telling to the least.
const SIGNS: [&[&str]; 3] = [
    // The line gets around a check.
    &[
        "nolint",
        "noqa",
        "eslint-disable",
        "biome-ignore",
        "@ts-",
        "type: ignore",
        "#[allow",
        "suppress",
        "pragma",
        ".skip",
        "skip(",
        "xfail",
        "#[ignore",
        "as any",
        ": any",
        "as unknown",
        "unsafe",
        "!important",
        "todo",
        "fixme",
        "hack",
        "deprecated",
        "verify=false",
        "insecure",
        "dangerously",
    ],
    // It does something that teams have rules about.
    &[
        "sleep",
        "timeout",
        "retry",
        "catch",
        "except",
        "rescue",
        "unwrap(",
        "panic",
        "console.",
        "print",
        "log.",
        "logger.",
        "logging.",
        "getenv",
        "environ",
        ".env",
        "password",
        "secret",
        "token",
        "api_key",
        "apikey",
        "eval(",
        "exec(",
        "subprocess",
        "spawn",
        "hasattr",
        "getattr",
        "mock",
        "lock(",
        "mutex",
        "thread",
        "cache",
        "storage",
        "cookie",
        "regex",
        "random",
        "now(",
        "select ",
        "insert ",
        "delete",
        "drop ",
        "alter ",
        "fetch(",
        "http",
        "useeffect",
    ],
    // It says what the code is.
    &[
        "import ",
        "require(",
        "use ",
        "def ",
        "fn ",
        "func ",
        "function ",
        "class ",
        "interface ",
        "test(",
        "it(",
        "## ",
    ],
];

/// The lines in about `size` characters: their start, then the most telling of the others, and
/// their end if there is room.
pub fn shorten(lines: &[&str], size: usize) -> String {
    let lines = &lines[..lines.len().min(MOST_LINES_READ)];
    let plain_cut = || excerpt(&lines.join(" "), size * 3 / 4, size / 4);
    let whole_size: usize = lines.iter().map(|line| line.len() + 1).sum();
    if whole_size <= size {
        return plain_cut();
    }

    // The start gets a third of the room.
    let mut start_size = 0;
    let in_start = lines.iter().take_while(|line| {
        start_size += line.len() + 1;
        start_size <= size / 3
    });
    let (start, rest) = lines.split_at(in_start.count().max(1));
    let start = excerpt(&start.join(" "), size / 3, 0);

    let mut room = size.saturating_sub(start.len());
    let mut chosen: Vec<(usize, String)> = Vec::new();
    for index in most_telling_first(rest) {
        let line = excerpt(rest[index], LINE_SIZE * 2 / 3, LINE_SIZE / 3);
        if let Some(left) = room.checked_sub(line.len() + GAP.len()) {
            room = left;
            chosen.push((index, line));
        }
    }
    if chosen.is_empty() {
        return plain_cut();
    }
    chosen.sort();

    let mut pieces = vec![start.trim_end_matches(GAP.trim_end()).to_owned()];
    let after_last = &rest[chosen[chosen.len() - 1].0 + 1..];
    pieces.extend(chosen.into_iter().map(|(_, line)| line));
    if room > LINE_SIZE / 2 && !after_last.is_empty() {
        pieces.push(
            excerpt(&after_last.join(" "), 0, room)
                .trim_start_matches(GAP.trim_start())
                .to_owned(),
        );
    }
    pieces.join(GAP)
}

/// The indexes of the lines that have a sign. Only the first line with each sign counts.
fn most_telling_first(lines: &[&str]) -> Vec<usize> {
    let mut seen = HashSet::new();
    let mut found = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        let line = head(line, 4 * LINE_SIZE).to_lowercase();
        let sign = SIGNS.iter().enumerate().find_map(|(rank, signs)| {
            signs
                .iter()
                .find(|sign| line.contains(*sign))
                .map(|sign| (rank, sign))
        });
        if let Some((rank, sign)) = sign
            && seen.insert(sign)
        {
            // A comment only talks of what a line of code does.
            let is_code = rank == 0 || !line.starts_with(['/', '*', '#']);
            found.push((rank, Reverse(is_code), index));
        }
    }
    found.sort_unstable();
    found.into_iter().map(|(.., index)| index).collect()
}

#[cfg(test)]
mod tests {
    use super::shorten;

    #[test]
    fn a_telling_line_survives_in_the_middle_of_a_long_edit() {
        let filler: Vec<String> = (0..200)
            .map(|n| format!("total += price_{n} * amount_{n};"))
            .collect();
        let mut lines: Vec<&str> = filler.iter().map(String::as_str).collect();
        lines.insert(100, "out, _ := run(cmd) //nolint:errcheck");

        let text = shorten(&lines, 260);
        assert!(text.starts_with("total += price_0"), "{text}");
        assert!(text.contains("//nolint:errcheck"), "{text}");
        assert!(text.chars().count() <= 280, "{text}");
    }

    #[test]
    fn a_short_edit_stays_whole() {
        assert_eq!(
            shorten(&["try {", "run()", "} catch {}"], 260),
            "try { run() } catch {}"
        );
    }
}
