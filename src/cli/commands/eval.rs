//! `oncue eval`

use std::path::PathBuf;

use anyhow::Result;
use indicatif::ProgressBar;
use oncue_base::environment::Environment;
use oncue_evaluation::{Figures, Suite, Tally};
use oncue_inference::models::Models;
use oncue_router::Router;
use serde_json::json;

use crate::output;

#[derive(clap::Args)]
pub struct Eval {
    /// Folders with notes.jsonl, and moments.jsonl, conversations.jsonl or sessions.jsonl
    #[arg(required = true)]
    suites: Vec<PathBuf>,
    /// Where to look for a transcript that is not in its suite's folder
    #[arg(long, value_name = "DIR")]
    transcripts: Option<PathBuf>,
    /// Route with the embedder alone
    #[arg(long)]
    no_judge: bool,
    /// Leave out the large judge
    #[arg(long)]
    small: bool,
    /// Leave out the notes' cues
    #[arg(long)]
    no_cues: bool,
    /// List every miss and wrong hint
    #[arg(long)]
    verbose: bool,
    /// Print a JSON object
    #[arg(long)]
    json: bool,
}

impl Eval {
    pub fn run(self, environment: &Environment) -> Result<()> {
        let paths = &environment.paths;
        let suites = self
            .suites
            .iter()
            .map(|folder| Suite::read(folder, self.transcripts.as_deref(), paths));
        let mut suites = suites.collect::<Result<Vec<_>>>()?;
        if self.no_cues {
            for note in suites.iter_mut().flat_map(|suite| &mut suite.notes) {
                note.cues.clear();
                note.taught_cues.clear();
            }
        }
        let mut settings = environment.settings()?;
        settings.judge &= !self.no_judge;
        settings.large_judge &= !self.small;
        let mut router = Router::open(&Models::at(paths.models.clone()), &settings, None)?;

        let episodes = suites.iter().flat_map(|suite| &suite.episodes);
        let bar = ProgressBar::new(episodes.map(|episode| episode.events.len() as u64).sum());
        let mut moments = Tally::default();
        let mut conversations = Tally::default();
        for suite in &suites {
            suite.simulate(paths, &settings, &mut router, |simulation| {
                for episode in &suite.episodes {
                    let tally = if episode.is_conversation {
                        &mut conversations
                    } else {
                        &mut moments
                    };
                    tally.add(episode, &episode.play(simulation, || bar.inc(1))?);
                }
                Ok(())
            })?;
        }
        bar.finish_and_clear();

        let moments = moments.figures();
        let conversations = conversations.figures();
        if self.json {
            return output::json(&json!({
            "judge": settings.judge,
            "large_judge": router.has_large_judge(),
            "moments": moments,
            "conversations": conversations,
            }));
        }
        if let Some(figures) = moments {
            self.print("Single moments", &figures)?;
        }
        if let Some(figures) = conversations {
            self.print("Conversations", &figures)?;
        }
        Ok(())
    }

    fn print(&self, title: &str, figures: &Figures) -> Result<()> {
        say!(
            "{title}: {} events, {} hints due",
            figures.events,
            figures.due
        );
        say!(
            "  precision {:.2}, recall {:.2}, F0.5 {:.2}",
            figures.precision,
            figures.recall,
            figures.f05
        );
        say!("  wrong hints per 100 events: {:.1}", figures.wrong_per_100);
        if figures.large_judge_share > 0.0 {
            say!(
                "  share of events that the large judge read: {:.2}",
                figures.large_judge_share
            );
        }
        if let Some(silence) = figures.silence {
            say!("  silence where nothing is due: {silence:.2}");
        }

        let kinds = figures
            .recall_by_kind
            .iter()
            .map(|(kind, recall)| format!("{kind} {recall:.2}"));
        print_list("recall by kind", kinds.collect())?;
        let stages = figures
            .misses_by_stage
            .iter()
            .map(|(stage, count)| format!("{stage} {count}"));
        print_list("misses by stage", stages.collect())?;

        if self.verbose {
            for mistake in &figures.mistakes {
                say!(
                    "  {:<10} {} at {}",
                    mistake.fault,
                    mistake.note,
                    mistake.episode
                );
            }
        }
        Ok(())
    }
}

fn print_list(label: &str, items: Vec<String>) -> Result<()> {
    if !items.is_empty() {
        say!("  {label}: {}", items.join(", "));
    }
    Ok(())
}
