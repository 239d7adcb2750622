//! The real binary, with the real models and daemon, each test in a home of its own.

mod agents;
mod bundle;
mod cmr;
mod curation;
mod daemon;
mod devices;
mod explaining;
mod hook;
mod install;
mod layers;
mod models;
mod notes;
mod routing;
mod search;
mod sources;
mod support;
mod team;
