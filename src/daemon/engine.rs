//! The one thread that owns the models. It judges events first, and indexes notes between them.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow};

use super::board::{SharedState, State};
use super::endpoint::Endpoint;
use super::protocol::{Hint, Question, Reply};
use super::queue::Job;
use super::watch::NotesWatch;
use crate::journal::{Journal, Line, Score};
use oncue_base::files::{self, FileStamp};
use oncue_base::paths::Paths;
use oncue_base::settings::{DeviceChoice, Settings};
use oncue_conversation::feedback;
use oncue_inference::Backend;
use oncue_inference::models::{Model, Models};
use oncue_notes::eligibility::Gate;
use oncue_notes::trigger_cache::TriggerCache;
use oncue_router::conflict;
use oncue_router::{Candidate, Fate, Router, Scope};

/// Notes embedded between two looks at the queue.
const INDEX_BATCH: usize = 16;
/// Behind a large backlog, an event waits only for so many of the newest notes.
const FEW_NOTES: usize = 4;
/// A backlog up to this size is indexed before an event, so that a note just written can fire.
const SMALL_BACKLOG: usize = 64;
const AWAITED_BACKLOG: usize = 256;
const SAVE_AFTER: Duration = Duration::from_secs(5);
const MOST_LOG_LINES: usize = 100;

pub struct Engine {
    paths: Paths,
    models: Models,
    board: Arc<SharedState>,
    watch: NotesWatch,
    config: Settings,
    /// The device that was asked for, and what came of opening it.
    device: Option<(DeviceChoice, Result<Opened>)>,
    router: Option<Router>,
    /// For each model, why it did not load. It is tried again only once its files have changed.
    failures: [Option<Failure>; 2],
    /// Of the examples' folder, when the router last learnt them.
    feedback: Option<FileStamp>,
    logged: usize,
}

/// With the reason, if `auto` fell back to the CPU.
type Opened = (Backend, Option<String>);

struct Failure {
    reason: String,
    files: Vec<Option<SystemTime>>,
}

impl Engine {
    pub fn new(paths: &Paths, config: Settings, board: Arc<SharedState>) -> Self {
        Self {
            paths: paths.clone(),
            models: Models::at(paths.models.clone()),
            watch: NotesWatch::new(paths, board.clone()),
            board,
            config,
            device: None,
            router: None,
            failures: [None, None],
            feedback: None,
            logged: 0,
        }
    }

    /// Serves until it is told to stop, or has been idle for long enough.
    pub fn run(mut self) {
        self.work();
        // Loading did not bring the process down, so the next start need not be held back.
        std::fs::remove_file(Endpoint::of(&self.paths).start_marker()).ok();
        loop {
            let idle = Duration::from_secs(self.config.idle_seconds);
            let is_saved = self
                .router
                .as_ref()
                .is_none_or(|router| router.index.is_saved());
            let has_work = |state: &State| {
                state.queue.has_work()
                    || !state.questions.is_empty()
                    || !state.touched.is_empty()
                    || state.rescans_asked > state.rescans_done
                    || state.status.backlog > 0
            };
            let mut state = self.board.wait(
                if is_saved { idle } else { idle.min(SAVE_AFTER) },
                |state| state.stopping || has_work(state),
            );
            let is_busy = has_work(&state);
            // Decided under the lock, so that no event is accepted and then left behind.
            state.stopping |= is_saved && !is_busy;
            let is_stopping = state.stopping;
            drop(state);
            if is_busy && !is_stopping {
                self.work();
                continue;
            }
            // A home that was removed under the daemon is not brought back for a cache.
            let has_home = Endpoint::of(&self.paths).folder.exists();
            if !is_saved && has_home {
                self.attempt(|engine| {
                    engine
                        .router
                        .as_mut()
                        .map_or(Ok(()), |router| router.index.save(&engine.paths.vectors()))
                });
            }
            if is_stopping || !has_home {
                return;
            }
        }
    }

