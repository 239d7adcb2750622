//! A note as Markdown with YAML frontmatter. Its id is the file's name, and is not in the file.

use anyhow::{Context, Result, anyhow, bail, ensure};
use jiff::Timestamp;
use oncue_base::version::{self, FORMAT};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::note::Note;

const FENCE: &str = "---";
const FORMAT_FIELD: &str = "format";

type Fields = Map<String, Value>;

/// A note's file, cut at its fences.
struct Parts {
    frontmatter: String,
    body: String,
}

/// Reads a note's file.
pub fn parse(id: &str, text: &str) -> Result<Note> {
    let Parts { frontmatter, body } = split(text)?;
    ensure!(
        !frontmatter.lines().any(is_condition_cut_short),
        "`when` contains \" #\", which YAML reads as a comment: put the value in quotes"
    );

    let fields = match parse_rendered(&frontmatter) {
        Some(fields) => fields,
        None => parse_yaml(&frontmatter)?,
    };
    let mut note = from_fields(fields)?;
    note.id = id.to_owned();
    note.content = body;
    note.tidied()
}

/// Reads the fields of a frontmatter or of a line of JSONL. The note is not yet tidied.
pub fn from_fields(fields: Fields) -> Result<Note> {
    let mut fields: Fields = fields
        .into_iter()
        .map(|(key, value)| (field_name(key), value))
        .collect();
    check_format(fields.shift_remove(FORMAT_FIELD))?;

    let note = Note::deserialize(&fields).map_err(|error| name_bad_field(&fields, error))?;
    ensure!(
        note.project.as_ref().is_none_or(|path| path.is_absolute()),
        "`project` must be an absolute path"
    );
    Ok(note)
}

/// Writes a note's file.
pub fn render(note: &Note) -> String {
    let fields = frontmatter_of(note);
    let lines = fields
        .iter()
        .map(|(name, value)| render_field(note, name, value));
    join(&lines.collect::<String>(), note)
}

/// Writes a note's file with the least change to its old text, so that comments and untouched
/// fields stay as they were typed. Returns None if the old text does not allow that.
pub fn rewrite(old_text: &str, note: &Note) -> Option<String> {
    let old_fields = frontmatter_of(&parse(&note.id, old_text).ok()?);
    let mut unwritten = frontmatter_of(note);

    let mut frontmatter = String::new();
    for block in blocks(&split(old_text).ok()?.frontmatter) {
        let Some(key) = parse_yaml(&block).ok()?.keys().next().cloned() else {
            frontmatter += &block;
            continue;
        };
        let name = field_name(key);
        let value = unwritten.shift_remove(&name);
        if value.as_ref() == old_fields.get(&name) {
            frontmatter += &block;
            continue;
        }

        if let Some(value) = value {
            frontmatter += &render_field(note, &name, &value);
        }
        frontmatter.extend(
            block
                .split_inclusive('\n')
                .filter(|line| line.starts_with('#')),
        );
    }
    for (name, value) in &unwritten {
        frontmatter += &render_field(note, name, value);
    }

    let text = join(&frontmatter, note);
    (parse(&note.id, &text).ok()? == *note).then_some(text)
}

fn split(text: &str) -> Result<Parts> {
    let is_fence = |line: &str| line.trim_end() == FENCE;
    let mut lines = text.trim_start().split_inclusive('\n');
    ensure!(
        lines.next().is_some_and(is_fence),
        "it does not start with `---`, a `when:` line and `---`"
    );
    ensure!(
        lines.clone().any(is_fence),
        "its frontmatter has no closing `---`"
    );

    let frontmatter = lines.by_ref().take_while(|line| !is_fence(line)).collect();
    Ok(Parts {
        frontmatter,
        body: lines.collect(),
    })
}

fn join(frontmatter: &str, note: &Note) -> String {
    format!("{FENCE}\n{frontmatter}{FENCE}\n{}\n", note.content)
}

/// Cuts a frontmatter before each of its keys.
fn blocks(frontmatter: &str) -> Vec<String> {
    let mut blocks: Vec<String> = Vec::new();
    for line in frontmatter.split_inclusive('\n') {
        let continues = line.starts_with([' ', '\t', '\n', '#', '-', ']', '}']);
        match blocks.last_mut() {
            Some(block) if continues => *block += line,
            _ => blocks.push(line.to_owned()),
        }
    }
    blocks
}

/// YAML would take the end of `when: fixing #12` for a comment. A # between spaces is meant as one.
fn is_condition_cut_short(line: &str) -> bool {
    let Some((key, value)) = line.split_once(':') else {
        return false;
    };
    let is_quoted = value.trim_start().starts_with(['"', '\'']);
    key.eq_ignore_ascii_case("when") && !is_quoted && value.replace(" # ", "").contains(" #")
}

