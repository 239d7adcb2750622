//! The one thread that owns the router. It judges events first, and indexes notes between them.

#[cfg(test)]
mod with_models;

use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use oncue_base::environment::Environment;
use oncue_base::files::{self, FileStamp};
use oncue_base::settings::Settings;
use oncue_conversation::feedback::Feedback;
use oncue_conversation::journal::{Journal, Line};
use oncue_inference::Interrupted;
use oncue_notes::repository::Registry;
use oncue_notes::trigger_cache::TriggerCache;
use oncue_pipeline::Hint;
use oncue_router::{Query, Router, Routing};

use crate::endpoint::Endpoint;
use crate::loader::Loader;
use crate::protocol::{Build, Response, Task};
use crate::queue::Job;
use crate::saved_index::{self, Loading};
use crate::shared_state::SharedState;
use crate::watch::{NoteChange, NotesWatch, Scan, Stamps};

/// So many notes are embedded between two looks at the queue.
const INDEX_BATCH: usize = 16;
/// Behind a large backlog, an event waits only for so many of the newest notes.
const NOTES_BEFORE_EVENT: usize = 4;
/// A backlog up to this size is indexed whole before an event, so that a new note can fire.
const BACKLOG_BEFORE_EVENT: usize = 64;
/// The same before a task. Behind a larger backlog, a task sees the notes indexed so far.
const BACKLOG_BEFORE_TASK: usize = 256;
/// New vectors and changed notes are saved after a pause of this length.
const SAVE_AFTER_PAUSE: Duration = Duration::from_secs(5);
/// Under a load that leaves no such pause, they are saved after this long.
const SAVE_AT_LATEST: Duration = Duration::from_secs(20);
/// The large judge's memory is freed once it has not run for this long.
const REST_AFTER: Duration = Duration::from_secs(180);
/// The journal keeps the scores of so many of the best candidates, and of all that were judged.
const SCORES_KEPT: usize = 8;
const MOST_LOG_LINES: usize = 100;

pub struct Engine {
    environment: Environment,
    settings: Settings,
    shared: Arc<SharedState>,
    loader: Loader,
    /// None while the embedder cannot be loaded.
    router: Option<Router>,
    watch: NotesWatch,
    /// The stamp of the feedback folder when the router last read it.
    feedback_stamp: Option<FileStamp>,
    build: Build,
    /// This is there until the first pass takes it.
    opening: Option<Opening>,
    /// Whether notes have changed since the index was saved.
    has_changed_notes: bool,
    /// When the caches on disk were last up to date.
    last_saved: Instant,
    log: Log,
}

/// What a new router's notes come from. All of it is read at once, on other threads.
struct Opening {
    caches: Loading,
    scan: Scan,
}

/// The daemon's stderr, which takes only so many lines.
#[derive(Default)]
pub struct Log {
    lines: usize,
}

impl Engine {
    pub fn new(environment: &Environment, settings: Settings, shared: Arc<SharedState>) -> Self {
        Self {
            environment: environment.clone(),
            settings,
            loader: Loader::new(&environment.paths, shared.clone()),
            router: None,
            watch: NotesWatch::new(&environment.paths, shared.clone()),
            shared,
            feedback_stamp: None,
            build: Build::own(),
            opening: None,
            has_changed_notes: false,
            last_saved: Instant::now(),
            log: Log::default(),
        }
    }

    /// Serves until it is told to stop, or has been idle for long enough.
    pub fn run(mut self) {
        let endpoint = Endpoint::of(&self.environment.paths);
        self.opening = Some(self.start_opening());
        self.work();
        // Loading did not bring the process down, so the next start need not be held back.
        std::fs::remove_file(endpoint.start_marker()).ok();

        loop {
            let is_saved = !self.has_unsaved_vectors() && !self.has_unsaved_notes();
            if is_saved {
                self.last_saved = Instant::now();
            }
            let idle_time = Duration::from_secs(self.settings.idle_seconds);
            let timeout = if is_saved {
                idle_time
            } else {
                idle_time.min(SAVE_AFTER_PAUSE)
            };

            let wake_at = Instant::now() + timeout;
            self.rest_large_judge_before(wake_at);
            let mut state = self.shared.wait_for_work(wake_at);
            let has_work = state.has_work();
            // This is decided under the lock, so that no event is accepted and then left behind.
            state.is_stopping |= is_saved && !has_work;
            let is_stopping = state.is_stopping;
            drop(state);

            if has_work && !is_stopping {
                self.work();
                if is_saved || self.last_saved.elapsed() < SAVE_AT_LATEST {
                    continue;
                }
            }
            // A home that was removed under the daemon is not brought back for a cache.
            if !endpoint.folder.exists() {
                return;
            }
            if !is_saved {
                self.attempt(Self::save_vectors);
                self.attempt(Self::save_notes);
            }
            if is_stopping {
                return;
            }
            self.last_saved = Instant::now();
        }
    }

