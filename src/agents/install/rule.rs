//! A marked block in an agent's standing instructions.

use anyhow::{Result, bail};

/// Puts `body` between the owner's marks, where they stand or else at the end. With none, removes the block.
pub fn set_block(text: &str, owner: &str, body: Option<&str>) -> Result<String> {
    let (start, end) = (
        format!("<!-- {owner}:start -->"),
        format!("<!-- {owner}:end -->"),
    );
    let block = body.map(|body| format!("{start}\n{body}{end}"));
    let Some((before, rest)) = text.split_once(&start) else {
        // One line break is added whatever the text ends with, so that removing one restores it.
        let gap = if text.is_empty() { "" } else { "\n" };
        return Ok(block.map_or_else(|| text.to_owned(), |block| format!("{text}{gap}{block}\n")));
    };
    let Some((_, after)) = rest.split_once(&end) else {
        bail!("it has {start} and no {end}")
    };
    Ok(match (block, after.strip_prefix('\n').unwrap_or(after)) {
        (Some(block), _) => format!("{before}{block}{after}"),
        (None, "") => before.strip_suffix('\n').unwrap_or(before).to_owned(),
        (None, after) => format!("{before}{after}"),
    })
}

#[cfg(test)]
mod tests {
    use super::set_block;

    #[test]
    fn adding_twice_is_once_and_removing_restores_the_text() {
        for text in ["", "mine", "mine\n", "mine\n\n"] {
            let added = set_block(text, "a", Some("rule\n")).unwrap();
            assert_eq!(set_block(&added, "a", Some("rule\n")).unwrap(), added);
            assert_eq!(set_block(&added, "a", None).unwrap(), text);
        }
        assert!(set_block("<!-- a:start -->\nmine", "a", None).is_err());
    }
}
