//! Finds a keyword in a text, as whole words.

use oncue_base::text::squeeze;

/// From this character up lie the writing systems that put no space between words.
const FIRST_UNSPACED_CHARACTER: char = '\u{2e80}';

/// Returns true if the keyword stands in the text, and not as a part of a longer word. Both must
/// be normalized.
pub fn occurs_in(keyword: &str, text: &str) -> bool {
    text.match_indices(keyword).any(|(start, _)| {
        let before = &text[..start];
        let after = &text[start + keyword.len()..];
        !run_together(before, keyword) && !run_together(keyword, after)
    })
}

/// Returns the text in lower case, with single spaces.
pub fn normalize(text: &str) -> String {
    squeeze(text).to_lowercase()
}

/// Returns true if no word boundary lies between the end of `left` and the start of `right`.
fn run_together(left: &str, right: &str) -> bool {
    left.ends_with(is_word_character) && right.starts_with(is_word_character)
}

fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() && character < FIRST_UNSPACED_CHARACTER
}

#[cfg(test)]
mod tests {
    use super::occurs_in;

    #[test]
    fn a_keyword_is_found_between_word_boundaries() {
        assert!(occurs_in("git", "see github, then git."));
        assert!(occurs_in(".env", "a .env file"));
        assert!(occurs_in("部署", "请部署一下"));
        assert!(occurs_in("c++", "in c++20"));
    }

    #[test]
    fn a_keyword_is_not_found_inside_a_word() {
        assert!(!occurs_in("git", "see github"));
        assert!(!occurs_in("git", "legit"));
        assert!(!occurs_in("гит", "гитара"));
    }
}
