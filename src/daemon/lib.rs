//! The daemon, which keeps the models loaded between hooks, and its client.
//!
//! Users never have to manage it: the first hook that finds none starts one, and it exits when it
//! is idle. The `server` answers each connection on a thread and puts its work in the
//! `shared_state`. The `engine`, one thread that owns the router, takes it from there.

mod client;
mod endpoint;
mod engine;
mod guarding;
mod loader;
mod protocol;
mod queue;
mod saved_index;
mod server;
mod shared_state;
mod spawn;
mod verdicts;
mod watch;

pub use client::{Client, Health};
pub use protocol::{LargeJudgeStatus, Status};
pub use server::serve;
pub use verdicts::DaemonVerdicts;

pub const JUDGE_SWITCHED_OFF: &str = "judge = false in the settings";
pub const SOCKET_DENIED: &str = "a daemon is running, and this process may not use its socket: \
    try again outside the agent's sandbox";