    /// If the large judge's rest is due before `limit`, this waits for that, unless work comes.
    fn rest_large_judge_before(&mut self, limit: Instant) {
        let Some(router) = &mut self.router else {
            return;
        };
        let due = router.large_judge_last_used().map(|last| last + REST_AFTER);
        let Some(due) = due.filter(|due| *due < limit) else {
            return;
        };

        drop(self.shared.wait_for_work(due));
        if Instant::now() >= due {
            router.rest_large_judge();
        }
    }

    /// One pass: catches up with the settings and the notes, then does one job and one task.
    fn work(&mut self) {
        let state = self.shared.lock();
        let rescans_asked = state.rescans_asked;
        let needs_rescan = rescans_asked > state.rescans_done;
        // Only a task that was queued before this pass is done in it, so that each task sees the
        // notes that were written before it.
        let has_task = !state.tasks.is_empty();
        drop(state);

        // Settings that cannot be read leave the last valid ones in force. The hook reports them.
        if let Ok(settings) = self.environment.settings() {
            self.settings = settings;
        }
        let opening = self.opening.take();
        if self
            .loader
            .update(&mut self.router, &self.settings, &mut self.log)
        {
            self.feedback_stamp = None;
            self.attempt(|engine| engine.open_notes(opening));
        }
        self.attempt(|engine| engine.update_notes(needs_rescan));
        self.judge_guards();
        self.attempt(Self::index_some_notes);
        self.publish_status(rescans_asked);

        let job = self.shared.lock().take_job();
        if let Some(mut job) = job {
            let hints = self.judge(&mut job);
            self.shared.update(|state| state.queue.finish(job, hints));
        }

        let task = self.shared.lock().tasks.pop_front_if(|_| has_task);
        if let Some((task, sender)) = task {
            let response = match self.with_models(|engine| engine.run_task(task.clone())) {
                Ok(response) => response,
                Err(error) if error.is::<Interrupted>() => {
                    return self.shared.lock().tasks.push_front((task, sender));
                }
                Err(error) => Response::Error(format!("{error:#}")),
            };
            sender.send(response).ok();
        }
    }

    fn start_opening(&mut self) -> Opening {
        Opening {
            caches: Loading::start(&self.environment.paths, self.build),
            scan: self.watch.start_scan(),
        }
    }

    /// Gives a new router the saved notes, and then each change that the folder has had since.
    fn open_notes(&mut self, opening: Option<Opening>) -> Result<()> {
        let Opening { caches, scan } = opening.unwrap_or_else(|| self.start_opening());
        let mut stamps = Stamps::default();
        if let Some(router) = &mut self.router
            && let Some((vectors, saved)) = caches.finish()
        {
            router.restore_index(vectors, saved.notes);
            stamps = saved.stamps;
        }

        // An index that could not be used must be replaced, even if there is no note to add.
        self.has_changed_notes = stamps.is_empty();
        let changes = self.watch.changes_since(stamps, scan);
        self.apply(changes);
        Ok(())
    }

    fn update_notes(&mut self, needs_rescan: bool) -> Result<()> {
        let reported = std::mem::take(&mut self.shared.lock().changed_files);
        if self.router.is_some() {
            let changes = self.watch.changes(reported, needs_rescan)?;
            self.apply(changes);
        }
        Ok(())
    }

