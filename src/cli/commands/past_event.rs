//! What `log`, `why`, `wrong` and `missed` share: choosing a past event, and showing it.

use anyhow::Result;
use oncue_agents::Agent;
use oncue_operations::mending::{EventChoice, PastEvent, Remedy};

#[derive(clap::Args)]
pub struct ConversationFlag {
    /// The agent's session id, or the id that `why` gives, instead of this directory's latest
    /// conversation
    #[arg(long)]
    session: Option<String>,
}

#[derive(clap::Args)]
pub struct EventFlags {
    /// A few words of the prompt, command, edit or error that you mean
    #[arg(conflicts_with = "event")]
    pub words: Vec<String>,
    /// The event's number, as `log --all` shows it
    #[arg(long, value_name = "N")]
    event: Option<usize>,
    #[command(flatten)]
    which: ConversationFlag,
}

impl ConversationFlag {
    pub fn choice(&self) -> EventChoice {
        EventChoice {
            session: self.session.clone(),
            ..EventChoice::default()
        }
    }
}

impl EventFlags {
    pub fn choice(&self) -> EventChoice {
        EventChoice {
            number: self.event,
            words: self.words.clone(),
            ..self.which.choice()
        }
    }

    pub fn are_given(&self) -> bool {
        !self.words.is_empty() || self.event.is_some() || self.which.session.is_some()
    }
}

pub fn print_event(past: &PastEvent) -> Result<()> {
    const MOST_OTHERS: usize = 8;

    let event = &past.record().event;
    let agent = Agent::with_id(&event.agent).map_or(event.agent.as_str(), |agent| agent.title());
    say!(
        "Event {}: a {} in {agent} at {:.0}",
        past.number(),
        event.kind,
        event.at
    );

    if let Some(moment) = &past.moment {
        for line in moment.to_string().lines() {
            say!("  | {line}");
        }
    } else if event.hash.is_some() {
        say!("  (Its text is not kept, and the transcript does not have it.)");
    }

    let latest = &past.others[past.others.len().saturating_sub(MOST_OTHERS)..];
    if !latest.is_empty() {
        let numbers: Vec<String> = latest.iter().map(usize::to_string).collect();
        say!(
            "Other events have those words too: {}. Choose one with --event N --session {}",
            numbers.join(", "),
            past.conversation.id
        );
    }
    Ok(())
}

/// The command has a line of its own, so that it can be copied whole.
pub fn print_remedy(remedy: &Remedy) -> Result<()> {
    say!("{}:\n  {}", remedy.purpose, remedy.command);
    Ok(())
}
