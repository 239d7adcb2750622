//! Each stage alone, on the real models: `cargo bench`, after `oncue models pull`.

use std::time::Duration;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use oncue_base::environment::{Environment, GlobalFlags};
use oncue_base::paths::Paths;
use oncue_base::settings::Settings;
use oncue_conversation::moment::Moment;
use oncue_evaluation::bench::{random_pass, suite};
use oncue_inference::models::{Model, Models};
use oncue_inference::{Backend, load_embedder, load_judge, use_threads};
use oncue_kernels::{Int8Matrix, Kernel, Rows};
use oncue_notes::project::Location;
use oncue_notes::store::import::parse_jsonl;
use oncue_pipeline::moment_of;
use oncue_router::{Query, Router};

fn paths() -> Paths {
    Environment::resolve(GlobalFlags::default()).unwrap().paths
}

/// The moments of the conversations that `oncue bench` plays.
fn moments() -> Vec<Moment> {
    let events = suite()
        .unwrap()
        .episodes
        .into_iter()
        .flat_map(|episode| episode.events);
    events
        .filter_map(|labelled| moment_of(&paths(), None, &labelled.event))
        .collect()
}

fn models() -> Models {
    use_threads(0);
    Models::at(paths().models)
}

/// The judge's widest product, with the rounding of its inputs. An element is one operation.
fn kernel(criterion: &mut Criterion) {
    const INPUTS: usize = 960;
    const OUTPUTS: usize = 5120;
    use_threads(0);
    let mut random = fastrand::Rng::with_seed(0);
    let values: Vec<f32> = (0..OUTPUTS * INPUTS).map(|_| random.f32() - 0.5).collect();
    let input = |row: usize, _: &mut [f32]| values.chunks(INPUTS).nth(row);
    let mut group = criterion.benchmark_group("kernel");
    for kernel in Kernel::available() {
        let matrix = Int8Matrix::new(Rows::of_weights(&values, INPUTS), kernel).unwrap();
        for rows in [64, 256] {
            group.throughput(Throughput::Elements((2 * rows * INPUTS * OUTPUTS) as u64));
            group.bench_function(format!("{}/{rows} rows", kernel.name()), |bencher| {
                bencher.iter(|| {
                    rayon::scope(|_| matrix.multiply(rows, input, |_| [None, None]).unwrap())
                });
            });
        }
    }
}

/// All parts of one event, with nothing cached.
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

/// An element is one token.
fn judge(criterion: &mut Criterion) {
    let mut judge = load_judge(&models(), Model::Judge, &Backend::cpu()).unwrap();
    let (trunk, branches) = random_pass();
    let mut group = criterion.benchmark_group("judge");
    for (trunk, branches) in [(&trunk[..44], &branches[..2]), (&trunk, &branches)] {
        let tokens = trunk.len() + branches.concat().len();
        group.throughput(Throughput::Elements(tokens as u64));
        group.bench_function(format!("{tokens} tokens"), |bencher| {
            bencher.iter(|| judge.judge_tokens(trunk, branches).unwrap())
        });
    }
}

/// Search, features and ranking, without the embedder's time.
fn shortlist(criterion: &mut Criterion) {
    let mut router = Router::without_judge(&models(), &Backend::cpu(), None).unwrap();
    let query = |moment| Query::new(moment, Location::default(), &Settings::default());
    let queries: Vec<Query> = moments().into_iter().map(query).collect();
    let mut queries = queries.iter().cycle();
    let crowded = parse_jsonl(
        include_str!("../assets/suites/crowded/notes.jsonl"),
        "crowded",
    )
    .notes;

    for notes in [suite().unwrap().notes, crowded] {
        router.set_notes(notes).unwrap();
        criterion.bench_function(
            &format!("shortlist/{} notes", router.indexed()),
            |bencher| {
                let mut search = |_| {
                    router
                        .route(queries.next().unwrap())
                        .unwrap()
                        .timings
                        .search
                };
                bencher.iter_custom(|rounds| (0..rounds).map(&mut search).sum());
            },
        );
    }
}

criterion_group! {
    name = stages;
    config = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(500))
        .measurement_time(Duration::from_secs(2));
    targets = kernel, embedder, judge, shortlist
}
criterion_main!(stages);
