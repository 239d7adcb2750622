//! Tests of the real binary, each in a home of its own.
//!
//! Only the tests in `with_models` have the models, and so a daemon. The others need no download:
//! `cargo test --release -- --skip with_models`.

mod agents;
mod cmr;
mod containment;
mod crashes;
mod cues;
mod curation;
mod docs;
mod explaining;
mod first_notes;
mod formats;
mod guard_wording;
mod guards;
mod hook;
mod install;
mod inventory;
mod layers;
mod learning;
mod limits;
mod mcp;
mod mending;
mod models;
mod moving_house;
mod notes;
mod patterns;
mod plugins;
mod random_play;
mod recorded;
mod repeats;
mod repositories;
mod rewinds;
mod scopes;
mod secrets;
mod sources;
mod support;
mod team;
mod terminal;
mod with_models;
