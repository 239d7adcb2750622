//! Attention on the CPU, which computes only the scores that the sights let through.

use std::ops::Range;

use rayon::prelude::*;
use rten_simd::ops::{BitOps, NumOps};
use rten_simd::{Isa, SimdOp};
use rten_vecmath::Softmax;

use super::Sight;
use crate::host::Floats;
use oncue_kernels::chunks::in_chunks;

/// Queries are taken so many at a time, each lot against the keys that some of them see.
const LOT: usize = 6;
/// Two of the widest vectors, by which a product may overrun its columns.
const OVERRUN: usize = 32;

/// One head's keys, scaled and with a column for each token, and its values with a row for each.
struct Head {
    keys: Vec<f32>,
    values: Vec<f32>,
}

pub fn attend(query: Floats, memory: &[Floats], sights: &[Sight], head_width: usize) -> Vec<f32> {
    assert!(head_width.is_multiple_of(OVERRUN));
    let tokens: Vec<&[f32]> = memory
        .iter()
        .flat_map(|piece| (0..piece.rows).map(|row| piece.row(row)))
        .collect();
    // An odd number of cache lines, so that a column's lines do not evict each other.
    let stride = (tokens.len() + OVERRUN).next_multiple_of(32) + 16;
    let (key_width, scale) = (memory[0].width / 2, (head_width as f32).sqrt().recip());
    let gather = |head: usize| {
        let (mut keys, mut values) = (
            vec![0.0; head_width * stride],
            Vec::with_capacity(tokens.len() * head_width),
        );
        for (number, token) in tokens.iter().enumerate() {
            let token = &token[head * head_width..];
            keys.chunks_exact_mut(stride)
                .zip(token)
                .for_each(|(row, key)| row[number] = key * scale);
            values.extend_from_slice(&token[key_width..][..head_width]);
        }
        Head { keys, values }
    };
    let heads: Vec<Head> = (0..key_width / head_width)
        .into_par_iter()
        .map(gather)
        .collect();
    let mix = |number: usize, out: &mut [f32], scores: &mut Vec<f32>| {
        let sights = &sights[number * LOT..][..out.len() / query.width];
        // A short last lot repeats its last query.
        let queries = std::array::from_fn(|n| query.row(number * LOT + n.min(sights.len() - 1)));
        Lot {
            queries,
            sights,
            heads: &heads,
            head_width,
            scores,
            out,
        }
        .dispatch();
    };
    in_chunks(
        query.rows * query.width,
        LOT * query.width,
        || vec![0.0; LOT * stride],
        mix,
    )
    .0
}

struct Lot<'a> {
    queries: [&'a [f32]; LOT],
    sights: &'a [Sight],
    heads: &'a [Head],
    head_width: usize,
    /// A row for each query, with a column for each key that the lot sees.
    scores: &'a mut [f32],
    out: &'a mut [f32],
}

impl SimdOp for Lot<'_> {
    type Output = ();

    #[inline(always)]
    fn eval<I: Isa>(self, isa: I) {
        let Self {
            queries,
            sights,
            heads,
            head_width,
            scores,
            out,
        } = self;
        let (ops, width, stride) = (isa.f32(), queries[0].len(), scores.len() / LOT);
        let shared = sights.iter().map(|sight| sight.shared).max().unwrap_or(0);
        let first = sights
            .iter()
            .map(|sight| sight.own.start)
            .min()
            .unwrap_or(0)
            .max(shared);
        let own = first..sights.iter().map(|sight| sight.own.end).max().unwrap_or(0);
        let column_of = |key: usize| {
            if key <= shared {
                key
            } else {
                shared + key - own.start
            }
        };
        let spans: [Range<usize>; 2] = [0..shared, own.clone()];
        for start in (0..width).step_by(head_width) {
            let head = &heads[start * heads.len() / width];
            for span in &spans {
                for key in span.clone().step_by(2 * ops.len()) {
                    let mut sums = [[ops.zero(); 2]; LOT];
                    let factors = queries.map(|query| &query[start..start + head_width]);
                    accumulate(isa, &mut sums, factors, &head.keys[key..], stride);
                    store(isa, sums, scores.chunks_exact_mut(stride), column_of(key));
                }
            }
            for (row, sight) in scores.chunks_exact_mut(stride).zip(sights) {
                let (visible, later) =
                    row[..column_of(own.end)].split_at_mut(column_of(sight.own.end));
                visible[sight.shared..column_of(sight.own.start)].fill(f32::NEG_INFINITY);
                Softmax::new_mut(visible).eval(isa);
                later.fill(0.0);
            }
            for column in (0..head_width).step_by(2 * ops.len()) {
                let mut sums = [[ops.zero(); 2]; LOT];
                for span in &spans {
                    let shares = std::array::from_fn(|n| {
                        &scores[n * stride + column_of(span.start)..][..span.len()]
                    });
                    accumulate(
                        isa,
                        &mut sums,
                        shares,
                        &head.values[span.start * head_width + column..],
                        head_width,
                    );
                }
                store(isa, sums, out.chunks_exact_mut(width), start + column);
            }
        }
    }
}

/// Adds the product of `factors` with the first two vectors of each row of `matrix`.
#[inline(always)]
fn accumulate<I: Isa>(
    isa: I,
    sums: &mut [[I::F32; 2]; LOT],
    factors: [&[f32]; LOT],
    matrix: &[f32],
    stride: usize,
) {
    let (ops, depth) = (isa.f32(), factors[0].len());
    assert!(factors.iter().all(|row| row.len() == depth));
    assert!(depth == 0 || (depth - 1) * stride + 2 * ops.len() <= matrix.len());
    for step in 0..depth {
        // SAFETY: the last row's two vectors, and every row of factors, were checked above.
        unsafe {
            let row = matrix.as_ptr().add(step * stride);
            let (left, right) = (ops.load_ptr(row), ops.load_ptr(row.add(ops.len())));
            for n in 0..LOT {
                let factor = ops.splat(*factors[n].get_unchecked(step));
                sums[n] = [
                    ops.mul_add(factor, left, sums[n][0]),
                    ops.mul_add(factor, right, sums[n][1]),
                ];
            }
        }
    }
}

#[inline(always)]
fn store<'a, I: Isa>(
    isa: I,
    sums: [[I::F32; 2]; LOT],
    rows: impl Iterator<Item = &'a mut [f32]>,
    column: usize,
) {
    let ops = isa.f32();
    for (row, [left, right]) in rows.zip(sums) {
        ops.store(left, &mut row[column..]);
        ops.store(right, &mut row[column + ops.len()..]);
    }
}
