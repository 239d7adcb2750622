//! A guard refuses a call once, lets the same call through when it comes again, and is then armed anew.

use anyhow::Result;

use super::reply::{Reply, print};
use oncue_agents::Event;
use oncue_base::text::fingerprint;
use oncue_conversation::ledger::Ledger;
use oncue_notes::note::{Key, Note};

/// `guards` has each guard that the call meets, with the command or file that meets it. A call is known by that, so
/// that one call's refusal does not let a different one past.
pub fn refuses(
    ledger: &Ledger,
    guards: &[(Note, String)],
    reply: &mut Reply,
    event: &Event,
) -> Result<bool> {
    if guards.is_empty() {
        return Ok(false);
    }
    // A hook that is registered twice would take its twin's refusal for the first try, and never let the retry through.
    let registration = std::env::args_os().next().unwrap_or_default();
    let mark = |(note, met): &(Note, String)| {
        Key(fingerprint(&[
            "refused",
            &note.content,
            met,
            &registration.to_string_lossy(),
        ]))
    };
    let mut reservation = ledger.reserve()?;
    let armed: Vec<_> = guards
        .iter()
        .filter(|guard| !reservation.keys.contains(&mark(guard)))
        .collect();
    if armed.is_empty() {
        reservation.withdraw(&guards.iter().map(mark).collect::<Vec<_>>())?;
        return Ok(false);
    }
    armed.iter().for_each(|(note, _)| reply.add_note(note));
    let told: Vec<Key> = armed
        .into_iter()
        .filter(|(note, _)| reply.keys.contains(&note.key()))
        .map(mark)
        .collect();
    let reason = format!(
        "oncue held this call back once, because of a saved note:\n{}\nIf the call is still right, make it again unchanged.",
        reply.note_lines()
    );
    // A refusal that could not be recorded would be repeated for ever.
    reservation.check_space()?;
    print(
        &reply
            .agent()
            .denial(event, &reason, reply.shown().as_deref()),
    )?;
    reservation.confirm(&told, reply.agent().size(&reason))?;
    Ok(true)
}
