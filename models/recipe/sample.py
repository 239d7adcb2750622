"""What the router found on the suites, and how a choice of hints would score there."""

import json
import random
import subprocess
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from data import MODELS

Json = dict[str, Any]

SUITES = MODELS.parent / "assets/suites"
MOST_HINTS, EARLY, LATE = 3, 10, 3


@dataclass(frozen=True)
class Pair:
    """A note at an event."""

    suite: str
    episode: int
    event: int
    note: str
    holds: bool
    is_arguable: bool
    features: list[float]
    logits: list[float]


class Sample:
    """The output of `oncue eval --features`."""

    def __init__(self, lines: str) -> None:
        self.episodes: list[Json] = [json.loads(line) for line in lines.strip().split("\n")]
        self.names: list[str] = self.episodes[0]["feature_names"]
        self.pairs = [
            self.pair(number, at, found["id"], found["features"], found["logits"])
            for number, episode in enumerate(self.episodes)
            for at, event in enumerate(episode["events"])
            for found in event["candidates"]
        ]

    @cached_property
    def notes(self) -> dict[str, set[str]]:
        """By suite, those that were found at some event."""
        notes = defaultdict(set)
        for pair in self.pairs:
            notes[pair.suite].add(pair.note)
        return notes

    def pair(
        self, episode: int, at: int, note: str, features: list[float], logits: list[float]
    ) -> Pair:
        suite, event = self.episodes[episode]["suite"], self.episodes[episode]["events"][at]
        return Pair(
            suite, episode, at, note, note in event["holds"], note in event["may"], features, logits
        )

    def stores(self, size: int) -> dict[tuple[str, str], int]:
        """Deals each suite's notes into stores of `size`."""
        store_of: dict[tuple[str, str], int] = {}
        for suite, notes in self.notes.items():
            dealt = random.Random(size).sample(sorted(notes), len(notes))
            store_of |= {(suite, note): number // size for number, note in enumerate(dealt)}
        return store_of

    def score(
        self, passing: list[Pair], size: int, conversations: bool, suites: set[str] | None = None
    ) -> Json:
        """The figures in stores of `size`. Pairs come best first."""
        store_of = self.stores(size)
        given: defaultdict[int, dict[str, int]] = defaultdict(dict)
        places: defaultdict[tuple[int, int, int], int] = defaultdict(int)
        for pair in sorted(passing, key=lambda pair: (pair.episode, pair.event)):
            place = (pair.episode, pair.event, store_of[pair.suite, pair.note])
            if pair.note not in given[pair.episode] and places[place] < MOST_HINTS:
                places[place] += 1
                given[pair.episode][pair.note] = pair.event
        right = wrong = due = events = 0
        for number, episode in enumerate(self.episodes):
            is_wanted = suites is None or episode["suite"] in suites
            if is_wanted and episode["is_conversation"] == conversations:
                steps = list(enumerate(episode["events"]))
                first = {note: at for at, event in reversed(steps) for note in event["holds"]}
                allowed = set(first) | {note for _, event in steps for note in event["may"]}
                lags = [at - first[note] for note, at in given[number].items() if note in first]
                right += sum(-EARLY <= lag <= LATE for lag in lags)
                wrong += len(set(given[number]) - allowed)
                due, events = due + len(first), events + len(steps)
        return {
            "precision": round(right / max(right + wrong, 1), 3),
            "recall": round(right / max(due, 1), 3),
            "f05": round(5 * right / max(4 * (right + wrong) + due, 1), 3),
            "wrong_per_100": round(100 * wrong / max(events, 1), 2),
        }


def collect(
    binary: Path, calibration: Json, judge: bool, suites: list[Path], cache: Path, reuse: bool
) -> Sample:
    if not reuse:
        trial = cache.with_suffix(".json")
        trial.write_text(json.dumps(calibration))
        flags = ["--features", "--calibration", str(trial), *([] if judge else ["--no-judge"])]
        cache.write_bytes(subprocess.check_output([binary, "eval", *flags, *suites]))
    return Sample(cache.read_text("utf-8"))
