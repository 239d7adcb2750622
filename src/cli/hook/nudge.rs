//! Suggests saving a note, at the moments when something was just learnt.

use anyhow::Result;

use super::read_event;
use super::reply::{Remark, print};
use oncue_agents::{Agent, Event, Kind};
use oncue_base::paths::Paths;
use oncue_base::settings::{Nudge, Settings};
use oncue_base::text::{fingerprint, head, squeeze};
use oncue_conversation::ledger::Ledger;
use oncue_conversation::moment::{Action, Cue};
use oncue_notes::note::Key;

const HOW: &str = "it can be saved with oncue's write_memory tool, or `oncue write TEXT --when CONDITION`. This is optional.";
const CORRECTED: &str =
    "(oncue) The user just corrected something. If that will hold in later sessions,";
const FIXED: &str =
    "(oncue) A command that failed now works. If the cause was not obvious and may come back,";
const ANY_CALL: &str = "(oncue) If this step showed something worth knowing in later sessions,";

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

/// Also keeps track of which commands have failed. A ledger that cannot be written costs only the nudge.
pub fn due(setting: Nudge, ledger: &Ledger, event: &Event, cue: Option<&Cue>) -> Option<Remark> {
    let once = |occasion: &str| Remark {
        key: Some(Key::of(occasion)),
        text: format!("{occasion} {HOW}"),
    };
    let failure = |action: &Action| {
        let gist = action
            .gist(&event.cwd)
            .filter(|_| matches!(action, Action::Run { .. }))?;
        Some(Key(fingerprint(&["failed", &gist])))
    };
    match (setting, &event.kind, cue) {
        (Nudge::Off, ..) => None,
        (Nudge::Always, Kind::Succeeded(action, _) | Kind::Cue(Cue::Failure { action, .. }), _) => {
            action.own_calls().is_empty().then(|| Remark {
                key: None,
                ..once(ANY_CALL)
            })
        }
        // A reason for refusing a call is a correction, however it is worded.
        (_, Kind::Results(_), Some(Cue::Prompt(_))) => Some(once(CORRECTED)),
        (_, _, Some(Cue::Prompt(prompt))) => is_correction(prompt).then(|| once(CORRECTED)),
        (_, _, Some(Cue::Failure { action, .. })) => {
            let mark = failure(action)?;
            ledger
                .reserve()
                .and_then(|reservation| reservation.confirm(&[mark], 0))
                .ok();
            None
        }
        (_, Kind::Succeeded(action, _), _) => ledger
            .keys()
            .contains(&failure(action)?)
            .then(|| once(FIXED)),
        _ => None,
    }
}

fn is_correction(prompt: &str) -> bool {
    let plain = head(prompt, 600)
        .to_lowercase()
        .replace('’', "'")
        .replace([',', '.', '!', ':', ';', '-', '—'], " ");
    let words = format!(" {} ", squeeze(&plain));
    let opens_with = |start: &&str| words[1..].starts_with(start);
    // A bare "no" answers a question, and teaches nothing.
    let says_more = words.split_whitespace().count() > 2;
    (says_more && OPENINGS.iter().any(opens_with) && !POLITE.iter().any(opens_with))
        || PHRASES.iter().any(|phrase| words.contains(phrase))
}

/// The nudge for every call, as a hook of its own: what `cmr-memory remind` did.
pub fn remind() -> Result<()> {
    let event = Agent::Claude.parse_event(&read_event()?, Some("PostToolUse"))?;
    let paths = Paths::from_env()?;
    let setting = if Settings::load(&paths.config())?.nudge == Nudge::Off {
        Nudge::Off
    } else {
        Nudge::Always
    };
    let remark = due(
        setting,
        &Ledger::of(&paths, event.conversation),
        &event,
        None,
    );
    remark.map_or(Ok(()), |remark| {
        print(&Agent::Claude.reply(&event, &remark.text, None))
    })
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
