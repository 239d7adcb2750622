//! Talks to the daemon, and starts one when there is none.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::net::UnixStream;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use oncue_base::environment::Environment;
use oncue_base::settings::DeviceChoice;
use oncue_conversation::event::ConversationId;
use oncue_conversation::journal::EventId;
use oncue_conversation::moment::Moment;
use oncue_conversation::outcome::Score;
use oncue_conversation::statements::statements;
use oncue_inference::Backend;
use oncue_inference::models::{Model, Models};
use oncue_notes::note::Note;
use oncue_notes::project::Location;
use oncue_pipeline::Verdicts;
use oncue_router::Query;
use oncue_router::conflict::Conflict;

use crate::endpoint::Endpoint;
use crate::protocol::{self, Build, Envelope, Request, Response, Status, Task};
use crate::{SOCKET_DENIED, spawn};

const WRONG_RESPONSE: &str = "the daemon answered another request";
const POLL_INTERVAL: Duration = Duration::from_millis(3);
/// For a daemon to start or to stop.
const LIFECYCLE_TIMEOUT: Duration = Duration::from_secs(10);
/// For a request that needs no model.
const STATUS_TIMEOUT: Duration = Duration::from_secs(3);
const TASK_TIMEOUT: Duration = Duration::from_secs(20);

pub struct Client<'a> {
    environment: &'a Environment,
    endpoint: Endpoint,
}

pub enum Health {
    Stopped,
    Running(Status),
    /// A daemon holds the lock, and this process may not connect to it.
    Denied,
    /// A daemon holds the lock, and cannot be reached for this reason.
    Stuck(anyhow::Error),
}

impl<'a> Client<'a> {
    pub fn new(environment: &'a Environment) -> Self {
        Self {
            environment,
            endpoint: Endpoint::of(&environment.paths),
        }
    }

    pub fn is_running(&self) -> bool {
        self.endpoint.is_claimed()
    }

    /// Sends a request that is answered with verdicts.
    pub(crate) fn verdicts(&self, request: &Request, give_up_at: Instant) -> Result<Verdicts> {
        match self.ask(request, give_up_at, Some(give_up_at))? {
            Response::Verdicts(verdicts) => Ok(verdicts),
            _ => bail!(WRONG_RESPONSE),
        }
    }

    /// Starts a daemon if there is none, so that the models are loaded by the first prompt.
    pub fn warm_up(&self, give_up_at: Instant) -> Result<()> {
        self.ask(&Request::Status, give_up_at, Some(give_up_at))
            .map(drop)
    }

    /// Drops the conversation's late verdicts, if a daemon has any.
    pub fn reset(&self, conversation: ConversationId, give_up_at: Instant) -> Result<()> {
        if self.is_running() {
            self.ask_running(&Request::Reset(conversation), give_up_at)?;
        }
        Ok(())
    }

    /// The ids of at least `count` notes near the query, each with its cosine.
    pub fn nearest(
        &self,
        query: &str,
        location: &Location,
        count: usize,
    ) -> Result<Vec<(String, f32)>> {
        let task = Task::Search {
            query: query.to_owned(),
            location: location.clone(),
            count,
        };
        match self.run_task(task, Instant::now() + TASK_TIMEOUT)? {
            Response::Nearest(nearest) => Ok(nearest),
            _ => bail!(WRONG_RESPONSE),
        }
    }

    pub fn conflicts(&self, note: &Note, give_up_at: Instant) -> Result<Vec<Conflict>> {
        match self.run_task(Task::Conflicts(note.clone().into()), give_up_at)? {
            Response::Conflicts(conflicts) => Ok(conflicts),
            _ => bail!(WRONG_RESPONSE),
        }
    }

    /// Whether the prompt holds a correction or a preference. Without models, no daemon is started.
    pub(crate) fn holds_lesson(&self, prompt: &str, give_up_at: Instant) -> Result<bool> {
        let ranges = statements(prompt).into_iter();
        let texts = ranges.map(|range| prompt[range].to_owned()).collect();
        let models = Models::at(self.environment.paths.models.clone());
        ensure!(models.is_present(Model::Embedder), "there are no models");

        match self.run_task(Task::Lesson(texts), give_up_at)? {
            Response::Lesson(holds_lesson) => Ok(holds_lesson),
            _ => bail!(WRONG_RESPONSE),
        }
    }

    /// How the query's forced note scores when it is judged.
    pub fn score(&self, query: Query) -> Result<Option<Score>> {
        match self.run_task(Task::Score(query.into()), Instant::now() + TASK_TIMEOUT)? {
            Response::Score(score) => Ok(score),
            _ => bail!(WRONG_RESPONSE),
        }
    }

    /// A recent event's moment, if a running daemon remembers it.
    pub fn moment(&self, event: EventId) -> Option<Moment> {
        match self.ask_running(&Request::Moment(event), Instant::now() + STATUS_TIMEOUT) {
            Ok(Response::Moment(moment)) => moment.map(|moment| *moment),
            _ => None,
        }
    }

    /// Starts a daemon, unless one is running. One on another device than `--device` names is
    /// replaced.
    pub fn start(&self) -> Result<Status> {
        if let Some(device) = self.environment.forced_device()?
            && device != DeviceChoice::Auto
        {
            self.make_way_for(device)?;
        }
        // Someone who asks for a start need not sit out the pause after a failed one.
        fs::remove_file(self.endpoint.start_marker()).ok();
        let give_up_at = Instant::now() + LIFECYCLE_TIMEOUT;
        working_status(self.ask(&Request::Status, give_up_at, Some(give_up_at))?)
    }

