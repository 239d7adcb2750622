"""Fit fusion, the shortlist's floor, the judge's early cuts, both thresholds, and feedback's reach.

It writes models/calibration.json, from the features that the binary reports on assets/suites.
Thresholds and the printed figures come from fits that left the scored suite out.
"""

import argparse
import json
import math
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from data import MODELS
from likeness import FEEDBACK, SIGNS, fit_likeness
from sample import SUITES, Json, Pair, Sample, collect

Floats = NDArray[np.float64]
Trial = dict[int, tuple[list[Pair], Floats]]
"""For each size of store, the pairs and their log-odds."""

STORE_SIZES = [1, 3, 10, 80]
STANDING = ["behind", "few_rivals", "many_notes", "behind_among_many"]
PLACES = 4
WIDE_PLACES, WIDE_FLOOR = 6, -5.0
"""The shortlist while calibrating, which must hold all that the final one will."""
KEPT_BY_FLOOR, KEPT_BY_CUTS = 0.99, [0.99, 0.995, 0.995]
"""Of the right hints. The first cut comes before the judge, and the others at its early heads."""
WRONG_PER_100_EVENTS, WRONG_PER_100_ALONE, LEAST_PRECISION = 1.2, 1.5, 0.915
"""With 80 notes: the most that conversations may get, and with the judge the least on moments.

The cuts come after the threshold, and add about 0.005 to precision.
"""


def own_features(pair: Pair, names: list[str]) -> list[float]:
    return [value for name, value in zip(names, pair.features, strict=True) if name not in STANDING]


def prior(pair: Pair, names: list[str], retrieval: Json) -> float:
    weights = list(retrieval["weights"].values())
    return float(np.dot(own_features(pair, names), weights) + retrieval["bias"])


def in_stores(sample: Sample, size: int, retrieval: Json) -> list[Pair]:
    """The judged pairs, with the standing that `Features::set_standing` gives in such a store."""
    store_of, rivals = sample.stores(size), defaultdict(list)
    places = [(pair.episode, pair.event, store_of[pair.suite, pair.note]) for pair in sample.pairs]
    priors = [prior(pair, sample.names, retrieval) for pair in sample.pairs]
    for place, log_odds in zip(places, priors, strict=True):
        rivals[place].append(log_odds)
    pairs = []
    for pair, place, log_odds in zip(sample.pairs, places, priors, strict=True):
        if pair.logits:
            behind = min(max(rivals[place]) - log_odds, 2) / 4
            few = 1 - min(math.log(len(rivals[place])) / math.log(24), 1)
            features = [*own_features(pair, sample.names), behind, few, 0, 0]
            if size == STORE_SIZES[-1] and not np.allclose(features, pair.features, atol=0.01):
                raise SystemExit("the binary reckons a note's standing otherwise")
            pairs.append(replace(pair, features=features))
    return pairs


def fit(pairs: list[Pair], inputs: Floats, weights: Floats) -> tuple[Floats, float, Floats]:
    """The coefficients, the bias, and each pair's log-odds from a fit without its suite."""
    labels = np.array([pair.holds for pair in pairs])
    suites = np.array([pair.suite for pair in pairs])
    is_clear = np.array([not pair.is_arguable for pair in pairs])

    def regression(rows: NDArray[np.bool_]) -> LogisticRegression:
        model = LogisticRegression(C=3.0, solver="newton-cholesky")
        return model.fit(inputs[rows], labels[rows], weights[rows])

    held_out = np.zeros(len(pairs))
    for suite in set(suites):
        model = regression(is_clear & (suites != suite))
        held_out[suites == suite] = model.decision_function(inputs[suites == suite])
    model = regression(is_clear)
    return model.coef_[0].round(4), round(float(model.intercept_[0]), 4), held_out


def fit_retrieval(sample: Sample) -> Json:
    inputs = np.array([own_features(pair, sample.names) for pair in sample.pairs])
    weights, bias, log_odds = fit(sample.pairs, inputs, np.ones(len(inputs)))
    names = [name for name in sample.names if name not in STANDING]
    trial = dict.fromkeys(STORE_SIZES, (sample.pairs, log_odds))
    threshold = choose_threshold(sample, trial, WRONG_PER_100_ALONE, 0)
    print_reliability(sample.pairs, log_odds)
    fusion = {"weights": dict(zip(names, weights.tolist(), strict=True)), "judge_weight": 0.0}
    return fusion | {"bias": bias, "threshold": threshold}


