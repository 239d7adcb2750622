//! Notes: their files, their projects, and whether they are in force.

pub mod eligibility;
pub mod note;
pub mod project;
pub mod store;
pub mod team;
pub mod topics;
pub mod trigger_cache;
pub mod writer;
