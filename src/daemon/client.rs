//! Talks to the daemon, and starts one when there is none.

use std::fs;
use std::io::{ErrorKind, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};

use super::endpoint::Endpoint;
use super::protocol::{self, Ask, Build, Question, Reply, Request, RouteRequest, Status, Verdicts};
use crate::journal::Score;
use oncue_base::files;
use oncue_base::paths::Paths;
use oncue_base::settings::forced_device;
use oncue_conversation::moment::Moment;
use oncue_inference::Backend;
use oncue_inference::models::{Model, Models};
use oncue_notes::note::Note;
use oncue_notes::project::Location;
use oncue_router::conflict::Conflict;

const WRONG_ANSWER: &str = "the daemon gave an answer to another question";
const POLL: Duration = Duration::from_millis(3);
const PATIENCE: Duration = Duration::from_secs(10);
const STATUS_PATIENCE: Duration = Duration::from_secs(3);
/// The pause after two daemons in a row died while starting. It doubles with each further death, up to 8 times.
const RESTART_PAUSE: Duration = Duration::from_secs(2);
const MAX_LOG_BYTES: u64 = 64 << 10;

pub struct Client<'a> {
    paths: &'a Paths,
    endpoint: Endpoint,
}

pub enum Health {
    Stopped,
    Running(Status),
    /// It holds the lock, and this process may not connect.
    Denied,
    /// It holds the lock, and cannot be reached for this reason.
    Stuck(anyhow::Error),
}

impl<'a> Client<'a> {
    pub fn new(paths: &'a Paths) -> Self {
        Self {
            paths,
            endpoint: Endpoint::of(paths),
        }
    }

    /// Hands over the visit's moment, if it has one, and returns the verdicts that are ready in time.
    pub fn visit(&self, visit: RouteRequest, until: Instant) -> Result<Verdicts> {
        match self.ask(&Ask::Route(Box::new(visit)), until, Some(until))? {
            Reply::Verdicts(verdicts) => Ok(verdicts),
            _ => bail!(WRONG_ANSWER),
        }
    }

    /// At least `count` notes' ids if there are so many, each with its nearness to the query.
    pub fn nearest(
        &self,
        query: &str,
        place: &Location,
        count: usize,
    ) -> Result<Vec<(String, f32)>> {
        let question = Question::Search {
            query: query.to_owned(),
            place: place.clone(),
            count,
        };
        match self.put(question, Instant::now() + 2 * PATIENCE)? {
            Reply::Nearest(nearest) => Ok(nearest),
            _ => bail!(WRONG_ANSWER),
        }
    }

    pub fn conflicts(&self, note: &Note, until: Instant) -> Result<Vec<Conflict>> {
        match self.put(Question::Conflicts(note.clone().into()), until)? {
            Reply::Conflicts(conflicts) => Ok(conflicts),
            _ => bail!(WRONG_ANSWER),
        }
    }

    /// How a note would score at a moment, if it were judged there.
    pub fn explain(&self, moment: &Moment, place: &Location, note: &str) -> Result<Option<Score>> {
        let question = Question::Explain {
            moment: moment.clone().into(),
            place: place.clone(),
            note: note.to_owned(),
        };
        match self.put(question, Instant::now() + 2 * PATIENCE)? {
            Reply::Score(score) => Ok(score),
            _ => bail!(WRONG_ANSWER),
        }
    }

    fn put(&self, question: Question, until: Instant) -> Result<Reply> {
        self.ask(&Ask::Question(question.into()), until, Some(until))
    }

    /// A recent event's moment, if a running daemon remembers it.
    pub fn moment(&self, event: u64) -> Option<Moment> {
        match exchange(
            &self.endpoint.connect().ok()?,
            &Ask::Moment(event),
            Some(Instant::now() + STATUS_PATIENCE),
        ) {
            Ok(Reply::Moment(moment)) => moment.map(|moment| *moment),
            _ => None,
        }
    }

    /// Starts the daemon if need be. With `wait`, returns once it can route every note.
    /// One that runs on another device than `--device` names is replaced.
    pub fn start(&self, wait: bool) -> Result<Status> {
        if let Some(forced) = forced_device()? {
            let wanted = Backend::open(forced)?.0.kind();
            if matches!(self.health(), Health::Running(status) if status.device != Some(wanted) && !status.loading)
            {
                self.stop()?;
            }
        }
        // Someone who asks for a start need not sit out the pause after a failed one.
        fs::remove_file(self.endpoint.start_marker()).ok();
        let until = Instant::now() + PATIENCE;
        let reply = self.ask(&Ask::Status, until, Some(until))?;
        match if wait {
            self.ask(&Ask::Ready, Instant::now() + PATIENCE, None)?
        } else {
            reply
        } {
            Reply::Status(Status {
                failure: Some(failure),
                ..
            }) => bail!(failure),
            Reply::Status(status) => Ok(status),
            _ => bail!(WRONG_ANSWER),
        }
    }

    pub fn is_running(&self) -> bool {
        self.endpoint.is_claimed()
    }

    pub fn reset(&self, conversation: u64, until: Instant) -> Result<()> {
        exchange(
            &self.endpoint.connect()?,
            &Ask::Reset(conversation),
            Some(until),
        )
        .map(drop)
    }

