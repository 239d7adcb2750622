//! A note as Markdown with YAML frontmatter. Its id is the file's name, and is not in the file.

use anyhow::{Context, Result, anyhow, bail, ensure};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde_json::{Map, Value};

use crate::note::{Metadata, Note, Triggers, parse_priority, split_list};
use oncue_base::version::{self, FORMAT};

const LIFE_FIELDS: [&str; 12] = [
    "replaces",
    "correction",
    "priority",
    "confirmed",
    "expires",
    "anchor",
    "anchor_hash",
    "off",
    "source",
    "derived",
    "loaded",
    "team",
];
const KNOWN_FIELDS: [&str; 11] = [
    "format", "id", "content", "when", "always", "paths", "keywords", "commands", "guard",
    "project", "created",
];

pub fn render(note: &Note) -> String {
    let mut text = format!("---\nformat: {FORMAT}\n");
    if !note.when.is_empty() {
        text += &format!("when: {}\n", yaml(&note.when.as_str().into()));
    }
    for (key, value) in serde_json::json!(note.triggers)
        .as_object()
        .into_iter()
        .flatten()
    {
        text += &format!("{key}: {}\n", yaml(value));
    }
    if let Some(project) = &note.project {
        text += &format!("project: {}\n", yaml(&project.to_string_lossy().into()));
    }
    if let Some(created) = note.created {
        text += &format!("created: {created}\n");
    }
    for (key, value) in serde_json::json!(note.metadata)
        .as_object()
        .into_iter()
        .flatten()
    {
        text += &format!("{key}: {}\n", yaml(value));
    }
    for (key, value) in &note.extra {
        text += &format!("{}: {}\n", yaml(&key.as_str().into()), yaml(value));
    }
    format!("{text}---\n{}\n", note.content)
}

/// JSON is YAML that stays on one line, once the characters that only YAML minds are escaped.
fn yaml(value: &Value) -> String {
    let escape = |letter: char| match letter {
        '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
            format!("\\u{:04x}", letter as u32)
        }
        _ => letter.to_string(),
    };
    value.to_string().chars().map(escape).collect()
}

pub fn parse(id: &str, text: &str) -> Result<Note> {
    let mut lines = text.trim_start().split_inclusive('\n');
    let is_fence = |line: &str| line.trim_end() == "---";
    ensure!(
        lines.next().is_some_and(is_fence),
        "it does not start with `---`, a `when:` line and `---`"
    );
    ensure!(
        lines.clone().any(is_fence),
        "its frontmatter has no closing `---`"
    );
    let frontmatter: String = lines.by_ref().take_while(|line| !is_fence(line)).collect();
    // YAML would take the rest of "fixing #12" for a comment.
    let is_cut = |value: &str| {
        !value.trim_start().starts_with(['"', '\'']) && value.replace(" # ", "").contains(" #")
    };
    let mut values = frontmatter.lines().filter_map(|line| line.split_once(':'));
    ensure!(
        !values.any(|(key, value)| key.eq_ignore_ascii_case("when") && is_cut(value)),
        "quote its `when`, which has a #"
    );
    // The blank line stands for the fence, so that an error's line number is the file's.
    let fields: Option<Map<String, Value>> = serde_saphyr::from_str(&format!("\n{frontmatter}")).map_err(|error| {
        let cause = error.to_string();
        anyhow!(
            "its frontmatter is not YAML (quote a value that has a colon, or starts with a sign such as *): {}",
            cause.lines().next().unwrap_or_default()
        )
    })?;
    let note = from_fields(fields.unwrap_or_default())?;
    Note {
        id: id.to_owned(),
        content: lines.collect(),
        ..note
    }
    .tidied()
}

