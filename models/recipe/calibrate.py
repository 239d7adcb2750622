"""Fit fusion, the shortlist's floor, the judge's early cuts and both thresholds.

It writes models/calibration.json, from the features that the binary reports on assets/suites.
Thresholds and the printed figures come from fits that left the scored suite out.
"""

import argparse
import json
import math
import random
import subprocess
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from data import MODELS

Json = dict[str, Any]
Floats = NDArray[np.float64]

STORE_SIZES = [1, 3, 10, 80]
PLACES, MOST_HINTS, LATE = 4, 3, 3
WIDE_PLACES, WIDE_FLOOR = 5, -5.0
"""The shortlist while calibrating, which must hold all that the final one will."""
KEPT_BY_FLOOR, KEPT_BY_EACH_CUT = 0.985, 0.995
WRONG_PER_100_EVENTS = 2.0
"""The most that conversations may get, with 80 notes."""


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
    """What the router found on every event of the suites."""

    def __init__(self, lines: str) -> None:
        self.episodes: list[Json] = [json.loads(line) for line in lines.strip().split("\n")]
        self.names: list[str] = self.episodes[0]["feature_names"]
        self.pairs = [
            Pair(
                episode["suite"], number, at, found["id"], found["id"] in event["holds"],
                found["id"] in event["may"], found["features"], found["logits"],
            )
            for number, episode in enumerate(self.episodes)
            for at, event in enumerate(episode["events"])
            for found in event["candidates"]
        ]  # fmt: skip


def collect(binary: Path, calibration: Json, judge: bool, cache: Path, reuse: bool) -> Sample:
    trial = cache.with_suffix(".json")
    trial.write_text(json.dumps(calibration))
    suites = sorted((MODELS.parent / "assets/suites").iterdir())
    if not reuse:
        flags = ["--features", "--calibration", str(trial), *([] if judge else ["--no-judge"])]
        cache.write_bytes(subprocess.check_output([binary, "eval", *flags, *suites]))
    return Sample(cache.read_text("utf-8"))


def fit(pairs: list[Pair], names: list[str], judged: bool) -> tuple[Json, Floats]:
    """The fusion's weights, and each pair's log-odds from a fit without its suite."""
    # Ridge pulls on all weights alike, so the logit is brought near the cosines' range.
    logit_scale = 0.5
    inputs = np.array([[*p.features, p.logits[-1] * logit_scale if judged else 0] for p in pairs])
    labels = np.array([pair.holds for pair in pairs])
    suites = np.array([pair.suite for pair in pairs])
    is_clear = np.array([not pair.is_arguable for pair in pairs])

    def regression(rows: NDArray[np.bool_]) -> LogisticRegression:
        return LogisticRegression(C=3.0, solver="newton-cholesky").fit(inputs[rows], labels[rows])

    held_out = np.zeros(len(pairs))
    for suite in set(suites):
        model = regression(is_clear & (suites != suite))
        held_out[suites == suite] = model.decision_function(inputs[suites == suite])
    model = regression(is_clear)
    *weights, judge_weight = (round(float(weight), 4) for weight in model.coef_[0])
    fusion = {
        "weights": dict(zip(names, weights, strict=True)),
        "judge_weight": judge_weight * logit_scale,
        "bias": round(float(model.intercept_[0]), 4),
        "threshold": 0.0,
    }
    return fusion, held_out


