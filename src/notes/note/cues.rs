//! The limits on a note's cues.

use anyhow::{Result, ensure};
use oncue_base::text::{excerpt, squeeze};

pub const MOST_CUES: usize = 8;
pub const MAX_CUE_CHARACTERS: usize = 200;
const QUOTED_CHARACTERS: usize = 40;

/// Puts each cue on one line, and drops those that are blank or repeated.
pub(super) fn tidied(cues: &[String]) -> Result<Vec<String>> {
    let mut kept = Vec::new();
    for cue in cues.iter().map(|cue| squeeze(cue)) {
        ensure!(
            cue.chars().count() <= MAX_CUE_CHARACTERS,
            "the cue {:?} is over the limit of {MAX_CUE_CHARACTERS} characters",
            excerpt(&cue, QUOTED_CHARACTERS, 0)
        );
        if !cue.is_empty() && !kept.contains(&cue) {
            kept.push(cue);
        }
        ensure!(
            kept.len() <= MOST_CUES,
            "the note is over the limit of {MOST_CUES} cues"
        );
    }
    Ok(kept)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blank_and_repeated_cues_are_dropped() {
        let cues = [" running\r\nmake ", "", "running make"].map(String::from);
        assert_eq!(tidied(&cues).unwrap(), ["running make"]);
    }

    #[test]
    fn too_many_or_too_long_cues_are_errors_that_name_the_limit() {
        let numbered: Vec<String> = (0..=MOST_CUES).map(|number| number.to_string()).collect();
        assert!(tidied(&numbered[1..]).is_ok());
        assert!(
            tidied(&numbered)
                .unwrap_err()
                .to_string()
                .ends_with("limit of 8 cues")
        );

        assert!(tidied(&["é".repeat(MAX_CUE_CHARACTERS)]).is_ok());
        let error = tidied(&["é".repeat(MAX_CUE_CHARACTERS + 1)]).unwrap_err();
        assert!(error.to_string().ends_with("limit of 200 characters"));
    }
}
