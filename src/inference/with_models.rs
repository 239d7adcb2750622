//! Checks the real models against candle's reference implementations, and int8 against f32.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::{bert, llama};
use oncue_base::settings::DeviceChoice;

use super::*;
use crate::layout::Layout;
use crate::linear::RMS_EPSILON;
use crate::models::WEIGHTS;

// These bound the difference between two logits. The measured figures are from a CPU with AVX2.
/// In f32, only the order of a sum can differ. The largest measured difference is 0.000006.
const FLOAT_TOLERANCE: f32 = 0.0001;
/// In int8, not even that can.
const INT8_TOLERANCE: f32 = 0.0;

const TEXTS: [&str; 3] = [
    "about to commit",
    "editing src/middleware/jwt.ts: const claims = jwt.verify(bearer, secret);",
    "Deploying now.",
];
const CONDITIONS: [&str; 4] = [
    "about to commit",
    "working on auth, tokens, config.ts",
    "adding a dependency",
    "releasing to production",
];
const REQUEST: &str = "Project: shop\nUser: people get logged out too soon\n";
const COMMIT: &str = "Now running git commit -m 'Fix the footer'\nDoes this apply now:";
const EVENTS: [&str; 4] = [
    COMMIT,
    "Before: reading server/jwt.ts\nNow editing server/jwt.ts: maxAge: '1h'\nDoes this apply now:",
    "Now running pnpm add zod\nDoes this apply now:",
    "Agent: All green.\nNow the user says: ship it\nDoes this apply now:",
];
const NO_EARLY_EXIT: &[f32] = &[];
const EXIT_AT_FIRST_HEAD: &[f32] = &[f32::MAX];
const EXIT_AT_SECOND_HEAD: &[f32] = &[f32::MIN, f32::MAX];

type Tensors = HashMap<String, Tensor>;

static MODELS: LazyLock<Models> = LazyLock::new(|| testing::models().clone());

fn int8_judge() -> Result<Judge> {
    load_judge(&MODELS, Model::Judge, &Backend::cpu())
}

fn float_judge() -> Result<Judge> {
    load_float_judge(&MODELS, Model::Judge)
}

/// Returns the verdict on each condition at each event.
fn all_verdicts(mut judge: Judge) -> Result<Vec<f32>> {
    let mut verdicts = Vec::new();
    for event in EVENTS {
        verdicts.extend(judge.verdicts(REQUEST, event, CONDITIONS)?);
    }
    Ok(verdicts)
}

/// Returns the tuned weights under the base model's own names, merged without `Weights`.
fn reference_weights(model: Model) -> Result<Tensors> {
    let base_file = MODELS.base_dir(model).join(WEIGHTS);
    let mut weights = candle_core::safetensors::load(base_file, &Device::Cpu)?;
    let mut adapter = candle_core::safetensors::load_buffer(model.adapter(), &Device::Cpu)?;
    for tensor in weights.values_mut().chain(adapter.values_mut()) {
        *tensor = tensor.to_dtype(DType::F32)?;
    }

    for (name, matrix) in Layout::of(model.shape()).matrices {
        let Some(up) = adapter.get(&format!("{name}.up")) else {
            continue;
        };
        let change = up.matmul(&adapter[&format!("{name}.down")])?;
        let mut first_row = 0;
        for source in matrix.sources {
            let rows = weights[&source].dim(0)?;
            let tuned = (&weights[&source] + change.narrow(0, first_row, rows)?)?;
            weights.insert(source, tuned);
            first_row += rows;
        }
    }
    Ok(weights)
}

#[track_caller]
fn assert_cosine_above(left: &[f32], right: &[f32], minimum: f32) {
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
    let cosine = dot(left, right) / (dot(left, left) * dot(right, right)).sqrt();
    assert!(cosine > minimum, "the cosine is {cosine}");
}

#[track_caller]
fn assert_near(found: &[f32], expected: &[f32], tolerance: f32) {
    assert_eq!(found.len(), expected.len());
    for (found, expected) in found.iter().zip(expected) {
        let error = (found - expected).abs();
        assert!(error <= tolerance, "{found} is too far from {expected}");
    }
}

