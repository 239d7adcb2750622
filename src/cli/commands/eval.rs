//! `oncue eval`

use std::path::PathBuf;

use anyhow::{Context, Result};
use indicatif::ProgressBar;
use serde_json::json;

use crate::output;
use oncue_base::files;
use oncue_base::paths::Paths;
use oncue_base::settings::Settings;
use oncue_evaluation::{Delivery, Figures, Suite, Tally};
use oncue_inference::Backend;
use oncue_inference::models::Models;
use oncue_router::{Calibration, Router};

#[derive(clap::Args)]
pub struct Eval {
    /// Folders with notes.jsonl, and moments.jsonl or conversations.jsonl
    #[arg(required = true)]
    suites: Vec<PathBuf>,
    /// Route with the embedder alone
    #[arg(long)]
    no_judge: bool,
    /// List every miss and wrong hint
    #[arg(long)]
    verbose: bool,
    /// Print a JSON object
    #[arg(long)]
    json: bool,
    /// For the recipe: use this calibration instead of the built-in one
    #[arg(long, hide = true)]
    calibration: Option<PathBuf>,
    /// For the recipe: print each candidate's features instead of scoring
    #[arg(long, hide = true)]
    features: bool,
}

impl Eval {
    pub fn run(self, paths: &Paths) -> Result<()> {
        let suites = self
            .suites
            .iter()
            .map(|folder| Suite::read(folder))
            .collect::<Result<Vec<_>>>()?;
        let config = Settings::load(&paths.config())?;
        let calibration = match &self.calibration {
            Some(path) => Calibration::parse(&files::read_text(path)?)
                .with_context(|| format!("cannot read {}", path.display()))?,
            None => Calibration::built_in(),
        };
        oncue_inference::use_threads(config.threads);
        let models = Models::at(paths.models.clone());
        let (backend, _) = Backend::open(config.device()?)?;
        let mut router = Router::load(&models, &backend, config.judge && !self.no_judge, None)?;
        router.calibration = calibration;
        let bar = ProgressBar::new(
            suites
                .iter()
                .flat_map(|suite| &suite.episodes)
                .map(|episode| episode.events.len() as u64)
                .sum(),
        );
        let (mut moments, mut conversations) = (Tally::default(), Tally::default());
        let delivery = if self.features {
            Delivery::OnceOverdue
        } else {
            Delivery::OnceHinted
        };
        for suite in &suites {
            suite.play(&mut router, &config, delivery, |episode, routed| {
                bar.inc(routed.len() as u64);
                if self.features {
                    return output::json(&suite.describe(episode, routed));
                }
                if episode.is_conversation {
                    &mut conversations
                } else {
                    &mut moments
                }
                .add(episode, routed);
                Ok(())
            })?;
        }
        bar.finish_and_clear();
        let (moments, conversations) = (moments.figures(), conversations.figures());
        if self.json {
            return output::json(
                &json!({ "judge": router.judge.is_some(), "moments": moments, "conversations": conversations }),
            );
        }
        for (title, figures) in [
            ("Single moments", moments),
            ("Conversations", conversations),
        ] {
            figures
                .map(|figures| self.report(title, &figures))
                .transpose()?;
        }
        Ok(())
    }

    fn report(&self, title: &str, figures: &Figures) -> Result<()> {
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
        if let Some(silence) = figures.silence {
            say!("  silence where nothing is due: {silence:.2}");
        }
        let kinds: Vec<_> = figures
            .recall_by_kind
            .iter()
            .map(|(kind, recall)| format!("{kind} {recall:.2}"))
            .collect();
        let stages: Vec<_> = figures
            .misses_by_stage
            .iter()
            .map(|(stage, count)| format!("{stage} {count}"))
            .collect();
        for (label, items) in [("recall by kind", kinds), ("misses by stage", stages)] {
            if !items.is_empty() {
                say!("  {label}: {}", items.join(", "));
            }
        }
        for mistake in figures.mistakes.iter().filter(|_| self.verbose) {
            say!(
                "  {:<10} {} at {}",
                mistake.fault,
                mistake.note,
                mistake.episode
            );
        }
        Ok(())
    }
}
