//! The process that keeps the models loaded, and its client. Users never have to manage it.

mod board;
mod client;
mod endpoint;
mod engine;
pub mod journal;
mod protocol;
mod queue;
mod server;
mod watch;

pub use client::{Client, Health};
pub use protocol::{Hint, RouteRequest, Status, Step, Verdicts};
pub use server::serve;

pub const JUDGE_SWITCHED_OFF: &str = "judge = false in the settings";
pub const SOCKET_DENIED: &str = "a daemon is running, and this process may not use its socket: try again outside the agent's sandbox";
