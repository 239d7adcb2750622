"""llama.cpp on the judge's layers: the peer that oncue's speed is measured against."""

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

LAYERS, TOKENS, ROUNDS = 22, 256, 7
TYPES = {"Q8_0": llama_cpp.LLAMA_FTYPE_MOSTLY_Q8_0, "Q4_0": llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_0}


@dataclass(frozen=True)
class Timing:
    pass_ms: float
    """The median for 256 tokens, with the cache cleared."""
    cold_ms: float
    """Loading the model and the first 256 tokens, without Python's own start."""


def write_model(base: Path, path: Path) -> None:
    """The adapter and the order of rotary pairs change no timing, and are left out."""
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
    for source, tensor in deserialize((base / "model.safetensors").read_bytes()):
        if name := names.get_name(source, try_suffixes=[".weight"]):
            halves = np.frombuffer(tensor["data"], np.uint16).reshape(tensor["shape"])
            writer.add_tensor(name, (halves.astype(np.uint32) << 16).view(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def time_passes(path: Path, threads: int) -> list[float]:
    """Milliseconds for loading with the first pass, and then for each further pass."""
    started = time.perf_counter()
    llama_cpp.llama_backend_init()
    model = llama_cpp.llama_model_load_from_file(
        bytes(path), llama_cpp.llama_model_default_params()
    )
    settings = llama_cpp.llama_context_default_params()
    settings.n_ctx = TOKENS
    settings.n_threads = settings.n_threads_batch = threads
    context = llama_cpp.llama_init_from_model(model, settings)
    tokens = (llama_cpp.llama_token * TOKENS)(*range(100, 100 + TOKENS))
    times = []
    for _ in range(1 + ROUNDS):
        if llama_cpp.llama_decode(context, llama_cpp.llama_batch_get_one(tokens, TOKENS)):
            raise SystemExit("llama.cpp could not decode")
        times.append(1000 * (time.perf_counter() - started))
        llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(context), True)
        started = time.perf_counter()
    return times


def measure(base: Path, work: Path, threads: int) -> dict[str, Timing]:
    """Each type runs in a process of its own, so that its load is a first one."""
    prepare(base, work)
    timings = {}
    for name in TYPES:
        command = [sys.executable, __file__, str(work / f"judge-{name}.gguf"), str(threads)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            raise SystemExit(f"llama.cpp failed: {done.stderr[-2000:]}")
        cold, *passes = map(float, done.stdout.split())
        timings[name] = Timing(round(statistics.median(passes), 1), round(cold, 1))
    return timings


def prepare(base: Path, work: Path) -> None:
    floats = work / "judge-f32.gguf"
    for name, kind in TYPES.items():
        if not (path := work / f"judge-{name}.gguf").exists():
            if not floats.exists():
                write_model(base, floats)
            settings = llama_cpp.llama_model_quantize_default_params()
            settings.ftype = kind
            if llama_cpp.llama_model_quantize(bytes(floats), bytes(path), settings):
                raise SystemExit(f"llama.cpp could not quantize to {name}")
    floats.unlink(missing_ok=True)


if __name__ == "__main__":
    print(*time_passes(Path(sys.argv[1]), int(sys.argv[2])))
