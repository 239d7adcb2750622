//! The trial: each model that is loaded on a GPU reads one fixed example, and must give the stored
//! numbers. That also compiles the GPU's kernels before the first event needs them.
//!
//! The numbers in `models/trial.json` come from running the GPU's operations on the CPU. The int8
//! backend rounds its activations more coarsely, and would need a wider tolerance.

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

/// This leaves room for a GPU's own rounding. Activations in f32, as on Metal, move a logit by
/// up to 0.07.
const LOGIT_TOLERANCE: f32 = 1.0;
const COSINE_TOLERANCE: f32 = 0.05;

/// What one model gives for the example.
#[derive(Deserialize, Serialize)]
struct Expected {
    /// This is the CRC-32 of the adapter that the numbers were made with.
    adapter: String,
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
    use crate::{Backend, prepared_weights, testing};

    const RENEWAL: &str = "ONCUE_RENEW_TRIAL=1 cargo test --release --lib -- --ignored trial";

    fn stored_numbers(model: Model) -> Vec<f32> {
        parse(STORED).unwrap().remove(model.name()).unwrap().numbers
    }

    /// Loads the model with no trial, since the stored numbers may be out of date.
    fn numbers_on(backend: &Backend, models: &Models, model: Model) -> Result<Vec<f32>> {
        let weights = prepared_weights(models, model, backend)?;
        let numbers = match model {
            Model::Embedder => embed_example(&Embedder::new(model.embedder_shape()?, weights)?)?,
            _ => judge_example(&mut Judge::new(model.judge_shape()?, weights)?)?,
        };
        println!("{model} on {}: {numbers:.3?}", backend.kernel_name());
        Ok(numbers)
    }

    fn check_stored_numbers(models: &Models, model: Model) -> Result<()> {
        let tolerance = match model {
            Model::Embedder => COSINE_TOLERANCE,
            _ => LOGIT_TOLERANCE,
        };
        let stored = stored_numbers(model);

        // Half of the tolerance is left for a real GPU.
        let found = numbers_on(&Backend::candle_on_cpu(), models, model)?;
        assert_eq!(found.len(), stored.len(), "run {RENEWAL}");
        compare(
            model,
            &found,
            tolerance / 2.0,
            &CandleDevice::new(Device::Cpu),
        )
        .context(RENEWAL)?;

        // This keeps a renewal from storing the numbers of code that is broken.
        let in_int8 = numbers_on(&Backend::cpu(), models, model)?;
        let signs =
            |numbers: Vec<f32>| -> Vec<f32> { numbers.into_iter().map(f32::signum).collect() };
        assert_eq!(signs(in_int8), signs(stored));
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
            let adapter = model.adapter_checksum();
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
                adapter: model.adapter_checksum().to_owned(),
                numbers: numbers_on(&Backend::candle_on_cpu(), models, model)?,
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
