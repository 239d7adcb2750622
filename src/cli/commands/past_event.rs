//! What `log`, `why`, `wrong` and `missed` share: choosing a conversation, and showing its events.

use anyhow::Result;
use oncue_agents::Agent;
use oncue_base::environment::Environment;
use oncue_base::paths::Paths;
use oncue_conversation::journal::{EventRecord, EventReference};
use oncue_conversation::moment::Moment;
use oncue_daemon::Client;
use oncue_notes::project::Location;
use oncue_pipeline::recall::{PastConversation, rebuild_moment};

#[derive(clap::Args)]
pub struct ConversationFlag {
    /// The agent's session id, instead of this directory's latest conversation
    #[arg(long)]
    session: Option<String>,
}

impl ConversationFlag {
    pub fn conversation(&self, paths: &Paths) -> Result<PastConversation> {
        match &self.session {
            Some(session) => PastConversation::of_session(paths, session),
            None => PastConversation::latest_in(paths, &Location::here(paths)?),
        }
    }
}

/// The event's moment: from the daemon's memory while it is there, and else from the transcript.
pub fn moment_of(environment: &Environment, event: &EventReference) -> Option<Moment> {
    Client::new(environment)
        .moment(event.id)
        .or_else(|| rebuild_moment(&environment.paths, event))
}

pub fn print_event(
    index: usize,
    EventRecord { event, .. }: &EventRecord,
    moment: Option<&Moment>,
) -> Result<()> {
    let agent = Agent::with_id(&event.agent).map_or(event.agent.as_str(), |agent| agent.title());
    say!(
        "Event {}: a {} in {agent} at {:.0}",
        index + 1,
        event.kind,
        event.at
    );
    if let Some(moment) = moment {
        for line in moment.to_string().lines() {
            say!("  | {line}");
        }
    } else if event.hash.is_some() {
        say!("  (Its text is not kept, and the transcript does not have it.)");
    }
    Ok(())
}
