//! The trial: each model that is loaded on a GPU reads one fixed example, and must give the numbers
//! that the CPU gives. That also compiles the GPU's kernels before the first event needs them.
//!
//! The CPU's numbers are stored in `models/trial.json`, so the trial needs no model on the CPU.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::CandleDevice;
use crate::models::Model;
use crate::{Embedder, Judge};

const STORED: &str = include_str!("../../../models/trial.json");

// The example is as long as an ordinary event. Its first condition holds, and the others do not.
const REQUEST: &str = "Project: shop\nUser: fix the footer, and save your work\n";
const EVENT: &str = "Before: running npm test\nOutput: 12 passed\n\
    Now running git commit -m 'Fix the footer'\nDoes this apply now:";
const CONDITIONS: [&str; 3] = [
    "about to commit",
    "adding a dependency",
    "writing a database migration",
];

/// A GPU rounds every activation differently, which moves a logit by some tenths. A wrong mask,
/// rotation or layout moves one by several units.
const LOGIT_TOLERANCE: f32 = 1.0;
const COSINE_TOLERANCE: f32 = 0.05;

/// What one model gives for the example on the CPU.
#[derive(Deserialize, Serialize)]
struct Expected {
    /// This is the CRC-32 of the adapter that the numbers were made with.
    adapter: u32,
    numbers: Vec<f32>,
}

/// Fails the device unless the embedder gives the stored cosines.
pub fn check_embedder(embedder: &Embedder, device: &CandleDevice) -> Result<()> {
    let cosines = embed_example(embedder)?;
    compare(Model::Embedder, &cosines, COSINE_TOLERANCE, device)
}

/// Fails the device unless the judge gives the stored logits.
pub fn check_judge(judge: &mut Judge, model: Model, device: &CandleDevice) -> Result<()> {
    let logits = judge_example(judge)?;
    compare(model, &logits, LOGIT_TOLERANCE, device)
}

/// Returns the cosine between the event and each condition.
pub fn embed_example(embedder: &Embedder) -> Result<Vec<f32>> {
    let vectors = embedder.embed(&[&[EVENT], CONDITIONS.as_slice()].concat())?;
    let (event, conditions) = vectors.split_first().context("there is no vector")?;
    let cosine = |condition: &Vec<f32>| event.iter().zip(condition).map(|(a, b)| a * b).sum();
    Ok(conditions.iter().map(cosine).collect())
}

/// Runs one pass that does the same work each time, and so can be timed.
pub fn judge_example_uncached(judge: &mut Judge) -> Result<()> {
    let mut branches = Vec::new();
    for condition in CONDITIONS {
        branches.push(judge.encode_condition(condition)?);
    }
    let prefix = judge.encode_start(EVENT)?;
    judge.judge_tokens(&prefix, &branches).map(drop)
}

/// Returns each condition's logit at each head.
fn judge_example(judge: &mut Judge) -> Result<Vec<f32>> {
    let no_early_exits = [[]; CONDITIONS.len()];
    let logits = judge.judge(REQUEST, EVENT, &CONDITIONS, &no_early_exits)?;
    Ok(logits.concat())
}

fn compare(model: Model, found: &[f32], tolerance: f32, device: &CandleDevice) -> Result<()> {
    let stored = parse(STORED)?.remove(model.name());
    let expected = stored.with_context(|| format!("the {model} has no trial"))?;

    for (found, expected) in found.iter().zip(expected.numbers) {
        let error = (found - expected).abs();
        if error.is_nan() || error > tolerance {
            let cause = format!("in its trial, the {model} gave {found:.2} for {expected:.2}");
            return Err(device.fail(&cause));
        }
    }
    Ok(())
}

fn parse(text: &str) -> Result<BTreeMap<String, Expected>> {
    Ok(serde_json::from_str(text)?)
}

#[cfg(test)]
mod tests {
    use candle_core::Device;

    use super::*;
    use crate::models::Models;
    use crate::{Backend, load_embedder, load_judge, testing};

    const RENEWAL: &str = "ONCUE_RENEW_TRIAL=1 cargo test --release --lib -- --ignored trial";

    fn stored_numbers(model: Model) -> Vec<f32> {
        parse(STORED).unwrap().remove(model.name()).unwrap().numbers
    }

    fn numbers_on(backend: &Backend, models: &Models, model: Model) -> Result<Vec<f32>> {
        match model {
            Model::Embedder => embed_example(&load_embedder(models, backend)?),
            _ => judge_example(&mut load_judge(models, model, backend)?),
        }
    }

    /// Both of the CPU's backends must leave some of the tolerance for a real GPU.
    fn check_stored_numbers(models: &Models, model: Model) -> Result<()> {
        const SHARE: f32 = 0.7;
        let tolerance = match model {
            Model::Embedder => SHARE * COSINE_TOLERANCE,
            _ => SHARE * LOGIT_TOLERANCE,
        };

        for backend in [Backend::cpu(), Backend::candle_on_cpu()] {
            let found = numbers_on(&backend, models, model)?;
            println!("{model} on {}: {found:.3?}", backend.kernel_name());
            assert_eq!(found.len(), stored_numbers(model).len(), "run {RENEWAL}");
            compare(model, &found, tolerance, &CandleDevice::new(Device::Cpu)).context(RENEWAL)?;
        }
        Ok(())
    }

    fn failure_after(change: impl Fn(&mut Vec<f32>)) -> Option<String> {
        let mut logits = stored_numbers(Model::Judge);
        change(&mut logits);

        let device = CandleDevice::new(Device::Cpu);
        compare(Model::Judge, &logits, LOGIT_TOLERANCE, &device).ok();
        device.failure().map(str::to_owned)
    }

    #[test]
    fn the_stored_numbers_are_those_of_the_shipped_adapters() -> Result<()> {
        let stored = parse(STORED)?;
        for model in Model::ALL {
            let adapter = crc32fast::hash(model.adapter());
            assert_eq!(stored[model.name()].adapter, adapter, "run {RENEWAL}");
        }
        Ok(())
    }

    #[test]
    fn a_device_that_only_rounds_differently_passes() {
        assert_eq!(failure_after(|logits| logits[0] += 0.6), None);
    }

    #[test]
    fn a_device_that_gives_other_numbers_fails() {
        assert!(failure_after(|logits| logits.fill(0.0)).is_some());
        assert!(failure_after(|logits| logits.reverse()).is_some());
        assert!(failure_after(|logits| logits[1] = f32::NAN).is_some());
    }

    #[test]
    fn with_models_the_cpu_gives_the_stored_numbers() -> Result<()> {
        for model in Model::REQUIRED {
            check_stored_numbers(testing::models(), model)?;
        }
        Ok(())
    }

    /// With `ONCUE_RENEW_TRIAL` set, this stores the numbers of all models instead.
    #[test]
    #[ignore = "needs the large judge"]
    fn with_models_the_large_judge_gives_the_stored_numbers() -> Result<()> {
        let large = testing::models_with_large_judge();
        if std::env::var_os("ONCUE_RENEW_TRIAL").is_none() {
            return check_stored_numbers(&large, Model::LargeJudge);
        }

        let mut stored = BTreeMap::new();
        for model in Model::ALL {
            let models = if model.is_required() {
                testing::models()
            } else {
                &large
            };
            let expected = Expected {
                adapter: crc32fast::hash(model.adapter()),
                numbers: numbers_on(&Backend::cpu(), models, model)?,
            };
            stored.insert(model.name(), expected);
        }
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../models/trial.json");
        Ok(std::fs::write(
            path,
            serde_json::to_string_pretty(&stored)? + "\n",
        )?)
    }
}
