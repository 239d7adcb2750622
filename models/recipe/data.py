"""Where the recipe's data is, and the `oncue-training` program that renders it."""

import argparse
import json
import subprocess
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]

MODELS = Path(__file__).resolve().parent.parent
ROOT = MODELS.parent
MANIFEST: Json = json.loads((MODELS / "manifest.json").read_text("utf-8"))
TRAINING_SUITES = sorted((MODELS / "data/real").glob("training-*"))
CALIBRATION_SUITES = sorted((MODELS / "data/real").glob("calibration-*"))


@dataclass(frozen=True)
class Workspace:
    """What every script is told on its command line."""

    program: Path
    work: Path
    transcripts: Path | None

    def run(self, *arguments: str | Path, records: Iterable[Json] = ()) -> list[Json]:
        """Run the program with these records as its input, and return those that it prints."""
        text = "".join(json.dumps(record) + "\n" for record in records)
        output = subprocess.check_output([self.program, *arguments], input=text.encode())
        return [json.loads(line) for line in output.splitlines()]

    def cached(self, name: str, *arguments: str | Path) -> list[Json]:
        """Like `run`, but only once, so that a resumed script sees the same records."""
        path = self.work / f"{name}.jsonl"
        if not path.exists():
            output = subprocess.check_output([self.program, *arguments])
            path.write_bytes(output)
        return read_lines(path)


def parse_arguments(parser: argparse.ArgumentParser) -> tuple[argparse.Namespace, Workspace]:
    """Add the shared options to the script's own, and parse them all."""
    add = parser.add_argument
    add("--bin", type=Path, default=ROOT / "target/release/oncue-training")
    add("--work", type=Path, default=ROOT / "target/recipe", help="for checkpoints and caches")
    add("--transcripts", type=Path, help="the folder with the conversations of data/real")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    return arguments, Workspace(arguments.bin, arguments.work, arguments.transcripts)


def read_lines(path: Path) -> list[Json]:
    return [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]


def adapter_path(model: str) -> Path:
    return MODELS / f"adapters/{model}.safetensors"


def adapter_checksum(model: str) -> str:
    return f"{zlib.crc32(adapter_path(model).read_bytes()):08x}"


def adapter_checksums() -> dict[str, str]:
    """A fitted file records these, and a test fails once an adapter no longer matches."""
    return {model: adapter_checksum(model) for model in MANIFEST}


def update_calibration(sections: Json) -> None:
    """Replace these sections of models/calibration.json, and keep the others."""
    path = MODELS / "calibration.json"
    calibration = json.loads(path.read_text("utf-8")) | sections
    path.write_text(json.dumps(calibration, indent=2) + "\n", "utf-8")
