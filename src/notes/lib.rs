//! Notes: their files, their projects, whether they are in force, and how they change.
//!
//! [`store::Store`] reads notes, and [`writer::Writer`] alone changes them. [`upkeep`] and [`team`]
//! have the rules of each kind of change.

pub mod clauses;
pub mod eligibility;
pub mod history;
pub mod note;
pub mod project;
pub mod repository;
pub mod secrets;
pub mod store;
pub mod team;
#[cfg(test)]
mod testing;
pub mod topics;
pub mod trigger_cache;
pub mod upkeep;
pub mod writer;