#[test]
fn the_embedder_matches_candles_bert() -> Result<()> {
    let model = Model::Embedder;
    let shape = model.embedder_shape()?;
    let config = bert::Config {
        hidden_size: DIMENSIONS,
        num_hidden_layers: shape.layers,
        intermediate_size: shape.mlp_width,
        ..bert::Config::default()
    };
    let weights = VarBuilder::from_tensors(reference_weights(model)?, DType::F32, &Device::Cpu);
    let reference = bert::BertModel::load(weights, &config)?;

    let float = Embedder::new(shape, Weights::merged(&MODELS, model)?)?;
    let float_vectors = float.embed(&TEXTS)?;
    let int8_vectors = load_embedder(&MODELS, &Backend::cpu())?.embed(&TEXTS)?;

    for (index, text) in TEXTS.into_iter().enumerate() {
        let tokens = Tensor::new(float.encode(text)?, &Device::Cpu)?.unsqueeze(0)?;
        let states = reference.forward(&tokens, &tokens.zeros_like()?, None)?;
        let expected = states.get(0)?.mean(0)?.to_vec1::<f32>()?;
        assert_cosine_above(&float_vectors[index], &expected, 0.9999);
        assert_cosine_above(&int8_vectors[index], &expected, 0.995);
    }
    Ok(())
}

#[test]
fn a_text_embeds_alike_alone_and_in_a_batch() -> Result<()> {
    let embedder = load_embedder(&MODELS, &Backend::cpu())?;
    for (text, in_batch) in TEXTS.into_iter().zip(embedder.embed(&TEXTS)?) {
        assert_cosine_above(&embedder.embed(&[text])?[0], &in_batch, 0.999);
    }
    Ok(())
}

#[test]
fn an_unreadable_text_embeds_as_zeros() -> Result<()> {
    let embedder = load_embedder(&MODELS, &Backend::cpu())?;
    assert_eq!(embedder.embed(&["ᚠᚢᚦ ᚨᚱᚲ"])?, [[0.0; DIMENSIONS]]);
    Ok(())
}

#[test]
fn the_judge_matches_candles_llama() -> Result<()> {
    // These are the publisher's own figures, so that the manifest's are checked too.
    let config: llama::LlamaConfig = serde_json::from_value(serde_json::json!({
        "hidden_size": 960,
        "intermediate_size": 2560,
        "vocab_size": 49152,
        "num_hidden_layers": Model::Judge.judge_shape()?.layers,
        "num_attention_heads": 15,
        "num_key_value_heads": 5,
        "rms_norm_eps": 1e-5,
        "rope_theta": 100000.0,
        "max_position_embeddings": 512,
        "tie_word_embeddings": true,
    }))?;
    let config = config.into_config(false);
    let weights = reference_weights(Model::Judge)?;
    let final_norm = weights["model.norm.weight"].clone();
    let token_embeddings = weights["model.embed_tokens.weight"].clone();
    let weights = VarBuilder::from_tensors(weights, DType::F32, &Device::Cpu);
    let reference = llama::Llama::load(weights, &config)?;

    let judge = float_judge()?;
    let tokens = judge.encode_part(TEXTS[1])?;
    let batch = Tensor::new(tokens.as_slice(), &Device::Cpu)?.unsqueeze(0)?;
    let mut cache = llama::Cache::new(false, DType::F32, &config, &Device::Cpu)?;
    let expected = reference.forward(&batch, 0, &mut cache)?;

    // The reference gives only next-token logits, so our hidden state is carried on to those.
    let last_state = judge
        .hidden_states(&tokens)?
        .narrow(0, tokens.len() - 1, 1)?;
    let normed = candle_nn::ops::rms_norm(&last_state, &final_norm, RMS_EPSILON)?;
    let logits = normed.matmul(&token_embeddings.t()?)?;
    let error = (logits - expected)?.abs()?.max_all()?.to_scalar::<f32>()?;
    assert!(error < 0.01, "{error}");
    Ok(())
}

