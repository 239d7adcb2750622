//! Times each stage alone, on the real models. Run `oncue models pull`, and then `cargo bench`.

use std::io::Write;
use std::time::Duration;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use oncue_base::environment::{Environment, GlobalFlags};
use oncue_base::paths::Paths;
use oncue_base::settings::Settings;
use oncue_conversation::moment::Moment;
use oncue_evaluation::bench::{random_pass, suite};
use oncue_inference::models::{Model, Models};
use oncue_inference::{Backend, load_embedder, load_judge, use_threads};
use oncue_kernels::{Addends, Int8Matrix, Kernel, OutputOrder, PackedWeights, QuantizedWeights};
use oncue_notes::project::Location;
use oncue_notes::store::import::parse_jsonl;
use oncue_pipeline::moment_of;
use oncue_router::{Query, Router};

criterion_main!(stages);
criterion_group! {
    name = stages;
    config = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(500))
        .measurement_time(Duration::from_secs(2));
    targets = kernel, embedder, judge, shortlist
}

/// Times the judge's widest product, with the rounding of its inputs. The throughput counts
/// multiplications and additions.
fn kernel(criterion: &mut Criterion) {
    use_threads(0);
    let shape = Model::Judge.judge_shape().unwrap();
    let inputs = shape.width;
    let outputs = 2 * shape.mlp_width;

    let mut random = fastrand::Rng::with_seed(0);
    let values: Vec<f32> = (0..outputs * inputs).map(|_| random.f32() - 0.5).collect();
    let input = |row: usize, _: &mut [f32]| values.chunks(inputs).nth(row);

    let order = OutputOrder::Gated;
    let weights = QuantizedWeights::from_floats(&values, inputs);
    let packed = PackedWeights::pack(&weights, order).unwrap();
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(&packed.bytes).unwrap();

    let mut group = criterion.benchmark_group("kernel");
    for kernel in Kernel::available() {
        let range = 0..packed.bytes.len() as u64;
        let weights = PackedWeights::map(&file, range, packed.scales.clone(), order).unwrap();
        let matrix = Int8Matrix::new(weights, kernel).unwrap();
        for rows in [64, 256] {
            let multiply = || {
                matrix
                    .multiply(rows, input, |_| Addends::default())
                    .unwrap()
            };
            group.throughput(Throughput::Elements((2 * rows * inputs * outputs) as u64));
            group.bench_function(format!("{}/{rows} rows", kernel.name()), |bencher| {
                bencher.iter(|| rayon::scope(|_| multiply()));
            });
        }
    }
}

/// Times the embedding of all parts of one event, with nothing cached.
fn embedder(criterion: &mut Criterion) {
    let embedder = load_embedder(&models(), &Backend::cpu()).unwrap();
    let moments = moments();
    let mut moments = moments.iter().cycle();

    criterion.bench_function("embedder/event", |bencher| {
        bencher.iter(|| {
            let parts = moments.next().unwrap().parts();
            let texts: Vec<&str> = parts.into_iter().map(|(_, text)| text).collect();
            embedder.embed(&texts).unwrap()
        });
    });
}

/// Times a short pass and a long one. The throughput counts tokens.
fn judge(criterion: &mut Criterion) {
    const SHORT_PREFIX_TOKENS: usize = 44;
    const SHORT_BRANCHES: usize = 2;

    let mut judge = load_judge(&models(), Model::Judge, &Backend::cpu()).unwrap();
    let (prefix, branches) = random_pass();
    let short_pass = (&prefix[..SHORT_PREFIX_TOKENS], &branches[..SHORT_BRANCHES]);

    let mut group = criterion.benchmark_group("judge");
    for (prefix, branches) in [short_pass, (&prefix, &branches)] {
        let tokens = prefix.len() + branches.concat().len();
        group.throughput(Throughput::Elements(tokens as u64));
        group.bench_function(format!("{tokens} tokens"), |bencher| {
            bencher.iter(|| judge.judge_tokens(prefix, branches).unwrap())
        });
    }
}

/// Times the search, the features and the ranking, without the embedder.
fn shortlist(criterion: &mut Criterion) {
    let mut router = Router::without_judge(&models(), &Backend::cpu(), None).unwrap();
    let to_query = |moment| Query::new(moment, Location::default(), &Settings::default());
    let queries: Vec<Query> = moments().into_iter().map(to_query).collect();
    let mut queries = queries.iter().cycle();

    let crowded = include_str!("../assets/suites/crowded/notes.jsonl");
    let large_store = parse_jsonl(crowded, "crowded").notes;
    for notes in [suite().unwrap().notes, large_store] {
        router.set_notes(notes).unwrap();
        let name = format!("shortlist/{} notes", router.indexed());
        criterion.bench_function(&name, |bencher| {
            bencher.iter_custom(|rounds| {
                let mut total = Duration::ZERO;
                for query in queries.by_ref().take(rounds as usize) {
                    total += router.route(query).unwrap().timings.search;
                }
                total
            });
        });
    }
}

/// Returns the moments of the conversations that `oncue bench` plays.
fn moments() -> Vec<Moment> {
    let paths = paths();
    let mut moments = Vec::new();
    for episode in suite().unwrap().episodes {
        for labelled in episode.events {
            moments.extend(moment_of(&paths, None, &labelled.event));
        }
    }
    moments
}

fn models() -> Models {
    use_threads(0);
    Models::at(paths().models)
}

fn paths() -> Paths {
    Environment::resolve(GlobalFlags::default()).unwrap().paths
}