    fn apply(&mut self, changes: Vec<NoteChange>) {
        let Some(router) = &mut self.router else {
            return;
        };
        self.has_changed_notes |= !changes.is_empty();
        TriggerCache::notice(
            &self.environment.paths,
            changes.iter().filter_map(|change| change.note.as_ref()),
        );

        for change in changes {
            let replaced = change.note.iter().flat_map(|note| &note.metadata.replaces);
            for id in replaced.chain([&change.id]) {
                self.shared.lock().queue.withdraw(id);
            }
            match change.note {
                Some(note) => router.put_note(note),
                None => router.remove_note(&change.id),
            }
        }
    }

    fn index_some_notes(&mut self) -> Result<()> {
        let Some(router) = &self.router else {
            return Ok(());
        };
        let count = if router.backlog() <= BACKLOG_BEFORE_EVENT {
            router.backlog()
        } else if self.shared.lock().queue.has_work() {
            NOTES_BEFORE_EVENT
        } else {
            INDEX_BATCH
        };
        let indexed = self.with_models(|engine| match &mut engine.router {
            Some(router) => router.index_backlog(count),
            None => Ok(()),
        });
        // The backlog stays, and the error would recur at once. Reloading may cure it, and if the
        // files are at fault, it fails in a way that `status` reports.
        if indexed.is_err() {
            self.router = None;
            self.shared.update(|state| state.rescans_asked += 1);
            std::thread::sleep(Duration::from_secs(1));
        }
        indexed
    }

    fn save_vectors(&mut self) -> Result<()> {
        match &mut self.router {
            Some(router) if router.has_unsaved_vectors() => {
                router.save_vectors(&self.environment.paths.vectors())
            }
            _ => Ok(()),
        }
    }

    fn save_notes(&mut self) -> Result<()> {
        let Some(router) = self.router.as_ref().filter(|_| self.has_unsaved_notes()) else {
            return Ok(());
        };
        // This holds after a failure too: a full disk is not worth a retry at every pause.
        self.has_changed_notes = false;
        let paths = &self.environment.paths;
        saved_index::save(
            paths,
            self.build,
            self.watch.stamps(),
            router.indexed_notes(),
        )
    }

    fn has_unsaved_vectors(&self) -> bool {
        let router = self.router.as_ref();
        router.is_some_and(Router::has_unsaved_vectors)
    }

    /// The notes are saved only once all of them are indexed.
    fn has_unsaved_notes(&self) -> bool {
        let router = self.router.as_ref();
        self.has_changed_notes && router.is_some_and(|router| router.backlog() == 0)
    }

    fn judge_guards(&mut self) {
        let jobs = self.shared.update(|state| {
            state.is_guarding = true;
            std::mem::take(&mut state.guard_jobs)
        });
        for job in jobs {
            self.attempt_with_models(|engine| {
                engine.update_feedback()?;
                match &mut engine.router {
                    Some(router) => job.run(router, &engine.shared, &engine.environment.paths),
                    None => Ok(()),
                }
            });
        }
        self.shared.lock().is_guarding = false;
    }

    /// Takes the job through its next stage, and returns its hints so far.
    fn judge(&mut self, job: &mut Job) -> Vec<Hint> {
        let (routing, is_unsure) = match job.unsure.take() {
            None => {
                let routing = self
                    .attempt_with_models(|engine| engine.route(&job.query))
                    .unwrap_or_default();
                job.query.rejections.record(&routing.candidates);
                let is_unsure = routing.needs_large_judge();
                (routing, is_unsure)
            }
            Some(mut routing) => {
                // If the large judge fails, the small one's verdicts stand.
                let is_done =
                    self.attempt_with_models(|engine| engine.reconsider(&job.query, &mut routing));
                (routing, is_done == Some(false))
            }
        };

        if let Some(event) = job.event.filter(|_| self.router.is_some()) {
            let line = Line::Judged {
                event,
                scores: kept_scores(&routing),
                threshold: Some(routing.threshold),
            };
            Journal::of(&self.environment.paths, job.conversation).append(&[line]);
        }
        let hints = Hint::all_of(&routing, job.event);
        job.unsure = is_unsure.then_some(routing);
        hints
    }

    fn route(&mut self, query: &Query) -> Result<Routing> {
        self.update_feedback()?;
        match &mut self.router {
            Some(router) => router.route(query),
            None => Ok(Routing::default()),
        }
    }

