//! The real binary, with the real models and daemon, each test in a home of its own.

mod agents;
mod bundle;
mod cmr;
mod containment;
mod crashes;
mod curation;
mod daemon;
mod devices;
mod docs;
mod explaining;
mod formats;
mod hook;
mod install;
mod layers;
mod limits;
mod models;
mod notes;
mod odd_text;
mod routing;
#[cfg(target_os = "linux")]
mod sandbox;
mod search;
mod sources;
mod support;
mod team;
mod terminal;
