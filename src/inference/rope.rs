//! Rotary position embeddings (RoPE), which rotate each query and key by its token's position.

use candle_core::{Device, Result, Tensor};

use crate::backend::Backend;
use crate::host;
use crate::models::JudgeShape;

pub struct Rope {
    shape: &'static JudgeShape,
    angles: Angles,
}

/// The cosines and sines have a column for each pair of a head's values.
enum Angles {
    /// There is a row for each token.
    Floats { cos: Vec<f32>, sin: Vec<f32> },
    /// A token's queries, keys and values are cut into groups that are as wide as its keys, and
    /// there is a row for each group. The last group is the values, which turn by an angle of zero.
    /// One operation can so rotate the projection's output, with no copy before or after it.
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

        let (sin, cos): (Vec<f32>, Vec<f32>) = radians.into_iter().map(f32::sin_cos).unzip();
        let angles = match backend {
            Backend::Int8(_) => Angles::Floats { cos, sin },
            Backend::Candle(device) => Angles::Tensors {
                cos: rows_for_groups(&cos, 1.0, shape, device.raw())?,
                sin: rows_for_groups(&sin, 0.0, shape, device.raw())?,
            },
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
                let key_heads = self.shape.key_width / head_width;
                let groups = qkv.reshape((1, (), key_heads, head_width))?;
                candle_nn::rotary_emb::rope_thd(&groups, cos, sin)?.reshape(qkv.shape())
            }
        }
    }
}

/// Repeats each token's row for its queries and keys, and adds a row of `for_values`.
fn rows_for_groups(
    token_rows: &[f32],
    for_values: f32,
    shape: &JudgeShape,
    device: &Device,
) -> Result<Tensor> {
    let columns = shape.head_width / 2;
    let rotated_groups = shape.width / shape.key_width + 1;

    let mut rows = Vec::with_capacity(token_rows.len() * (rotated_groups + 1));
    for row in token_rows.chunks(columns) {
        for _ in 0..rotated_groups {
            rows.extend_from_slice(row);
        }
        rows.resize(rows.len() + columns, for_values);
    }
    Tensor::from_vec(rows, ((), columns), device)
}

/// Rotates each value in the first half of a head together with its partner in the second half.
fn rotate(lows: &mut [f32], highs: &mut [f32], cos: &[f32], sin: &[f32]) {
    let pairs = lows.iter_mut().zip(highs);
    for ((low, high), (cos, sin)) in pairs.zip(cos.iter().zip(sin)) {
        (*low, *high) = (*low * cos - *high * sin, *low * sin + *high * cos);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::models::Model;

    #[test]
    fn both_backends_rotate_alike_in_the_shape_of_each_judge() -> anyhow::Result<()> {
        const POSITIONS: [usize; 4] = [0, 7, 300, 7];

        for model in [Model::Judge, Model::LargeJudge] {
            let shape = model.judge_shape()?;
            let rotated = |backend| {
                let mut random = fastrand::Rng::with_seed(0);
                let length = POSITIONS.len() * (shape.width + 2 * shape.key_width);
                let values = (0..length).map(|_| random.f32()).collect();
                let qkv = Tensor::from_vec(values, (POSITIONS.len(), ()), &Device::Cpu)?;
                Rope::new(&backend, shape, &POSITIONS)?.apply(qkv)
            };

            let difference = (rotated(Backend::cpu())? - rotated(Backend::candle_on_cpu())?)?;
            let error = difference.abs()?.max_all()?.to_scalar::<f32>()?;
            assert!(error < 1e-6, "{error} for the {model}");
        }
        Ok(())
    }
}