    /// Stops a daemon that is on another device, unless this device cannot be opened.
    fn make_way_for(&self, device: DeviceChoice) -> Result<()> {
        let is_on_another = match self.health() {
            Health::Running(status) if status.device == Some(device) => return Ok(()),
            Health::Running(status) => !status.loading,
            _ => false,
        };
        Backend::open(device)?;
        if is_on_another {
            self.stop()?;
        }
        Ok(())
    }

    /// Like `start`, but returns only once the daemon can route every note.
    pub fn start_and_wait(&self) -> Result<Status> {
        // A daemon that has failed to load may find its files repaired when it looks again.
        if let Err(error) = self.start()
            && !matches!(
                self.health(),
                Health::Running(Status {
                    failure: Some(_),
                    ..
                })
            )
        {
            return Err(error);
        }
        working_status(self.ask(&Request::Ready, Instant::now() + LIFECYCLE_TIMEOUT, None)?)
    }

    pub fn health(&self) -> Health {
        match self.ask_running(&Request::Status, Instant::now() + STATUS_TIMEOUT) {
            Ok(Response::Status(status)) => Health::Running(status),
            Err(error) if self.is_running() && is_denied(&error) => Health::Denied,
            Err(error) if self.is_running() => Health::Stuck(error),
            _ => Health::Stopped,
        }
    }

    /// Returns once the daemon is gone, with whether there was one. One that will not go is killed.
    pub fn stop(&self) -> Result<bool> {
        if !self.is_running() {
            return Ok(false);
        }
        let timeout = match self.ask_running(&Request::Stop, Instant::now() + STATUS_TIMEOUT) {
            Ok(_) => LIFECYCLE_TIMEOUT,
            Err(error) if is_denied(&error) => bail!(SOCKET_DENIED),
            Err(_) => Duration::ZERO,
        };
        if !self.is_gone_within(timeout) {
            self.endpoint.kill_owner()?;
            ensure!(
                self.is_gone_within(LIFECYCLE_TIMEOUT),
                "the daemon does not stop"
            );
        }
        Ok(true)
    }

    fn is_gone_within(&self, timeout: Duration) -> bool {
        let give_up_at = Instant::now() + timeout;
        while self.is_running() && Instant::now() < give_up_at {
            sleep(POLL_INTERVAL);
        }
        !self.is_running()
    }

    fn run_task(&self, task: Task, give_up_at: Instant) -> Result<Response> {
        self.ask(&Request::Task(task.into()), give_up_at, Some(give_up_at))
    }

    /// Asks once, and starts no daemon.
    fn ask_running(&self, request: &Request, give_up_at: Instant) -> Result<Response> {
        exchange(&self.endpoint.connect()?, request, Some(give_up_at))
    }

    /// Asks until some daemon answers, and starts one if there is none.
    fn ask(
        &self,
        request: &Request,
        connect_by: Instant,
        respond_by: Option<Instant>,
    ) -> Result<Response> {
        loop {
            let error = match self.endpoint.connect() {
                Ok(stream) => match exchange(&stream, request, respond_by) {
                    Ok(Response::Error(message)) => bail!(message),
                    Ok(Response::Leaving) => anyhow!("the last daemon is still leaving"),
                    Ok(response) => return Ok(response),
                    Err(error) if error.is::<serde_json::Error>() => return Err(error),
                    // The daemon may have been exiting just then.
                    Err(error) => error,
                },
                Err(error)
                    if matches!(
                        error.kind(),
                        ErrorKind::NotFound | ErrorKind::ConnectionRefused
                    ) =>
                {
                    if let Some(host) = self.endpoint.other_host() {
                        bail!(
                            "the daemon of this home runs on {host}, and cannot be reached from \
                             here: stop it there, or give this machine its own ONCUE_HOME"
                        );
                    }
                    spawn::start_daemon(self.environment, &self.endpoint)?;
                    anyhow!(
                        "the daemon has not started: see {}",
                        self.endpoint.log().display()
                    )
                }
                Err(error) => {
                    return Err(error).with_context(|| {
                        format!("cannot reach {}", self.endpoint.socket().display())
                    });
                }
            };
            if Instant::now() >= connect_by {
                return Err(error);
            }
            sleep(POLL_INTERVAL);
        }
    }
}

/// Fails if the daemon cannot route.
fn working_status(response: Response) -> Result<Status> {
    match response {
        Response::Status(Status {
            failure: Some(failure),
            ..
        }) => bail!(failure),
        Response::Status(status) => Ok(status),
        _ => bail!(WRONG_RESPONSE),
    }
}

fn is_denied(error: &anyhow::Error) -> bool {
    error.downcast_ref().map(io::Error::kind) == Some(ErrorKind::PermissionDenied)
}

fn exchange(
    stream: &UnixStream,
    request: &Request,
    give_up_at: Option<Instant>,
) -> Result<Response> {
    let timeout = give_up_at.map(|time| {
        time.saturating_duration_since(Instant::now())
            .max(POLL_INTERVAL)
    });
    stream.set_read_timeout(timeout)?;
    stream.set_write_timeout(timeout)?;

    let envelope = Envelope {
        build: Build::own(),
        request: serde_json::to_value(request)?,
    };
    // Passed on as an I/O error, a closed pipe would be taken for stdout's, which is no failure.
    protocol::send(stream, &envelope)
        .map_err(|error| anyhow!("cannot write to the daemon's socket ({error})"))?;
    protocol::receive(stream).context("the daemon does not answer")
}
