//! Finds a keyword in a text, as whole words.

use std::cell::{Cell, OnceCell};
use std::collections::HashMap;

use oncue_base::text::squeeze;

/// Keywords may be parted by these commas of other scripts, at which no list is split.
const OTHER_COMMAS: [char; 3] = ['，', '、', '،'];
/// A long text is scanned for so many keywords. For more, an index of it is quicker.
const MOST_SCANS: usize = 32;
const LONGEST_UNINDEXED_TEXT: usize = 1024;

/// A text in which keywords are looked for.
pub struct Haystack {
    text: String,
    scans: Cell<usize>,
    /// Where each token starts, by its checksum.
    index: OnceCell<HashMap<u32, Vec<usize>>>,
}

impl Haystack {
    pub fn new(text: &str) -> Self {
        Self {
            text: normalize(text),
            scans: Cell::new(0),
            index: OnceCell::new(),
        }
    }

    /// Returns true if the keyword stands in the text, and not as a part of a longer word.
    pub fn has(&self, keyword: &str) -> bool {
        let mut choices = keyword.split(OTHER_COMMAS).map(normalize);
        choices.any(|choice| !choice.is_empty() && self.has_normalized(&choice))
    }

    fn has_normalized(&self, keyword: &str) -> bool {
        self.scans.set(self.scans.get() + 1);
        if self.scans.get() <= MOST_SCANS || self.text.len() <= LONGEST_UNINDEXED_TEXT {
            let mut found = self.text.match_indices(keyword);
            return found.any(|(start, _)| self.has_at(keyword, start));
        }

        // The keyword can stand only where its rarest token does.
        let index = self.index.get_or_init(|| index_of(&self.text));
        let places = tokens(keyword).map(|(offset, token)| {
            let starts = index.get(&checksum(token)).map_or(&[][..], Vec::as_slice);
            (offset, starts)
        });
        let Some((offset, starts)) = places.min_by_key(|(_, starts)| starts.len()) else {
            return false;
        };
        let mut starts = starts.iter().filter_map(|start| start.checked_sub(offset));
        starts.any(|start| self.has_at(keyword, start))
    }

    fn has_at(&self, keyword: &str, start: usize) -> bool {
        let Some((before, rest)) = self.text.split_at_checked(start) else {
            return false;
        };
        let after = rest.strip_prefix(keyword);
        after.is_some_and(|after| !run_together(before, keyword) && !run_together(keyword, after))
    }
}

fn index_of(text: &str) -> HashMap<u32, Vec<usize>> {
    let mut index: HashMap<u32, Vec<usize>> = HashMap::new();
    for (start, token) in tokens(text) {
        index.entry(checksum(token)).or_default().push(start);
    }
    index
}

fn checksum(token: &str) -> u32 {
    crc32fast::hash(token.as_bytes())
}

/// Returns each word, and each other character but a space, with its offset.
fn tokens(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let rest = text[end..].trim_start_matches(' ');
        let start = text.len() - rest.len();
        let word_length = rest
            .find(|letter| !is_word_character(letter))
            .unwrap_or(rest.len());
        end = start + word_length.max(rest.chars().next()?.len_utf8());
        Some((start, &text[start..end]))
    })
}

/// Returns the text in lower case, with single spaces.
fn normalize(text: &str) -> String {
    squeeze(text).to_lowercase()
}

/// Returns true if no word boundary lies between the end of `left` and the start of `right`.
fn run_together(left: &str, right: &str) -> bool {
    left.ends_with(is_word_character) && right.starts_with(is_word_character)
}

fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() && !is_unspaced(character)
}

/// Whether the character's script puts no space between words. The ranges are Thai and Lao,
/// Tibetan and Burmese, Khmer, and the scripts of East Asia.
fn is_unspaced(character: char) -> bool {
    matches!(character, '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{2e80}'..)
}

#[cfg(test)]
mod tests {
    use oncue_base::testing::awkward;

    use super::*;

    fn occurs_in(keyword: &str, text: &str) -> bool {
        Haystack::new(text).has(keyword)
    }

    #[test]
    fn a_script_without_spaces_needs_no_boundary() {
        assert!(occurs_in("ฐานข้อมูล", "แก้ฐานข้อมูลให้หน่อย"));
        assert!(occurs_in("ຖານຂໍ້ມູນ", "ແກ້ຖານຂໍ້ມູນແດ່"));
        assert!(occurs_in("redis", "แก้redisหน่อย"));
    }

    #[test]
    fn the_commas_of_other_scripts_part_keywords() {
        assert!(occurs_in("部署，发布", "明天发布"));
        assert!(occurs_in("配備、リリース", "リリースして"));
        assert!(!occurs_in("部署，", "你好，世界"));
    }

    #[test]
    fn the_index_finds_what_a_scan_finds() {
        let mut random = fastrand::Rng::with_seed(3);
        let text = awkward(&mut random, 20) + &"an order, c++20 部署 .env ".repeat(60);
        let indexed = Haystack::new(&text);
        let letters: Vec<char> = text.chars().take(80).collect();

        for _ in 0..500 {
            let start = random.usize(..70);
            let keyword: String = letters[start..start + random.usize(1..10)].iter().collect();
            assert_eq!(
                indexed.has(&keyword),
                occurs_in(&keyword, &text),
                "{keyword:?}"
            );
        }
        assert!(indexed.index.get().is_some());
    }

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
