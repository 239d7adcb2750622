//! What the binary knows about each model: its origin, its shape, and our adapter for it.

use std::collections::HashMap;
use std::fmt;
use std::sync::LazyLock;

use anyhow::{Result, bail};
use serde::Deserialize;

/// This is raised whenever the weights are rounded in another way.
const ROUNDING: u32 = 1;

/// A model that oncue can run. Each has an entry in `models/manifest.json`, and an adapter.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Model {
    Embedder,
    Judge,
    /// This decides where the small judge is unsure. It is used if its files are there.
    LargeJudge,
}

/// Where a base model is published.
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

/// A model's architecture, with its sizes.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shape {
    Embedder(EmbedderShape),
    Judge(JudgeShape),
}

/// The sizes of a BERT encoder. Its width is `DIMENSIONS`, which the stored vectors have too.
#[derive(Deserialize)]
pub struct EmbedderShape {
    /// The width of one attention head.
    pub head_width: usize,
    pub mlp_width: usize,
    pub layers: usize,
}

/// The sizes of a Llama decoder with classification heads.
#[derive(Deserialize)]
pub struct JudgeShape {
    /// The width of a hidden state, and of a token's queries.
    pub width: usize,
    /// The width of a token's keys, and of its values.
    pub key_width: usize,
    /// The width of one attention head.
    pub head_width: usize,
    pub mlp_width: usize,
    pub rope_theta: f32,
    /// How many of the base model's layers are used.
    pub layers: usize,
    /// The number of layers before each classification head, rising to `layers`. The last head
    /// gives the verdict, and the others can end a hopeless condition early.
    pub head_depths: Vec<usize>,
}

#[derive(Deserialize)]
struct ManifestEntry {
    #[serde(flatten)]
    origin: Origin,
    shape: Shape,
}

static MANIFEST: LazyLock<HashMap<String, ManifestEntry>> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../../models/manifest.json"))
        .expect("the manifest is valid")
});
// These are statics so that the binary holds one copy of each, however the code is inlined.
static EMBEDDER_ADAPTER: &[u8] = include_bytes!("../../../models/adapters/embedder.safetensors");
static JUDGE_ADAPTER: &[u8] = include_bytes!("../../../models/adapters/judge.safetensors");
static LARGE_JUDGE_ADAPTER: &[u8] =
    include_bytes!("../../../models/adapters/large-judge.safetensors");

impl Model {
    pub const ALL: [Self; 3] = [Self::Embedder, Self::Judge, Self::LargeJudge];
    /// Every installation has these.
    pub const REQUIRED: [Self; 2] = [Self::Embedder, Self::Judge];

    pub fn is_required(self) -> bool {
        Self::REQUIRED.contains(&self)
    }

    /// The model's key in the manifest, which also names its folders.
    pub fn name(self) -> &'static str {
        match self {
            Self::Embedder => "embedder",
            Self::Judge => "judge",
            Self::LargeJudge => "large-judge",
        }
    }

    /// Our low-rank changes to the base model, and a judge's heads, as a safetensors file.
    pub fn adapter(self) -> &'static [u8] {
        match self {
            Self::Embedder => EMBEDDER_ADAPTER,
            Self::Judge => JUDGE_ADAPTER,
            Self::LargeJudge => LARGE_JUDGE_ADAPTER,
        }
    }

    /// Returns the adapter's CRC-32, in hexadecimal.
    pub fn adapter_checksum(self) -> &'static str {
        match self {
            Self::Embedder => env!("ADAPTER_CHECKSUM_embedder"),
            Self::Judge => env!("ADAPTER_CHECKSUM_judge"),
            Self::LargeJudge => env!("ADAPTER_CHECKSUM_large-judge"),
        }
    }

    pub fn origin(self) -> &'static Origin {
        &self.entry().origin
    }

    pub fn shape(self) -> &'static Shape {
        &self.entry().shape
    }

    pub fn judge_shape(self) -> Result<&'static JudgeShape> {
        match self.shape() {
            Shape::Judge(shape) => Ok(shape),
            Shape::Embedder(_) => bail!("the {self} is not a judge"),
        }
    }

    pub fn embedder_shape(self) -> Result<&'static EmbedderShape> {
        match self.shape() {
            Shape::Embedder(shape) => Ok(shape),
            Shape::Judge(_) => bail!("the {self} is not an embedder"),
        }
    }

    /// The version changes with all that changes the model's results.
    pub fn version(self) -> String {
        let revision = &self.origin().revision;
        format!("{revision:.8}-{}-{ROUNDING}", self.adapter_checksum())
    }

    pub fn download_bytes(self) -> u64 {
        self.origin().files.iter().map(|file| file.bytes).sum()
    }

    pub fn download_megabytes(self) -> u64 {
        (self.download_bytes() as f64 / 1e6).round() as u64
    }

    fn entry(self) -> &'static ManifestEntry {
        &MANIFEST[self.name()]
    }
}

impl fmt::Display for Model {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(self.name())
    }
}
