//! `oncue bench`: the judge's speed on each int8 kernel that this CPU has, beside candle's f32.

use std::time::Instant;

use anyhow::Result;
use serde_json::json;

use super::output;
use crate::config::Config;
use crate::infer::{self, Kernel};
use crate::models::{Model, Models};
use crate::paths::Paths;

/// A pass of 256 tokens, shaped like a real event: a moment and six conditions.
const TRUNK: usize = 196;
const BRANCHES: (usize, usize) = (6, 10);
const TOKENS: usize = TRUNK + BRANCHES.0 * BRANCHES.1;
const ROUNDS: usize = 7;

#[derive(clap::Args)]
pub struct Bench {
    /// Print a JSON object
    #[arg(long)]
    json: bool,
}

impl Bench {
    pub fn run(self, paths: &Paths) -> Result<()> {
        let threads = infer::use_threads(Config::load(&paths.config())?.threads);
        let models = Models::at(paths.models.clone());
        let mut judges = Vec::new();
        for kernel in Kernel::available() {
            judges.push((kernel.name(), infer::load_judge(&models, kernel)?, Vec::new()));
        }
        if models.has_base(Model::Judge) {
            judges.push(("candle-f32".to_owned(), infer::load_float_judge(&models)?, Vec::new()));
        }
        let mut random = fastrand::Rng::with_seed(0);
        let mut tokens = |count: usize| -> Vec<u32> { (0..count).map(|_| random.u32(100..40_000)).collect() };
        let (trunk, branches): (_, Vec<_>) = (tokens(TRUNK), (0..BRANCHES.0).map(|_| tokens(BRANCHES.1)).collect());
        // The paths take turns, so that a busy spell slows them alike. The first round warms up.
        for round in 0..=ROUNDS {
            for (_, judge, speeds) in &mut judges {
                let started = Instant::now();
                judge.judge_tokens(&trunk, &branches)?;
                speeds.extend((round > 0).then(|| TOKENS as f64 / started.elapsed().as_secs_f64()));
            }
        }
        let mut medians = serde_json::Map::new();
        for (name, _, mut speeds) in judges {
            speeds.sort_by(f64::total_cmp);
            medians.insert(name, (speeds[ROUNDS / 2].round() as u64).into());
        }
        if self.json {
            return output::json(&json!({ "tokens": TOKENS, "threads": threads, "tokens_per_second": medians }));
        }
        say!("The judge on {TOKENS} tokens, nothing cached, {threads} threads; median of {ROUNDS} passes");
        for (name, speed) in medians {
            say!("  {name:<28} {:>6} tokens/s", speed.to_string());
        }
        Ok(())
    }
}
