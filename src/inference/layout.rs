//! Our names for a model's tensors, and the publisher's tensors from which each is made.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use oncue_kernels::OutputOrder;

use crate::DIMENSIONS;
use crate::models::{EmbedderShape, JudgeShape, Shape};

#[derive(Default)]
pub struct Layout {
    /// The table of token embeddings keeps the publisher's name.
    pub token_embeddings: &'static str,
    /// Each of these gains the adapter's `NAME.up @ NAME.down`, and is then quantized.
    pub matrices: BTreeMap<String, MatrixLayout>,
    /// Each of these stays f32, and has the base tensors that are stacked to make it. One that has
    /// none is the adapter's own.
    pub floats: BTreeMap<String, Vec<String>>,
}

pub struct MatrixLayout {
    /// These base tensors are stacked to make the matrix.
    pub sources: Vec<String>,
    /// The matrix has a row for each output, and a column for each input.
    pub dimensions: [usize; 2],
    pub order: OutputOrder,
}

impl Layout {
    pub fn of(shape: &Shape) -> Self {
        match shape {
            Shape::Embedder(shape) => Self::of_embedder(shape),
            Shape::Judge(shape) => Self::of_judge(shape),
        }
    }

    fn of_embedder(shape: &EmbedderShape) -> Self {
        let qkv = [
            "attention.self.query",
            "attention.self.key",
            "attention.self.value",
        ];
        let projections: [(&str, &[&str], [usize; 2]); 4] = [
            ("qkv", &qkv, [3 * DIMENSIONS, DIMENSIONS]),
            ("out", &["attention.output.dense"], [DIMENSIONS, DIMENSIONS]),
            ("up", &["intermediate.dense"], [shape.mlp_width, DIMENSIONS]),
            ("down", &["output.dense"], [DIMENSIONS, shape.mlp_width]),
        ];
        let norms = [
            ("out_norm", "attention.output.LayerNorm"),
            ("down_norm", "output.LayerNorm"),
        ];

        let mut layout = Self {
            token_embeddings: "embeddings.word_embeddings.weight",
            ..Self::default()
        };
        for table in ["position", "token_type"] {
            let source = format!("embeddings.{table}_embeddings.weight");
            layout.floats.insert(table.to_owned(), vec![source]);
        }
        layout.add_layer_norm("norm", "embeddings.LayerNorm");

        for index in 0..shape.layers {
            let base_layer = format!("encoder.layer.{index}");
            for (part, modules, dimensions) in projections {
                let name = format!("layers.{index}.{part}");
                let biases = base_names(&base_layer, modules, "bias");
                layout.floats.insert(format!("{name}.bias"), biases);
                let matrix = MatrixLayout {
                    sources: base_names(&base_layer, modules, "weight"),
                    dimensions,
                    order: OutputOrder::Plain,
                };
                layout.matrices.insert(name, matrix);
            }
            for (part, module) in norms {
                let name = format!("layers.{index}.{part}");
                layout.add_layer_norm(&name, &format!("{base_layer}.{module}"));
            }
        }
        layout
    }

    fn of_judge(shape: &JudgeShape) -> Self {
        let width = shape.width;
        let qkv = ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"];
        let gate_and_up = ["mlp.gate_proj", "mlp.up_proj"];
        let projections: [(&str, &[&str], [usize; 2]); 4] = [
            ("qkv", &qkv, [width + 2 * shape.key_width, width]),
            ("out", &["self_attn.o_proj"], [width, width]),
            ("up", &gate_and_up, [2 * shape.mlp_width, width]),
            ("down", &["mlp.down_proj"], [width, shape.mlp_width]),
        ];
        let norms = [
            ("attention_norm", "input_layernorm"),
            ("mlp_norm", "post_attention_layernorm"),
        ];

        let mut layout = Self {
            token_embeddings: "model.embed_tokens.weight",
            ..Self::default()
        };
        for index in 0..shape.layers {
            let base_layer = format!("model.layers.{index}");
            for (part, modules, dimensions) in projections {
                let matrix = MatrixLayout {
                    sources: base_names(&base_layer, modules, "weight"),
                    dimensions,
                    order: if modules == gate_and_up {
                        OutputOrder::Gated
                    } else {
                        OutputOrder::Plain
                    },
                };
                let name = format!("layers.{index}.{part}");
                layout.matrices.insert(name, matrix);
            }
            for (part, module) in norms {
                let sources = base_names(&base_layer, &[module], "weight");
                layout
                    .floats
                    .insert(format!("layers.{index}.{part}"), sources);
            }
        }

        for depth in &shape.head_depths {
            for parameter in ["weight", "bias"] {
                let name = format!("heads.{depth}.{parameter}");
                layout.floats.insert(name, Vec::new());
            }
        }
        layout
    }

    pub fn matrix(&self, name: &str) -> Result<&MatrixLayout> {
        let matrix = self.matrices.get(name);
        matrix.with_context(|| format!("the model has no matrix named {name}"))
    }

    fn add_layer_norm(&mut self, name: &str, base_module: &str) {
        for parameter in ["weight", "bias"] {
            let sources = vec![format!("{base_module}.{parameter}")];
            self.floats.insert(format!("{name}.{parameter}"), sources);
        }
    }
}

fn base_names(layer: &str, modules: &[&str], parameter: &str) -> Vec<String> {
    let name = |module| format!("{layer}.{module}.{parameter}");
    modules.iter().map(name).collect()
}

#[cfg(test)]
mod tests {
    use safetensors::SafeTensors;

    use super::*;
    use crate::models::Model;

    #[test]
    fn every_tensor_of_an_adapter_fits_its_models_shape() {
        for model in Model::ALL {
            let layout = Layout::of(model.shape());
            for (name, tensor) in SafeTensors::deserialize(model.adapter()).unwrap().iter() {
                // `up` has the matrix's rows, and `down` has its columns.
                let (matrix, axis) = match name.rsplit_once('.') {
                    Some((matrix, "up")) => (matrix, 0),
                    Some((matrix, "down")) => (matrix, 1),
                    _ => {
                        assert!(layout.floats.contains_key(name), "{model}: {name}");
                        continue;
                    }
                };
                let expected = layout.matrices[matrix].dimensions[axis];
                assert_eq!(tensor.shape()[axis], expected, "{model}: {name}");
            }
        }
    }
}
