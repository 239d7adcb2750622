//! The regressions that read the user's words, as `models/recipe/lessons.py` has fitted them.

use std::sync::LazyLock;

use serde::Deserialize;

pub const JSON: &str = include_str!("../../models/lessons.json");

pub static FITTED: LazyLock<Fitted> =
    LazyLock::new(|| serde_json::from_str(JSON).expect("the built-in regressions are valid"));

/// Each limit is in log-odds.
#[derive(Deserialize)]
pub struct Fitted {
    /// These read a statement's vector alone.
    pub by_embedder: Heads,
    /// These read its vector, and then the judge's hidden state.
    pub by_judge: Heads,
    /// The judge reads only a statement to which the embedder gives this much.
    pub least_to_judge: f32,
    pub least_to_propose: f32,
    pub least_to_nudge: f32,
    /// This reads the cosine of two statements, and the share of words that they have in common.
    pub likeness: Regression,
    /// This reads their likeness, and then the judge's hidden state.
    pub sameness: Regression,
    /// The judge reads only a pair that is this alike.
    pub least_likeness: f32,
    pub least_sameness: f32,
}

#[derive(Deserialize)]
pub struct Heads {
    pub lesson: Regression,
    pub lasting: Regression,
    pub preference: Regression,
}

/// A logistic regression: its weights, and last its bias.
#[derive(Deserialize)]
pub struct Regression(Vec<f32>);

impl Regression {
    pub fn log_odds(&self, features: &[f32]) -> f32 {
        let inputs = features.iter().chain(&[1.0]);
        let terms = self.0.iter().zip(inputs);
        terms.map(|(weight, input)| weight * input).sum()
    }
}
