"""Fit the regression that says whether a moment is like one that the user called wrong."""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_predict

from data import MODELS
from sample import Json, Sample

FEEDBACK = MODELS.parent / "assets/feedback/fit"
SIGNS = 10
KEPT = 0.95
"""Of the right hints that the cosine leaves open, with each note left out of its own fit."""


def fit_likeness(sample: Sample) -> Json:
    rows = [
        (found["signs"], found["id"] not in event["holds"], found["id"])
        for episode in sample.episodes
        for event in episode["events"]
        for found in event["candidates"]
        if found["signs"] and found["id"] in event["judged"]
    ]
    signs, is_wrong, notes = map(np.array, zip(*rows, strict=True))
    model = LogisticRegression(solver="newton-cholesky")
    held_out = cross_val_predict(
        model, signs, is_wrong, groups=notes, cv=GroupKFold(10), method="decision_function"
    )
    least = np.quantile(held_out[~is_wrong], KEPT)
    silenced = (held_out[is_wrong] >= least).sum()
    print(f"  silences {silenced} of the {is_wrong.sum()} wrong hints that the cosine leaves open")
    model.fit(signs, is_wrong)
    weights = model.coef_[0].round(4).tolist()
    return {"weights": weights, "least": round(float(least - model.intercept_[0]), 4)}
