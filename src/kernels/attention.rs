//! Attention on the CPU, which computes only the scores of keys that a block of queries can see.
//!
//! Each lane of a vector belongs to one query, and sums over that query's keys in their order. So a
//! query's output depends neither on the other queries nor on how wide the CPU's vectors are.

use std::ops::Range;

use rayon::prelude::*;
use rten_simd::ops::{BitOps, FloatOps, NumOps};
use rten_simd::{Isa, SimdOp, SimdUnaryOp};
use rten_vecmath::Exp;

use crate::MatrixView;
use crate::chunks::fill_in_parallel;

/// The registers hold the sums of a block with this many keys, or columns of values.
const TILE: usize = 4;
/// A key whose score is further under the best gets no weight. Such tiny floats are slow.
const LEAST_EXPONENT: f32 = -40.0;

/// The keys that one query sees: the first `shared` keys, and its `own`, which come after those.
#[derive(Clone, Debug)]
pub struct AttentionSpan {
    pub shared: usize,
    pub own: Range<usize>,
}

impl AttentionSpan {
    pub fn contains(&self, key: usize) -> bool {
        key < self.shared || self.own.contains(&key)
    }
}

/// Returns the attention's output, with a row for each row of `queries`.
///
/// Each query has its heads side by side, and one of `spans`. The pieces of `keys_and_values`
/// together have a row for each token: its keys and then its values. Those may have fewer heads
/// than the queries, which then share them in groups.
///
/// # Panics
/// It panics if the shapes disagree, or if `head_width` is not a multiple of 4.
pub fn attend(
    queries: MatrixView,
    keys_and_values: &[MatrixView],
    spans: &[AttentionSpan],
    head_width: usize,
) -> Vec<f32> {
    assert!(head_width.is_multiple_of(TILE));
    let key_heads = keys_and_values[0].width / 2 / head_width;
    let heads: Vec<KeyValueHead> = (0..key_heads)
        .into_par_iter()
        .map(|head| KeyValueHead::gather(keys_and_values, head, head_width))
        .collect();

    let lanes = BlockLanes.dispatch();
    let group_width = queries.width / key_heads;
    let attend_block = |index: usize, out: &mut [f32], _: &mut ()| {
        let first = index * lanes;
        let seen = SeenKeys::of(&spans[first..][..out.len() / queries.width], lanes);

        let mut groups: Vec<_> = heads
            .iter()
            .map(|head| QueryGroup::new(head, &seen))
            .collect();
        for (row, out) in out.chunks_mut(queries.width).enumerate() {
            let inputs = queries.row(first + row).chunks(group_width);
            for (group, pair) in groups
                .iter_mut()
                .zip(inputs.zip(out.chunks_mut(group_width)))
            {
                group.rows.push(pair);
            }
        }
        groups.into_par_iter().for_each(QueryGroup::dispatch);
    };
    let length = queries.rows * queries.width;
    fill_in_parallel(length, lanes * queries.width, || (), attend_block).0
}

/// Says how many queries a block has. They fill two vectors.
struct BlockLanes;

impl SimdOp for BlockLanes {
    type Output = usize;

    fn eval<I: Isa>(self, isa: I) -> usize {
        2 * isa.f32().len()
    }
}

/// One head's share of all tokens, with a row for each. In the wide rows that they come from, they
/// would evict each other from the cache.
struct KeyValueHead {
    keys: Vec<f32>,
    values: Vec<f32>,
    width: usize,
}

impl KeyValueHead {
    fn gather(pieces: &[MatrixView], head: usize, width: usize) -> Self {
        let tokens: usize = pieces.iter().map(|piece| piece.rows).sum();
        let mut keys = Vec::with_capacity(tokens * width);
        let mut values = Vec::with_capacity(tokens * width);
        for piece in pieces {
            for row in 0..piece.rows {
                let (all_keys, all_values) = piece.row(row).split_at(piece.width / 2);
                keys.extend_from_slice(&all_keys[head * width..][..width]);
                values.extend_from_slice(&all_values[head * width..][..width]);
            }
        }
        Self {
            keys,
            values,
            width,
        }
    }
}

/// The keys that any query of a block sees.
struct SeenKeys {
    /// These rise, and the last is repeated to fill a tile.
    keys: Vec<usize>,
    /// This has a row for each of those, with what each query's score for it starts from.
    mask: Vec<f32>,
}

impl SeenKeys {
    fn of(spans: &[AttentionSpan], lanes: usize) -> Self {
        let shared = spans.iter().map(|span| span.shared).max().unwrap_or(0);
        let start = spans.iter().map(|span| span.own.start).min().unwrap_or(0);
        let end = spans.iter().map(|span| span.own.end).max().unwrap_or(0);
        let mut keys: Vec<usize> = (0..shared).chain(start.max(shared)..end).collect();

        let count = keys.len().next_multiple_of(TILE);
        let mut mask = vec![f32::MIN; count * lanes];
        for (row, &key) in mask.chunks_exact_mut(lanes).zip(&keys) {
            for (score, span) in row.iter_mut().zip(spans) {
                if span.contains(key) {
                    *score = 0.0;
                }
            }
        }
        keys.resize(count, end - 1);
        Self { keys, mask }
    }
}

/// The work of one block of queries, in the heads that share one head's keys and values.
struct QueryGroup<'a> {
    head: &'a KeyValueHead,
    seen: &'a SeenKeys,
    /// Each query has these heads' columns of its input and of its output.
    rows: Vec<(&'a [f32], &'a mut [f32])>,
}