/// Checks that a condition's verdict depends neither on the other conditions nor on the cache.
fn check_branches_are_independent(mut judge: Judge, tolerance: f32) -> Result<()> {
    let in_batch = judge.verdicts(REQUEST, COMMIT, CONDITIONS)?;
    assert_near(
        &judge.verdicts(REQUEST, COMMIT, CONDITIONS)?,
        &in_batch,
        tolerance,
    );

    let prefix = [judge.encode_start(REQUEST)?, judge.encode_part(COMMIT)?].concat();
    let mut alone = Vec::new();
    let mut uncached = Vec::new();
    for condition in CONDITIONS {
        alone.extend(judge.verdicts(REQUEST, COMMIT, [condition])?);
        let logits = judge.judge_tokens(&prefix, &[judge.encode_condition(condition)?])?;
        uncached.extend(logits[0].last());
    }
    assert_near(&alone, &in_batch, tolerance);
    assert_near(&uncached, &in_batch, tolerance);
    Ok(())
}

#[test]
fn branches_are_independent_in_f32() -> Result<()> {
    check_branches_are_independent(float_judge()?, FLOAT_TOLERANCE)
}

#[test]
fn branches_are_independent_in_int8() -> Result<()> {
    check_branches_are_independent(int8_judge()?, INT8_TOLERANCE)
}

#[test]
fn each_condition_ends_at_its_own_head_with_the_same_logits() -> Result<()> {
    let mut judge = int8_judge()?;
    let min_logits = [
        EXIT_AT_SECOND_HEAD,
        NO_EARLY_EXIT,
        EXIT_AT_FIRST_HEAD,
        &[f32::MIN, f32::MIN],
    ];
    let whole = judge.judge(REQUEST, COMMIT, &CONDITIONS, &[NO_EARLY_EXIT; 4])?;
    let ended = judge.judge(REQUEST, COMMIT, &CONDITIONS, &min_logits)?;

    let heads_reached: Vec<usize> = ended.iter().map(Vec::len).collect();
    assert_eq!(heads_reached, [2, 3, 1, 3]);
    for (ended, whole) in ended.iter().zip(&whole) {
        assert_near(ended, &whole[..ended.len()], INT8_TOLERANCE);
    }
    Ok(())
}

#[test]
fn a_condition_that_just_meets_its_minimum_goes_on() -> Result<()> {
    let mut judge = int8_judge()?;
    let at_first_head = judge.judge(REQUEST, COMMIT, &CONDITIONS, &[EXIT_AT_FIRST_HEAD; 4])?;
    let best = at_first_head.concat().into_iter().fold(f32::MIN, f32::max);

    let logits = judge.judge(REQUEST, COMMIT, &CONDITIONS, &[[best]; 4])?;

    let heads_reached: Vec<usize> = logits.iter().map(Vec::len).collect();
    assert_eq!(heads_reached, [3, 1, 1, 1]);
    Ok(())
}

#[test]
fn a_request_that_was_read_only_to_an_early_head_gives_the_same_verdicts_later() -> Result<()> {
    let fresh = int8_judge()?.verdicts(REQUEST, COMMIT, CONDITIONS)?;

    let mut judge = int8_judge()?;
    judge.judge(REQUEST, COMMIT, &CONDITIONS, &[EXIT_AT_FIRST_HEAD; 4])?;

    assert_eq!(judge.verdicts(REQUEST, COMMIT, CONDITIONS)?, fresh);
    Ok(())
}

#[test]
fn a_judge_gives_the_same_verdicts_after_a_rest() -> Result<()> {
    let mut judge = int8_judge()?;
    let before = judge.verdicts(REQUEST, COMMIT, CONDITIONS)?;

    judge.rest();
    assert_eq!(judge.last_used(), None);
    assert_eq!(judge.verdicts(REQUEST, COMMIT, CONDITIONS)?, before);
    assert!(judge.last_used().is_some());
    Ok(())
}

#[test]
fn an_interrupted_pass_gives_the_same_verdicts_when_it_is_repeated() -> Result<()> {
    let mut judge = int8_judge()?;
    let expected = judge.verdicts(REQUEST, COMMIT, CONDITIONS)?;

    for layer in [0, 5, 12, 14, 21] {
        judge.rest();
        let layers_begun = AtomicUsize::new(0);
        judge.interrupt_when(move || layers_begun.fetch_add(1, Ordering::Relaxed) == layer);
        let interrupted = judge.judge(REQUEST, COMMIT, &CONDITIONS, &[[f32::MIN; 2]; 4]);
        assert!(interrupted.is_err_and(|error| error.is::<Interrupted>()));
        assert_eq!(judge.verdicts(REQUEST, COMMIT, CONDITIONS)?, expected);
    }
    Ok(())
}

