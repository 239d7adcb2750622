//! Links each explicit correction in a file to the block that it corrects.

use std::collections::{HashMap, HashSet};

use oncue_base::words::{Term, terms};

use super::tags::TaggedText;

/// A block must be this similar to a correction to count as what it corrects.
const MIN_SIMILARITY: f32 = 0.6;
/// It must be more similar to an old wording that the correction quotes.
const MIN_SIMILARITY_TO_QUOTE: f32 = 0.75;
/// A text counts as having at least this many terms, so that one shared word is not enough.
const MIN_TERM_COUNT: usize = 3;

/// A longer start of a correction is a sentence, and not a label.
const MAX_LABEL_TERMS: usize = 4;
/// A block gains this if it has the correction's whole label, and shares enough terms with it.
const LABEL_BONUS: f32 = 0.3;
const MIN_SHARED_FOR_BONUS: usize = 2;

/// A term that more blocks have suggests none of them.
const MAX_BLOCKS_PER_TERM: usize = 200;
/// A corrected block has at most this many times the correction's terms, and the slack.
const MAX_LENGTH_RATIO: usize = 2;
const LENGTH_SLACK: usize = 2;

/// Maps the index of each correction to that of the one block which is clearly about the same
/// thing. A correction with no such block is left out.
pub fn link(blocks: &[&TaggedText]) -> HashMap<usize, usize> {
    let mut links = HashMap::new();
    if !blocks.iter().any(|block| block.is_correction) {
        return links;
    }

    let index = TermIndex::new(blocks);
    for (new, block) in blocks.iter().enumerate() {
        if block.is_correction
            && let Some(old) = find_corrected(new, blocks, &index)
        {
            links.insert(new, old);
        }
    }
    links
}

fn find_corrected(new: usize, blocks: &[&TaggedText], index: &TermIndex) -> Option<usize> {
    let correction = blocks[new];
    let label = label_terms(&correction.text);
    let (wanted, min_similarity) = match &correction.old_wording {
        Some(quote) => (terms(quote), MIN_SIMILARITY_TO_QUOTE),
        None => (index.terms_by_block[new].clone(), MIN_SIMILARITY),
    };

    let mut best = None;
    let mut best_similarity = min_similarity;
    for old in index.blocks_with_any(&wanted) {
        // A long block that only mentions the same things, such as an account of an incident, is
        // not what is corrected.
        let old_terms = &index.terms_by_block[old];
        let is_too_long = old_terms.len() > MAX_LENGTH_RATIO * wanted.len() + LENGTH_SLACK;
        if is_too_long || !may_be_older(old, new, blocks) {
            continue;
        }

        // Of two blocks that are as similar, the later one wins.
        let similarity = similarity(&wanted, &label, old_terms);
        if similarity >= best_similarity {
            best = Some(old);
            best_similarity = similarity;
        }
    }
    best
}

/// What is corrected stands before its correction, unless it is quoted or marked as deprecated.
fn may_be_older(old: usize, new: usize, blocks: &[&TaggedText]) -> bool {
    let may_be_quoted = blocks[new].old_wording.is_some() && !blocks[old].is_correction;
    old != new && (old < new || may_be_quoted || blocks[old].is_deprecated)
}

/// Returns the terms of the label in "Deploy procedure CHANGED: …" or "Deploys: …", if any.
fn label_terms(text: &str) -> HashSet<Term> {
    let Some((label, _)) = text.split_once("CHANGED").or(text.split_once(':')) else {
        return HashSet::new();
    };

    let label = terms(label);
    if label.len() > MAX_LABEL_TERMS {
        return HashSet::new();
    }
    label
}

/// Returns the share of the shorter text's terms that both have, with any bonus for the label.
fn similarity(wanted: &HashSet<Term>, label: &HashSet<Term>, old: &HashSet<Term>) -> f32 {
    let shared = wanted.intersection(old).count();
    let shorter = wanted.len().min(old.len()).max(MIN_TERM_COUNT);
    let overlap = shared as f32 / shorter as f32;

    let has_label = !label.is_empty() && label.is_subset(old);
    if has_label && shared >= MIN_SHARED_FOR_BONUS {
        overlap + LABEL_BONUS
    } else {
        overlap
    }
}

struct TermIndex {
    terms_by_block: Vec<HashSet<Term>>,
    blocks_by_term: HashMap<Term, Vec<usize>>,
}

impl TermIndex {
    fn new(blocks: &[&TaggedText]) -> Self {
        let terms_by_block: Vec<_> = blocks.iter().map(|block| terms(&block.text)).collect();

        let mut blocks_by_term: HashMap<Term, Vec<usize>> = HashMap::new();
        for (index, terms) in terms_by_block.iter().enumerate() {
            for &term in terms {
                blocks_by_term.entry(term).or_default().push(index);
            }
        }

        Self {
            terms_by_block,
            blocks_by_term,
        }
    }

    /// Returns the blocks that have any of the terms, in the file's order.
    fn blocks_with_any(&self, terms: &HashSet<Term>) -> Vec<usize> {
        let mut blocks: Vec<usize> = terms
            .iter()
            .filter_map(|term| self.blocks_by_term.get(term))
            .filter(|blocks| blocks.len() <= MAX_BLOCKS_PER_TERM)
            .flatten()
            .copied()
            .collect();
        blocks.sort_unstable();
        blocks.dedup();
        blocks
    }
}