    fn work(&mut self) {
        let (touched, asked, mut rescan) = self.board.update(|state| {
            (
                std::mem::take(&mut state.touched),
                state.rescans_asked,
                state.rescans_asked > state.rescans_done,
            )
        });
        // One that comes later waits a turn, so that the notes are looked at after it was asked.
        let has_question = !self.board.lock().questions.is_empty();
        // Settings that cannot be read leave the last sound ones in force. The hook reports them.
        self.config = Settings::load(&self.paths.config()).unwrap_or_else(|_| self.config.clone());
        rescan |= self.load_models();
        self.attempt(|engine| {
            let Some(router) = &mut engine.router else {
                return Ok(());
            };
            let changes = engine.watch.changes(touched, rescan)?;
            TriggerCache::notice(
                &engine.paths,
                changes.iter().filter_map(|(_, note)| note.as_ref()),
            );
            for (id, note) in changes {
                let replaced = note.iter().flat_map(|note| &note.metadata.replaces);
                replaced
                    .chain([&id])
                    .for_each(|id| engine.board.lock().queue.withdraw(id));
                match note {
                    Some(note) => router.index.put(note),
                    None => router.index.remove(&id),
                }
            }
            Ok(())
        });
        self.attempt(|engine| {
            let Some(router) = &mut engine.router else {
                return Ok(());
            };
            let backlog = router.index.backlog();
            let is_awaited = engine.board.lock().queue.has_work();
            router.catch_up(match backlog {
                ..=SMALL_BACKLOG => backlog,
                _ if is_awaited => FEW_NOTES,
                _ => INDEX_BATCH,
            })
        });
        self.publish_status(asked);
        let job = self.board.lock().queue.take();
        if let Some(job) = job {
            let hints = self
                .attempt(|engine| engine.route(&job))
                .unwrap_or_default();
            self.board.update(|state| state.queue.finish(&job, hints));
        }
        let question = self.board.lock().questions.pop_front_if(|_| has_question);
        if let Some((question, sender)) = question {
            sender
                .send(
                    contain(|| self.answer(question))
                        .unwrap_or_else(|error| Reply::Error(format!("{error:#}"))),
                )
                .ok();
        }
    }

    fn route(&mut self, job: &Job) -> Result<Vec<Hint>> {
        let Some(router) = &mut self.router else {
            return Ok(Vec::new());
        };
        let stamp = files::stamp(&self.paths.feedback());
        if std::mem::replace(&mut self.feedback, stamp) != stamp {
            router.teach(
                feedback::examples(&self.paths)
                    .0
                    .iter()
                    .map(|(_, example)| example),
            )?;
        }
        let mut config = self.config.clone();
        config.max_hints = job.max_hints.unwrap_or(config.max_hints);
        let candidates = router.route(&job.moment, &job.scope, &config)?;
        if let Some(event) = job.event {
            Journal::of(&self.paths, job.conversation).append(&Line::judged(event, &candidates));
        }
        let hint = |hint: &Candidate| Hint {
            note: hint.note.clone(),
            probability: hint.probability().unwrap_or_default(),
            event: job.event,
        };
        Ok(candidates
            .iter()
            .filter(|candidate| candidate.fate == Fate::Hinted)
            .map(hint)
            .collect())
    }

    fn answer(&mut self, question: Question) -> Result<Reply> {
        let router = self
            .router
            .as_mut()
            .context("the embedder is not loaded: see `oncue status`")?;
        // A small store is worth waiting for. In a large one, the answer is from the notes indexed so far.
        if router.index.backlog() <= AWAITED_BACKLOG {
            router.catch_up(usize::MAX)?;
        }
        Ok(match question {
            Question::Search {
                query,
                place,
                count,
            } => Reply::Nearest(router.nearest(&query, &place, count)?),
            Question::Conflicts(note) => Reply::Conflicts(conflict::conflicts(router, &note)?),
            Question::Explain {
                moment,
                place,
                note,
            } => {
                let scope = Scope {
                    gate: Gate::new(place, None),
                    forced: Some(note.clone()),
                    ..Scope::default()
                };
                let candidates = router.route(&moment, &scope, &self.config)?;
                Reply::Score(
                    candidates
                        .iter()
                        .find(|candidate| candidate.note.id == note)
                        .map(Score::of),
                )
            }
        })
    }

