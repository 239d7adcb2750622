"""A judge's stage: from its logits and the log-odds of the stage before, to new log-odds."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import LogisticRegression

from data import Json
from logits import Logits
from retrieval import Entry

KINDS = ["alone", "cue", "clause", "sentence"]
INPUTS = ["condition", "case", "prior"]


@dataclass
class Stage:
    logits: Logits
    prior: Callable[[Entry], float]
    fusions: Json
    """For each kind of entry, the weight of each input and a bias."""

    def has_read(self, entry: Entry) -> bool:
        return all(branch in self.logits.known for branch in entry.branches())

    def inputs(self, entry: Entry, head: int = -1) -> list[float]:
        condition, *case = (self.logits.at_heads(*branch)[head] for branch in entry.branches())
        return [condition, case[0] if case else 0.0, self.prior(entry)]

    def log_odds(self, entry: Entry, head: int = -1) -> float:
        fusion = self.fusions[entry.kind]
        terms = zip(INPUTS, self.inputs(entry, head), strict=True)
        return float(sum(fusion[name] * value for name, value in terms) + fusion["bias"])

    def best_log_odds(self, entry: Entry, head: int) -> float:
        """The log-odds if both branches had the better one's logit, as for an early exit."""
        fusion = self.fusions[entry.kind]
        logit = max(self.logits.at_heads(*branch)[head] for branch in entry.branches())
        weight = fusion["condition"] + fusion["case"]
        return float(weight * logit + fusion["prior"] * self.prior(entry) + fusion["bias"])

    def verdicts(self, entries: list[Entry]) -> list[float]:
        return [self.log_odds(entry) for entry in entries]

    def shift(self, kinds: list[str], change: float) -> None:
        for kind in kinds:
            self.fusions[kind]["bias"] = round(self.fusions[kind]["bias"] + change, 3)


def fit_stage(logits: Logits, prior: Callable[[Entry], float], entries: list[Entry]) -> Stage:
    """Have the judge read the entries, and fit a logistic regression for each kind."""
    logits.compute(branch for entry in entries for branch in entry.branches())
    stage = Stage(logits, prior, {})
    for kind in KINDS:
        own = [one for one in entries if one.kind == kind and one.candidate.holds is not None]
        inputs = np.array([stage.inputs(entry) for entry in own])
        model = LogisticRegression().fit(inputs, [entry.candidate.holds for entry in own])
        weights = dict(zip(INPUTS, model.coef_[0].round(3).tolist(), strict=True))
        stage.fusions[kind] = weights | {"bias": round(float(model.intercept_[0]), 3)}
    return stage