#[test]
fn an_event_that_is_read_again_costs_only_its_conditions() -> Result<()> {
    let mut judge = int8_judge()?;
    judge.verdicts(REQUEST, COMMIT, [CONDITIONS[0]])?;
    let before = judge.tokens_read();

    judge.verdicts(REQUEST, COMMIT, [CONDITIONS[1]])?;

    let condition_tokens = judge.encode_condition(CONDITIONS[1])?.len();
    assert_eq!(judge.tokens_read() - before, condition_tokens as f64);
    Ok(())
}

#[test]
fn int8_keeps_the_decisions_of_f32() -> Result<()> {
    let floats = all_verdicts(float_judge()?)?;
    assert!(floats.iter().any(|&logit| logit > 1.0), "{floats:?}");
    assert!(floats.iter().any(|&logit| logit < -1.0), "{floats:?}");

    assert_differs_only_by_rounding(&all_verdicts(int8_judge()?)?, &floats);
    Ok(())
}

/// Compares the int8 backend's logits with those from finer activations.
fn assert_differs_only_by_rounding(int8: &[f32], finer: &[f32]) {
    assert_eq!(int8.len(), finer.len());
    let mut errors = Vec::new();
    for (int8, finer) in int8.iter().zip(finer) {
        let is_undecided = finer.abs() < 0.5;
        assert!(
            is_undecided || int8.signum() == finer.signum(),
            "{int8} for {finer}"
        );
        errors.push((int8 - finer).abs());
    }

    // A single logit can be far off, so the typical error has a bound of its own.
    errors.sort_by(f32::total_cmp);
    println!("errors: {errors:.2?}");
    assert!(errors[errors.len() / 2] < 0.25, "the median is too high");
    assert!(errors[errors.len() - 1] < 1.7, "the largest is too high");
}

#[test]
fn every_kernel_gives_the_same_verdicts() -> Result<()> {
    let expected = int8_judge()?.verdicts(REQUEST, COMMIT, CONDITIONS)?;
    for kernel in Kernel::available().into_iter().skip(1) {
        let mut judge = load_judge(&MODELS, Model::Judge, &Backend::Int8(kernel))?;
        let verdicts = judge.verdicts(REQUEST, COMMIT, CONDITIONS)?;
        assert_eq!(verdicts, expected, "{}", kernel.name());
    }
    Ok(())
}

/// This runs on the CPU always, and on a GPU if this build has its feature and the machine has one.
#[test]
fn the_gpu_path_agrees_with_int8() -> Result<()> {
    let mut backends = vec![Backend::candle_on_cpu()];
    let (automatic, _) = Backend::open(DeviceChoice::Auto)?;
    if automatic.kind() != DeviceChoice::Cpu {
        backends.push(automatic);
    }
    let int8_vectors = load_embedder(&MODELS, &Backend::cpu())?.embed(&TEXTS)?;
    let min_logits = [
        NO_EARLY_EXIT,
        EXIT_AT_FIRST_HEAD,
        EXIT_AT_SECOND_HEAD,
        NO_EARLY_EXIT,
    ];
    let mut int8_judge = int8_judge()?;

    for backend in backends {
        println!("{}", backend.kernel_name());
        let vectors = load_embedder(&MODELS, &backend)?.embed(&TEXTS)?;
        for (vector, expected) in vectors.iter().zip(&int8_vectors) {
            assert_cosine_above(vector, expected, 0.995);
        }

        let mut judge = load_judge(&MODELS, Model::Judge, &backend)?;
        let (mut int8_logits, mut logits) = (Vec::new(), Vec::new());
        for event in [COMMIT, EVENTS[3]] {
            int8_logits.extend(int8_judge.judge(REQUEST, event, &CONDITIONS, &min_logits)?);
            logits.extend(judge.judge(REQUEST, event, &CONDITIONS, &min_logits)?);
        }
        assert_differs_only_by_rounding(&int8_logits.concat(), &logits.concat());
    }
    Ok(())
}
