//! A proposal, as a person reads it.

use oncue_base::text::{counted, excerpt};
use oncue_learn::{Kind, Proposal};
use oncue_notes::project::Location;

const MOST_OCCASIONS: usize = 3;
const QUOTED_CHARACTERS: usize = 240;

pub fn describe(proposal: &Proposal, here: &Location) -> String {
    let kind = match proposal.kind {
        Kind::Correction => "A correction, said",
        Kind::Preference => "A preference, said",
        Kind::Fix => "A fix, needed",
    };
    let mut lines = vec![format!(
        "{kind} {} in {}",
        counted(proposal.times, "time"),
        counted(proposal.conversations, "conversation")
    )];

    let note = proposal.note(here);
    let scope = match &note.project {
        Some(project) => project.display().to_string(),
        None => "every project".to_owned(),
    };
    lines.push(format!("  text:  {}", note.content));
    lines.push(format!("  when:  {}", note.when));
    lines.extend(note.taught_cues.iter().map(|cue| format!("  or:    {cue}")));
    lines.push(format!("  scope: {scope}"));
    lines.extend(note.cues.iter().map(|cue| format!("  cue:   {cue}")));

    for occasion in proposal.evidence.iter().take(MOST_OCCASIONS) {
        let place = &occasion.place;
        lines.push(format!(
            "  from:  {}, message {} ({})",
            place.transcript,
            place.message,
            place.modified.strftime("%F")
        ));
        let words = occasion.context.as_ref().or(occasion.words.as_ref());
        if let Some(words) = words.filter(|words| **words != note.content) {
            lines.push(format!(
                "         \"{}\"",
                excerpt(words, QUOTED_CHARACTERS, 0)
            ));
        }
    }
    lines.join("\n")
}
