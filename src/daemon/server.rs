//! The daemon's front: it takes the socket, and answers each connection on a thread.

use std::os::unix::net::UnixStream;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use anyhow::{Result, bail};

use super::board::{SharedState, State};
use super::endpoint::Endpoint;
use super::engine::Engine;
use super::protocol::{self, Ask, Build, Reply, Request, Status, Verdicts};
use oncue_base::files;
use oncue_base::paths::Paths;
use oncue_base::settings::{Settings, forced_device};
use oncue_conversation::ledger;
use oncue_inference::Backend;

const CLIENT_PATIENCE: Duration = Duration::from_secs(5);
const REMEMBERED_MOMENTS: usize = 256;
const FOR_EVER: Duration = Duration::from_secs(u32::MAX as u64);

/// Runs the daemon in this process, until it is stopped or idle.
pub fn serve(paths: &Paths) -> Result<()> {
    forced_device()?.map(Backend::open).transpose()?;
    let endpoint = Endpoint::of(paths);
    let Some((lock, listener)) = endpoint.claim()? else {
        bail!("a daemon is already running for {}", paths.home.display())
    };
    // A panic's message can quote the text that it was working on, and the log must hold none.
    std::panic::set_hook(Box::new(|panic| {
        eprintln!(
            "panic at {}",
            panic
                .location()
                .map(ToString::to_string)
                .unwrap_or_default()
        )
    }));
    let config = Settings::load(&paths.config()).unwrap_or_default();
    let threads = oncue_inference::use_threads(config.threads);
    let board = Arc::new(SharedState::default());
    board.lock().status = Status {
        pid: std::process::id(),
        loading: true,
        threads,
        ..Status::default()
    };
    let (shared, build) = (board.clone(), Build::own());
    // Events are queued from here on, while the models are still loading.
    thread::spawn(move || {
        for stream in listener.incoming() {
            let board = shared.clone();
            if stream
                .and_then(|stream| {
                    thread::Builder::new().spawn(move || converse(&stream, &board, build))
                })
                .is_err()
            {
                thread::sleep(Duration::from_millis(20));
            }
        }
    });
    let own_paths = paths.clone();
    thread::spawn(move || tidy(&own_paths));
    Engine::new(paths, config, board).run();
    if endpoint.owner() == Some(std::process::id().cast_signed()) {
        std::fs::remove_file(endpoint.socket()).ok();
    }
    // The lock lasts until the process is gone, which is what `daemon stop` waits for.
    std::mem::forget(lock);
    Ok(())
}

fn tidy(paths: &Paths) {
    ledger::prune(paths);
    let folders = [
        paths.notes(),
        paths.forgotten(),
        paths.feedback(),
        paths.sources(),
        paths.cache(),
    ];
    folders
        .iter()
        .for_each(|folder| files::remove_old_drafts(folder));
}

fn converse(stream: &UnixStream, board: &SharedState, build: Build) -> Result<()> {
    stream.set_read_timeout(Some(CLIENT_PATIENCE))?;
    stream.set_write_timeout(Some(CLIENT_PATIENCE))?;
    let request: Request = match protocol::receive(stream) {
        Ok(request) => request,
        Err(error) => {
            return protocol::send(
                stream,
                &Reply::Error(format!("the daemon cannot read the request: {error}")),
            );
        }
    };
    let reply = match serde_json::from_value(request.ask) {
        Ok(Ask::Stop) => Reply::Done,
        _ if request.build > build => Reply::Leaving,
        Ok(ask) => return protocol::send(stream, &answer(ask, board)),
        Err(_) => {
            return protocol::send(
                stream,
                &Reply::Error("a newer oncue's daemon is running: upgrade this one".into()),
            );
        }
    };
    let sent = protocol::send(stream, &reply);
    answer(Ask::Stop, board);
    sent
}

fn answer(ask: Ask, board: &SharedState) -> Reply {
    match ask {
        Ask::Route(visit) => {
            let (conversation, wait_ms) = (visit.conversation, visit.wait_ms);
            if let Some(recent) = visit.event.zip(visit.moment.clone()) {
                let moments = &mut board.lock().moments;
                moments.truncate(REMEMBERED_MOMENTS - 1);
                moments.push_front(recent);
            }
            if board
                .update(|state| (!state.stopping).then(|| state.queue.submit(*visit)))
                .is_none()
            {
                return Reply::Leaving;
            }
            let Some(wait) = wait_ms.map(Duration::from_millis) else {
                return Reply::Verdicts(Verdicts::default());
            };
            let mut state = board.wait(wait, |state| state.queue.is_settled(conversation));
            match &state.status.failure {
                Some(failure) => Reply::Error(failure.clone()),
                None => Reply::Verdicts(Verdicts {
                    is_late: !state.queue.is_settled(conversation),
                    hints: state.queue.collect(conversation),
                }),
            }
        }
        Ask::Moment(event) => Reply::Moment(
            board
                .lock()
                .moments
                .iter()
                .find(|(id, _)| *id == event)
                .map(|(_, moment)| moment.clone().into()),
        ),
        Ask::Question(question) => {
            let (sender, reply) = mpsc::channel();
            board.update(|state| state.questions.push_back((*question, sender)));
            reply.recv().unwrap_or(Reply::Leaving)
        }
        Ask::Reset(conversation) => {
            board.update(|state| state.queue.reset(conversation));
            Reply::Done
        }
        Ask::Status => Reply::Status(board.lock().status.clone()),
        Ask::Ready => {
            let ticket = board.update(|state| {
                state.rescans_asked += 1;
                state.rescans_asked
            });
            let is_ready =
                |state: &State| state.rescans_done >= ticket && state.status.backlog == 0;
            Reply::Status(board.wait(FOR_EVER, is_ready).status.clone())
        }
        Ask::Stop => {
            board.update(|state| state.stopping = true);
            Reply::Done
        }
    }
}
