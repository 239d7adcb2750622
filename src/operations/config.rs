//! Changing `config.toml`.

use anyhow::{Context, Result, ensure};
use oncue_base::paths::Paths;
use oncue_base::settings::{SETTINGS, Settings, is_setting, setting_name};
use oncue_base::{files, version};
use oncue_inference::Backend;
use oncue_notes::writer::Writer;
use toml_edit::{DocumentMut, Item, Value};

/// Sets a setting, or with no value returns it to its default. The file keeps its comments and
/// order, and is left alone if the result would be invalid.
pub fn change(paths: &Paths, name: &str, value: Option<&str>) -> Result<()> {
    let _lock = Writer::lock(paths)?;
    let path = paths.config();
    version::spare_newer(Settings::load(&path))?;

    let text = if path.exists() {
        files::read_text(&path)?
    } else {
        String::new()
    };
    let text = changed(&text, name, value)
        .with_context(|| format!("bad settings in {}", path.display()))?;

    let left_alone = || format!("{} was left as it is", path.display());
    let settings = Settings::parse(&text).with_context(left_alone)?;
    if name == "device" {
        Backend::open(settings.device).with_context(left_alone)?;
    }
    files::replace(&path, text.as_bytes())
}

/// Returns the proper spelling of a setting's name, or an error that lists the settings.
pub fn known_name(name: &str) -> Result<String> {
    let name = setting_name(name);
    ensure!(
        is_setting(&name),
        "there is no setting {name}; there are {}",
        SETTINGS.map(|(name, _)| name).join(", ")
    );
    Ok(name)
}

fn changed(text: &str, name: &str, value: Option<&str>) -> Result<String> {
    let mut document: DocumentMut = text.parse()?;
    // Another spelling of the name would override the new value.
    document.retain(|key, _| key == name || setting_name(key) != name);

    let Some(value) = value.map(str::to_lowercase) else {
        document.remove(name);
        return Ok(document.to_string());
    };
    // A bare word, such as `cpu`, is meant as a string.
    let mut new: Value = value.parse().unwrap_or_else(|_| value.into());
    if let Some(old) = document.get(name).and_then(Item::as_value) {
        *new.decor_mut() = old.decor().clone();
    }
    document[name] = Item::Value(new);
    Ok(document.to_string())
}

#[cfg(test)]
mod tests {
    use super::changed;

    #[test]
    fn a_change_keeps_comments_and_drops_other_spellings() {
        let text = "# mine\nmax_hints = 2 # few\nMax-Hints = 1\n";
        assert_eq!(
            changed(text, "max_hints", Some("4")).unwrap(),
            "# mine\nmax_hints = 4 # few\n"
        );
    }

    #[test]
    fn a_bare_word_becomes_a_string() {
        assert_eq!(
            changed("", "nudge", Some("Off")).unwrap(),
            "nudge = \"off\"\n"
        );
    }

    #[test]
    fn unsetting_removes_only_that_setting() {
        assert_eq!(
            changed("judge = false\nbudget = 1\n", "judge", None).unwrap(),
            "budget = 1\n"
        );
    }
}
