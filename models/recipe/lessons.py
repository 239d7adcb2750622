"""Fit the regressions of `oncue learn` and of the nudge, into models/lessons.json.

They read the embedder's vectors and the judge's hidden states, so they must be fitted again for
each new adapter. The figures that this prints come from cross-validation. It never reads
data/lessons/held-out.jsonl, which lessons_score.py measures on.
"""

import argparse
import itertools
import json
import pickle
import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_recall_curve

from data import MODELS, Json, Workspace, adapter_checksums, parse_arguments, read_lines

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

DATA = MODELS / "data/lessons"
DIMENSIONS, FOLDS = 384, 5
EMBEDDER_RIDGE, JUDGE_RIDGE, PAIR_RIDGE = 0.003, 0.001, 0.001
REAL_LESSON_WEIGHT, LIKENESS_WEIGHT = 3, 10
KEPT_BY_EMBEDDER, PROPOSED, NUDGED, KEPT_BY_LIKENESS = 0.99, 0.9, 0.7, 0.85
"""The share of the lessons, or of the pairs that make one point, that each limit lets through."""


@dataclass
class Message:
    """An invented statement, or a real message with all of its statements."""

    statements: list[str]
    labels: dict[str, bool]
    """Under each head's name. A head that is not named learns nothing from the message."""
    fold: int | None = None
    """Only a real message has one, which it shares with the rest of its repository."""


