"""Runs llama.cpp on a judge's layers."""

import ctypes
import json
import time
from pathlib import Path

import gguf
import llama_cpp
import numpy as np
from safetensors import deserialize

from inputs import ROOT, Json
from results import milliseconds_since

TOKENS = 256
FIRST_TOKEN_ID = 100
VOCABULARY = 49152
QUANTIZATIONS = {
    "Q8_0": llama_cpp.LLAMA_FTYPE_MOSTLY_Q8_0,
    "Q4_0": llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_0,
}

# llama.cpp holds only a pointer to this, so it must outlive every call.
DISCARD_LOG = llama_cpp.llama_log_callback(lambda _level, _text, _data: None)
llama_cpp.llama_log_set(DISCARD_LOG, ctypes.c_void_p())
llama_cpp.llama_backend_init()


class Llama:
    """One quantization of one judge, loaded and warmed up."""

    def __init__(self, path: Path, threads: int) -> None:
        model_settings = llama_cpp.llama_model_default_params()
        model = llama_cpp.llama_model_load_from_file(bytes(path), model_settings)
        if not model:
            raise SystemExit(f"llama.cpp could not load {path}")

        settings = llama_cpp.llama_context_default_params()
        settings.n_ctx = TOKENS
        settings.n_threads = threads
        settings.n_threads_batch = threads
        self.context = llama_cpp.llama_init_from_model(model, settings)
        self.time_pass()

    def time_pass(self) -> float:
        """Returns the milliseconds of one pass with nothing cached."""
        llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(self.context), True)
        tokens = (llama_cpp.llama_token * TOKENS)(*range(FIRST_TOKEN_ID, FIRST_TOKEN_ID + TOKENS))
        batch = llama_cpp.llama_batch_get_one(tokens, TOKENS)

        started = time.perf_counter()
        if llama_cpp.llama_decode(self.context, batch) != 0:
            raise SystemExit("llama.cpp could not decode")
        return milliseconds_since(started)


def quantized_models(judge: str, base: Path, work: Path) -> dict[str, Path]:
    """Returns the judge's file in each quantization, and writes those that `work` lacks."""
    manifest = json.loads((ROOT / "models/manifest.json").read_text("utf-8"))
    unquantized = work / f"{judge}.gguf"
    unquantized.unlink(missing_ok=True)

    paths = {name: work / f"{judge}-{name}.gguf" for name in QUANTIZATIONS}
    for name, path in paths.items():
        if path.exists():
            continue
        if not unquantized.exists():
            write_unquantized(manifest[judge]["shape"]["judge"], base, unquantized)

        settings = llama_cpp.llama_model_quantize_default_params()
        settings.ftype = QUANTIZATIONS[name]
        if llama_cpp.llama_model_quantize(bytes(unquantized), bytes(path), settings) != 0:
            path.unlink(missing_ok=True)
            raise SystemExit(f"llama.cpp could not quantize the {judge} to {name}")

    unquantized.unlink(missing_ok=True)
    return paths


def write_unquantized(shape: Json, base: Path, path: Path) -> None:
    """The adapter and the order of the rotary pairs change no timing, so they are left out."""
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(shape["layers"])
    writer.add_context_length(TOKENS)
    writer.add_embedding_length(shape["width"])
    writer.add_feed_forward_length(shape["mlp_width"])
    writer.add_head_count(shape["width"] // shape["head_width"])
    writer.add_head_count_kv(shape["key_width"] // shape["head_width"])
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_rope_freq_base(float(shape["rope_theta"]))
    writer.add_vocab_size(VOCABULARY)
    writer.add_tokenizer_model("no_vocab")

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, shape["layers"])
    for source_name, tensor in deserialize((base / "model.safetensors").read_bytes()):
        name = names.get_name(source_name, try_suffixes=[".weight"])
        if not name:
            continue
        halves = np.frombuffer(tensor["data"], np.uint16).reshape(tensor["shape"])
        if halves.ndim > 1:
            writer.add_tensor(name, halves, raw_dtype=gguf.GGMLQuantizationType.BF16)
        else:
            # A norm's weights must be float32, of which a bfloat16 is the upper half.
            writer.add_tensor(name, (halves.astype(np.uint32) << 16).view(np.float32))

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
