//! A conversation in oncue's own types, which are the same for every agent, and what oncue
//! records of it.
//!
//! An [`event::Event`] is one run of a hook. A [`moment::Moment`] is an event with its recent
//! context, cut down to what the models read. The [`ledger`] says what a conversation already
//! holds, and the [`journal`] says why each note did or did not go out.

pub mod action;
pub mod activity;
pub mod event;
pub mod feedback;
pub mod journal;
pub mod ledger;
pub mod moment;
pub mod outcome;
mod packages;
mod pasted;
pub mod pieces;
pub mod shell;
pub mod statements;
mod telling_lines;