def fit_verdict(sample: Sample, crowded: Sample, retrieval: Json) -> tuple[Json, Trial]:
    by_size = {size: in_stores(sample, size, retrieval) for size in STORE_SIZES}
    pairs = [pair for own in by_size.values() for pair in own]
    # Each moment counts once, over all sizes. The crowded suite's repeat two others'.
    shares = [1 / len(by_size)] * len(pairs)
    in_crowd = [pair for pair in crowded.pairs if pair.logits]
    pairs, shares = pairs + in_crowd, shares + [0.5] * len(in_crowd)
    # Ridge pulls on all weights alike, so the logit is brought near the cosines' range.
    logit_scale = 0.5
    inputs = np.array([[*pair.features, pair.logits[-1] * logit_scale] for pair in pairs])
    weights, bias, log_odds = fit(pairs, inputs, np.array(shares))
    parts = np.split(log_odds[: -len(in_crowd)], len(by_size))
    trial = {size: (by_size[size], part) for size, part in zip(by_size, parts, strict=True)}
    threshold = choose_threshold(sample, trial, WRONG_PER_100_EVENTS, LEAST_PRECISION)
    for size in (STORE_SIZES[0], STORE_SIZES[-1]):
        print(f"with {size} notes")
        print_reliability(*trial[size])
    print("with 2,000 notes, on the pairs that were fitted")
    print_reliability(in_crowd, inputs[-len(in_crowd) :] @ weights + bias)
    fusion = {"weights": dict(zip(sample.names, weights[:-1].tolist(), strict=True))}
    rest = {"judge_weight": weights[-1] * logit_scale, "bias": bias, "threshold": threshold}
    return fusion | rest, trial


def passing(pairs: list[Pair], log_odds: Floats, threshold: float) -> list[Pair]:
    """Best first."""
    return [pairs[n] for n in np.argsort(-log_odds)[: (log_odds >= threshold).sum()]]


def choose_threshold(
    sample: Sample, trial: Trial, most_wrong: float, least_precision: float
) -> float:
    """The lowest that is quiet enough; or with no precision to reach, the best such by F0.5."""

    def figures(threshold: float) -> dict[tuple[int, bool], Json]:
        hints = {size: passing(*trial[size], threshold) for size in trial}
        cases = [(size, kind) for size in trial for kind in (False, True)]
        return {case: sample.score(hints[case[0]], *case) for case in cases}

    grid = {step / 10: figures(step / 10) for step in range(-20, 31)}

    def is_quiet(threshold: float) -> bool:
        moments, conversations = (grid[threshold][max(trial), kind] for kind in (False, True))
        is_precise: bool = moments["precision"] >= least_precision
        return is_precise and conversations["wrong_per_100"] <= most_wrong

    def merit(threshold: float) -> float:
        # Averaged over its neighbours, since the curve is rough.
        near = [grid[other] for other in grid if abs(other - threshold) < 0.35]
        return float(np.mean([case["f05"] for cases in near for case in cases.values()]))

    quiet = list(filter(is_quiet, grid))
    best = min(quiet) if least_precision else max(quiet, key=merit)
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


def fit_shortfalls(hints: list[Pair], judged: Json) -> list[float]:
    weights = list(judged["weights"].values())
    terms = np.array([pair.features for pair in hints]) * weights
    leads = terms.sum(axis=1) + judged["bias"] - judged["threshold"]
    at_first = leads - terms[:, list(judged["weights"]).index("condition_length")]
    at_heads = leads + judged["judge_weight"] * np.array([pair.logits[:-1] for pair in hints]).T
    stages = [at_first, *at_heads]
    return [-lowest(list(own), kept) for own, kept in zip(stages, KEPT_BY_CUTS, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=MODELS.parent / "target/release/oncue")
    parser.add_argument("--work", type=Path, default=MODELS.parent / "target/calibration")
    parser.add_argument("--reuse", action="store_true", help="fit on the last run's features")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    blank = {"weights": {}, "judge_weight": 1.0, "bias": 0.0, "threshold": 0.0}
    calibration: Json = {"retrieval": blank, "judged": blank, "floor": WIDE_FLOOR}
    calibration |= {"places": WIDE_PLACES, "shortfalls": [1e9] * len(KEPT_BY_CUTS)}
    calibration["like_wrong"] = {"weights": [0.0] * SIGNS, "least": 1.0}
    crowded = SUITES / "crowded"
    usual = sorted(set(SUITES.iterdir()) - {crowded})

    def run(name: str, suites: list[Path]) -> Sample:
        cache = args.work / f"{name}.jsonl"
        return collect(args.bin, calibration, name != "retrieval", suites, cache, args.reuse)

    print("The embedder alone")
    calibration["retrieval"] = retrieval = fit_retrieval(run("retrieval", usual))
    print("With the judge")
    sample = run("judged", usual)
    judged, trial = fit_verdict(sample, run("crowded", [crowded]), retrieval)

    # Hints that only just fail count too, to leave the cuts some room.
    hints = [p for p in passing(*trial[STORE_SIZES[-1]], judged["threshold"] - 0.5) if p.holds]
    priors = [prior(pair, sample.names, retrieval) for pair in hints]
    calibration |= {"judged": judged, "floor": lowest(priors, KEPT_BY_FLOOR), "places": PLACES}
    calibration["shortfalls"] = fit_shortfalls(hints, judged)
    print("After one `wrong`")
    calibration["like_wrong"] = fit_likeness(run("feedback", [FEEDBACK]))
    (MODELS / "calibration.json").write_text(json.dumps(calibration, indent=2) + "\n")


if __name__ == "__main__":
    main()
