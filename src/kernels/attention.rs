//! Attention on the CPU, which computes only the scores of keys that a query can see.

use std::ops::Range;

use rayon::prelude::*;
use rten_simd::ops::{BitOps, NumOps};
use rten_simd::{Isa, SimdOp};
use rten_vecmath::Softmax;

use crate::MatrixView;
use crate::chunks::fill_in_parallel;

/// Queries are taken this many at a time, against all keys that any of them sees.
const BLOCK_QUERIES: usize = 6;
/// Two of the widest vectors hold this many floats. A product may run that far past its columns.
const MAX_OVERRUN: usize = 32;
const CACHE_LINE_FLOATS: usize = 16;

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
/// It panics if the shapes disagree, or if `head_width` is not a multiple of 32.
pub fn attend(
    queries: MatrixView,
    keys_and_values: &[MatrixView],
    spans: &[AttentionSpan],
    head_width: usize,
) -> Vec<f32> {
    assert!(head_width.is_multiple_of(MAX_OVERRUN));
    let mut tokens: Vec<&[f32]> = Vec::new();
    for piece in keys_and_values {
        tokens.extend((0..piece.rows).map(|row| piece.row(row)));
    }
    // A row takes an odd number of cache lines, so that a column's lines do not evict each other.
    let stride =
        (tokens.len() + MAX_OVERRUN).next_multiple_of(2 * CACHE_LINE_FLOATS) + CACHE_LINE_FLOATS;

    let key_width = keys_and_values[0].width / 2;
    let heads: Vec<KeyValueHead> = (0..key_width / head_width)
        .into_par_iter()
        .map(|head| KeyValueHead::gather(&tokens, head, head_width, stride))
        .collect();

    let new_scores = || vec![0.0; BLOCK_QUERIES * stride];
    let attend_block = |index: usize, out: &mut [f32], scores: &mut Vec<f32>| {
        let first = index * BLOCK_QUERIES;
        let count = out.len() / queries.width;
        let block = QueryBlock {
            // A short last block repeats its last query.
            queries: std::array::from_fn(|n| queries.row(first + n.min(count - 1))),
            spans: &spans[first..][..count],
            heads: &heads,
            head_width,
            scores,
            out,
        };
        block.dispatch();
    };
    let length = queries.rows * queries.width;
    let block_length = BLOCK_QUERIES * queries.width;
    fill_in_parallel(length, block_length, new_scores, attend_block).0
}

/// One head's share of all tokens, laid out for the two products.
struct KeyValueHead {
    /// The keys are already scaled, and have a column for each token.
    keys: Vec<f32>,
    /// The values have a row for each token.
    values: Vec<f32>,
}

impl KeyValueHead {
    /// The rows of keys will be `stride` apart.
    fn gather(tokens: &[&[f32]], head: usize, head_width: usize, stride: usize) -> Self {
        let scale = (head_width as f32).sqrt().recip();
        let mut keys = vec![0.0; head_width * stride];
        let mut values = Vec::with_capacity(tokens.len() * head_width);
        for (column, token) in tokens.iter().enumerate() {
            let (token_keys, token_values) = token.split_at(token.len() / 2);
            let head_keys = &token_keys[head * head_width..];
            for (row, key) in keys.chunks_exact_mut(stride).zip(head_keys) {
                row[column] = key * scale;
            }
            values.extend_from_slice(&token_values[head * head_width..][..head_width]);
        }
        Self { keys, values }
    }
}

/// The work of a few neighbouring queries, over all heads.
struct QueryBlock<'a> {
    queries: [&'a [f32]; BLOCK_QUERIES],
    spans: &'a [AttentionSpan],
    heads: &'a [KeyValueHead],
    head_width: usize,
    /// This scratch buffer has a row for each query, and a column for each key that the block sees.
    scores: &'a mut [f32],
    out: &'a mut [f32],
}

