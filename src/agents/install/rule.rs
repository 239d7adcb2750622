//! A marked block in an agent's standing instructions.

use anyhow::{Result, bail};

/// The text on either side of a block and its marks.
struct Surroundings<'a> {
    before: &'a str,
    after: &'a str,
}

/// Puts `body` between the owner's marks. If there are no marks yet, the block goes at the end.
pub fn set_block(text: &str, owner: &str, body: &str) -> Result<String> {
    let block = format!("{}\n{body}{}", start_mark(owner), end_mark(owner));

    Ok(match find_block(text, owner)? {
        Some(Surroundings { before, after }) => format!("{before}{block}{after}"),
        None if text.is_empty() => format!("{block}\n"),
        // One line break is added whatever the text ends with, so that removing one restores it.
        None => format!("{text}\n{block}\n"),
    })
}

pub fn remove_block(text: &str, owner: &str) -> Result<String> {
    let Some(Surroundings { before, after }) = find_block(text, owner)? else {
        return Ok(text.to_owned());
    };

    let after = after.strip_prefix('\n').unwrap_or(after);
    if after.is_empty() {
        return Ok(before.strip_suffix('\n').unwrap_or(before).to_owned());
    }
    Ok(format!("{before}{after}"))
}

fn find_block<'a>(text: &'a str, owner: &str) -> Result<Option<Surroundings<'a>>> {
    let start = start_mark(owner);
    let Some((before, rest)) = text.split_once(&start) else {
        return Ok(None);
    };

    let end = end_mark(owner);
    let Some((_, after)) = rest.split_once(&end) else {
        bail!("it has {start} and no {end}");
    };
    Ok(Some(Surroundings { before, after }))
}

fn start_mark(owner: &str) -> String {
    format!("<!-- {owner}:start -->")
}

fn end_mark(owner: &str) -> String {
    format!("<!-- {owner}:end -->")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn adding_twice_is_once_and_removing_restores_the_text() {
        for text in ["", "mine", "mine\n", "mine\n\n"] {
            let added = set_block(text, "a", "rule\n").unwrap();
            assert_eq!(set_block(&added, "a", "rule\n").unwrap(), added);
            assert_eq!(remove_block(&added, "a").unwrap(), text);
        }
    }

    #[test]
    fn a_block_with_no_end_is_an_error() {
        assert!(remove_block("<!-- a:start -->\nmine", "a").is_err());
    }
}
