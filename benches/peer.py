"""Runs llama.cpp on the judge's layers, as the peer that oncue's speed is measured against."""

import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import gguf
import llama_cpp
import numpy as np
from safetensors import deserialize

from results import milliseconds_since

LAYERS = 22
TOKENS = 256
WARM_PASSES = 7
FIRST_TOKEN_ID = 100
QUANTIZATIONS = {
    "Q8_0": llama_cpp.LLAMA_FTYPE_MOSTLY_Q8_0,
    "Q4_0": llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_0,
}


@dataclass(frozen=True)
class Timing:
    # This is the median time of a pass with nothing cached.
    pass_ms: float
    # This covers loading the model and the first pass, but not Python's own start.
    cold_ms: float


def measure(base: Path, work: Path, threads: int) -> dict[str, Timing]:
    """Times each quantization in a process of its own, so that its load is a first load."""
    prepare_models(base, work)

    timings = {}
    for name in QUANTIZATIONS:
        command = [sys.executable, __file__, str(model_path(work, name)), str(threads)]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode:
            raise SystemExit(f"llama.cpp failed: {result.stderr[-2000:]}")

        cold, *passes = map(float, result.stdout.split())
        timings[name] = Timing(pass_ms=round(statistics.median(passes), 1), cold_ms=round(cold, 1))
    return timings


def model_path(work: Path, quantization: str) -> Path:
    return work / f"judge-{quantization}.gguf"


def prepare_models(base: Path, work: Path) -> None:
    """Writes each quantized model that `work` does not have yet."""
    float_model = model_path(work, "f32")
    for name, file_type in QUANTIZATIONS.items():
        path = model_path(work, name)
        if path.exists():
            continue
        if not float_model.exists():
            write_float_model(base, float_model)

        settings = llama_cpp.llama_model_quantize_default_params()
        settings.ftype = file_type
        status = llama_cpp.llama_model_quantize(bytes(float_model), bytes(path), settings)
        if status != 0:
            raise SystemExit(f"llama.cpp could not quantize to {name}")

    float_model.unlink(missing_ok=True)


def write_float_model(base: Path, path: Path) -> None:
    """The adapter and the order of the rotary pairs change no timing, so they are left out."""
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(LAYERS)
    writer.add_context_length(2048)
    writer.add_embedding_length(960)
    writer.add_feed_forward_length(2560)
    writer.add_head_count(15)
    writer.add_head_count_kv(5)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_rope_freq_base(100_000.0)
    writer.add_vocab_size(49152)
    writer.add_tokenizer_model("no_vocab")

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, LAYERS)
    for source_name, tensor in deserialize((base / "model.safetensors").read_bytes()):
        name = names.get_name(source_name, try_suffixes=[".weight"])
        if name:
            # A bfloat16 is the upper half of a float32.
            halves = np.frombuffer(tensor["data"], np.uint16).reshape(tensor["shape"])
            writer.add_tensor(name, (halves.astype(np.uint32) << 16).view(np.float32))

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def time_passes(path: Path, threads: int) -> list[float]:
    """Returns the milliseconds for loading with the first pass, and then for each further pass."""
    started = time.perf_counter()
    llama_cpp.llama_backend_init()
    model_settings = llama_cpp.llama_model_default_params()
    model = llama_cpp.llama_model_load_from_file(bytes(path), model_settings)

    settings = llama_cpp.llama_context_default_params()
    settings.n_ctx = TOKENS
    settings.n_threads = threads
    settings.n_threads_batch = threads
    context = llama_cpp.llama_init_from_model(model, settings)
    tokens = (llama_cpp.llama_token * TOKENS)(*range(FIRST_TOKEN_ID, FIRST_TOKEN_ID + TOKENS))

    times = []
    for _ in range(1 + WARM_PASSES):
        status = llama_cpp.llama_decode(context, llama_cpp.llama_batch_get_one(tokens, TOKENS))
        if status != 0:
            raise SystemExit("llama.cpp could not decode")
        times.append(milliseconds_since(started))

        llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(context), True)
        started = time.perf_counter()
    return times


if __name__ == "__main__":
    print(*time_passes(Path(sys.argv[1]), int(sys.argv[2])))