impl SimdOp for QueryBlock<'_> {
    type Output = ();

    #[inline(always)]
    fn eval<I: Isa>(self, isa: I) {
        let Self {
            queries,
            spans,
            heads,
            head_width,
            scores,
            out,
        } = self;
        let ops = isa.f32();
        let width = queries[0].len();
        let stride = scores.len() / BLOCK_QUERIES;

        let seen = union(spans);
        let key_ranges = [0..seen.shared, seen.own.clone()];
        // The scores have no columns for the keys between the two ranges.
        let column_of = |key: usize| {
            if key <= seen.shared {
                key
            } else {
                seen.shared + key - seen.own.start
            }
        };

        for head_start in (0..width).step_by(head_width) {
            let head = &heads[head_start * heads.len() / width];

            // The queries times the keys give the scores.
            for keys in &key_ranges {
                for key in keys.clone().step_by(2 * ops.len()) {
                    let mut sums = [[ops.zero(); 2]; BLOCK_QUERIES];
                    let factors = queries.map(|query| &query[head_start..head_start + head_width]);
                    accumulate(isa, &mut sums, factors, &head.keys[key..], stride);
                    store(isa, sums, scores.chunks_exact_mut(stride), column_of(key));
                }
            }

            // A softmax over each query's own span turns its scores into weights.
            for (row, span) in scores.chunks_exact_mut(stride).zip(spans) {
                let row = &mut row[..column_of(seen.own.end)];
                let (up_to_end, later) = row.split_at_mut(column_of(span.own.end));
                up_to_end[span.shared..column_of(span.own.start)].fill(f32::NEG_INFINITY);
                Softmax::new_mut(up_to_end).eval(isa);
                later.fill(0.0);
            }

            // The weights times the values give the output.
            for column in (0..head_width).step_by(2 * ops.len()) {
                let mut sums = [[ops.zero(); 2]; BLOCK_QUERIES];
                for keys in &key_ranges {
                    let weights = std::array::from_fn(|query| {
                        &scores[query * stride + column_of(keys.start)..][..keys.len()]
                    });
                    let values = &head.values[keys.start * head_width + column..];
                    accumulate(isa, &mut sums, weights, values, head_width);
                }
                store(isa, sums, out.chunks_exact_mut(width), head_start + column);
            }
        }
    }
}

/// Returns the smallest span that contains all of `spans`.
#[inline(always)]
fn union(spans: &[AttentionSpan]) -> AttentionSpan {
    let shared = spans.iter().map(|span| span.shared).max().unwrap_or(0);
    let start = spans.iter().map(|span| span.own.start).min().unwrap_or(0);
    let end = spans.iter().map(|span| span.own.end).max().unwrap_or(0);
    AttentionSpan {
        shared,
        own: start.max(shared)..end,
    }
}

/// Adds to `sums` the product of `factors` with the first two vectors of each row of `matrix`.
#[inline(always)]
fn accumulate<I: Isa>(
    isa: I,
    sums: &mut [[I::F32; 2]; BLOCK_QUERIES],
    factors: [&[f32]; BLOCK_QUERIES],
    matrix: &[f32],
    stride: usize,
) {
    let ops = isa.f32();
    let depth = factors[0].len();
    assert!(factors.iter().all(|row| row.len() == depth));
    assert!(depth == 0 || (depth - 1) * stride + 2 * ops.len() <= matrix.len());

    for step in 0..depth {
        // SAFETY: The asserts checked every row of factors, and the last row's two vectors.
        unsafe {
            let row = matrix.as_ptr().add(step * stride);
            let left = ops.load_ptr(row);
            let right = ops.load_ptr(row.add(ops.len()));
            for query in 0..BLOCK_QUERIES {
                let factor = ops.splat(*factors[query].get_unchecked(step));
                sums[query][0] = ops.mul_add(factor, left, sums[query][0]);
                sums[query][1] = ops.mul_add(factor, right, sums[query][1]);
            }
        }
    }
}

/// Writes two vectors into each of `rows`, from `column` on.
#[inline(always)]
fn store<'a, I: Isa>(
    isa: I,
    sums: [[I::F32; 2]; BLOCK_QUERIES],
    rows: impl Iterator<Item = &'a mut [f32]>,
    column: usize,
) {
    let ops = isa.f32();
    for (row, [left, right]) in rows.zip(sums) {
        ops.store(left, &mut row[column..]);
        ops.store(right, &mut row[column + ops.len()..]);
    }
}
