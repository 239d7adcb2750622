//! The nudge: a line that suggests saving a note, at the moments when something was just learnt.

use oncue_base::settings::Nudge;
use oncue_base::text::{head, squeeze};
use oncue_conversation::action::Action;
use oncue_conversation::event::{Event, EventKind};
use oncue_conversation::ledger::{Change, Mark};
use oncue_notes::note::TextKey;

use crate::draft::{Draft, Remark};

const CORRECTED: &str =
    "(oncue) The user just corrected something. If that will hold in later sessions,";
const FIXED: &str =
    "(oncue) A command that failed now works. If the cause was not obvious and may come back,";
const ANY_CALL: &str = "(oncue) If this step showed something worth knowing in later sessions,";
const HOW_TO_SAVE: &str = "it can be saved with oncue's write_memory tool, or \
    `oncue write TEXT --when CONDITION --project`. This is optional.";

/// A correction starts with one of these, unless it starts with one of the polite forms.
const OPENINGS: [&str; 14] = [
    "no ",
    "nope ",
    "wrong ",
    "stop ",
    "don't ",
    "dont ",
    "do not ",
    "never ",
    "always ",
    "not that ",
    "not like that ",
    "actually no ",
    "actually we ",
    "remember ",
];
const POLITE: [&str; 9] = [
    "no problem",
    "no worries",
    "no thanks",
    "no need",
    "no idea",
    "no rush",
    "never mind",
    "don't worry",
    "stop the ",
];
/// One of these makes a prompt a correction wherever it stands.
const PHRASES: [&str; 14] = [
    " i told you ",
    " i already said ",
    " i said ",
    " that's wrong ",
    " that is wrong ",
    " that's not right ",
    " that's not what ",
    " not what i asked ",
    " you should have ",
    " you shouldn't have ",
    " you keep ",
    " from now on ",
    " we never ",
    " we don't use ",
];

/// The nudge for this event, if one is due. This also keeps track of which commands have failed.
pub(crate) fn remark(setting: Nudge, event: &Event, draft: &mut Draft) -> Option<Remark> {
    let failure_mark = |action: &Action| match action {
        Action::Run { .. } => action.summary(&event.cwd).map(Mark::FailedCommand),
        _ => None,
    };
    let occasion = match (setting, &event.kind) {
        (Nudge::Off, _) => return None,
        (Nudge::Always, EventKind::Success(_) | EventKind::Failure(_)) => {
            return after_any_call(&event.kind).map(|text| Remark { text, mark: None });
        }
        // A reason for refusing a call is a correction, however it is worded.
        (
            _,
            EventKind::Results {
                refusal: Some(_), ..
            },
        ) => CORRECTED,
        (_, EventKind::Prompt(words)) if is_correction(words) => CORRECTED,
        (_, EventKind::Success(result))
            if draft
                .state_before_reply()
                .has(&failure_mark(&result.action)?) =>
        {
            FIXED
        }
        (_, EventKind::Failure(result)) => {
            draft.change(Change::Add(failure_mark(&result.action)?));
            return None;
        }
        _ => return None,
    };
    Some(Remark {
        text: format!("{occasion} {HOW_TO_SAVE}"),
        mark: Some(Mark::Said(TextKey::of(occasion))),
    })
}

/// The nudge that `nudge = "always"` gives after each tool call other than oncue's own.
pub fn after_any_call(kind: &EventKind) -> Option<String> {
    let (EventKind::Success(result) | EventKind::Failure(result)) = kind else {
        return None;
    };
    (!result.action.calls_oncue()).then(|| format!("{ANY_CALL} {HOW_TO_SAVE}"))
}

fn is_correction(prompt: &str) -> bool {
    let plain = head(prompt, 600).to_lowercase().replace('’', "'");
    let words = squeeze(&plain.replace([',', '.', '!', ':', ';', '-', '—'], " ")) + " ";
    let starts_with_any = |starts: &[&str]| starts.iter().any(|start| words.starts_with(start));

    // A bare "no" answers a question, and teaches nothing.
    let says_more = words.split_whitespace().count() > 2;
    if says_more && starts_with_any(&OPENINGS) && !starts_with_any(&POLITE) {
        return true;
    }
    let words = format!(" {words}");
    PHRASES.iter().any(|phrase| words.contains(phrase))
}

#[cfg(test)]
mod tests {
    use super::is_correction;

    #[test]
    fn a_correction_is_told_from_a_request() {
        let corrections = [
            "No, use pnpm here",
            "Don’t touch the lockfile!",
            "ugh, I told you: staging first",
            "That's wrong.",
        ];
        let others = [
            "no",
            "No problem, go on",
            "Now add a node",
            "stop the dev server",
            "why is the total wrong?",
        ];
        assert_eq!(
            (corrections.map(is_correction), others.map(is_correction)),
            ([true; 4], [false; 5])
        );
    }
}