impl<'a> QueryGroup<'a> {
    fn new(head: &'a KeyValueHead, seen: &'a SeenKeys) -> Self {
        let rows = Vec::with_capacity(seen.mask.len() / seen.keys.len());
        Self { head, seen, rows }
    }

    /// Fills `scores` with a row for each seen key. `queries` has a column for each query.
    #[inline(always)]
    fn score<I: Isa>(&self, isa: I, queries: &[f32], scores: &mut [f32]) {
        let ops = isa.f32();
        let lanes = 2 * ops.len();
        let KeyValueHead { keys, width, .. } = self.head;

        let masks = self.seen.mask.chunks_exact(TILE * lanes);
        let tiles = self.seen.keys.as_chunks::<TILE>().0.iter().zip(masks);
        for ((tile, mask), scores) in tiles.zip(scores.chunks_exact_mut(TILE * lanes)) {
            let mut sums = [[ops.zero(); 2]; TILE];
            let mut rows = [&keys[..0]; TILE];
            for n in 0..TILE {
                sums[n] = ops.load_many(&mask[n * lanes..]);
                rows[n] = &keys[tile[n] * width..][..*width];
            }
            for (column, queries) in (0..*width).zip(queries.chunks_exact(lanes)) {
                let [a, b, c, d] = rows;
                let factors = [a[column], b[column], c[column], d[column]];
                accumulate(isa, &mut sums, factors, queries);
            }
            for (sums, scores) in sums.into_iter().zip(scores.chunks_exact_mut(lanes)) {
                store(isa, sums, scores);
            }
        }
    }

    /// Fills `means` with a row for each column of the values, and a column for each query.
    #[inline(always)]
    fn average<I: Isa>(&self, isa: I, weights: &[f32], totals: [I::F32; 2], means: &mut [f32]) {
        let ops = isa.f32();
        let lanes = 2 * ops.len();
        let (values, _) = self.head.values.as_chunks::<TILE>();
        let tiles_per_row = self.head.width / TILE;
        let scales = [ops.reciprocal(totals[0]), ops.reciprocal(totals[1])];

        for (tile, means) in means.chunks_exact_mut(TILE * lanes).enumerate() {
            let values = &values[tile..];
            let mut sums = [[ops.zero(); 2]; TILE];
            for (key, weights) in self.seen.keys.iter().zip(weights.chunks_exact(lanes)) {
                accumulate(isa, &mut sums, values[key * tiles_per_row], weights);
            }
            for ([left, right], means) in sums.into_iter().zip(means.chunks_exact_mut(lanes)) {
                store(
                    isa,
                    [ops.mul(left, scales[0]), ops.mul(right, scales[1])],
                    means,
                );
            }
        }
    }
}

impl SimdOp for QueryGroup<'_> {
    type Output = ();

    #[inline(always)]
    fn eval<I: Isa>(mut self, isa: I) {
        let lanes = 2 * isa.f32().len();
        let width = self.head.width;
        let scale = (width as f32).sqrt().recip();
        let mut columns = vec![0.0; width * lanes];
        let mut scores = vec![0.0; self.seen.mask.len()];

        for head_start in (0..self.rows[0].0.len()).step_by(width) {
            for (lane, (query, _)) in self.rows.iter().enumerate() {
                for (row, value) in columns.chunks_exact_mut(lanes).zip(&query[head_start..]) {
                    row[lane] = value * scale;
                }
            }

            self.score(isa, &columns, &mut scores);
            let totals = turn_into_weights(isa, &mut scores);
            self.average(isa, &scores, totals, &mut columns);

            for (lane, (_, out)) in self.rows.iter_mut().enumerate() {
                for (row, value) in columns.chunks_exact(lanes).zip(&mut out[head_start..]) {
                    *value = row[lane];
                }
            }
        }
    }
}

/// Does the softmax down each column of scores, but for the division. Returns the columns' totals.
#[inline(always)]
fn turn_into_weights<I: Isa>(isa: I, scores: &mut [f32]) -> [I::F32; 2] {
    let ops = isa.f32();
    let lanes = 2 * ops.len();
    let least = ops.splat(LEAST_EXPONENT);

    let mut best = [ops.splat(f32::MIN); 2];
    for row in scores.chunks_exact(lanes) {
        let [left, right] = ops.load_many(row);
        best = [ops.max(best[0], left), ops.max(best[1], right)];
    }

    let mut totals = [ops.zero(); 2];
    for row in scores.chunks_exact_mut(lanes) {
        let mut vectors = ops.load_many(row);
        for half in 0..2 {
            let exponent = ops.sub(vectors[half], best[half]);
            let weight = Exp::apply(isa, ops.max(exponent, least));
            vectors[half] = ops.select(weight, ops.zero(), ops.gt(exponent, least));
            totals[half] = ops.add(totals[half], vectors[half]);
        }
        store(isa, vectors, row);
    }
    totals
}

/// Adds each factor times the two vectors of `row` to that factor's sums.
#[inline(always)]
fn accumulate<I: Isa>(isa: I, sums: &mut [[I::F32; 2]; TILE], factors: [f32; TILE], row: &[f32]) {
    let ops = isa.f32();
    let [left, right] = ops.load_many(row);
    for n in 0..TILE {
        let factor = ops.splat(factors[n]);
        sums[n][0] = ops.mul_add(factor, left, sums[n][0]);
        sums[n][1] = ops.mul_add(factor, right, sums[n][1]);
    }
}

#[inline(always)]
fn store<I: Isa>(isa: I, [left, right]: [I::F32; 2], row: &mut [f32]) {
    let ops = isa.f32();
    ops.store(left, row);
    ops.store(right, &mut row[ops.len()..]);
}