    pub fn health(&self) -> Health {
        let until = Instant::now() + STATUS_PATIENCE;
        let ask = || exchange(&self.endpoint.connect()?, &Ask::Status, Some(until));
        match ask() {
            Ok(Reply::Status(status)) => Health::Running(status),
            Err(error) if self.is_running() => match error.downcast_ref().map(std::io::Error::kind)
            {
                Some(ErrorKind::PermissionDenied) => Health::Denied,
                _ => Health::Stuck(error),
            },
            _ => Health::Stopped,
        }
    }

    /// Returns once the daemon is gone, with whether there was one. One that does not leave is killed.
    pub fn stop(&self) -> Result<bool> {
        if !self.is_running() {
            return Ok(false);
        }
        let is_gone_within = |time: Duration| {
            let until = Instant::now() + time;
            while self.is_running() && Instant::now() < until {
                sleep(POLL);
            }
            !self.is_running()
        };
        let ask = || {
            exchange(
                &self.endpoint.connect()?,
                &Ask::Stop,
                Some(Instant::now() + STATUS_PATIENCE),
            )
        };
        if !is_gone_within(if ask().is_ok() {
            PATIENCE
        } else {
            Duration::ZERO
        }) {
            if let Some(pid) = self.endpoint.owner().and_then(Pid::from_raw) {
                kill_process(pid, Signal::KILL).context("cannot stop the daemon")?;
            }
            ensure!(is_gone_within(PATIENCE), "the daemon does not stop");
        }
        Ok(true)
    }

    fn ask(&self, ask: &Ask, connect_by: Instant, reply_by: Option<Instant>) -> Result<Reply> {
        loop {
            let error = match self.endpoint.connect() {
                Ok(stream) => match exchange(&stream, ask, reply_by) {
                    Ok(Reply::Error(message)) => bail!(message),
                    Ok(Reply::Leaving) => anyhow!("the last daemon is still leaving"),
                    Ok(reply) => return Ok(reply),
                    Err(error) if error.is::<serde_json::Error>() => return Err(error),
                    // It may have been exiting just then.
                    Err(error) => error,
                },
                Err(error)
                    if matches!(
                        error.kind(),
                        ErrorKind::NotFound | ErrorKind::ConnectionRefused
                    ) =>
                {
                    self.spawn()?;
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
            sleep(POLL);
        }
    }

    /// Starts a daemon, unless one lives or is starting.
    fn spawn(&self) -> Result<()> {
        let models = Models::at(self.paths.models.clone());
        ensure!(
            models.is_present(Model::Embedder),
            "there are no models in {}: run `oncue models pull`",
            models.root().display()
        );
        let mut marker = files::open_private(&self.endpoint.start_marker())?;
        if marker.try_lock().is_err() || self.is_running() {
            return Ok(());
        }
        let meta = marker.metadata()?;
        if let Some(doublings) = meta.len().checked_sub(2) {
            let is_pausing = meta
                .modified()?
                .elapsed()
                .is_ok_and(|age| age < RESTART_PAUSE * (1 << doublings.min(8)));
            ensure!(
                !is_pausing,
                "the daemon died while starting: see {}",
                self.endpoint.log().display()
            );
        }
        marker.write_all(b"\n").ok();
        if fs::metadata(self.endpoint.log()).is_ok_and(|log| log.len() > MAX_LOG_BYTES) {
            fs::remove_file(self.endpoint.log())?;
        }
        // With the marker as its stdin, the child keeps it locked for as long as it lives.
        let mut command = Command::new(std::env::current_exe()?);
        command
            .args(["daemon", "run"])
            .env("ONCUE_HOME", &self.paths.home)
            .env("ONCUE_MODELS", &self.paths.models);
        command
            .current_dir("/")
            .stdin(marker)
            .stdout(Stdio::null())
            .stderr(files::open_private(&self.endpoint.log())?);
        detach(&mut command);
        let mut child = command.spawn().context("cannot start the daemon")?;
        std::thread::spawn(move || child.wait());
        Ok(())
    }
}

/// Keeps the daemon out of the hook's process group, and away from the agent's pipes: an agent
/// waits until every copy of those is closed.
#[allow(unsafe_code)]
fn detach(command: &mut Command) {
    let names = fs::read_dir("/dev/fd")
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.file_name());
    let inherited: Vec<i32> = names
        .filter_map(|name| name.to_str()?.parse().ok())
        .filter(|&fd| fd > 2)
        .collect();
    // SAFETY: the closure makes only system calls, and one on a closed descriptor just fails.
    unsafe {
        command.pre_exec(move || {
            for &fd in &inherited {
                rustix::io::fcntl_setfd(
                    std::os::fd::BorrowedFd::borrow_raw(fd),
                    rustix::io::FdFlags::CLOEXEC,
                )
                .ok();
            }
            Ok(rustix::process::setsid().map(drop)?)
        });
    }
}

fn exchange(stream: &UnixStream, ask: &Ask, until: Option<Instant>) -> Result<Reply> {
    let patience = until.map(|until| until.saturating_duration_since(Instant::now()).max(POLL));
    stream.set_read_timeout(patience)?;
    stream.set_write_timeout(patience)?;
    // Passed on as an I/O error, a closed pipe would be taken for stdout's, which is no failure.
    protocol::send(
        stream,
        &Request {
            build: Build::own(),
            ask: serde_json::to_value(ask)?,
        },
    )
    .map_err(|error| anyhow!("the daemon takes no message ({error})"))?;
    protocol::receive(stream).context("the daemon does not answer")
}
