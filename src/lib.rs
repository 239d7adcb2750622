//! oncue, an offline memory router for coding agents.
//!
//! The command line is the interface. `docs/architecture.md` is the map of these modules.

mod agent;
mod bench;
mod cli;
mod config;
mod curate;
mod daemon;
mod doctor;
mod eval;
mod feedback;
mod files;
mod gate;
mod hook;
mod infer;
mod install;
mod journal;
mod ledger;
mod lexical;
mod mcp;
mod models;
mod moment;
mod note;
mod paths;
mod project;
mod route;
mod saving;
mod search;
mod sources;
mod store;
mod team;
mod text;
mod topics;
mod triggers;
mod version;

pub use cli::run;

/// What `benches/` times. It is no interface, and changes without notice.
#[cfg(feature = "benches")]
#[doc(hidden)]
pub mod internals {
    pub use crate::bench::{CONVERSATIONS, NOTES, random_pass};
    pub use crate::config::Config;
    pub use crate::eval::records;
    pub use crate::infer::kernel::{Int8Matrix, Rows};
    pub use crate::infer::{Backend, Kernel, load_embedder, load_judge, use_threads};
    pub use crate::models::Models;
    pub use crate::paths::Paths;
    pub use crate::route::{Router, Scope};
    pub use crate::store::import::parse_jsonl;
}