/// A note from the fields of a frontmatter or of a JSONL record. It is not yet checked.
pub fn from_fields(fields: Map<String, Value>) -> Result<Note> {
    let (mut known, mut extra) = (Map::new(), Map::new());
    for (key, value) in fields {
        match key.to_lowercase() {
            name if KNOWN_FIELDS.contains(&name.as_str())
                || LIFE_FIELDS.contains(&name.as_str()) =>
            {
                known.insert(name, value)
            }
            _ => extra.insert(key, value),
        };
    }
    let text = |name: &str| match known.get(name) {
        None | Some(Value::Null) => Ok(None),
        Some(Value::String(text)) => Ok(Some(text.clone()).filter(|text| !text.is_empty())),
        Some(Value::Number(number)) => Ok(Some(number.to_string())),
        Some(_) => bail!("`{name}` must be text"),
    };
    let flag = |name: &str| match known.get(name) {
        None | Some(Value::Null) => Ok(false),
        Some(value) => value
            .to_string()
            .trim_matches('"')
            .to_lowercase()
            .parse()
            .with_context(|| format!("`{name}` must be true or false")),
    };
    let list = |name: &str| -> Result<Vec<String>> {
        let item = |item: &Value| {
            item.as_str()
                .map(str::to_owned)
                .or_else(|| item.as_i64().map(|number| number.to_string()))
        };
        match known.get(name) {
            Some(Value::Array(items)) => items
                .iter()
                .map(item)
                .collect::<Option<_>>()
                .with_context(|| format!("`{name}` must list texts: quote each item")),
            _ if name == "commands" => Ok(text(name)?.into_iter().collect()),
            _ => Ok(split_list(&text(name)?.unwrap_or_default())),
        }
    };
    version::check(
        text("format")?
            .map(|format| format.parse())
            .transpose()
            .context("`format` must be a whole number")?,
    )?;
    let project = text("project")?.map(std::path::PathBuf::from);
    ensure!(
        project.as_ref().is_none_or(|path| path.is_absolute()),
        "`project` must be an absolute path"
    );
    let time = |name: &str| {
        text(name)?
            .map(|time| timestamp(&time).with_context(|| format!("bad `{name}`")))
            .transpose()
    };
    let metadata = Metadata {
        replaces: list("replaces")?,
        correction: flag("correction")?,
        priority: text("priority")?
            .map(|priority| parse_priority(&priority))
            .transpose()?
            .unwrap_or(0),
        confirmed: time("confirmed")?,
        expires: time("expires")?,
        anchor: text("anchor")?.map(Into::into),
        anchor_hash: text("anchor_hash")?,
        off: serde_json::from_value(text("off")?.map(|off| off.to_lowercase()).into())
            .context("bad `off`")?,
        source: text("source")?.map(Into::into),
        derived: flag("derived")?,
        loaded: serde_json::from_value(known.get("loaded").cloned().into())
            .context("bad `loaded`")?,
        team: serde_json::from_value(known.get("team").cloned().into()).context("bad `team`")?,
    };
    Ok(Note {
        metadata,
        id: text("id")?.unwrap_or_default(),
        content: text("content")?.unwrap_or_default(),
        when: text("when")?.unwrap_or_default(),
        triggers: Triggers {
            always: flag("always")?,
            paths: list("paths")?,
            keywords: list("keywords")?,
            commands: list("commands")?,
            guard: flag("guard")?,
        },
        project,
        created: time("created")?,
        extra,
    })
}

pub fn timestamp(text: &str) -> Result<Timestamp> {
    let in_utc = |_| {
        text.parse::<DateTime>()?
            .to_zoned_datetime(TimeZone::UTC)
            .map(|time| time.timestamp())
    };
    text.parse()
        .or_else(in_utc)
        .context("it must be a date such as 2026-01-31")
}

#[cfg(test)]
mod tests {
    use super::*;
    use oncue_base::testing::awkward;

    #[test]
    fn any_text_and_condition_round_trip() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..2000 {
            let mut note = Note {
                content: awkward(&mut random, 12),
                when: awkward(&mut random, 12),
                ..Note::default()
            };
            note.extra
                .insert("tags".into(), vec![awkward(&mut random, 4)].into());
            note.triggers.keywords = (0..random.usize(..3))
                .map(|_| awkward(&mut random, 4))
                .collect();
            note.created = Timestamp::from_second(random.i64(0..2_000_000_000)).ok();
            if let Ok(note) = note.tidied() {
                assert_eq!(parse(&note.id, &render(&note)).unwrap(), note);
            }
        }
    }

    #[test]
    fn reads_a_file_written_by_hand() {
        let note = parse(
            "a",
            "\n--- \nWhen: 404\ncreated: 2026-01-31\n\n---\n\ntext\n---\nmore\n\n",
        )
        .unwrap();
        assert_eq!(
            (note.when.as_str(), note.content.as_str()),
            ("404", "text\n---\nmore")
        );
        assert_eq!(note.date().unwrap(), "2026-01-31");
    }

    #[test]
    fn a_broken_file_names_its_fault() {
        for (text, cause) in [
            ("just text", "does not start"),
            ("---\nwhen: x\ntext", "no closing"),
            ("---\nwhen: a: b\n---\ntext", "not YAML"),
            ("---\nwhen: fixing #12\n---\ntext", "quote"),
            ("---\nkeywords: [3.10]\n---\ntext", "quote"),
            ("---\n---\ntext", "condition"),
            ("---\nwhen: x\n---\n", "text is empty"),
            ("---\nformat: 2\nwhen: x\n---\ntext", "upgrade oncue"),
        ] {
            let error = parse("a", text).unwrap_err().to_string();
            assert!(error.contains(cause), "{text:?}: {error}");
        }
    }
}
