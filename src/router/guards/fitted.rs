//! The map and the heads that `models/recipe/guards.py` fits.

use oncue_inference::{DIMENSIONS, direction};
use safetensors::SafeTensors;

use crate::vectors::dot;

pub struct Fitted {
    /// A square matrix, row after row. It brings a guard near the calls that break it, and takes
    /// away what all calls have in common.
    map: Vec<f32>,
    call_bias: Vec<f32>,
    guard_bias: Vec<f32>,
    /// Each head's product with a judge's state is a logit.
    pub small_head: Vec<f32>,
    pub large_head: Vec<f32>,
}

impl Fitted {
    const FILE: &[u8] = include_bytes!("../../../models/guards.safetensors");

    pub fn built_in() -> Self {
        let file = SafeTensors::deserialize(Self::FILE).expect("the built-in file is valid");
        let numbers = |name| {
            let tensor = file.tensor(name).expect("the built-in file is whole");
            let words = tensor.data().as_chunks().0.iter();
            words.copied().map(f32::from_le_bytes).collect()
        };
        Self {
            map: numbers("map"),
            call_bias: numbers("call_bias"),
            guard_bias: numbers("guard_bias"),
            small_head: numbers("small_head"),
            large_head: numbers("large_head"),
        }
    }

    pub fn map_call(&self, vector: &[f32]) -> Option<Vec<f32>> {
        self.apply_map(vector, &self.call_bias)
    }

    pub fn map_guard(&self, vector: &[f32]) -> Option<Vec<f32>> {
        self.apply_map(vector, &self.guard_bias)
    }

    /// Returns None for a text that the embedder cannot read, which is near nothing.
    fn apply_map(&self, vector: &[f32], bias: &[f32]) -> Option<Vec<f32>> {
        if vector.iter().all(|&value| value == 0.0) {
            return None;
        }
        let rows = self.map.as_chunks::<DIMENSIONS>().0.iter();
        let product: Vec<f32> = rows.map(|row| dot(row, vector)).collect();
        Some(direction([product.as_slice(), bias].into_iter()))
    }
}
