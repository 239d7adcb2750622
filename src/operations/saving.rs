//! Saving a note, from the command line or from an agent, and what its author should be warned of.

use std::collections::HashSet;
use std::fmt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use oncue_agents::Agent;
use oncue_base::environment::Environment;
use oncue_base::paths::Paths;
use oncue_base::text::is_latin;
use oncue_base::words::{Term, is_everyday, terms};
use oncue_daemon::Client;
use oncue_notes::eligibility::{Audience, Corrections, Eligibility, Exclusion};
use oncue_notes::note::{Note, Triggers};
use oncue_notes::project::Location;
use oncue_notes::secrets::SecretPolicy;
use oncue_notes::store::Store;
use oncue_notes::team;
use oncue_notes::trigger_cache::TriggerCache;
use oncue_notes::upkeep;
use oncue_notes::writer::{Added, Writer};
use oncue_pipeline::SAVED_PREFIX;
use oncue_router::conflict::{Conflict, Relation};
use oncue_router::{is_about_turn_end, is_too_broad};

const MOST_ALWAYS_ON: usize = 6;
const TIME_TO_COMPARE_ONE: Duration = Duration::from_secs(3);

/// Where a new note goes.
#[derive(Clone, Copy)]
pub enum Destination {
    Own,
    /// The repository's `.oncue`.
    Team,
}

/// A saved note. Its `Display` form tells the author so, and the hook reads that too.
pub struct Saved {
    pub note: Note,
    pub outcome: Outcome,
    pub warnings: Vec<String>,
}

pub enum Outcome {
    Written,
    AlreadyThere,
    Shared { file: PathBuf },
}

pub struct Comparison {
    pub conflicts: Vec<Conflict>,
    /// So many of the notes were compared in the time.
    pub compared: usize,
}

/// Saves a new note, and compares it with the others.
pub fn save(
    environment: &Environment,
    mut note: Note,
    destination: Destination,
    secrets: SecretPolicy,
    here: &Location,
) -> Result<Saved> {
    // A note that is plainly invalid should not even create the home.
    if note.metadata.replaces.is_empty() {
        note.clone().tidied()?;
    }
    secrets.check(&note, None)?;

    let mut writer = Writer::lock(&environment.paths)?;
    upkeep::complete_correction(writer.store(), &mut note)?;
    let guard_warnings = guard_warnings(writer.store(), &note);
    let mut silence = None;
    let (note, outcome) = match destination {
        Destination::Own => match writer.add(note)? {
            Added::New(note) => (note, Outcome::Written),
            Added::Twin(note) => {
                silence = silence_warning(writer.store(), &note, here)?;
                (note, Outcome::AlreadyThere)
            }
            Added::TwinWithNewCues(note) => {
                silence = silence_warning(writer.store(), &note, here)?;
                (note, Outcome::Written)
            }
        },
        Destination::Team => {
            let shared = team::share(&mut writer, here, note, secrets)?;
            (shared.note, Outcome::Shared { file: shared.path })
        }
    };
    let cache = writer.finish();

    let mut saved = Saved::new(note, outcome, &cache, here);
    saved.warnings.extend(guard_warnings);
    saved.warnings.extend(guard_suggestion(&saved.note));
    saved.warnings.extend(silence);
    saved
        .warnings
        .extend(conflict_warnings(environment, &saved.note, &cache, here));
    Ok(saved)
}

/// Compares saved notes with the store, for as long as `time` allows.
pub fn compare(
    environment: &Environment,
    notes: &[Note],
    cache: &TriggerCache,
    time: Duration,
) -> Comparison {
    let until = Instant::now() + time;
    let client = Client::new(environment);
    let is_worth_it = match notes {
        [] => false,
        _ if client.is_running() => true,
        // Only a small store is read, to see whether a daemon is worth starting.
        _ if cache.is_of_large_store() => false,
        [note] => has_a_neighbour(&environment.paths, note),
        _ => true,
    };

    let mut found: Vec<Conflict> = Vec::new();
    let mut compared = 0;
    for note in notes {
        if !is_worth_it || Instant::now() >= until {
            break;
        }
        // The notes are saved whatever happens here.
        let Ok(conflicts) = client.conflicts(note, until) else {
            break;
        };
        for new in conflicts {
            let mirrors = |old: &Conflict| {
                old.own.note.id == new.other.note.id && old.other.note.id == new.own.note.id
            };
            if !found.iter().any(mirrors) {
                found.push(new);
            }
        }
        compared += 1;
    }
    Comparison {
        conflicts: found,
        compared,
    }
}

/// Says what the conflict is. The reader may be an agent, which runs what it is offered, and the
/// models can be wrong. So no command is offered that would silence the other note.
pub fn describe(conflict: &Conflict) -> String {
    let id = &conflict.own.note.id;
    let other = &conflict.other.note.id;
    let text = &conflict.other.quote.text;
    match conflict.relation {
        Relation::Contradiction => format!(
            "{id} may contradict {other} ({text}); both stay in force, \
             and the user can settle it with `oncue review`"
        ),
        Relation::Duplicate => {
            let advice = merge_command(conflict).map(|command| format!("; if so: {command}"));
            let advice = advice.unwrap_or_default();
            format!("{id} may be a duplicate of {other} ({text}){advice}")
        }
    }
}

