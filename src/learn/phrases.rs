//! Looks for whole words and phrases in a text, whatever their case and punctuation.

pub struct Phrases(String);

impl Phrases {
    pub fn of(text: &str) -> Self {
        let lower_case = text.to_lowercase().replace(['\'', '’'], "");
        let mut spaced = " ".to_owned();
        for word in lower_case.split(|letter: char| !letter.is_alphanumeric()) {
            if !word.is_empty() {
                spaced += word;
                spaced += " ";
            }
        }
        Self(spaced)
    }

    /// The list's phrases are in lower case, have no apostrophes, and are parted by commas.
    pub fn has_any(&self, list: &str) -> bool {
        padded(list).any(|phrase| self.0.contains(&phrase))
    }

    pub fn starts_with_any(&self, list: &str) -> bool {
        padded(list).any(|phrase| self.0.starts_with(&phrase))
    }

    pub fn without(mut self, list: &str) -> Self {
        for phrase in padded(list) {
            self.0 = self.0.replace(&phrase, " ");
        }
        self
    }
}

fn padded(list: &str) -> impl Iterator<Item = String> {
    list.split(',').map(|phrase| format!(" {} ", phrase.trim()))
}
