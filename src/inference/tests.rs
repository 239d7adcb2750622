//! Both models against candle's reference implementations, and int8 against float.

use std::collections::HashMap;
use std::sync::LazyLock;

use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::{bert, llama};
use indicatif::ProgressBar;

use super::judge::{EXITS, LAYERS};
use super::*;
use crate::models::{Source, WEIGHTS};
use oncue_base::environment::{Environment, GlobalFlags};
use oncue_base::settings::DeviceChoice;

const NO_CUTS: [f32; 2] = [f32::MIN; 2];

struct Prefix {
    request: String,
    event: String,
}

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

static MODELS: LazyLock<Models> = LazyLock::new(|| {
    let models = Models::at(
        Environment::resolve(GlobalFlags::default())
            .unwrap()
            .paths
            .models,
    );
    for model in Model::ALL
        .into_iter()
        .filter(|&model| !models.has_base(model))
    {
        models
            .fetch(model, &Source::Hub, &ProgressBar::hidden())
            .unwrap();
    }
    models
});

/// The tuned weights under the base model's own names, merged without the code under test.
fn reference_weights(model: Model) -> HashMap<String, Tensor> {
    let load = |tensors: HashMap<String, Tensor>| -> HashMap<_, _> {
        tensors
            .into_iter()
            .map(|(name, tensor)| (name, tensor.to_dtype(DType::F32).unwrap()))
            .collect()
    };
    let mut base = load(
        candle_core::safetensors::load(MODELS.base_dir(model).join(WEIGHTS), &Device::Cpu).unwrap(),
    );
    let adapter =
        load(candle_core::safetensors::load_buffer(model.adapter(), &Device::Cpu).unwrap());
    let mut merged = 0;
    for (name, sources) in layout(model).matrices {
        let Some(up) = adapter.get(&format!("{name}.up")) else {
            continue;
        };
        let (change, mut row) = (up.matmul(&adapter[&format!("{name}.down")]).unwrap(), 0);
        for source in sources {
            let rows = base[&source].dim(0).unwrap();
            let tuned = (&base[&source] + change.narrow(0, row, rows).unwrap()).unwrap();
            base.insert(source, tuned);
            row += rows;
        }
        merged += 1;
    }
    assert_eq!(
        merged,
        adapter.keys().filter(|name| name.ends_with(".up")).count()
    );
    base
}

fn cosine(a: &[f32], b: &[f32]) -> f32 {
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
    dot(a, b) / (dot(a, a) * dot(b, b)).sqrt()
}

fn prefixes() -> Vec<Prefix> {
    let events = [
        "Now running git commit -m 'Fix the footer'",
        "Before: reading server/jwt.ts\nNow editing server/jwt.ts: maxAge: '1h'",
        "Now running pnpm add zod",
        "Agent: All green.\nNow the user says: ship it",
    ];
    let prefix = |event| Prefix {
        request: "Project: shop\nUser: people get logged out too soon\n".to_owned(),
        event: format!("{event}\nDoes this apply now:"),
    };
    events.map(prefix).into()
}

#[test]
fn the_embedder_matches_candles_bert_alone_and_in_a_batch() -> Result<()> {
    let weights =
        VarBuilder::from_tensors(reference_weights(Model::Embedder), DType::F32, &Device::Cpu);
    let shape = bert::Config {
        hidden_size: 384,
        num_hidden_layers: 6,
        intermediate_size: 1536,
        ..bert::Config::default()
    };
    let reference = bert::BertModel::load(weights, &shape)?;
    let (float, int8) = (
        Embedder::new(merged(&MODELS, Model::Embedder)?)?,
        load_embedder(&MODELS, &Backend::cpu())?,
    );
    let (floats, batched) = (float.embed(&TEXTS)?, int8.embed(&TEXTS)?);
    for (n, text) in TEXTS.into_iter().enumerate() {
        let ids = Tensor::new(float.encode(text)?, &Device::Cpu)?.unsqueeze(0)?;
        let expected = reference
            .forward(&ids, &ids.zeros_like()?, None)?
            .get(0)?
            .mean(0)?
            .to_vec1::<f32>()?;
        assert!(cosine(&floats[n], &expected) > 0.9999, "{text}");
        assert!(cosine(&batched[n], &expected) > 0.995, "{text}");
        assert!(
            cosine(&batched[n], &int8.embed(&[text])?[0]) > 0.999,
            "{text}"
        );
    }
    assert!(
        int8.embed(&["ᚠᚢᚦ ᚨᚱᚲ"])?[0]
            .iter()
            .all(|&value| value == 0.0)
    );
    Ok(())
}