    fn update_feedback(&mut self) -> Result<()> {
        let Some(router) = &mut self.router else {
            return Ok(());
        };
        let paths = &self.environment.paths;
        let feedback_stamp = files::stamp(&paths.feedback());
        if self.feedback_stamp != feedback_stamp {
            router.set_feedback(&Feedback::load(paths).examples)?;
            self.feedback_stamp = feedback_stamp;
        }
        Ok(())
    }

    /// Returns false if the large judge made way for a new moment, and must start again.
    fn reconsider(&mut self, query: &Query, routing: &mut Routing) -> Result<bool> {
        let Some(router) = &mut self.router else {
            return Ok(true);
        };
        match router.reconsider(query, routing) {
            Err(error) if error.is::<Interrupted>() => Ok(false),
            result => result.map(|()| true),
        }
    }

    fn run_task(&mut self, task: Task) -> Result<Response> {
        let router = self
            .router
            .as_mut()
            .context("the embedder is not loaded: see `oncue status`")?;
        if router.backlog() <= BACKLOG_BEFORE_TASK {
            router.index_backlog(usize::MAX)?;
        }
        Ok(match task {
            Task::Search {
                query,
                location,
                count,
            } => Response::Nearest(router.nearest(&query, &location, count)?),
            Task::Conflicts(note) => {
                let registry = Registry::load(&self.environment.paths).unwrap_or_default();
                let project = note.project.as_deref();
                let clones = project.map(|project| registry.projects_of_repository(project));
                Response::Conflicts(router.conflicts(&note, &clones.unwrap_or_default())?)
            }
            Task::Lesson(statements) => Response::Lesson(router.holds_lesson(&statements)?),
            Task::Score(query) => {
                let mut routing = router.route(&query)?;
                // If the large judge makes way for an event, the score shows only the small one's.
                self.reconsider(&query, &mut routing)?;
                let forced = routing
                    .candidates
                    .iter()
                    .find(|candidate| Some(&candidate.note.id) == query.forced.as_ref());
                Response::Score(forced.map(|candidate| candidate.score()))
            }
        })
    }

    fn publish_status(&self, rescans_done: u64) {
        self.shared.update(|state| {
            state.rescans_done = rescans_done;
            state.status.loading = false;
            state.status.indexed = self.router.as_ref().map_or(0, Router::indexed);
            state.status.backlog = self.router.as_ref().map_or(0, Router::backlog);
            self.loader
                .describe(self.router.as_ref(), &self.settings, &mut state.status);
        });
    }

    /// Runs a step that uses the models. If a GPU fails under it, the step runs again on the CPU.
    fn with_models<T>(&mut self, mut step: impl FnMut(&mut Self) -> Result<T>) -> Result<T> {
        let result = catch_panic(|| step(self));
        let loader = &mut self.loader;
        if result.is_ok()
            || !loader.leave_failed_gpu(&mut self.router, &self.settings, &mut self.log)
        {
            return result;
        }

        // A hook that waits for this step reads the failure of a named device in the status.
        let rescans_done = self.shared.lock().rescans_done;
        self.publish_status(rescans_done);
        catch_panic(|| step(self))
    }

    fn attempt_with_models<T>(&mut self, step: impl FnMut(&mut Self) -> Result<T>) -> Option<T> {
        self.attempt(|engine| engine.with_models(step))
    }

    /// Logs the step's error or panic, which ends nothing else.
    fn attempt<T>(&mut self, step: impl FnOnce(&mut Self) -> Result<T>) -> Option<T> {
        catch_panic(|| step(self))
            .inspect_err(|error| self.log.write(error))
            .ok()
    }
}

fn kept_scores(routing: &Routing) -> Vec<oncue_conversation::outcome::Score> {
    let ranked = routing.candidates.iter().enumerate();
    let kept =
        ranked.filter(|(rank, candidate)| *rank < SCORES_KEPT || !candidate.logits.is_empty());
    kept.map(|(_, candidate)| candidate.score()).collect()
}

impl Log {
    pub fn write(&mut self, error: &anyhow::Error) {
        self.lines += 1;
        if self.lines <= MOST_LOG_LINES {
            writeln!(std::io::stderr(), "{:.0} {error:#}", jiff::Timestamp::now()).ok();
        }
    }
}

pub fn catch_panic<T>(step: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(step)).unwrap_or_else(|_| Err(anyhow!("oncue panicked")))
}
