//! Each stage alone, on the real models: `cargo bench`, after `oncue models pull`.

use std::time::Duration;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use oncue_base::paths::Paths;
use oncue_base::settings::Settings;
use oncue_evaluation::bench::{CONVERSATIONS, NOTES, random_pass};
use oncue_evaluation::records;
use oncue_inference::models::Models;
use oncue_inference::{Backend, load_embedder, load_judge, use_threads};
use oncue_kernels::{Int8Matrix, Kernel, Rows};
use oncue_notes::store::import::parse_jsonl;
use oncue_router::{Router, Scope};

fn models() -> Models {
    use_threads(0);
    Models::at(Paths::from_env().unwrap().models)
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
    let episodes = records::parse(CONVERSATIONS, "the benchmark").unwrap();
    let moments = episodes
        .iter()
        .flat_map(|episode| &episode.events)
        .filter_map(|event| event.moment.as_ref());
    let mut events = moments
        .map(|moment| {
            moment
                .parts()
                .into_iter()
                .map(|(_, text)| text)
                .collect::<Vec<_>>()
        })
        .cycle();
    criterion.bench_function("embedder/event", |bencher| {
        bencher.iter(|| embedder.embed(&events.next().unwrap()).unwrap())
    });
}

/// An element is one token.
fn judge(criterion: &mut Criterion) {
    let (mut judge, (trunk, branches)) = (
        load_judge(&models(), &Backend::cpu()).unwrap(),
        random_pass(),
    );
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
    let mut router = Router::load(&models(), &Backend::cpu(), false, None).unwrap();
    let episodes = records::parse(CONVERSATIONS, "the benchmark").unwrap();
    let mut moments = episodes
        .iter()
        .flat_map(|episode| &episode.events)
        .filter_map(|event| event.moment.as_ref())
        .cycle();
    for notes in [NOTES, include_str!("../assets/suites/crowded/notes.jsonl")] {
        parse_jsonl(notes, "the benchmark")
            .notes
            .into_iter()
            .for_each(|note| router.index.put(note));
        router.catch_up(usize::MAX).unwrap();
        criterion.bench_function(
            &format!("shortlist/{} notes", router.index.indexed()),
            |bencher| {
                let mut search = |_| {
                    router
                        .route(
                            moments.next().unwrap(),
                            &Scope::default(),
                            &Settings::default(),
                        )
                        .unwrap();
                    router.timings.search
                };
                bencher.iter_custom(|rounds| (0..rounds).map(&mut search).sum());
            },
        );
    }
}

criterion_group! {
    name = stages;
    config = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(500)).measurement_time(Duration::from_secs(2));
    targets = kernel, embedder, judge, shortlist
}
criterion_main!(stages);
