"""Set oncue beside BM25 and a plain cosine on the development suites, and draw the curves.

Each router gets the threshold that gives it its best F0.5 on these very moments.
"""

import argparse
import json
import math
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import torch

from calibrate import Floats, passing, prior
from data import MODELS
from embedder import Embedder
from sample import SUITES, Pair, Sample, collect

FIELDS = {path.parent.name for path in SUITES.glob("*/conversations.jsonl")}
SKILLS = {path.name for path in SUITES.glob("skills*")}
Scorer = Callable[[list[str]], Floats]
"""From a moment's parts to a score for each of a suite's conditions."""


def bm25(conditions: list[str]) -> Scorer:
    def words(text: str) -> set[str]:
        return {word.rstrip("s")[:6] for word in re.findall(r"[a-z0-9]+", text.lower())}

    own = [words(condition) for condition in conditions]
    counts, usual = Counter(word for one in own for word in one), np.mean([len(x) for x in own])
    rarity = {word: math.log(1 + (len(own) - n + 0.5) / (n + 0.5)) for word, n in counts.items()}
    norms = np.array([2.2 / (1 + 1.2 * (0.25 + 0.75 * len(one) / usual)) for one in own])

    def score(parts: list[str]) -> Floats:
        present = words(" ".join(parts))
        scores: Floats = norms * [sum(rarity[word] for word in one & present) for one in own]
        return scores

    return score


def cosine(model: Embedder, conditions: list[str]) -> Scorer:
    """The untuned embedder, at the moment's nearest part."""
    vectors = model(conditions)
    matrix = torch.stack([vectors[text] for text in conditions])
    return lambda parts: (torch.stack(list(model(parts).values())) @ matrix.T).amax(0).numpy()


def run(sample: Sample, scorer_for: Callable[[list[str]], Scorer]) -> tuple[list[Pair], Floats]:
    pairs, scores = [], []
    for suite in sample.notes:
        lines = (SUITES / suite / "notes.jsonl").read_text("utf-8").splitlines()
        notes = [json.loads(line) for line in lines]
        scorer = scorer_for([note["when"] for note in notes])
        for number, episode in enumerate(sample.episodes):
            for at, event in enumerate(episode["events"] if episode["suite"] == suite else []):
                own = scorer([text for _, text in event["parts"]] or [""])
                for n in np.argsort(-own)[:6]:
                    pairs.append(sample.pair(number, at, notes[n]["id"], [], []))
                    scores.append(own[n])
    return pairs, np.array(scores)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--base", type=Path, required=True, help="as for train.py")
    parser.add_argument("--work", type=Path, default=MODELS.parent / "target/calibration")
    parser.add_argument("--bin", type=Path, default=MODELS.parent / "target/release/oncue")
    parser.add_argument("--reuse", action="store_true", help="draw the last run's features")
    args = parser.parse_args()
    torch.set_grad_enabled(False)
    args.work.mkdir(parents=True, exist_ok=True)
    fitted = json.loads((MODELS / "calibration.json").read_text())
    suites = [SUITES / name for name in sorted(FIELDS | SKILLS)]
    sample = collect(args.bin, fitted, True, suites, args.work / "compared.jsonl", args.reuse)
    judged = [pair for pair in sample.pairs if len(pair.logits) == len(fitted["shortfalls"])]
    model = Embedder(args.base / "embedder")
    weights = [*fitted["judged"]["weights"].values(), fitted["judged"]["judge_weight"]]
    priors = [prior(pair, sample.names, fitted["retrieval"]) for pair in sample.pairs]
    routers = {
        "both models": (judged, np.array([[*p.features, p.logits[-1]] for p in judged]) @ weights),
        "embedder alone": (sample.pairs, np.array(priors)),
        "plain cosine": run(sample, lambda conditions: cosine(model, conditions)),
        "BM25": run(sample, bm25),
    }
    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "oncue"}
    figure, axes = plt.subplots(1, 3, figsize=(10, 3.4), sharey=True, layout="constrained")
    cases = {"moments": (False, FIELDS), "conversations": (True, FIELDS), "skills": (False, SKILLS)}
    for name, (pairs, scores) in routers.items():
        print(name)
        for plot, (title, case) in zip(axes, cases.items(), strict=True):
            own = np.sort(scores[[pair.suite in case[1] for pair in pairs]])[::-1]
            limits = own[np.geomspace(30, min(len(own) - 1, 4000), 40).astype(int)]
            curve = [sample.score(passing(pairs, scores, limit), 80, *case) for limit in limits]
            curve = [point for point in curve if point["recall"] > 0]
            plot.plot([p["recall"] for p in curve], [p["precision"] for p in curve], label=name)
            plot.set(title=title, xlabel="recall", xlim=(0, 1), ylim=(0, 1.02))
            plot.grid(True, alpha=0.3)
            print(f"  {title:<14} {max(curve, key=lambda point: point['f05'])}")
    axes[0].set_ylabel("precision")
    axes[0].legend(loc="lower left")
    figure.savefig(MODELS.parent / "docs/precision-recall.svg", metadata={"Date": None})


if __name__ == "__main__":
    main()