def score(sample: Sample, passing: list[Pair], size: int, conversations: bool) -> Json:
    """The figures with each suite's notes dealt into stores of `size`. Pairs come best first."""
    notes = sorted({(pair.suite, pair.note) for pair in passing})
    store_of: dict[tuple[str, str], int] = {}
    for suite in sorted({suite for suite, _ in notes}):
        own = [note for note in notes if note[0] == suite]
        random.Random(size).shuffle(own)
        store_of |= {note: number // size for number, note in enumerate(own)}
    given: defaultdict[int, dict[str, int]] = defaultdict(dict)
    places: defaultdict[tuple[int, int, int], int] = defaultdict(int)
    for pair in sorted(passing, key=lambda pair: (pair.episode, pair.event)):
        place = (pair.episode, pair.event, store_of[pair.suite, pair.note])
        if pair.note not in given[pair.episode] and places[place] < MOST_HINTS:
            places[place] += 1
            given[pair.episode][pair.note] = pair.event
    right = wrong = due = events = 0
    for number, episode in enumerate(sample.episodes):
        if episode["is_conversation"] == conversations:
            steps = list(enumerate(episode["events"]))
            first = {note: at for at, event in reversed(steps) for note in event["holds"]}
            allowed = set(first) | {note for _, event in steps for note in event["may"]}
            right += sum(-10 <= at - first.get(n, -99) <= LATE for n, at in given[number].items())
            wrong += len(set(given[number]) - allowed)
            due, events = due + len(first), events + len(steps)
    return {
        "precision": round(right / max(right + wrong, 1), 3),
        "recall": round(right / due, 3),
        "f05": round(5 * right / (4 * (right + wrong) + due), 3),
        "wrong_per_100": round(100 * wrong / events, 2),
    }


def choose_threshold(sample: Sample, pairs: list[Pair], log_odds: Floats) -> float:
    """The best F0.5 over store sizes and both kinds of suite, among thresholds quiet enough."""
    order = np.argsort(-log_odds)

    def figures(threshold: float) -> dict[tuple[int, bool], Json]:
        passing = [pairs[n] for n in order[: (log_odds >= threshold).sum()]]
        cases = [(size, kind) for size in STORE_SIZES for kind in (False, True)]
        return {case: score(sample, passing, *case) for case in cases}

    grid = {step / 10: figures(step / 10) for step in range(-20, 31)}
    quiet = [
        t for t in grid if grid[t][STORE_SIZES[-1], True]["wrong_per_100"] <= WRONG_PER_100_EVENTS
    ]

    def merit(threshold: float) -> float:
        # Averaged over its neighbours, since the curve is rough.
        near = [grid[other] for other in grid if abs(other - threshold) < 0.35]
        return float(np.mean([case["f05"] for cases in near for case in cases.values()]))

    best = max(quiet, key=merit)
    print(f"threshold: probability {1 / (1 + math.exp(-best)):.2f}")
    for (size, conversations), case in grid[best].items():
        print(f"  {size:>3} notes, {'conversations' if conversations else 'moments':<13} {case}")
    return best


def print_reliability(pairs: list[Pair], log_odds: Floats) -> None:
    is_clear = np.array([not pair.is_arguable for pair in pairs])
    chance = 1 / (1 + np.exp(-log_odds[is_clear]))
    labels = np.array([pair.holds for pair in pairs])[is_clear]
    for low, high in [(0.1, 0.3), (0.3, 0.5), (0.5, 0.7), (0.7, 0.9), (0.9, 1.0)]:
        within = (low < chance) & (chance <= high)
        said, held = chance[within].mean(), labels[within].mean()
        print(f"  said {said:.2f}, held {held:.2f} of {within.sum()}")


def lowest(values: list[float], kept: float) -> float:
    return round(float(np.quantile(values, 1 - kept)), 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=MODELS.parent / "target/release/oncue")
    parser.add_argument("--work", type=Path, default=MODELS.parent / "target/calibration")
    parser.add_argument("--reuse", action="store_true", help="fit on the last run's features")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    blank = {"weights": {}, "judge_weight": 0.0, "bias": 0.0, "threshold": 0.0}
    calibration: Json = {"retrieval": blank, "judged": blank, "floor": WIDE_FLOOR}
    calibration |= {"places": WIDE_PLACES, "cuts": [-1e9, -1e9]}

    print("The embedder alone")
    sample = collect(args.bin, calibration, False, args.work / "retrieval.jsonl", args.reuse)
    retrieval, log_odds = fit(sample.pairs, sample.names, judged=False)
    retrieval["threshold"] = choose_threshold(sample, sample.pairs, log_odds)
    print_reliability(sample.pairs, log_odds)
    calibration["retrieval"] = retrieval

    print("With the judge")
    sample = collect(args.bin, calibration, True, args.work / "judged.jsonl", args.reuse)
    pairs = [pair for pair in sample.pairs if pair.logits]
    judged, log_odds = fit(pairs, sample.names, judged=True)
    judged["threshold"] = choose_threshold(sample, pairs, log_odds)
    print_reliability(pairs, log_odds)

    # The cuts leave room for a `strictness` somewhat under 0.
    passing = zip(pairs, log_odds >= judged["threshold"] - 0.5, strict=True)
    hints = [pair for pair, passes in passing if passes and pair.holds]
    weights = list(retrieval["weights"].values())
    priors = [float(np.dot(pair.features, weights)) + retrieval["bias"] for pair in hints]
    calibration |= {"judged": judged, "floor": lowest(priors, KEPT_BY_FLOOR), "places": PLACES}
    calibration["cuts"] = [lowest([p.logits[n] for p in hints], KEPT_BY_EACH_CUT) for n in (0, 1)]
    (MODELS / "calibration.json").write_text(json.dumps(calibration, indent=2) + "\n")


if __name__ == "__main__":
    main()
