//! Checks every kernel that this CPU has, and attention, against plain loops.

use std::io::Write;

use crate::attention::{AttentionSpan, attend};
use crate::quantize::{ACTIVATIONS, MAX_INPUTS, quantize};
use crate::{
    Addends, BLOCK, Int8Matrix, Kernel, MatrixView, OutputOrder, PANEL, PackedWeights,
    QuantizedWeights,
};

const INPUTS: usize = 3 * BLOCK;
/// These are the MLP widths of SmolLM2-360M and SmolLM2-1.7B, and the most that the kernels take.
const LONG_INPUTS: [usize; 3] = [2560, 8192, MAX_INPUTS];

fn noise(seed: u64, length: usize) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..length).map(|_| random.f32() - 0.5).collect()
}

fn dot(left: &[f32], right: &[f32]) -> f32 {
    left.iter().zip(right).map(|(a, b)| a * b).sum()
}

/// Packs the weights into a file, and maps that.
fn stored(weights: &QuantizedWeights, order: OutputOrder) -> PackedWeights {
    let packed = PackedWeights::pack(weights, order).unwrap();
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(&packed.bytes).unwrap();
    PackedWeights::map(&file, 0..packed.bytes.len() as u64, packed.scales, order).unwrap()
}

fn pack(weights: &[f32], inputs: usize, kernel: Kernel) -> Int8Matrix {
    let quantized = QuantizedWeights::from_floats(weights, inputs);
    Int8Matrix::new(stored(&quantized, OutputOrder::Plain), kernel).unwrap()
}

fn multiply(matrix: &Int8Matrix, activations: &[f32], addends: Addends) -> Vec<f32> {
    let rows: Vec<&[f32]> = activations.chunks(matrix.inputs()).collect();
    let product = matrix.multiply(rows.len(), |row, _| Some(rows[row]), |_| addends);
    product.unwrap()
}

/// Multiplies the same rounded numbers as the kernels do, in `i32` sums that may not overflow.
fn reference_product(weights: &[f32], activations: &[f32], inputs: usize) -> Vec<f32> {
    let weights = QuantizedWeights::from_floats(weights, inputs);
    let mut product = Vec::new();
    for row in activations.chunks(inputs) {
        let mut bytes = vec![0; inputs];
        let row_scale = quantize(row, &mut vec![0.0; inputs], ACTIVATIONS, &mut bytes, BLOCK);

        for (column, column_scale) in weights.bytes.chunks(inputs).zip(&weights.scales) {
            let mut sum = 0i32;
            for (&activation, &weight) in bytes.iter().zip(column) {
                let activation = i32::from(activation.cast_signed());
                sum = sum.strict_add(activation * i32::from(weight.cast_signed()));
            }
            product.push(sum as f32 * row_scale * column_scale);
        }
    }
    product
}

/// Checks that every kernel gives the reference's bits, and that those are near the float product.
fn check(weights: &[f32], activations: &[f32], inputs: usize) {
    let expected = reference_product(weights, activations, inputs);
    for kernel in Kernel::available() {
        let matrix = pack(weights, inputs, kernel);
        let product = multiply(&matrix, activations, Addends::default());
        assert_eq!(product, expected, "{}, {inputs} inputs", kernel.name());
    }

    let mut rounded = expected.into_iter();
    for row in activations.chunks(inputs) {
        for column in weights.chunks(inputs) {
            let error = (rounded.next().unwrap() - dot(row, column)).abs();
            let largest_possible = dot(row, row).sqrt() * dot(column, column).sqrt();
            assert!(error <= 0.03 * largest_possible, "{error} is too far off");
        }
    }
}

#[test]
fn kernels_match_the_reference_on_any_number_of_rows() {
    let names: Vec<String> = Kernel::available().into_iter().map(Kernel::name).collect();
    println!("{names:?}");
    for rows in 1..=26 {
        let weights = noise(1, 2 * PANEL * INPUTS);
        check(&weights, &noise(2, rows * INPUTS), INPUTS);
    }
}

#[test]
fn kernels_match_the_reference_however_many_threads_share_the_rows() {
    let weights = noise(1, 2 * PANEL * INPUTS);
    for (threads, rows) in [(2, 96), (2, 97), (3, 145), (6, 301)] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        let activations = noise(2, rows * INPUTS);
        pool.unwrap()
            .install(|| check(&weights, &activations, INPUTS));
    }
}

#[test]
fn kernels_match_the_reference_on_long_rows() {
    for inputs in LONG_INPUTS {
        check(&noise(1, PANEL * inputs), &noise(2, 13 * inputs), inputs);
    }
}

#[test]
fn no_kernel_overflows_where_sums_are_largest() {
    // A row times itself meets the Cauchy-Schwarz bound, and a spike rotates into equal values.
    const SPIKED_ROWS: usize = 8;
    for inputs in LONG_INPUTS {
        let mut rows = noise(3, PANEL * inputs);
        for (index, row) in rows.chunks_mut(inputs).take(SPIKED_ROWS).enumerate() {
            for block in row.chunks_mut(BLOCK) {
                block.fill(0.0);
                block[index / 2] = if index % 2 == 0 { 1e4 } else { -1e4 };
            }
        }
        check(&rows, &rows[..(SPIKED_ROWS + 2) * inputs], inputs);
    }
}

#[test]
fn a_row_of_zeros_gives_zeros() {
    check(&noise(1, PANEL * INPUTS), &[0.0; INPUTS], INPUTS);
}

