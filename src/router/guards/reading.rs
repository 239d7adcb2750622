//! How a judge reads a call for its guards.

use std::collections::BTreeMap;

use anyhow::Result;
use oncue_conversation::moment::Prefix;
use oncue_inference::Judge;

use crate::Candidate;
use crate::vectors::dot;

/// Has the judge read each candidate beside its nearest piece. A guard with a nearer cue or clause
/// is read in both wordings, and takes the higher logit.
pub fn read<'a>(
    judge: &Judge,
    head: &[f32],
    pieces: &[String],
    candidates: Vec<&'a mut Candidate>,
) -> Result<Vec<(&'a mut Candidate, f32)>> {
    let mut by_piece: BTreeMap<usize, Vec<&mut Candidate>> = BTreeMap::new();
    for candidate in candidates {
        let piece = candidate.features.window;
        by_piece.entry(piece).or_default().push(candidate);
    }

    let mut logits = Vec::new();
    for (piece, candidates) in by_piece {
        let wordings: Vec<Vec<String>> = candidates.iter().map(|one| wordings_of(one)).collect();
        let mut states = read_call(judge, &pieces[piece], &wordings.concat())?.into_iter();
        for (candidate, own) in candidates.into_iter().zip(wordings) {
            let own_logits = states.by_ref().take(own.len());
            let own_logits = own_logits.map(|state| dot(head, &state));
            logits.push((candidate, own_logits.fold(f32::MIN, f32::max)));
        }
    }
    Ok(logits)
}

fn wordings_of(candidate: &Candidate) -> Vec<String> {
    let case = candidate.case_kind().and_then(|kind| candidate.case(kind));
    std::iter::once(candidate.condition()).chain(case).collect()
}

/// Returns the judge's state for each condition at a piece of a call, which a head then reads.
pub fn read_call(judge: &Judge, piece: &str, conditions: &[String]) -> Result<Vec<Vec<f32>>> {
    let prefix = Prefix::of_call(piece);
    judge.states(&prefix.event, conditions)
}