#[test]
fn the_judge_matches_candles_llama() -> Result<()> {
    let config: llama::LlamaConfig = serde_json::from_value(serde_json::json!({
        "hidden_size": 960, "intermediate_size": 2560, "vocab_size": 49152, "num_hidden_layers": LAYERS,
        "num_attention_heads": 15, "num_key_value_heads": 5, "rms_norm_eps": 1e-5, "rope_theta": 100000.0,
        "max_position_embeddings": 512, "tie_word_embeddings": true,
    }))?;
    let (config, weights) = (config.into_config(false), reference_weights(Model::Judge));
    let (norm, words) = (
        weights["model.norm.weight"].clone(),
        weights["model.embed_tokens.weight"].clone(),
    );
    let reference = llama::Llama::load(
        VarBuilder::from_tensors(weights, DType::F32, &Device::Cpu),
        &config,
    )?;
    let judge = load_float_judge(&MODELS, Model::Judge)?;
    let ids = judge.encode(TEXTS[1], 100)?;
    let mut cache = llama::Cache::new(false, DType::F32, &config, &Device::Cpu)?;
    let expected = reference.forward(
        &Tensor::new(ids.as_slice(), &Device::Cpu)?.unsqueeze(0)?,
        0,
        &mut cache,
    )?;
    // The reference gives only next-token logits, so our hidden state is carried on to those.
    let logits = candle_nn::ops::rms_norm(
        &judge
            .hidden_states(&ids)?
            .get(ids.len() - 1)?
            .unsqueeze(0)?,
        &norm,
        1e-5,
    )?
    .matmul(&words.t()?)?;
    let error = (logits - expected)?.abs()?.max_all()?.to_scalar::<f32>()?;
    assert!(error < 0.01, "{error}");
    Ok(())
}

#[test]
fn a_branch_scores_the_same_alone_in_a_batch_and_over_a_cached_request() -> Result<()> {
    // In int8, a sum's last bit can tip a rounding, so its tolerance is that of the rounding itself.
    for (mut judge, tolerance) in [
        (load_float_judge(&MODELS, Model::Judge)?, 0.005),
        (load_judge(&MODELS, Model::Judge, &Backend::cpu())?, 0.5),
    ] {
        let prefix = &prefixes()[4];
        let batched = judge.verdicts(&prefix.request, &prefix.event, CONDITIONS)?;
        assert_eq!(
            judge.verdicts(&prefix.request, &prefix.event, CONDITIONS)?,
            batched
        );
        let trunk = [
            vec![1],
            judge.encode(&prefix.request, 500)?,
            judge.encode(&prefix.event, 500)?,
        ]
        .concat();
        for (condition, batched) in CONDITIONS.into_iter().zip(batched) {
            let [alone] = judge.verdicts(&prefix.request, &prefix.event, [condition])?;
            let branch = judge.branch(condition)?;
            let uncached = judge.judge_tokens(&trunk, &[branch])?[0][EXITS.len() - 1];
            assert!(
                (alone - batched).abs() < tolerance,
                "{condition}: {alone} alone, {batched} in a batch"
            );
            assert!(
                (uncached - batched).abs() < tolerance,
                "{condition}: {uncached} uncached, {batched} cached"
            );
        }
    }
    Ok(())
}

#[test]
fn a_cut_ends_only_the_branches_under_it() -> Result<()> {
    let (mut judge, prefix) = (
        load_judge(&MODELS, Model::Judge, &Backend::cpu())?,
        &prefixes()[7],
    );
    let whole = judge.judge(
        &prefix.request,
        &prefix.event,
        &CONDITIONS,
        &[NO_CUTS; CONDITIONS.len()],
    )?;
    let best = whole
        .iter()
        .map(|logits| logits[0])
        .fold(f32::MIN, f32::max);
    for (cut, whole) in judge
        .judge(
            &prefix.request,
            &prefix.event,
            &CONDITIONS,
            &[[best, f32::MIN]; CONDITIONS.len()],
        )?
        .iter()
        .zip(&whole)
    {
        assert_eq!(cut.len(), if whole[0] == best { EXITS.len() } else { 1 });
        assert!(
            cut.iter().zip(whole).all(|(a, b)| (a - b).abs() < 0.5),
            "{cut:?} for {whole:?}"
        );
    }
    assert!(
        judge
            .judge(
                &prefix.request,
                &prefix.event,
                &CONDITIONS,
                &[[f32::MAX; 2]; CONDITIONS.len()]
            )?
            .iter()
            .all(|logits| logits.len() == 1)
    );
    let own_cuts = judge.judge(
        &prefix.request,
        &prefix.event,
        &CONDITIONS[..3],
        &[[f32::MIN, f32::MAX], NO_CUTS, [f32::MAX; 2]],
    )?;
    assert_eq!(own_cuts.iter().map(Vec::len).collect::<Vec<_>>(), [2, 3, 1]);
    Ok(())
}

