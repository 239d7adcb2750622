//! What the binary knows about its two models: where each comes from, and our adapter for it.

use std::collections::HashMap;
use std::fmt;
use std::sync::{LazyLock, OnceLock};

use serde::Deserialize;

/// Raised whenever the prepared files' layout or rounding changes.
const PREPARED_FORMAT: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Model {
    Embedder,
    Judge,
}

#[derive(Deserialize)]
pub struct Origin {
    pub repository: String,
    pub revision: String,
    pub licence: String,
    pub files: Vec<BaseFile>,
}

#[derive(Deserialize)]
pub struct BaseFile {
    pub name: String,
    pub bytes: u64,
    pub sha256: String,
}

static MANIFEST: LazyLock<HashMap<String, Origin>> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../../models/manifest.json"))
        .expect("the manifest is valid")
});
static EMBEDDER_ADAPTER: &[u8] = include_bytes!("../../../models/adapters/embedder.safetensors");
static JUDGE_ADAPTER: &[u8] = include_bytes!("../../../models/adapters/judge.safetensors");

impl Model {
    pub const ALL: [Self; 2] = [Self::Embedder, Self::Judge];

    pub fn name(self) -> &'static str {
        match self {
            Self::Embedder => "embedder",
            Self::Judge => "judge",
        }
    }

    pub fn origin(self) -> &'static Origin {
        &MANIFEST[self.name()]
    }

    pub fn adapter(self) -> &'static [u8] {
        match self {
            Self::Embedder => EMBEDDER_ADAPTER,
            Self::Judge => JUDGE_ADAPTER,
        }
    }

    /// Changes with anything that changes the tuned model's numbers.
    pub fn stamp(self) -> &'static str {
        static STAMPS: [OnceLock<String>; 2] = [OnceLock::new(), OnceLock::new()];
        STAMPS[self as usize].get_or_init(|| {
            format!(
                "{}-{:08x}-{PREPARED_FORMAT}",
                &self.origin().revision[..8],
                crc32fast::hash(self.adapter())
            )
        })
    }

    pub fn download_bytes(self) -> u64 {
        self.origin().files.iter().map(|file| file.bytes).sum()
    }
}

impl fmt::Display for Model {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(self.name())
    }
}
