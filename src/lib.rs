//! oncue, an offline memory router for coding agents.
//!
//! The command line is the interface. `docs/architecture.md` is the map of these modules.

mod agent;
mod cli;
mod config;
mod daemon;
mod eval;
mod files;
mod hook;
mod infer;
mod ledger;
mod models;
mod moment;
mod note;
mod paths;
mod project;
mod route;
mod store;
mod text;

pub use cli::run;
