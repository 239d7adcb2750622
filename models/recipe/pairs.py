"""Fit the head that tells contradictions and duplicates, into models/pairs.json.

It reads the judge's hidden states, so it must be fitted again for each new adapter.
The figures that it prints are from assets/pairs/test.jsonl, which nothing is fitted to.
"""

import argparse
import json
import subprocess
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from data import MODELS

Floats = NDArray[np.float64]

LEAST_PROBABILITY, KEPT_BY_COSINE, RIDGE = 0.5, 0.98, 0.0075


def read(binary: Path, name: str) -> tuple[NDArray[np.str_], Floats, Floats]:
    """Each pair's label, cosine and features."""
    output = subprocess.check_output([binary, "pairs", MODELS.parent / "assets/pairs" / name])
    rows = [json.loads(line) for line in output.splitlines()]
    labels, cosines, features = (
        [row[key] for row in rows] for key in ("label", "cosine", "features")
    )
    return np.array(labels), np.array(cosines), np.array(features)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=MODELS.parent / "target/release/oncue")
    binary = parser.parse_args().bin
    labels, cosines, features = read(binary, "fit.jsonl")
    least_cosine = round(float(np.quantile(cosines[labels != "compatible"], 1 - KEPT_BY_COSINE)), 2)
    mean, spread = features.mean(0), features.std(0) + 1e-3
    model = LogisticRegression(C=RIDGE, max_iter=1000).fit((features - mean) / spread, labels)
    weights = model.coef_ / spread
    classes = np.column_stack([weights, model.intercept_ - weights @ mean]).round(4)
    head = {"least_cosine": least_cosine, "least_probability": LEAST_PROBABILITY}
    (MODELS / "pairs.json").write_text(json.dumps(head | {"classes": classes.tolist()}) + "\n")

    labels, cosines, features = read(binary, "test.jsonl")
    odds = np.exp(features @ classes[:, :-1].T + classes[:, -1])
    for name, chances in list(zip(model.classes_, (odds.T / odds.sum(1)), strict=True))[1:]:
        warned = (chances >= LEAST_PROBABILITY) & (cosines >= least_cosine)
        right, found = (labels[warned] == name).mean(), warned[labels == name].mean()
        print(f"{name}: {right:.2f} of {warned.sum()} warnings right, {found:.2f} found")


if __name__ == "__main__":
    main()