/// Reads a frontmatter that is just as `render` writes it, with a JSON value on each line. That is
/// many times faster than reading it as YAML.
fn parse_rendered(frontmatter: &str) -> Option<Fields> {
    let is_field_letter = |letter: char| letter.is_ascii_lowercase() || letter == '_';

    let mut fields = Fields::new();
    for line in frontmatter.lines() {
        let (key, text) = line.split_once(": ")?;
        let name = if key.starts_with('"') {
            parse_rendered_value(key)?.as_str()?.to_owned()
        } else if !key.is_empty() && key.chars().all(is_field_letter) {
            key.to_owned()
        } else {
            return None;
        };
        let value = if name == "created" && text.parse::<Timestamp>().is_ok() {
            Value::from(text)
        } else {
            parse_rendered_value(text)?
        };

        let is_repeated = fields.insert(name, value).is_some();
        if is_repeated {
            return None;
        }
    }
    Some(fields)
}

/// JSON that is spelled in any other way may mean something else as YAML.
fn parse_rendered_value(text: &str) -> Option<Value> {
    let value = serde_json::from_str(text).ok()?;
    (yaml(&value) == text).then_some(value)
}

fn parse_yaml(frontmatter: &str) -> Result<Fields> {
    // The blank line stands for the fence, so that an error's line number is the file's.
    match serde_saphyr::from_str::<Option<Fields>>(&format!("\n{frontmatter}")) {
        Ok(fields) => Ok(fields.unwrap_or_default()),
        Err(error) => bail!(
            "its frontmatter is not YAML (quote a value that has a colon, \
             or starts with a sign such as *): {}",
            error.to_string().lines().next().unwrap_or_default()
        ),
    }
}

/// oncue's fields may be written in any case, and the user's own keep theirs.
fn field_name(key: String) -> String {
    let lowercase = key.to_lowercase();
    if lowercase == key || lowercase == FORMAT_FIELD {
        return lowercase;
    }
    let is_users_own =
        read_alone(&lowercase, &Value::Null).is_ok_and(|note| !note.extra.is_empty());
    if is_users_own { key } else { lowercase }
}

/// Serde does not say which field of a flattened struct was bad, so each is tried alone.
fn name_bad_field(fields: &Fields, error: serde_json::Error) -> anyhow::Error {
    for (name, value) in fields {
        if let Err(cause) = read_alone(name, value) {
            return anyhow!("bad `{name}`: {cause}");
        }
    }
    error.into()
}

fn read_alone(name: &str, value: &Value) -> serde_json::Result<Note> {
    serde_json::from_value(json!({ name: value }))
}

fn check_format(format: Option<Value>) -> Result<()> {
    let digits = match format {
        None | Some(Value::Null) => return Ok(()),
        Some(Value::String(text)) if text.is_empty() => return Ok(()),
        Some(Value::String(text)) => text,
        Some(value) => value.to_string(),
    };
    let format = digits.parse().context("`format` must be a whole number")?;
    Ok(version::check(Some(format))?)
}

fn frontmatter_of(note: &Note) -> Fields {
    let Value::Object(mut fields) = json!(note) else {
        unreachable!("a struct is a JSON object");
    };
    fields.shift_remove("id");
    fields.shift_remove("content");
    if note.when.is_empty() {
        fields.shift_remove("when");
    }
    fields.shift_insert(0, FORMAT_FIELD.to_owned(), FORMAT.into());
    fields
}

fn render_field(note: &Note, name: &str, value: &Value) -> String {
    match value {
        _ if note.extra.contains_key(name) => format!("{}: {}\n", yaml(&name.into()), yaml(value)),
        Value::String(time) if name == "created" => format!("{name}: {time}\n"),
        _ => format!("{name}: {}\n", yaml(value)),
    }
}

