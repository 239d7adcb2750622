//! A conversation in oncue's own types, and what oncue records of it.

pub mod action;
pub mod feedback;
pub mod ledger;
pub mod moment;
pub mod shell;
