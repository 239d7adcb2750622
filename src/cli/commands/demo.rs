//! `oncue demo`

use std::collections::HashSet;
use std::time::Instant;

use anyhow::{Context, Result};

use super::{models, retrieve};
use oncue_base::files;
use oncue_base::paths::Paths;
use oncue_base::text::excerpt;
use oncue_base::words::terms;
use oncue_conversation::moment::Moment;
use oncue_daemon::{Client, RouteRequest, Step};
use oncue_evaluation::records;
use oncue_inference::models::{Model, Models};
use oncue_notes::note::{Key, Note};
use oncue_notes::store::Store;
use oncue_notes::store::import::parse_jsonl;

const NOTES: &str = include_str!("../../../assets/demo/notes.jsonl");
const CONVERSATION: &str = include_str!("../../../assets/demo/conversations.jsonl");

#[derive(clap::Args)]
pub struct Demo {
    /// A prompt of your own to route against the example notes, instead of the conversation
    sentence: Vec<String>,
}

impl Demo {
    pub fn run(self, paths: &Paths, offline: bool) -> Result<()> {
        let moments: Vec<Moment> = if self.sentence.is_empty() {
            let events = records::parse(CONVERSATION, "the demo")?
                .into_iter()
                .flat_map(|episode| episode.events);
            events.filter_map(|event| event.moment).collect()
        } else {
            vec![
                Moment::of_prompt(&self.sentence.join(" "), "shop")
                    .context("the sentence is empty")?,
            ]
        };
        let (installed, source) = (
            Models::at(paths.models.clone()),
            models::hub_unless(offline),
        );
        for model in Model::ALL
            .into_iter()
            .filter(|&model| !installed.is_prepared(model))
        {
            say!(
                "Setting up the {model} in {}, once",
                installed.root().display()
            );
            models::pull(&installed, model, &source)?;
        }

        let home = tempfile::Builder::new().prefix("oncue-demo-").tempdir()?;
        let paths = Paths {
            home: home.path().to_owned(),
            ..paths.clone()
        };
        // Should the demo be interrupted, its daemon soon leaves by itself.
        files::replace(&paths.config(), b"idle_seconds = 60\n")?;
        let listing = parse_jsonl(NOTES, "the demo");
        let notes = listing.notes.clone();
        Store::new(&paths).import(listing)?;
        let client = Client::new(&paths);
        let played = play(&client, &notes, moments);
        client.stop()?;
        played?;
        if self.sentence.is_empty() {
            say!("\nTry a sentence of your own: oncue demo \"ship it to the live site\"");
        }
        Ok(())
    }
}

fn play(client: &Client, notes: &[Note], moments: Vec<Moment>) -> Result<()> {
    say!("Example notes, and when each applies:");
    for note in notes {
        say!("  {:<14} {}", note.id, note.when);
    }
    if let Some(reason) = client.start(true)?.judge_off {
        say!("The embedder routes alone, since {reason}");
    }
    let (mut delivered, mut matched): (HashSet<Key>, HashSet<&str>) = Default::default();
    for moment in moments {
        let (speaker, step) = if moment.is_prompt() {
            ("user ", Step::NewTopic)
        } else {
            ("agent", Step::Call)
        };
        say!("\n{speaker}  {}", excerpt(moment.headline(), 92, 0));
        let words = terms(moment.headline());
        let by_keyword = notes
            .iter()
            .filter(|note| !terms(&note.when).is_disjoint(&words))
            .map(|note| note.id.as_str());
        let by_keyword: Vec<&str> = by_keyword.filter(|id| matched.insert(id)).collect();
        let started = Instant::now();
        let hints = retrieve::route(
            client,
            RouteRequest {
                step,
                moment: Some(moment),
                delivered: delivered.clone(),
                ..RouteRequest::default()
            },
        )?;
        let millis = started.elapsed().as_millis();
        if hints.is_empty() {
            say!("       oncue     silent ({millis} ms)");
        }
        for hint in hints {
            say!(
                "       oncue     {}: {} ({:.2}, {millis} ms)",
                hint.note.id,
                hint.note.content,
                hint.probability
            );
            delivered.insert(hint.note.key());
        }
        say!(
            "       keywords  {}",
            if by_keyword.is_empty() {
                "silent".to_owned()
            } else {
                by_keyword.join(", ")
            }
        );
    }
    Ok(())
}