/// A merge is offered only if it would work, lose no statement and change no note's scope.
fn merge_command(conflict: &Conflict) -> Option<String> {
    let new = &conflict.own.note;
    let kept = &conflict.other.note;
    if conflict.own.quote.note_says_more || new.project != kept.project {
        return None;
    }

    upkeep::merged(kept.clone(), new, &Location::default()).ok()?;
    shlex::try_join(["oncue", "review", "--merge", &kept.id, &new.id]).ok()
}

impl Saved {
    /// Adds the warnings that need no model.
    pub fn new(note: Note, outcome: Outcome, cache: &TriggerCache, here: &Location) -> Self {
        let mut warnings = own_warnings(&note);
        if note.triggers.always {
            warnings.extend(crowding_warning(cache, &location_of(&note, here)));
        }
        Self {
            note,
            outcome,
            warnings,
        }
    }
}

impl fmt::Display for Saved {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let id = &self.note.id;
        match &self.outcome {
            Outcome::Written => write!(out, "{SAVED_PREFIX}{id}")?,
            Outcome::AlreadyThere => write!(out, "Already saved as {id}")?,
            Outcome::Shared { file } => {
                write!(
                    out,
                    "{SAVED_PREFIX}{id}\nCommit {} to share it",
                    file.display()
                )?;
            }
        }

        match &self.note.project {
            Some(project) => write!(out, "\nIt applies only in {}", project.display())?,
            None => write!(out, "\nIt applies in every project")?,
        }
        if let Some(meaning) = meaning_of_both(&self.note) {
            write!(out, "\n{meaning}")?;
        }
        if let Some(end) = self.note.metadata.expires
            && !self.note.metadata.has_expired()
        {
            write!(
                out,
                "\nIt expires on {}",
                end.strftime("%Y-%m-%d at %H:%M UTC")
            )?;
        }
        Ok(())
    }
}

/// Says how a note's condition and triggers combine, and how to have it the other way.
fn meaning_of_both(note: &Note) -> Option<String> {
    let triggers = &note.triggers;
    if note.when.is_empty() || !triggers.is_exact() {
        return None;
    }

    let effect = if triggers.guard {
        "refuses a call"
    } else {
        "is given"
    };
    Some(if triggers.either {
        format!(
            "It {effect} when either its condition holds or a trigger matches; to need both: {}",
            edit_command(note, &["--both"])
        )
    } else {
        // Keywords cannot guard by themselves.
        let (remedy, flags) = if triggers.guard && !triggers.keywords.is_empty() {
            ("to let the condition do alone", ["--no-triggers"])
        } else {
            ("to let either do", ["--either"])
        };
        format!(
            "It {effect} only when both a trigger matches and its condition holds; {remedy}: {}",
            edit_command(note, &flags)
        )
    })
}

fn guard_suggestion(note: &Note) -> Option<String> {
    let flags = upkeep::guard_flags(note)?;
    Some(format!(
        "it forbids an act, and a hint arrives only once the act is done; \
         to have such a call refused once instead: {}",
        edit_command(note, &flags)
    ))
}

/// The command that edits the note, as a shell takes it.
fn edit_command(note: &Note, flags: &[impl AsRef<str>]) -> String {
    let mut words = vec!["oncue", "edit"];
    let flags = flags.iter().map(AsRef::as_ref);
    if note.id.starts_with('-') {
        words.extend(flags.chain(["--", &note.id]));
    } else {
        words.push(&note.id);
        words.extend(flags);
    }
    shlex::try_join(words).unwrap_or_default()
}

/// Saving a note again undoes neither a correction nor a mute, so its author must hear of them.
fn silence_warning(store: &Store, note: &Note, here: &Location) -> Result<Option<String>> {
    let corrections = Corrections::among(&store.list()?.notes);
    let audience = Audience::at(location_of(note, here), None);

    Ok(match audience.eligibility(note, &corrections) {
        // An expiry has a warning of its own.
        Eligibility::InForce | Eligibility::NotInForce(Exclusion::Expired) => None,
        Eligibility::ReplacedBy(correction) => Some(format!(
            "it is not in force, since {0} replaces it: \
             if it is true again, save it with --replaces {0}",
            correction.id
        )),
        Eligibility::NotInForce(reason) => Some(format!("it is not in force, since {reason}")),
    })
}

