//! Input for the property tests of every crate.

/// Random text from the characters that break careless code.
pub fn awkward(random: &mut fastrand::Rng, most: usize) -> String {
    let pieces = [
        "a", "word", " ", " ", "\n", "\t", "я", "語", "🙂", "\"", "'", ":", ": ", "#", "---", "*",
        "\\", "&&", "<<E", "\u{85}", "\u{2028}", "\u{1b}", "{", "- ", "null", "12",
    ];
    (0..random.usize(..=most))
        .map(|_| pieces[random.usize(..pieces.len())])
        .collect()
}
