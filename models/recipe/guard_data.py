"""The guards and calls that judged guards are fitted on, and what the models make of them."""

import pickle
import random
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from data import (
    CALIBRATION_SUITES,
    MODELS,
    TRAINING_SUITES,
    Workspace,
    adapter_checksum,
    read_lines,
)

Floats = NDArray[np.float32]
FOLDER = MODELS / "data/guards"
FOLDS = 5
SHORT_CALL = 80
PIECES_BETWEEN_SAVES = 100


@dataclass(frozen=True)
class Guard:
    id: str
    wordings: list[str]
    """The condition, and perhaps the same in other words."""
    cues: list[str]
    whole: list[str]
    """The texts whose embeddings oncue adds up for the guard as a whole."""
    fold: int
    """Each guard is scored by weights that were fitted without its fold."""


@dataclass(frozen=True)
class WrittenCall:
    guard: int
    pieces: list[str]
    breaks: bool


@dataclass(frozen=True)
class RealCall:
    transcript: str
    number: int
    pieces: list[str]
    """There are none if the call changes nothing."""
    is_for_calibration: bool


def read_guards() -> list[Guard]:
    guards = []
    for number, line in enumerate(read_lines(FOLDER / "guards.jsonl")):
        when, cues = line["when"], line.get("cues", [])
        if "reworded" in line:
            wordings = whole = [when, line["reworded"]]
        else:
            wordings = [when]
            whole = [when, f"{when}: {line['content']}", *cues]
        guards.append(Guard(line["id"], wordings, cues, whole, number % FOLDS))
    return guards


def read_written_calls(workspace: Workspace, guards: list[Guard]) -> list[WrittenCall]:
    numbers = {guard.id: number for number, guard in enumerate(guards)}
    lines = read_lines(FOLDER / "calls.jsonl")
    answers = workspace.run("guards", "pieces", records=lines)
    return [
        WrittenCall(numbers[line["guard"]], answer["pieces"], line["breaks"])
        for line, answer in zip(lines, answers, strict=True)
    ]


def read_real_calls(workspace: Workspace, transcripts: Path) -> list[RealCall]:
    calls = []
    for suite in TRAINING_SUITES + CALIBRATION_SUITES:
        for session in read_lines(suite / "sessions.jsonl"):
            name = session["transcript"]
            for line in workspace.run("guards", "calls", transcripts / name):
                is_for_calibration = suite in CALIBRATION_SUITES
                calls.append(RealCall(name, line["number"], line["pieces"], is_for_calibration))
    return calls


def shortened(piece: str) -> str:
    """Cut a real call down to the size of a written one: one command, or the start of an edit."""
    if piece.startswith("running "):
        script = re.sub(r" \([A-Z][^()]*\)", "", piece.removeprefix("running "))
        commands = re.split(r" (?:&&|;|\|\|) ", script)
        return "running " + random.Random(piece).choice(commands).split(" 2>")[0][:SHORT_CALL]
    action, _, change = piece.partition(": ")
    return f"{action}: {re.split(r' … | .was:', change)[0][:SHORT_CALL]}"


def read_real_labels() -> dict[tuple[str, int, str], bool | None]:
    """By transcript, call and guard. None is arguable, and a pair that is not here is false."""
    return {
        (line["transcript"], number, line["guard"]): label
        for line in read_lines(FOLDER / "real.jsonl")
        for key, label in (("breaks", True), ("may", None))
        for number in line.get(key, [])
    }


class Outputs:
    """One model's outputs, computed by the product's own code and kept in the work folder."""

    def __init__(self, workspace: Workspace, model: str) -> None:
        self.workspace = workspace
        self.model = model
        self.path = workspace.work / f"guards-{model}-{adapter_checksum(model)}.pickle"
        self.known = pickle.loads(self.path.read_bytes()) if self.path.exists() else {}

    def embeddings(self, texts: list[str]) -> Floats:
        missing = [text for text in dict.fromkeys(texts) if text not in self.known]
        if missing:
            answers = self.workspace.run("guards", "embed", records=[{"text": t} for t in missing])
            for text, answer in zip(missing, answers, strict=True):
                self.known[text] = np.array(answer["vector"], np.float16)
            self.path.write_bytes(pickle.dumps(self.known))
        return np.array([self.known[text] for text in texts], np.float32)

    def states(self, pairs: list[tuple[str, str]]) -> Floats:
        """The judge's state for each pair of a piece and a condition."""
        missing = defaultdict(list)
        for piece, condition in dict.fromkeys(pairs):
            if (piece, condition) not in self.known:
                missing[piece].append(condition)

        pieces = list(missing)
        for start in range(0, len(pieces), PIECES_BETWEEN_SAVES):
            print(f"  {self.model}: {start} of {len(pieces)} pieces", flush=True)
            batch = pieces[start : start + PIECES_BETWEEN_SAVES]
            questions = [{"piece": piece, "conditions": missing[piece]} for piece in batch]
            answers = self.workspace.run("guards", "read", self.model, records=questions)
            for piece, answer in zip(batch, answers, strict=True):
                for condition, state in zip(missing[piece], answer["states"], strict=True):
                    self.known[piece, condition] = np.array(state, np.float16)
            self.path.write_bytes(pickle.dumps(self.known))
        return np.array([self.known[pair] for pair in pairs], np.float32)