fn own_warnings(note: &Note) -> Vec<String> {
    let mut warnings = Vec::new();
    if note.cues.is_empty() && is_mostly_other_script(&note.when) {
        warnings.push(
            "the models read English, and will judge a condition in this script badly: \
             add cues in English"
                .to_owned(),
        );
    }
    if !note.when.is_empty() && !note.triggers.narrows() && is_too_broad(&note.when) {
        warnings.push(
            "this condition is so broad that it would hold nearly always: \
             name a topic, action or file, or make it an --always note"
                .to_owned(),
        );
    }
    if note.cues.iter().any(|cue| is_mostly_other_script(cue)) {
        warnings.push("the models read English, so write the cues in English".to_owned());
    }
    let may_be_at_end = !note.at_end && note.triggers == Triggers::default();
    if may_be_at_end && is_about_turn_end(&note.when) {
        warnings.push(format!(
            "this condition seems to hold as the agent ends its turn, where only an --at-end note \
             is judged: {}",
            edit_command(note, &["--at-end"])
        ));
    }
    if note
        .extra
        .keys()
        .any(|key| key.eq_ignore_ascii_case("command"))
    {
        warnings
            .push("`command` is only a field of your own: the trigger is `commands`".to_owned());
    }

    let limit = Agent::default().reply_limit();
    if !limit.holds_hint(&note.content) {
        warnings.push(format!(
            "a hint holds {} characters, so the agent will only be pointed to this note",
            limit.longest_hint()
        ));
    }
    if note.metadata.has_expired() {
        warnings.push("it has already expired, so it will not be given".to_owned());
    }
    warnings
}

/// The author of a correction with a firing rule of its own may think that it ends a guard.
fn guard_warnings(store: &Store, note: &Note) -> Vec<String> {
    let replaced = note
        .metadata
        .replaces
        .iter()
        .filter_map(|id| store.get(id).ok());
    let guards = replaced.filter(|old| {
        old.is_armed_guard() && (old.triggers != note.triggers || old.when != note.when)
    });
    guards
        .map(|old| format!("{} still {}, now with this text", old.id, old.firing_rule()))
        .collect()
}

fn is_mostly_other_script(text: &str) -> bool {
    let letters = text.chars().filter(|letter| letter.is_alphabetic());
    let latin = letters.clone().filter(|&letter| is_latin(letter));
    2 * latin.count() < letters.count()
}

fn crowding_warning(cache: &TriggerCache, location: &Location) -> Option<String> {
    let always_on = cache.rules.iter().filter(|rule| rule.triggers.always);
    let count = always_on
        .filter(|rule| location.is_in(rule.project.as_deref()))
        .count();
    (count > MOST_ALWAYS_ON).then(|| {
        format!(
            "{count} notes are now always on here, and past {MOST_ALWAYS_ON} they crowd the \
             agent's context: give some a condition"
        )
    })
}

/// The author may be an agent, which must not be shown a note that is not in force for it.
fn conflict_warnings(
    environment: &Environment,
    note: &Note,
    cache: &TriggerCache,
    here: &Location,
) -> Vec<String> {
    let notes = std::slice::from_ref(note);
    let mut found = compare(environment, notes, cache, TIME_TO_COMPARE_ONE).conflicts;

    let audience = Audience::at(location_of(note, here), None);
    found.retain(|conflict| audience.is_in_force(&conflict.other.note, &Corrections::default()));
    found.iter().map(describe).collect()
}

fn location_of(note: &Note, here: &Location) -> Location {
    match note.project.as_deref() {
        Some(project) if !here.is_project(project) => Location::of(project),
        _ => here.clone(),
    }
}

/// Whether another note shares a telling word with this one.
fn has_a_neighbour(paths: &Paths, note: &Note) -> bool {
    let subject = subject_of(note);
    let others = Store::new(paths).list().unwrap_or_default().notes;
    others
        .iter()
        .any(|other| other.id != note.id && !subject.is_disjoint(&subject_of(other)))
}

fn subject_of(note: &Note) -> HashSet<Term> {
    let mut subject = terms(&format!("{} {}", note.when, note.content));
    subject.retain(|&term| !is_everyday(term));
    subject
}

#[cfg(test)]
mod tests {
    use oncue_router::conflict::{Quote, Side};

    use super::*;

    fn conflict(relation: Relation) -> Conflict {
        let side = |id: &str| Side {
            note: Note {
                id: id.into(),
                content: "Heat slowly".into(),
                when: "firing".into(),
                ..Note::default()
            },
            quote: Quote {
                text: "Heat slowly".into(),
                note_says_more: false,
            },
        };
        Conflict {
            relation,
            own: side("new one"),
            other: side("old"),
        }
    }

    #[test]
    fn a_contradiction_comes_with_no_command_that_silences_a_note() {
        assert!(!describe(&conflict(Relation::Contradiction)).contains("--"));
    }

    #[test]
    fn a_duplicate_is_to_be_merged_into_the_older_note() {
        assert!(describe(&conflict(Relation::Duplicate)).ends_with("--merge old 'new one'"));
    }

    #[test]
    fn no_merge_is_offered_that_would_fail_lose_a_statement_or_change_a_scope() {
        let changes: [fn(&mut Side); 3] = [
            |side| side.note.at_end = true,
            |side| side.quote.note_says_more = true,
            |side| side.note.project = Some("/shop".into()),
        ];
        for change in changes {
            let mut duplicate = conflict(Relation::Duplicate);
            change(&mut duplicate.own);
            assert_eq!(merge_command(&duplicate), None);
        }
    }
}
