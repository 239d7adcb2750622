//! Plays events through the pipeline in this process, with a router of its own and no ledger on
//! disk. `replay`, `eval`, `demo` and `bench` use it, so they hold up no agent and leave no trace.

use anyhow::Result;
use oncue_agents::Agent;
use oncue_base::paths::Paths;
use oncue_base::settings::Settings;
use oncue_conversation::event::{ConversationId, Event};
use oncue_conversation::feedback::{Example, Feedback};
use oncue_conversation::ledger::ConversationState;
use oncue_notes::note::Note;
use oncue_notes::store::{Listing, Store};
use oncue_notes::trigger_cache::TriggerCache;
use oncue_notes::writer::Writer;
use oncue_router::{GuardQuery, Rejections, Router, Routing};
use tempfile::TempDir;

use crate::{Context, Decision, Hint, VerdictRequest, VerdictSource, Verdicts, decide};

pub struct Simulation<'a> {
    paths: &'a Paths,
    settings: &'a Settings,
    triggers: TriggerCache,
    router: &'a mut Router,
    /// The state of the conversation that is being played.
    pub state: ConversationState,
    rejections: Rejections,
}

/// What came of one event.
pub struct Played {
    pub decision: Decision,
    /// Empty if the event had nothing to route.
    pub routing: Routing,
}

/// A home for notes that are not the user's. It is removed when this is dropped.
pub struct ScratchHome {
    pub paths: Paths,
    _folder: TempDir,
}

/// Asks the router at once, and keeps its answer.
struct DirectVerdicts<'a> {
    router: &'a mut Router,
    rejections: &'a mut Rejections,
    routing: Routing,
}

impl<'a> Simulation<'a> {
    /// Gives the router the notes and feedback of the home at `paths`, in place of any others.
    pub fn new(paths: &'a Paths, settings: &'a Settings, router: &'a mut Router) -> Result<Self> {
        let mut notes = Store::new(paths).list()?.notes;
        // The daemon indexes notes in this order, which can break a tie in the search.
        notes.sort_by(|a, b| (a.created, &a.id).cmp(&(b.created, &b.id)));
        router.set_notes(notes)?;
        router.set_feedback(&Feedback::load(paths).examples)?;
        let triggers = TriggerCache::load(paths, None);
        Ok(Self {
            paths,
            settings,
            triggers,
            router,
            state: ConversationState::default(),
            rejections: Rejections::default(),
        })
    }

    pub fn start_conversation(&mut self) {
        self.state = ConversationState::default();
        self.rejections = Rejections::default();
    }

    /// Decides on the conversation's next event, and moves the conversation's state on.
    pub fn play(&mut self, agent: Agent, event: &Event) -> Result<Played> {
        let context = Context {
            paths: self.paths,
            settings: self.settings,
            triggers: &self.triggers,
            agent: Some(agent),
            registration: "",
        };
        let mut source = DirectVerdicts {
            router: self.router,
            rejections: &mut self.rejections,
            routing: Routing::default(),
        };
        let mut decision = decide(&context, event, &self.state, &mut source);
        if let Some(error) = decision.error.take() {
            return Err(error);
        }
        for change in &decision.changes {
            self.state.apply(change);
        }
        Ok(Played {
            decision,
            routing: source.routing,
        })
    }
}

impl VerdictSource for DirectVerdicts<'_> {
    fn broken_guards(&mut self, _: ConversationId, call: GuardQuery) -> Result<Verdicts> {
        self.routing = self.router.judge_guards(&call)?;
        self.router.reconsider_guards(&call, &mut self.routing)?;
        Ok(Verdicts {
            hints: Hint::all_of(&self.routing, None),
            is_late: false,
            is_settled: true,
        })
    }

    fn verdicts(&mut self, request: VerdictRequest) -> Result<Verdicts> {
        if let Some(mut query) = request.query {
            query.rejections.clone_from(self.rejections);
            self.routing = self.router.route(&query)?;
            self.rejections.record(&self.routing.candidates);
            self.router.reconsider(&query, &mut self.routing)?;
        }
        Ok(Verdicts {
            hints: Hint::all_of(&self.routing, None),
            is_late: false,
            is_settled: true,
        })
    }
}

impl ScratchHome {
    /// The models stay those at `paths`.
    pub fn new(paths: &Paths, notes: Vec<Note>, examples: &[Example]) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("oncue-").tempdir()?;
        let paths = Paths {
            home: folder.path().to_owned(),
            ..paths.clone()
        };
        let imported = Writer::lock(&paths)?.import(Listing {
            notes,
            ..Listing::default()
        })?;
        if let Some(error) = imported.errors.into_iter().next() {
            return Err(error);
        }
        for example in examples {
            example.save(&paths)?;
        }
        Ok(Self {
            paths,
            _folder: folder,
        })
    }
}
