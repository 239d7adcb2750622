//! The daemon's front: it takes the socket, and answers each connection on a thread.

use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use anyhow::{Result, bail};
use oncue_base::environment::Environment;
use oncue_base::files;
use oncue_base::paths::Paths;
use oncue_base::settings::DeviceChoice;
use oncue_conversation::ledger;
use oncue_inference::Backend;
use oncue_pipeline::Verdicts;

use crate::endpoint::Endpoint;
use crate::engine::Engine;
use crate::guarding;
use crate::protocol::{
    self, Build, Envelope, LargeJudgeStatus, Request, Response, RouteRequest, Status,
};
use crate::shared_state::{SharedState, State};

const CLIENT_TIMEOUT: Duration = Duration::from_secs(5);
const FOR_EVER: Duration = Duration::from_secs(u32::MAX as u64);

/// Runs the daemon in this process, until it is stopped or idle.
pub fn serve(environment: &Environment) -> Result<()> {
    if let Some(device) = environment.forced_device()?
        && device != DeviceChoice::Auto
    {
        Backend::open(device)?;
    }
    let paths = environment.paths.clone();
    let endpoint = Endpoint::of(&paths);
    let Some((lock, listener)) = endpoint.claim()? else {
        bail!("a daemon is already running for {}", paths.home.display());
    };
    // A panic's message can quote the text that it was working on, and the log must hold none.
    std::panic::set_hook(Box::new(|panic| {
        eprintln!(
            "panic at {}",
            panic
                .location()
                .map(ToString::to_string)
                .unwrap_or_default()
        );
    }));

    let settings = environment
        .settings()
        .unwrap_or_else(|_| environment.default_settings());
    let threads = oncue_inference::use_threads(settings.threads);
    let shared = Arc::new(SharedState::default());
    shared.lock().status = Status {
        pid: std::process::id(),
        loading: true,
        threads,
        ..Status::default()
    };

    // Events are queued from here on, while the models are still loading.
    let build = Build::own();
    let for_connections = shared.clone();
    thread::spawn(move || accept(&listener, &for_connections, build));
    thread::spawn(move || remove_old_files(&paths));
    Engine::new(environment, settings, shared).run();

    if endpoint.is_claimed_by_this_process() {
        std::fs::remove_file(endpoint.socket()).ok();
    }
    // The lock lasts until the process is gone, which is what `daemon stop` waits for.
    std::mem::forget(lock);
    Ok(())
}

fn remove_old_files(paths: &Paths) {
    ledger::prune(paths);
    for folder in [
        paths.notes(),
        paths.forgotten(),
        paths.feedback(),
        paths.sources(),
        paths.cache(),
    ] {
        files::remove_old_drafts(&folder);
    }
}

fn accept(listener: &UnixListener, shared: &Arc<SharedState>, build: Build) {
    for stream in listener.incoming() {
        let shared = shared.clone();
        let started = stream.and_then(|stream| {
            thread::Builder::new().spawn(move || converse(&stream, &shared, build))
        });
        // The process is out of descriptors or threads, which other connections will soon free.
        if started.is_err() {
            thread::sleep(Duration::from_millis(20));
        }
    }
}

fn converse(stream: &UnixStream, shared: &SharedState, build: Build) -> Result<()> {
    stream.set_read_timeout(Some(CLIENT_TIMEOUT))?;
    stream.set_write_timeout(Some(CLIENT_TIMEOUT))?;
    let fail = |message: String| protocol::send(stream, &Response::Error(message));
    // The response goes first, since the process may end as soon as it is stopping.
    let stop_after = |response: Response| {
        let sent = protocol::send(stream, &response);
        respond(Request::Stop, shared);
        sent
    };

    let envelope: Envelope = match protocol::receive(stream) {
        Ok(envelope) => envelope,
        Err(error) => return fail(format!("the daemon cannot read the request: {error}")),
    };
    match serde_json::from_value(envelope.request) {
        Ok(Request::Stop) => stop_after(Response::Done),
        _ if envelope.build > build => stop_after(Response::Leaving),
        Ok(request) => protocol::send(stream, &respond(request, shared)),
        Err(_) => fail("a newer oncue's daemon is running: upgrade this one".to_owned()),
    }
}

fn respond(request: Request, shared: &SharedState) -> Response {
    match request {
        Request::Route(request) => route(*request, shared),
        Request::Guard(request) => guarding::respond(*request, shared),
        Request::Moment(event) => {
            let state = shared.lock();
            let found = state.recent_moments.iter().find(|(id, _)| *id == event);
            Response::Moment(found.map(|(_, moment)| moment.clone().into()))
        }
        Request::Task(task) => {
            let (sender, response) = mpsc::channel();
            shared.update(|state| state.tasks.push_back((*task, sender)));
            response.recv().unwrap_or(Response::Leaving)
        }
        Request::Reset(conversation) => {
            shared.update(|state| state.queue.reset(conversation));
            Response::Done
        }
        Request::Status => Response::Status(shared.lock().status.clone()),
        Request::Ready => {
            let rescan = shared.update(|state| {
                state.rescans_asked += 1;
                state.rescans_asked
            });
            let is_ready = |state: &State| {
                state.rescans_done >= rescan
                    && state.status.backlog == 0
                    && state.status.large_judge != LargeJudgeStatus::Loading
            };
            Response::Status(shared.wait(FOR_EVER, is_ready).status.clone())
        }
        Request::Stop => {
            shared.update(|state| state.is_stopping = true);
            Response::Done
        }
    }
}

/// Queues the request's moment, and waits for the conversation's verdicts if the client does.
fn route(
    RouteRequest {
        request,
        event,
        wait_ms,
    }: RouteRequest,
    shared: &SharedState,
) -> Response {
    let conversation = request.conversation;
    let is_queued = shared.update(|state| {
        if state.is_stopping {
            return false;
        }
        if let Some(query) = &request.query {
            state.remember(event, &query.moment);
        }
        state.queue.submit(request, event);
        true
    });
    if !is_queued {
        return Response::Leaving;
    }
    let Some(wait) = wait_ms.map(Duration::from_millis) else {
        return Response::Verdicts(Verdicts::default());
    };

    let mut state = shared.wait(wait, |state| state.queue.is_ready(conversation));
    if let Some(failure) = &state.status.failure {
        return Response::Error(failure.clone());
    }
    let is_late = !state.queue.is_ready(conversation);
    Response::Verdicts(Verdicts {
        hints: state.queue.collect(conversation),
        is_late,
        is_settled: state.queue.is_settled(conversation),
    })
}
