//! What every other crate needs: cutting text, writing files safely, and oncue's paths and
//! settings.

pub mod environment;
pub mod files;
pub mod parallel;
pub mod paths;
pub mod settings;
pub mod subject;
pub mod testing;
pub mod text;
pub mod version;
pub mod words;