/// JSON is YAML that stays on one line, once the characters that only YAML minds are escaped.
fn yaml(value: &Value) -> String {
    let json = value.to_string();
    let mut escaped = String::with_capacity(json.len());
    for letter in json.chars() {
        match letter {
            '\u{7f}'..='\u{9f}'
            | '\u{2028}'
            | '\u{2029}'
            | '\u{feff}'
            | '\u{fffe}'
            | '\u{ffff}' => {
                escaped += &format!("\\u{:04x}", u32::from(letter));
            }
            _ => escaped.push(letter),
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use oncue_base::testing::awkward;

    use super::*;
    use crate::note::Off;

    #[test]
    fn any_text_and_condition_round_trip() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..2000 {
            let mut note = Note {
                content: awkward(&mut random, 12),
                when: awkward(&mut random, 12),
                created: Timestamp::from_second(random.i64(0..2_000_000_000)).ok(),
                ..Note::default()
            };
            note.extra
                .insert("tags".into(), vec![awkward(&mut random, 4)].into());
            for _ in 0..random.usize(..3) {
                note.triggers.keywords.push(awkward(&mut random, 4));
            }

            if let Ok(note) = note.tidied() {
                assert_eq!(parse(&note.id, &render(&note)).unwrap(), note);

                let frontmatter = split(&render(&note)).unwrap().frontmatter;
                assert_eq!(parse_rendered(&frontmatter), parse_yaml(&frontmatter).ok());
            }
        }
    }

    #[test]
    fn what_is_read_as_rendered_means_the_same_as_yaml() {
        let keys = ["x", "no", "off", "\"A b\"", "\"<<\"", "created", "x: 1\nx"];
        let values = [
            "\"404\"",
            "\"true\"",
            "\"\"",
            "-1",
            "1.10",
            "1.5",
            "1e3",
            "null",
            "[1,\"a\",[]]",
            "{\"a\":{\"b\":null}}",
            "{\"a\":1,\"a\":2}",
            "\"a\" # b",
            "\"a\u{85}b\"",
            "2026-01-31T00:00:00.5Z",
            "\"a\"\n  \"b\"",
        ];
        for key in keys {
            for value in values {
                let line = format!("{key}: {value}\n");
                if let Some(fields) = parse_rendered(&line) {
                    assert_eq!(Some(fields), parse_yaml(&line).ok(), "{line}");
                }
            }
        }
    }

    #[test]
    fn a_file_keeps_its_form() {
        let text = "---\nformat: 1\nwhen: \"x\"\npaths: [\"*.rs\"]\nproject: \"/shop\"\n\
                    created: 2026-01-31T00:00:00Z\npriority: 1\n\"Owner\": \"ops\"\n---\ntext\n";
        assert_eq!(render(&parse("a", text).unwrap()), text);
    }

    #[test]
    fn a_file_written_by_hand_is_read_leniently() {
        let text = "\n--- \nWhen: 404\nCREATED: 2026-01-31\nKeywords: a, b\ncommands: echo a,b\n\
                    paths:\nguard: \"False\"\npriority: High\noff: Muted\nOwner: ops\n\n\
                    ---\n\ntext\n---\nmore\n\n";
        let expected = json!({
            "id": "a",
            "content": "text\n---\nmore",
            "when": "404",
            "keywords": ["a", "b"],
            "commands": ["echo a,b"],
            "created": "2026-01-31T00:00:00Z",
            "priority": 1,
            "off": "muted",
            "Owner": "ops",
        });
        assert_eq!(json!(parse("a", text).unwrap()), expected);
    }

    #[test]
    fn a_broken_file_names_its_error() {
        for (text, cause) in [
            ("just text", "does not start"),
            ("---\nwhen: x\ntext", "no closing"),
            ("---\nwhen: a: b\n---\ntext", "not YAML"),
            ("---\nwhen: fixing #12\n---\ntext", "in quotes"),
            ("---\nkeywords: [3.10]\n---\ntext", "bad `keywords`"),
            ("---\nwhen: x\nExpires: soon\n---\ntext", "bad `expires`"),
            ("---\nwhen: x\nteam: 3\n---\ntext", "bad `team`"),
            ("---\ncommand: make\n---\ntext", "`commands`"),
            ("---\nwhen: x\n---\n", "text is empty"),
            ("---\nformat: 2\nwhen: [x]\n---\ntext", "upgrade oncue"),
        ] {
            let error = parse("a", text).unwrap_err().to_string();
            assert!(error.contains(cause), "{text:?}: {error}");
        }
    }

    #[test]
    fn a_rewrite_touches_only_the_fields_that_changed() {
        let kept = "# on the version\nversion: 1.10 # not 1.1\nticket: 01234\nid: JIRA-12\n";
        let old = format!("---\n# reviewed\nKeywords:\n- a\n{kept}---\ntext\n");
        let mut note = parse("a", &old).unwrap();
        note.triggers.keywords = vec!["b".into()];
        note.metadata.off = Some(Off::Muted);

        let added = "format: 1\noff: \"muted\"\n";
        let expected = format!("---\n# reviewed\nkeywords: [\"b\"]\n{kept}{added}---\ntext\n");
        assert_eq!(rewrite(&old, &note).unwrap(), expected);
    }
}
