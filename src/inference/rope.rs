//! Rotary position embeddings (RoPE), which rotate each query and key by its token's position.

use candle_core::{Result, Tensor};

use crate::backend::Backend;
use crate::host;
use crate::models::JudgeShape;

pub struct Rope {
    shape: &'static JudgeShape,
    angles: Angles,
}

/// The cosines and sines have a row for each token, and a column for each pair of a head's values.
enum Angles {
    Floats { cos: Vec<f32>, sin: Vec<f32> },
    Tensors { cos: Tensor, sin: Tensor },
}

impl Rope {
    pub fn new(backend: &Backend, shape: &'static JudgeShape, positions: &[usize]) -> Result<Self> {
        let frequency = |n: usize| shape.rope_theta.powf(-(n as f32) / shape.head_width as f32);
        let frequencies: Vec<f32> = (0..shape.head_width).step_by(2).map(frequency).collect();
        let mut radians = Vec::with_capacity(positions.len() * frequencies.len());
        for &position in positions {
            radians.extend(frequencies.iter().map(|each| position as f32 * each));
        }

        let angles = match backend {
            Backend::Int8(_) => {
                let (sin, cos) = radians.into_iter().map(f32::sin_cos).unzip();
                Angles::Floats { cos, sin }
            }
            Backend::Candle(device) => {
                let dimensions = (positions.len(), frequencies.len());
                let radians = Tensor::from_vec(radians, dimensions, device.raw())?;
                Angles::Tensors {
                    cos: radians.cos()?,
                    sin: radians.sin()?,
                }
            }
        };
        Ok(Self { shape, angles })
    }

    /// Rotates each row's queries and keys, and leaves the values after them alone.
    pub fn apply(&self, qkv: Tensor) -> Result<Tensor> {
        let head_width = self.shape.head_width;
        let rotated_width = self.shape.width + self.shape.key_width;

        match &self.angles {
            Angles::Floats { cos, sin } => host::update_rows(qkv, |token, row| {
                let first = token * head_width / 2;
                for head in row[..rotated_width].chunks_exact_mut(head_width) {
                    let (lows, highs) = head.split_at_mut(head_width / 2);
                    rotate(lows, highs, &cos[first..], &sin[first..]);
                }
            }),
            Angles::Tensors { cos, sin } => {
                let tokens = qkv.dim(0)?;
                let heads = qkv.narrow(1, 0, rotated_width)?.contiguous()?;
                let heads = heads.reshape((1, tokens, (), head_width))?;
                let rotated = candle_nn::rotary_emb::rope_thd(&heads, cos, sin)?;
                let values = qkv.narrow(1, rotated_width, self.shape.key_width)?;
                Tensor::cat(&[rotated.reshape((tokens, ()))?, values.contiguous()?], 1)
            }
        }
    }
}

/// Rotates each value in the first half of a head together with its partner in the second half.
fn rotate(lows: &mut [f32], highs: &mut [f32], cos: &[f32], sin: &[f32]) {
    let pairs = lows.iter_mut().zip(highs);
    for ((low, high), (cos, sin)) in pairs.zip(cos.iter().zip(sin)) {
        (*low, *high) = (*low * cos - *high * sin, *low * sin + *high * cos);
    }
}
