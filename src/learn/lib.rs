//! Proposes notes from past conversations.
//!
//! [`learn`] finds the transcripts, reads the evidence in each, groups what was said more than
//! once, leaves out what is rejected or covered by a note, and ranks the rest. It saves no note,
//! and writes no text of a conversation: what it remembers are hashes and scores.

mod condition;
mod coverage;
mod cues;
mod evidence;
mod fixes;
mod grouping;
mod lessons;
mod passages;
mod phrases;
mod projects;
mod proposal;
mod reader;
mod record;
pub mod rejections;
mod sameness;
mod selection;
#[cfg(test)]
mod testing;
mod trust;
mod turns;

use std::time::Instant;

use anyhow::Result;
use oncue_base::environment::Environment;
use oncue_base::settings::Settings;
use oncue_base::text::counted;
use oncue_inference::models::Models;
use oncue_notes::project::Location;
use oncue_notes::store::Store;
use oncue_router::Router;

pub use evidence::{Kind, Place};
pub use proposal::{Proposal, Scope};
pub use selection::Selection;

use coverage::Coverage;
use evidence::Evidence;
use reader::{Reader, Reading};
use rejections::Rejections;
use sameness::Sameness;

#[derive(Default)]
pub struct Report {
    /// The best comes first.
    pub proposals: Vec<Proposal>,
    /// So many conversations were new, or had grown, and were read by the models.
    pub read: usize,
    /// So many were as an earlier run had left them.
    pub unchanged: usize,
    /// So many are left for the next run, because time ran out.
    pub unread: usize,
    /// Each names a transcript that could not be read.
    pub unreadable: Vec<anyhow::Error>,
}

/// Returns the proposals that the selected conversations give.
///
/// After `until`, the models begin no further conversation. `progress` is told how many
/// conversations are done, and of how many.
pub fn learn(
    environment: &Environment,
    here: &Location,
    selection: &Selection,
    until: Option<Instant>,
    mut progress: impl FnMut(usize, usize),
) -> Result<Report> {
    let mut report = Report::default();
    let transcripts = selection.transcripts(here, &mut report.unreadable);
    if transcripts.is_empty() {
        return Ok(report);
    }

    progress(0, transcripts.len());
    let mut router = open_router(environment)?;
    let mut reader = Reader::new(&environment.paths, here, &mut router);
    for (index, transcript) in transcripts.iter().enumerate() {
        let is_late = until.is_some_and(|until| Instant::now() >= until);
        if is_late && report.read > 0 && !reader.has_read(transcript) {
            report.unread += 1;
            continue;
        }

        match reader.read(transcript)? {
            Reading::New => report.read += 1,
            Reading::Unchanged => report.unchanged += 1,
            Reading::Unreadable(error) => report.unreadable.push(error),
        }
        progress(index + 1, transcripts.len());
    }

    let evidence = reader.into_evidence();
    report.proposals = propose(environment, here, &mut router, evidence)?;
    Ok(report)
}

impl Report {
    /// Counts the conversations that the proposals come from.
    pub fn conversations(&self) -> usize {
        self.read + self.unchanged
    }

    pub fn summary(&self) -> String {
        if self.conversations() == 0 {
            return "No past conversations were found.".to_owned();
        }
        format!(
            "{} from {} ({} new, {} read before).",
            counted(self.proposals.len(), "proposal"),
            counted(self.conversations(), "conversation"),
            self.read,
            self.unchanged
        )
    }
}

/// The models run in this process, so that no hook waits behind them in the daemon.
fn open_router(environment: &Environment) -> Result<Router> {
    let paths = &environment.paths;
    let settings = Settings {
        large_judge: false,
        ..environment.settings()?
    };
    let models = Models::at(paths.models.clone());
    Router::open(&models, &settings, Some(&paths.vectors()))
}

fn propose(
    environment: &Environment,
    here: &Location,
    router: &mut Router,
    evidence: Vec<Evidence>,
) -> Result<Vec<Proposal>> {
    if evidence.is_empty() {
        return Ok(Vec::new());
    }
    let paths = &environment.paths;
    let gists: Vec<&str> = evidence
        .iter()
        .map(|one| one.finding.gist.as_str())
        .collect();
    let meanings = router.meanings(&gists)?;
    let notes = Store::new(paths).list()?.notes;
    router.set_notes(notes.clone())?;

    let mut sameness = Sameness::load(paths, router);
    let groups = grouping::group(evidence, meanings, |a, b| sameness.holds(a, b))?;

    let rejections = Rejections::load(paths)?;
    let mut coverage = Coverage::new(notes, router, &mut sameness);
    let mut proposals = Vec::new();
    for group in groups {
        let locations = group.locations(paths, here);
        if !rejections.has_any_of(&group) && !coverage.covers(&group, &locations)? {
            proposals.push(Proposal::of(&group));
        }
    }
    sameness.save()?;

    proposals.sort_by(|a, b| b.score.total_cmp(&a.score));
    rejections::remember_offered(paths, &proposals)?;
    Ok(proposals)
}
