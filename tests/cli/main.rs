//! The real binary, with the real models and daemon, each test in a home of its own.

mod daemon;
mod devices;
mod hook;
mod models;
mod notes;
mod routing;
mod support;
