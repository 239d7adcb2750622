"""Fit each judge's head for contradictions and duplicates, into models/pairs.json.

The heads read the judges' hidden states, so they must be fitted again for each new adapter.
With --test, the script only scores the built program on assets/pairs/test.jsonl, which nothing is
fitted to. benches/conflicts.py measures it on real stores.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from data import (
    MODELS,
    ROOT,
    TRAINING_SUITES,
    Json,
    Workspace,
    adapter_checksums,
    parse_arguments,
    read_lines,
)
from states import read_states

ASSETS = ROOT / "assets"
CLASSES = ["compatible", "contradiction", "duplicate"]
MINED_SUITES = 2
MINED_FROM_EACH_STORE = 45
RULES_FOR_LARGE_JUDGE = 500
RIDGE = 0.003


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--test", choices=["small", "both"], help="the judges to score")
    arguments, workspace = parse_arguments(parser)
    if arguments.test:
        test(workspace, ["--small"] if arguments.test == "small" else [])
    else:
        fit(workspace)


def test(workspace: Workspace, flags: list[str]) -> None:
    lines = read_lines(ASSETS / "pairs/test.jsonl")
    labels = np.array([line["label"] for line in lines])
    answers = workspace.run("pairs", "relations", *flags, records=lines)
    relations = np.array([answer["relation"] or "compatible" for answer in answers])
    for relation in CLASSES[1:]:
        warned = relations == relation
        holds = labels == relation
        right = f"{holds[warned].mean():.2f} of {warned.sum()} warnings right"
        print(f"{relation}: {right}, {warned[holds].mean():.2f} found")


def fit(workspace: Workspace) -> None:
    rules = labelled_pairs(workspace, ASSETS / "pairs/rules.jsonl")
    others = labelled_pairs(workspace, ASSETS / "pairs/fit.jsonl") + nearest_pairs(workspace)
    swapped = [pair | {"first": pair["second"], "second": pair["first"]} for pair in rules]

    heads = {
        "adapters": adapter_checksums(),
        "small": fit_head(workspace, "judge", rules + swapped + others),
        "large": fit_head(workspace, "large-judge", rules[:RULES_FOR_LARGE_JUDGE]),
    }
    (MODELS / "pairs.json").write_text(json.dumps(heads) + "\n", "utf-8")


def labelled_pairs(workspace: Workspace, path: Path) -> list[Json]:
    """Return the nearest statements of each line's two notes, with the line's label."""
    lines = read_lines(path)
    pairs = workspace.run("pairs", "statements", records=lines)
    return [pair | {"label": line["label"]} for line, pair in zip(lines, pairs, strict=True)]


def nearest_pairs(workspace: Workspace) -> list[Json]:
    """Return the nearest pairs within whole stores. Nearly all of those are compatible."""
    stores = [memory_notes(path) for path in sorted(ASSETS.glob("memories/*/MEMORY.md"))]
    for suite in TRAINING_SUITES[:MINED_SUITES]:
        notes = read_lines(suite / "notes.jsonl")
        stores.append([{key: note[key] for key in ("id", "content", "when")} for note in notes])

    pairs = []
    for notes in stores:
        nearest = {}
        for line in workspace.run("pairs", "neighbours", records=notes):
            for pair in line["pairs"][:1]:
                nearest[frozenset(pair["ids"])] = pair | {"label": "compatible"}
        pairs += sorted(nearest.values(), key=lambda pair: -pair["cosine"])[:MINED_FROM_EACH_STORE]
    return pairs


def memory_notes(path: Path) -> list[Json]:
    """Make a note of each item in a memory file, under its heading."""
    notes: list[Json] = []
    heading = ""
    for line in path.read_text("utf-8").splitlines():
        if line.startswith("#"):
            heading = line.lstrip("# ")
        elif line.startswith("- "):
            item = line.removeprefix("- ")
            content = f"{heading}: {item}"
            notes.append({"id": str(len(notes)), "content": content, "when": item, "derived": True})
    return notes


def fit_head(workspace: Workspace, model: str, pairs: list[Json]) -> Json:
    """Return the logit of each relation against "compatible", as a linear function of the state."""
    states = read_states(workspace, model, [(pair["first"], pair["second"]) for pair in pairs])
    labels = [CLASSES.index(pair["label"]) for pair in pairs]
    mean = states.mean(0)
    spread = states.std(0) + 1e-3
    regression = LogisticRegression(C=RIDGE, max_iter=1000).fit((states - mean) / spread, labels)

    head = {}
    for index, relation in enumerate(CLASSES[1:], 1):
        weights = np.round((regression.coef_[index] - regression.coef_[0]) / spread, 4)
        bias = regression.intercept_[index] - regression.intercept_[0] - weights @ mean
        head[relation] = {"weights": weights.tolist(), "bias": round(float(bias), 4)}
    return head


if __name__ == "__main__":
    main()
