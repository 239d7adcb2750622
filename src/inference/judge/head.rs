//! A classification head, which turns a branch's hidden states into one logit.

use anyhow::{Result, ensure};

use crate::linear::inverse_rms;
use crate::models::JudgeShape;
use crate::weights::Weights;

pub struct ClassificationHead {
    /// The head reads the states that this many layers have made.
    pub depth: usize,
    weights: Vec<f32>,
    bias: f32,
}

impl ClassificationHead {
    pub fn new(shape: &JudgeShape, weights: &Weights, depth: usize) -> Result<Self> {
        let head_weights: Vec<f32> = weights.float(&format!("heads.{depth}.weight"))?.to_vec1()?;
        let biases: Vec<f32> = weights.float(&format!("heads.{depth}.bias"))?.to_vec1()?;
        ensure!(
            head_weights.len() == 2 * shape.width && biases.len() == 1,
            "the head after layer {depth} does not fit a width of {}",
            shape.width
        );

        Ok(Self {
            depth,
            weights: head_weights,
            bias: biases[0],
        })
    }

    /// `pooled` is the result of [`pool`].
    pub fn logit(&self, pooled: &[f32]) -> f32 {
        let terms = pooled.iter().zip(&self.weights);
        terms.map(|(value, weight)| value * weight).sum::<f32>() + self.bias
    }
}

/// Normalises each of a branch's hidden states. Returns the last one, followed by their mean.
pub fn pool(states: &[Vec<f32>], width: usize) -> Vec<f32> {
    let mut pooled = vec![0.0; 2 * width];
    let (last, mean) = pooled.split_at_mut(width);
    for state in states {
        let scale = inverse_rms(state);
        for ((last, mean), value) in last.iter_mut().zip(mean.iter_mut()).zip(state) {
            *last = value * scale;
            *mean += *last / states.len() as f32;
        }
    }
    pooled
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pooling_gives_the_last_and_the_mean_of_the_normalised_states() {
        let states = [vec![1000.0, 1000.0], vec![4000.0, -4000.0]];
        let rounded: Vec<f32> = pool(&states, 2).into_iter().map(f32::round).collect();
        assert_eq!(rounded, [1.0, -1.0, 1.0, 0.0]);
    }
}
