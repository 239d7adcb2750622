//! Mending a miss: finding a past event, saying what would have changed its outcome, and teaching.

mod events;
mod remedy;
mod scope;
mod steps;
pub mod teaching;
mod trigger;

pub use events::{EventChoice, EventText, PastEvent, texts_of};
pub use remedy::{Case, Standing};
pub use steps::{Remedy, command_line};
