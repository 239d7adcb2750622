"""Fit the head that tells contradictions and duplicates, into models/pairs.json.

It reads the judge's hidden states, so it must be fitted again for each new adapter.
The figures that it prints are from assets/pairs/test.jsonl, which nothing is fitted to.
"""

import argparse
import json
import re

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict

from data import MODELS, ROOT, Json, Workspace, adapter_checksums, parse_arguments, read_lines

Floats = NDArray[np.float64]

ASSETS = ROOT / "assets"
CLASSES = ["compatible", "contradiction", "duplicate"]
RECALL_WEIGHTS = {"contradiction": 1.0, "duplicate": 0.25}
"""These give F1 and F0.5. A missed duplicate costs less than a false warning."""
FITTED_MEMORIES = ["clinic", "learning", "weather"]
KEPT_BY_COSINE, RIDGE, COSINE_WEIGHT = 0.98, 0.0075, 6


def neighbours(items: list[str]) -> list[Json]:
    """Each item with the one that shares most words. In a real store nearly all such agree."""
    words = {item: set(re.findall(r"\w{4,}", item.lower())) for item in items}
    pairs = set()
    for item in items:
        shared = {other: len(words[item] & words[other]) for other in items if other != item}
        pairs.add(tuple(sorted([item, max(shared, key=shared.__getitem__)])))
    return [
        {"label": "compatible", "a": {"content": a}, "b": {"content": b}} for a, b in sorted(pairs)
    ]


def read(workspace: Workspace, pairs: list[Json]) -> tuple[NDArray[np.str_], Floats]:
    """Each pair's label and features, of which the last is a cosine."""
    rows = workspace.run("pairs", "/dev/stdin", records=pairs)
    return np.array([row["label"] for row in rows]), np.array([row["features"] for row in rows])


def figures(
    labels: NDArray[np.str_], chances: Floats, column: int, least: float
) -> tuple[float, float, int]:
    """Of one kind of warning: the share that is right, the share found, and their number."""
    warned = (chances[:, column] >= least) & (chances[:, column] > chances[:, 3 - column])
    holds = labels == CLASSES[column]
    return holds[warned].mean(), warned[holds].mean(), warned.sum()


def best_threshold(labels: NDArray[np.str_], chances: Floats, column: int) -> float:
    def merit(least: float) -> float:
        right, found, _ = figures(labels, chances, column, least)
        weight = RECALL_WEIGHTS[CLASSES[column]]
        return (1 + weight) * right * found / (weight * right + found)

    return max((step / 20 for step in range(4, 15)), key=merit)


def main() -> None:
    _, workspace = parse_arguments(argparse.ArgumentParser(description=__doc__))
    pairs = read_lines(ASSETS / "pairs/fit.jsonl")
    for name in FITTED_MEMORIES:
        memory = (ASSETS / "memories" / name / "MEMORY.md").read_text("utf-8")
        pairs += neighbours(re.findall(r"(?m)^- (.+)", memory))
    for suite in sorted(ASSETS.glob("suites/*/conversations.jsonl")):
        notes = read_lines(suite.with_name("notes.jsonl"))
        pairs += neighbours([note["content"] for note in notes])
    labels, features = read(workspace, pairs)
    cosines = features[labels != "compatible", -1]
    least_cosine = round(float(np.quantile(cosines, 1 - KEPT_BY_COSINE)), 2)
    mean, spread = features.mean(0), features.std(0) + 1e-3
    spread[-1] /= COSINE_WEIGHT
    folds = KFold(5, shuffle=True, random_state=0)
    model, inputs = LogisticRegression(C=RIDGE, max_iter=1000), (features - mean) / spread
    chances = cross_val_predict(model, inputs, labels, cv=folds, method="predict_proba")
    chances *= features[:, -1:] >= least_cosine
    least = [best_threshold(labels, chances, column) for column in (1, 2)]
    weights = model.fit(inputs, labels).coef_ / spread
    classes = np.column_stack([weights, model.intercept_ - weights @ mean]).round(4)
    head = {"least_cosine": least_cosine, "least_probabilities": least, "classes": classes.tolist()}
    (MODELS / "pairs.json").write_text(json.dumps({"adapters": adapter_checksums()} | head) + "\n")

    labels, features = read(workspace, read_lines(ASSETS / "pairs/test.jsonl"))
    odds = np.exp(features @ classes[:, :-1].T + classes[:, -1])
    chances = odds / odds.sum(1, keepdims=True) * (features[:, -1:] >= least_cosine)
    for column in (1, 2):
        right, found, count = figures(labels, chances, column, least[column - 1])
        print(f"{CLASSES[column]}: {right:.2f} of {count} warnings right, {found:.2f} found")


if __name__ == "__main__":
    main()