#[test]
fn int8_keeps_floats_decisions_on_every_kernel() -> Result<()> {
    let all = |mut judge: Judge| -> Vec<f32> {
        prefixes()
            .iter()
            .flat_map(|prefix| {
                judge
                    .verdicts(&prefix.request, &prefix.event, CONDITIONS)
                    .unwrap()
            })
            .collect()
    };
    let floats = all(load_float_judge(&MODELS, Model::Judge)?);
    assert!(floats.iter().any(|&logit| logit > 1.0) && floats.iter().any(|&logit| logit < -1.0));
    for kernel in Kernel::available() {
        let pairs: Vec<(f32, f32)> = floats
            .iter()
            .copied()
            .zip(all(load_judge(
                &MODELS,
                Model::Judge,
                &Backend::Int8(kernel),
            )?))
            .collect();
        let error = (pairs
            .iter()
            .map(|(float, int8)| (float - int8).powi(2))
            .sum::<f32>()
            / pairs.len() as f32)
            .sqrt();
        println!("{}: logit error {error:.3} rms", kernel.name());
        assert!(error < 0.3, "{}: {error}", kernel.name());
        assert!(
            pairs
                .iter()
                .all(|(float, int8)| float.abs() < 0.5 || float.signum() == int8.signum()),
            "{pairs:?}"
        );
    }
    Ok(())
}

#[test]
fn a_request_that_was_read_only_to_a_cut_gives_the_same_verdicts_later() -> Result<()> {
    let (mut judge, prefixes) = (
        load_judge(&MODELS, Model::Judge, &Backend::cpu())?,
        prefixes(),
    );
    let fresh = load_judge(&MODELS, Model::Judge, &Backend::cpu())?.verdicts(
        &prefixes[4].request,
        &prefixes[4].event,
        CONDITIONS,
    )?;
    judge.judge(
        &prefixes[4].request,
        &prefixes[4].event,
        &CONDITIONS,
        &[[f32::MAX; 2]; CONDITIONS.len()],
    )?;
    assert_eq!(
        judge.verdicts(&prefixes[4].request, &prefixes[4].event, CONDITIONS)?,
        fresh
    );
    Ok(())
}

/// On the CPU always, and on a GPU if this build has its feature and the machine has one.
#[test]
fn the_gpu_path_agrees_with_int8() -> Result<()> {
    let gpu = Some(Backend::open(DeviceChoice::Auto)?.0)
        .filter(|backend| backend.kind() != DeviceChoice::Cpu);
    let (mut int8, prefixes) = (
        load_judge(&MODELS, Model::Judge, &Backend::cpu())?,
        prefixes(),
    );
    let vectors = load_embedder(&MODELS, &Backend::cpu())?.embed(&TEXTS)?;
    for backend in [Backend::Candle(Device::Cpu)].into_iter().chain(gpu) {
        println!("{}", backend.kernel_name());
        backend::try_out(backend.device())?;
        for (got, expected) in load_embedder(&MODELS, &backend)?
            .embed(&TEXTS)?
            .iter()
            .zip(&vectors)
        {
            assert!(cosine(got, expected) > 0.995);
        }
        let mut judge = load_judge(&MODELS, Model::Judge, &backend)?;
        for prefix in [&prefixes[4], &prefixes[7]] {
            let cuts = &[[-2.0, -2.0]; CONDITIONS.len()];
            let (got, expected) = (
                judge.judge(&prefix.request, &prefix.event, &CONDITIONS, cuts)?,
                int8.judge(
                    &prefix.request,
                    &prefix.event,
                    &CONDITIONS,
                    &[NO_CUTS; CONDITIONS.len()],
                )?,
            );
            assert!(
                got.iter()
                    .all(|logits| logits.len() == EXITS.len() || logits[logits.len() - 1] < -2.0)
            );
            let mut pairs = got
                .iter()
                .zip(&expected)
                .flat_map(|(got, expected)| got.iter().zip(expected));
            assert!(
                pairs.all(|(got, expected)| (got - expected).abs() < 0.8),
                "{got:?} for {expected:?}"
            );
        }
    }
    Ok(())
}
