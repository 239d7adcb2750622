"""Fit the regression that says whether a moment is like one that the user called wrong.

It routes with the built-in calibration, so run it after calibrate.py and a new build.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_predict

from data import ROOT, Json, parse_arguments, read_lines, update_calibration

SUITE = ROOT / "assets/feedback/fit"
NOTES_IN_STORE = 10
"""A verdict does not depend on the other notes, and a small store is routed much faster."""
KEPT = 0.95
"""The share of right hints to keep, of those that the cosine leaves open."""


def fit_likeness(episodes: list[Json]) -> Json:
    rows = [
        (found["feedback_features"], found["id"] not in event["holds"], found["id"])
        for episode in episodes
        for event in episode["events"]
        for found in event["candidates"]
        if found["feedback_features"] and found["id"] in episode["judged"]
    ]
    names = list(rows[0][0])
    inputs = np.array([[features[name] for name in names] for features, _, _ in rows])
    is_wrong = np.array([is_wrong for _, is_wrong, _ in rows])
    notes = [note for _, _, note in rows]

    # The threshold comes from fits that left each note out.
    model = LogisticRegression(solver="newton-cholesky")
    held_out = cross_val_predict(
        model, inputs, is_wrong, groups=notes, cv=GroupKFold(10), method="decision_function"
    )
    threshold = np.quantile(held_out[~is_wrong], KEPT)
    silenced = (held_out[is_wrong] >= threshold).sum()
    print(f"silences {silenced} of the {is_wrong.sum()} wrong hints that the cosine leaves open")

    model.fit(inputs, is_wrong)
    weights = dict(zip(names, model.coef_[0].round(4).tolist(), strict=True))
    return {"weights": weights, "threshold": round(float(threshold - model.intercept_[0]), 4)}


def write_store(notes: list[Json], folder: Path) -> None:
    """Write a suite with only these notes, and the moments and examples that are about them."""
    ids = {note["id"] for note in notes}
    files = {"notes.jsonl": notes}
    for name in ("moments.jsonl", "taught.jsonl"):
        files[name] = [line for line in read_lines(SUITE / name) if ids.issuperset(line["judged"])]

    folder.mkdir(exist_ok=True)
    for name, records in files.items():
        (folder / name).write_text(
            "".join(json.dumps(record) + "\n" for record in records), "utf-8"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=1, help="with 2, use every second note")
    arguments, workspace = parse_arguments(parser)

    notes = read_lines(SUITE / "notes.jsonl")[:: arguments.every]
    folder = workspace.work / "feedback"
    episodes = []
    for start in range(0, len(notes), NOTES_IN_STORE):
        write_store(notes[start : start + NOTES_IN_STORE], folder)
        episodes += workspace.run("features", folder, "--judge")
    update_calibration({"like_wrong": fit_likeness(episodes)})


if __name__ == "__main__":
    main()