class Features:
    """Asks `oncue-training lessons`, and keeps the answers for the next run."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.path = workspace.work / f"lessons-{'-'.join(adapter_checksums().values())}.pickle"
        self.known: dict[str, Floats] = {}
        if self.path.exists():
            self.known = pickle.loads(self.path.read_bytes())

    def of(self, questions: list[Json]) -> Floats:
        keys = [json.dumps(question) for question in questions]
        if new := sorted(set(keys) - set(self.known)):
            answers = self.workspace.run("lessons", records=map(json.loads, new))
            for key, answer in zip(new, answers, strict=True):
                self.known[key] = np.array(answer["features"])
            self.path.write_bytes(pickle.dumps(self.known))
        return np.array([self.known[key] for key in keys])


def labels_of(kind: str | None, is_lasting: bool) -> dict[str, bool]:
    labels = {"lesson": kind is not None, "lasting": is_lasting}
    return labels | {"preference": kind == "preference"} if kind else labels


def invented_messages() -> list[Message]:
    files = {
        "preferences": labels_of("preference", True),
        "corrections": labels_of("correction", True),
        "slips": labels_of("correction", False),
        "others": labels_of(None, False),
    }
    messages = []
    for name, labels in files.items():
        lines = (DATA / f"{name}.txt").read_text("utf-8").splitlines()
        messages += [Message([line], labels) for line in lines]
    for point in read_lines(DATA / "repeats.jsonl"):
        messages += [Message([said], {"lesson": True, "lasting": True}) for said in point["said"]]
    return messages


def real_messages(workspace: Workspace) -> list[Message]:
    assert workspace.transcripts, "give --transcripts"
    repositories: dict[str, int] = {}
    messages = []
    for session in read_lines(DATA / "design.jsonl"):
        repository = re.sub(r"-\d+\.jsonl", "", session["transcript"])
        fold = repositories.setdefault(repository, len(repositories)) % FOLDS
        by_line = {label["line"]: label for label in session["labels"]}
        for row in workspace.run("messages", workspace.transcripts / session["transcript"]):
            label = by_line.get(row["line"], {})
            if row["statements"] and not label.get("unsure"):
                labels = labels_of(label.get("kind"), label.get("note", False))
                messages.append(Message(row["statements"], labels, fold))
    return messages


def regression(
    inputs: Floats, labels: list[bool] | Flags, ridge: float, weights: Floats | None = None
) -> Floats:
    """The weights and last the bias. The ridge acts on the inputs as they are given."""
    model = LogisticRegression(C=ridge, max_iter=1000).fit(inputs, labels, weights)
    return np.append(model.coef_[0], model.intercept_)


def log_odds(head: Floats, inputs: Floats) -> Floats:
    return np.array(inputs @ head[:-1] + head[-1])


def unscaled(head: Floats, mean: Floats, spread: Floats) -> Floats:
    """The head that gives on raw inputs what this one gives on standardised ones."""
    weights = head[:-1] / spread
    return np.append(weights, head[-1] - weights @ mean)


def fit_statements(name: str, messages: list[Message], rows: list[Floats], ridge: float) -> Floats:
    """A real lesson's label is its message's, so it goes to the likeliest statement there."""
    pairs = [(one, row) for one, row in zip(messages, rows, strict=True) if name in one.labels]
    invented = [(row[0], one.labels[name]) for one, row in pairs if one.fold is None]
    first = regression(np.array([row for row, _ in invented]), [y for _, y in invented], ridge)

    inputs, labels, weights = [], [], []
    for message, row in pairs:
        holds = message.labels[name]
        chosen = row[[log_odds(first, row).argmax()]] if holds else row
        inputs += list(chosen)
        labels += [holds] * len(chosen)
        weights += [REAL_LESSON_WEIGHT if holds and message.fold is not None else 1] * len(chosen)
    return regression(np.array(inputs), labels, ridge, np.array(weights))


def fit_head(
    name: str, messages: list[Message], rows: list[Floats], ridge: float
) -> tuple[Floats, Floats]:
    """The head, calibrated on the real messages, and its cross-validated log-odds for those."""
    everything = np.vstack(rows)
    mean, spread = everything.mean(0), everything.std(0) + 1e-3
    rows = [(row - mean) / spread for row in rows]
    head = fit_statements(name, messages, rows, ridge)
    if name == "preference":
        return unscaled(head, mean, spread), np.array([])

    real = [index for index, message in enumerate(messages) if message.fold is not None]
    scores = np.zeros(len(messages))
    for fold in range(FOLDS):
        rest = [index for index, message in enumerate(messages) if message.fold != fold]
        part = fit_statements(name, [messages[i] for i in rest], [rows[i] for i in rest], ridge)
        for index in set(real) - set(rest):
            scores[index] = log_odds(part, rows[index]).max()

    slope, shift = regression(scores[real, None], [messages[i].labels[name] for i in real], 1)
    head *= slope
    head[-1] += shift
    return unscaled(head, mean, spread), scores[real] * slope + shift


def best_limit(holds: Flags, scores: Floats) -> float:
    """The limit with the best F0.5, since to join two points hides one of them."""
    right, found, limits = precision_recall_curve(holds, scores)
    merits = right * found / (0.25 * right + found + 1e-9)
    return float(limits[merits[:-1].argmax()])


def report(name: str, holds: Flags, scores: Floats, least: float) -> None:
    passes = scores >= least
    print(f"{name}: {passes[holds].mean():.2f} found, {holds[passes].mean():.2f} of them right")


def fit_detector(workspace: Workspace, features: Features) -> Json:
    messages = invented_messages() + real_messages(workspace)
    features.of([{"statement": text} for message in messages for text in message.statements])
    rows = [features.of([{"statement": text} for text in one.statements]) for one in messages]
    vectors = [row[:, :DIMENSIONS] for row in rows]

    fitted: Json = {"by_embedder": {}, "by_judge": {}}
    scores = {}
    for name in ["lesson", "lasting", "preference"]:
        for stage, inputs, ridge in [
            ("by_embedder", vectors, EMBEDDER_RIDGE),
            ("by_judge", rows, JUDGE_RIDGE),
        ]:
            head, scores[stage, name] = fit_head(name, messages, inputs, ridge)
            fitted[stage][name] = head.round(5).tolist()

    holds = np.array([one.labels["lesson"] for one in messages if one.fold is not None])
    guesses, verdicts = scores["by_embedder", "lesson"], scores["by_judge", "lesson"]
    limits = {
        "least_to_judge": float(np.quantile(guesses[holds], 1 - KEPT_BY_EMBEDDER, method="lower")),
        "least_to_propose": float(np.quantile(verdicts[holds], 1 - PROPOSED)),
        "least_to_nudge": float(np.quantile(verdicts[holds], 1 - NUDGED)),
    }
    for name, least in limits.items():
        report(name, holds, guesses if name == "least_to_judge" else verdicts, least)
    return fitted | {name: round(least, 2) for name, least in limits.items()}


def fit_sameness(features: Features) -> Json:
    points = read_lines(DATA / "repeats.jsonl")
    texts = [text for point in points for text in [point["note"], *point["said"]]]
    point_of = np.repeat(range(len(points)), [1 + len(point["said"]) for point in points])
    pairs = np.array(list(itertools.combinations(range(len(texts)), 2)))
    same = point_of[pairs[:, 0]] == point_of[pairs[:, 1]]

    overlaps = features.of([{"overlaps": texts}])[0][pairs[:, 0], pairs[:, 1]]
    likeness_head = regression(overlaps, same, 100)
    likeness = log_odds(likeness_head, overlaps)
    least_likeness = float(np.quantile(likeness[same], 1 - KEPT_BY_LIKENESS))

    judged = likeness >= least_likeness
    print(f"the judge reads {judged.sum()} pairs, of which {same[judged].sum()} make one point")
    states = features.of([{"pair": [texts[a], texts[b]]} for a, b in pairs[judged]])
    inputs = np.column_stack([likeness[judged], states])
    mean, spread = inputs.mean(0), inputs.std(0) + 1e-3
    spread[0] /= LIKENESS_WEIGHT
    inputs = (inputs - mean) / spread

    # A pair is scored by a head that has seen neither of its statements' points.
    folds = point_of[pairs[judged]] % FOLDS
    scores = np.zeros(len(inputs))
    for unseen in itertools.combinations_with_replacement(range(FOLDS), 2):
        rest = ~np.isin(folds, unseen).any(1)
        part = regression(inputs[rest], same[judged][rest], PAIR_RIDGE)
        own = (np.sort(folds) == unseen).all(1)
        scores[own] = log_odds(part, inputs[own])
    least_sameness = best_limit(same[judged], scores)
    report("likeness", same[judged], likeness[judged], best_limit(same, likeness))
    report("least_sameness", same[judged], scores, least_sameness)

    sameness_head = unscaled(regression(inputs, same[judged], PAIR_RIDGE), mean, spread)
    return {
        "likeness": likeness_head.round(3).tolist(),
        "sameness": sameness_head.round(5).tolist(),
        "least_likeness": round(least_likeness, 2),
        "least_sameness": round(least_sameness, 2),
    }


def main() -> None:
    _, workspace = parse_arguments(argparse.ArgumentParser(description=__doc__))
    features = Features(workspace)
    fitted = fit_detector(workspace, features) | fit_sameness(features)
    text = json.dumps({"adapters": adapter_checksums()} | fitted, separators=(",", ":"))
    (MODELS / "lessons.json").write_text(text + "\n")


if __name__ == "__main__":
    main()