    /// Loads what the settings want and the files allow. True if there is a new router to fill.
    fn load_models(&mut self) -> bool {
        let Some(backend) = self.open_device() else {
            return false;
        };
        let is_new = self.router.is_none();
        if is_new {
            let cache = self.paths.vectors();
            self.router = self.load(Model::Embedder, |models| {
                Router::load(models, &backend, false, Some(&cache))
            });
        }
        if let Some(mut router) = self.router.take() {
            router.judge = match router.judge.take() {
                _ if !self.config.judge => None,
                None => self.load(Model::Judge, |models| {
                    oncue_inference::load_judge(models, &backend)
                }),
                loaded => loaded,
            };
            self.router = Some(router);
        }
        is_new
    }

    /// A change of the setting unloads the models.
    fn open_device(&mut self) -> Option<Backend> {
        let choice = self.config.device().unwrap_or_default();
        if self
            .device
            .as_ref()
            .is_none_or(|(known, _)| *known != choice)
        {
            (self.router, self.feedback, self.failures) = (None, None, [None, None]);
            self.watch.forget();
            self.device = Some((
                choice,
                Backend::open(choice).inspect_err(|error| self.log(error)),
            ));
        }
        Some(self.device.as_ref()?.1.as_ref().ok()?.0.clone())
    }

    fn load<T>(&mut self, model: Model, load: impl FnOnce(&Models) -> Result<T>) -> Option<T> {
        let files = self.models.changes(model);
        if self.failures[model as usize]
            .as_ref()
            .is_some_and(|failure| failure.files == files)
        {
            return None;
        }
        let loaded = contain(|| load(&self.models));
        self.failures[model as usize] = loaded.as_ref().err().map(|error| Failure {
            reason: format!("{error:#}"),
            files,
        });
        loaded.inspect_err(|error| self.log(error)).ok()
    }

    fn publish_status(&self, rescans_done: u64) {
        let failure = |model: Model| {
            self.failures[model as usize]
                .as_ref()
                .map(|failure| failure.reason.clone())
        };
        let index = self.router.as_ref().map(|router| &router.index);
        self.board.update(|state| {
            state.rescans_done = rescans_done;
            let status = &mut state.status;
            status.loading = false;
            status.failure = failure(Model::Embedder);
            match self.device.as_ref().map(|(_, opened)| opened) {
                Some(Ok((backend, reason))) => {
                    (status.device, status.kernel) = (Some(backend.kind()), backend.kernel_name());
                    status.device_reason.clone_from(reason);
                }
                Some(Err(error)) => {
                    (status.device, status.failure) = (None, Some(format!("{error:#}")))
                }
                None => {}
            }
            status.judge_off = if self.config.judge {
                failure(Model::Judge)
            } else {
                Some(super::JUDGE_SWITCHED_OFF.to_owned())
            };
            (status.indexed, status.backlog) =
                index.map_or((0, 0), |index| (index.indexed(), index.backlog()));
        });
    }

    /// One event's error or panic is logged, and ends nothing else.
    fn attempt<T>(&mut self, task: impl FnOnce(&mut Self) -> Result<T>) -> Option<T> {
        contain(|| task(self))
            .inspect_err(|error| self.log(error))
            .ok()
    }

    fn log(&mut self, error: &anyhow::Error) {
        self.logged += 1;
        if self.logged <= MOST_LOG_LINES {
            use std::io::Write;
            writeln!(std::io::stderr(), "{:.0} {error:#}", jiff::Timestamp::now()).ok();
        }
    }
}

fn contain<T>(task: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(task)).unwrap_or_else(|_| Err(anyhow!("oncue panicked")))
}