#[test]
fn a_row_gains_its_bias_and_its_residual() {
    let weights = noise(1, PANEL * INPUTS);
    let row = noise(2, INPUTS);
    let bias = noise(3, PANEL);
    let residual = noise(4, PANEL);
    let addends = Addends {
        bias: Some(&bias),
        residual: Some(&residual),
    };

    let product = reference_product(&weights, &row, INPUTS);
    let with_addends = |n: usize| product[n] + bias[n] + residual[n];
    let expected: Vec<f32> = (0..PANEL).map(with_addends).collect();
    for kernel in Kernel::available() {
        let found = multiply(&pack(&weights, INPUTS, kernel), &row, addends);
        assert_eq!(found, expected, "{}", kernel.name());
    }
}

#[test]
fn a_gated_matrix_gives_each_value_times_its_gates_silu() {
    const GATES: usize = 48;
    let weights = noise(4, 2 * GATES * INPUTS);
    let activations = noise(5, 17 * INPUTS);
    let mut expected = Vec::new();
    for row in reference_product(&weights, &activations, INPUTS).chunks(2 * GATES) {
        for (gate, value) in row.iter().zip(&row[GATES..]) {
            expected.push(gate / (1.0 + (-gate).exp()) * value);
        }
    }

    for kernel in Kernel::available() {
        let quantized = QuantizedWeights::from_floats(&weights, INPUTS);
        let matrix = Int8Matrix::new(stored(&quantized, OutputOrder::Gated), kernel).unwrap();
        let found = multiply(&matrix, &activations, Addends::default());
        assert_near(&found, &expected, &kernel.name());
    }
}

#[test]
fn shapes_that_no_kernel_takes_are_refused() {
    let too_long = MAX_INPUTS + BLOCK;
    for (outputs, inputs) in [
        (0, BLOCK),
        (8, BLOCK),
        (PANEL, 0),
        (PANEL, 96),
        (PANEL, too_long),
    ] {
        let weights = QuantizedWeights {
            bytes: vec![0; outputs * inputs],
            scales: vec![1.0; outputs],
        };
        let packed = PackedWeights::pack(&weights, OutputOrder::Plain);
        assert!(packed.is_err(), "{outputs} × {inputs}");
    }
}

#[test]
fn unpacking_gives_the_weights_that_were_packed() {
    let weights = QuantizedWeights::from_floats(&noise(1, 3 * PANEL * INPUTS), INPUTS);
    for order in [OutputOrder::Plain, OutputOrder::Gated] {
        let unpacked = stored(&weights, order).unpack();
        assert_eq!(unpacked.bytes, weights.bytes);
        assert_eq!(unpacked.scales, weights.scales);
    }
}

#[test]
fn weights_past_the_end_of_their_file_are_refused() {
    let file = tempfile::tempfile().unwrap();
    let range = 0..(PANEL * BLOCK) as u64;
    assert!(PackedWeights::map(&file, range, vec![1.0; PANEL], OutputOrder::Plain).is_err());
}

#[test]
fn attention_matches_the_reference_with_and_without_shared_heads() {
    const HEAD_WIDTH: usize = 64;
    const PREFIX: usize = 37;
    const BRANCH: usize = 5;
    const TOKENS: usize = PREFIX + 3 * BRANCH;
    let span_of = |token: usize| match token.checked_sub(PREFIX) {
        None => AttentionSpan {
            shared: 0,
            own: 0..token + 1,
        },
        Some(offset) => AttentionSpan {
            shared: PREFIX,
            own: token - offset % BRANCH..token + 1,
        },
    };
    let spans: Vec<AttentionSpan> = (0..TOKENS).map(span_of).collect();

    for (query_heads, key_heads) in [(15, 5), (32, 32)] {
        let queries = noise(1, TOKENS * query_heads * HEAD_WIDTH);
        let queries = view(&queries, TOKENS);
        let tokens = noise(2, TOKENS * 2 * key_heads * HEAD_WIDTH);
        let tokens = view(&tokens, TOKENS);

        let mut expected = Vec::new();
        for (row, span) in spans.iter().enumerate() {
            for (head, query) in queries.row(row).chunks(HEAD_WIDTH).enumerate() {
                let key_head = head * key_heads / query_heads;
                expected.extend(reference_attention(query, tokens, key_head, span));
            }
        }
        let found = attend(queries, &[tokens], &spans, HEAD_WIDTH);
        assert_near(&found, &expected, &format!("{query_heads} heads"));
    }
}

/// Returns one head's output for one query.
fn reference_attention(
    query: &[f32],
    tokens: MatrixView,
    key_head: usize,
    span: &AttentionSpan,
) -> Vec<f32> {
    let start = key_head * query.len();
    let mut sums = vec![0.0; query.len()];
    let mut total_weight = 0.0;
    for token in (0..tokens.rows).filter(|&token| span.contains(token)) {
        let (keys, values) = tokens.row(token).split_at(tokens.width / 2);
        let weight = (dot(query, &keys[start..]) / (query.len() as f32).sqrt()).exp();
        total_weight += weight;
        for (sum, value) in sums.iter_mut().zip(&values[start..]) {
            *sum += weight * value;
        }
    }
    sums.iter().map(|sum| sum / total_weight).collect()
}

fn view(values: &[f32], rows: usize) -> MatrixView<'_> {
    let width = values.len() / rows;
    MatrixView {
        values,
        stride: width,
        rows,
        width,
    }
}

fn assert_near(found: &[f32], expected: &[f32], case: &str) {
    assert_eq!(found.len(), expected.len(), "{case}");
    for (found, expected) in found.iter().zip(expected) {
        let error = (found - expected).abs();
        assert!(error < 1e-5, "{case}: {found} is not {expected}");
    }
}
