//! Work that commands and MCP tools share, and that needs the daemon or the models.

pub mod backup;
pub mod bundle;
pub mod config;
pub mod cues;
pub mod doctor;
pub mod health;
pub mod inventory;
pub mod mending;
pub mod projects;
pub mod replay;
pub mod review;
pub mod saving;
pub mod search;
pub mod setup;
pub mod status;
pub mod timeline;
