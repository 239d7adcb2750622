//! Saving a note, from the command line or from an agent, and what its writer should be warned of.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use oncue_agents::Agent;
use oncue_base::environment::Environment;
use oncue_base::text::{excerpt, is_latin};
use oncue_base::words::{Term, is_everyday, terms};
use oncue_daemon::Client;
use oncue_notes::eligibility::{Audience, Corrections};
use oncue_notes::note::{Note, Triggers};
use oncue_notes::project::Location;
use oncue_notes::store::Store;
use oncue_notes::team;
use oncue_notes::trigger_cache::TriggerCache;
use oncue_notes::writer::{Added, Writer};
use oncue_router::conflict::{Conflict, Relation};
use oncue_router::is_too_broad;

const MOST_ALWAYS_ON: usize = 6;
/// A store up to this size is read, to see whether a daemon is worth starting for a comparison.
const SMALL_STORE: usize = 2000;
const COMPARING_ONE: Duration = Duration::from_secs(3);

/// Where a new note goes.
#[derive(Clone, Copy, PartialEq)]
pub enum Destination {
    Own,
    /// The repository's `.oncue`; if forced, even with what looks like a secret.
    Team {
        force: bool,
    },
}

/// Returns the line that says so, which the hook reads too, and any warnings.
pub fn save(
    environment: &Environment,
    mut note: Note,
    shelf: Destination,
    here: &Location,
) -> Result<(String, Vec<String>)> {
    let paths = &environment.paths;
    let store = Store::new(paths);
    for id in std::mem::take(&mut note.metadata.replaces) {
        let old = store.get(&id)?;
        ensure!(
            old.id != note.id,
            "a note cannot replace itself: use `oncue edit`"
        );
        if note.when.is_empty() && note.triggers == Triggers::default() {
            (note.when, note.triggers) = (old.when, old.triggers);
        }
        note.project = note.project.or(old.project);
        note.metadata.replaces.push(old.id);
    }
    note.clone().tidied()?;
    let mut writer = Writer::lock(paths)?;
    let (note, line) = match shelf {
        Destination::Own => match writer.add(note)? {
            Added::New(note) => {
                let line = format!("Saved {}", note.id);
                (note, line)
            }
            Added::Twin(note) => {
                let line = format!("Already saved as {}", note.id);
                (note, line)
            }
        },
        Destination::Team { force } => {
            team::share(&mut writer, here, note, force).map(|(note, file)| {
                let line = format!("Saved {}\nCommit {} to share it", note.id, file.display());
                (note, line)
            })?
        }
    };
    let compiled = writer.finish();
    let mut warnings = warnings(&note, &compiled);
    // The writer may be an agent, which must not be shown a note that is not in force here.
    let (audience, none) = (
        Audience::at(
            note.project
                .as_deref()
                .map_or_else(|| here.clone(), Location::of),
            None,
        ),
        Corrections::default(),
    );
    let found = conflicts(environment, &[note], &compiled, COMPARING_ONE).0;
    warnings.extend(
        found
            .iter()
            .filter(|conflict| audience.is_in_force(&conflict.other, &none))
            .map(describe),
    );
    Ok((line, warnings))
}

/// Saves a changed note over its file. A team's note changes in the repository too.
pub fn update(writer: &mut Writer, note: Note, here: &Location, force: bool) -> Result<Note> {
    let note = note.tidied()?;
    if note.metadata.team.is_some() {
        let is_there = team::file_of(&note, here).is_some_and(|file| file.exists());
        ensure!(
            is_there,
            "{} is a team's note, and its file in .oncue is gone",
            note.id
        );
        return Ok(team::share(writer, here, note, force)?.0);
    }
    writer.put(&note)?;
    Ok(note)
}

/// The conflicts found within the time, and how many of the notes were compared. The notes are saved whatever happens here.
pub fn conflicts(
    environment: &Environment,
    notes: &[Note],
    compiled: &TriggerCache,
    time: Duration,
) -> (Vec<Conflict>, usize) {
    let paths = &environment.paths;
    let (client, until) = (Client::new(environment), Instant::now() + time);
    let subject = |note: &Note| -> HashSet<Term> {
        terms(&format!("{} {}", note.when, note.content))
            .into_iter()
            .filter(|&term| !is_everyday(term))
            .collect()
    };
    let has_a_neighbour = || {
        let own = subject(&notes[0]);
        Store::new(paths)
            .list()
            .unwrap_or_default()
            .notes
            .iter()
            .any(|other| other.id != notes[0].id && !own.is_disjoint(&subject(other)))
    };
    let is_worth_it = !notes.is_empty()
        && (client.is_running()
            || (compiled.notes <= SMALL_STORE && (notes.len() > 1 || has_a_neighbour())));
    let (mut found, mut compared) = (Vec::<Conflict>::new(), 0);
    for note in notes
        .iter()
        .take_while(|_| is_worth_it && Instant::now() < until)
    {
        let Ok(conflicts) = client.conflicts(note, until) else {
            break;
        };
        let is_known = |new: &Conflict, found: &[Conflict]| {
            found
                .iter()
                .any(|old| old.note.id == new.other.id && old.other.id == new.note.id)
        };
        found.extend(
            conflicts
                .into_iter()
                .filter(|new| !is_known(new, &found))
                .collect::<Vec<_>>(),
        );
        compared += 1;
    }
    (found, compared)
}

pub fn describe(
    Conflict {
        relation,
        note,
        other,
    }: &Conflict,
) -> String {
    let (id, other_id, text) = (&note.id, &other.id, excerpt(&other.content, 120, 0));
    match relation {
        Relation::Contradiction => format!(
            "{id} may contradict {other_id} ({text}); if it replaces that: oncue review --supersede {other_id} {id}"
        ),
        Relation::Duplicate => {
            format!(
                "{id} may be a duplicate of {other_id} ({text}); if so: oncue review --merge {other_id} {id}"
            )
        }
    }
}

pub fn warnings(note: &Note, compiled: &TriggerCache) -> Vec<String> {
    let mut warnings = Vec::new();
    let letters = || note.when.chars().filter(|letter| letter.is_alphabetic());
    if 2 * letters().filter(|&letter| is_latin(letter)).count() < letters().count() {
        warnings.push("the models read English, and will judge a condition in this script badly or not at all".into());
    }
    if !note.when.is_empty() && !note.triggers.is_exact() && is_too_broad(&note.when) {
        let advice = "name a topic, action or file, or make it an --always note";
        warnings.push(format!(
            "this condition is so broad that it would hold nearly always: {advice}"
        ));
    }
    let limit = Agent::default().reply_limit();
    if !limit.holds_hint(&note.content) {
        warnings.push(format!(
            "a hint holds {} characters, so the agent will only be pointed to this note",
            limit.longest_hint()
        ));
    }
    if note.metadata.has_expired() {
        warnings.push("it has already expired, so it will not be given".into());
    }
    if note.triggers.always {
        let place = Location::of(
            &note
                .project
                .clone()
                .or_else(|| std::env::current_dir().ok())
                .unwrap_or_default(),
        );
        let count = compiled
            .rules
            .iter()
            .filter(|rule| rule.triggers.always && place.is_in(rule.project.as_deref()))
            .count();
        if count > MOST_ALWAYS_ON {
            warnings.push(format!(
                "{count} notes are now always on here, and past {MOST_ALWAYS_ON} they crowd the agent's context: give some a condition"
            ));
        }
    }
    warnings
}
