//! The nudge: a line that suggests saving a note, at the moments when something was just learnt.

use oncue_base::settings::Nudge;
use oncue_conversation::action::Action;
use oncue_conversation::event::{Event, EventKind};
use oncue_conversation::ledger::{Change, Mark};
use oncue_notes::note::TextKey;

use crate::draft::{Draft, Remark};
use crate::{Context, VerdictSource, phrases};

const CORRECTED: &str = "(oncue) The user just corrected something or stated a preference. \
    If that will hold in later sessions,";
const FIXED: &str =
    "(oncue) A command that failed now works. If the cause was not obvious and may come back,";
const ANY_CALL: &str = "(oncue) If this step showed something worth knowing in later sessions,";
const HOW_TO_SAVE: &str = "it can be saved with oncue's write_memory tool, or \
    `oncue write TEXT --when CONDITION --project`. This is optional.";

/// So many corrections in a row get a nudge. Each prompt that gets none earns one back.
const MOST_IN_A_ROW: u8 = 4;

/// The nudge for this event, if one is due. This also keeps track of which commands have failed.
pub(crate) fn remark(
    context: &Context,
    event: &Event,
    draft: &mut Draft,
    source: &mut dyn VerdictSource,
) -> Option<Remark> {
    let failure_mark = |action: &Action| match action {
        Action::Run { .. } => action.summary(&event.cwd).map(Mark::FailedCommand),
        _ => None,
    };
    match (context.settings.nudge, &event.kind) {
        (Nudge::Off, _) => None,
        (Nudge::Always, EventKind::Success(_) | EventKind::Failure(_)) => {
            after_any_call(&event.kind).map(|text| Remark { text, mark: None })
        }
        (_, EventKind::Prompt(words)) => {
            at_users_words(words, draft, || is_lesson(context, words, source))
        }
        // A reason for refusing a call is a correction, however it is worded.
        (_, EventKind::Results { refusal, .. }) => {
            at_users_words(refusal.as_ref()?, draft, || true)
        }
        (_, EventKind::Success(result)) => {
            let has_failed = draft
                .state_before_reply()
                .has(&failure_mark(&result.action)?);
            has_failed.then(|| Remark {
                text: format!("{FIXED} {HOW_TO_SAVE}"),
                mark: Some(Mark::Said(TextKey::of(FIXED))),
            })
        }
        (_, EventKind::Failure(result)) => {
            draft.change(Change::Add(failure_mark(&result.action)?));
            None
        }
        _ => None,
    }
}

/// The nudge that `nudge = "always"` gives after each tool call other than oncue's own.
pub fn after_any_call(kind: &EventKind) -> Option<String> {
    let (EventKind::Success(result) | EventKind::Failure(result)) = kind else {
        return None;
    };
    (!result.action.calls_oncue()).then(|| format!("{ANY_CALL} {HOW_TO_SAVE}"))
}

/// The same words get the nudge only once.
fn at_users_words(
    words: &str,
    draft: &mut Draft,
    is_lesson: impl FnOnce() -> bool,
) -> Option<Remark> {
    let state = draft.state_before_reply();
    let mark = Mark::Said(TextKey::of(&format!("(oncue) nudged at: {words}")));
    if state.has(&mark) {
        return None;
    }

    let is_used = |&number: &u8| state.has(&Mark::NudgeUsed(number));
    let used = (0..MOST_IN_A_ROW).take_while(is_used).count() as u8;
    if used < MOST_IN_A_ROW && is_lesson() {
        draft.change(Change::Add(Mark::NudgeUsed(used)));
        return Some(Remark {
            text: format!("{CORRECTED} {HOW_TO_SAVE}"),
            mark: Some(mark),
        });
    }

    if let Some(last) = used.checked_sub(1) {
        draft.change(Change::Remove(Mark::NudgeUsed(last)));
    }
    None
}

/// A user whose notes need no daemon gets one only once a prompt may well be a lesson.
fn is_lesson(context: &Context, prompt: &str, source: &mut dyn VerdictSource) -> bool {
    if !context.has_conditions() && !phrases::may_be_lesson(prompt) {
        return false;
    }
    let by_models = source.holds_lesson(prompt);
    by_models.unwrap_or_else(|| phrases::is_correction(prompt))
}
