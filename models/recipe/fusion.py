"""A judge's stage: from its logits and the log-odds of the stage before, to new log-odds."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import LogisticRegression

from data import Json
from episodes import Prefix
from logits import Logits
from retrieval import Entry

KINDS = ["alone", "cue", "clause", "sentence"]
INPUTS = ["condition", "case", "prior"]
THRESHOLD = 0.5
"""The log-odds that a hint needs from a judge."""
CASE_REACH = 10
"""A case's logit is seldom further than this from its condition's."""


@dataclass
class Stage:
    logits: Logits
    prior: Callable[[Entry], float]
    fusions: Json
    """For each kind of entry, the weight of each input and a bias."""
    reads_cases: bool

    def branches(self, entry: Entry) -> list[tuple[Prefix, str]]:
        return entry.branches() if self.reads_cases else entry.branches()[:1]

    def has_read(self, entry: Entry) -> bool:
        return all(branch in self.logits.known for branch in self.branches(entry))

    def inputs(self, entry: Entry) -> list[float]:
        condition, *case = (self.logits.at_heads(*branch)[-1] for branch in self.branches(entry))
        return [condition, case[0] if case else 0.0, self.prior(entry)]

    def log_odds(self, entry: Entry) -> float:
        """As in the router, a case counts only if it could turn the verdict."""
        fusion = self.fusions[entry.kind]
        first_guess = self.log_odds_of_condition(entry)
        if abs(first_guess - THRESHOLD) >= abs(fusion["case"]) * CASE_REACH:
            return first_guess
        terms = zip(INPUTS, self.inputs(entry), strict=True)
        return float(sum(fusion[name] * value for name, value in terms) + fusion["bias"])

    def log_odds_of_condition(self, entry: Entry, head: int = -1) -> float:
        """The log-odds if the case had its condition's logit."""
        fusion = self.fusions[entry.kind]
        logit = self.logits.at_heads(*entry.branches()[0])[head]
        weight = fusion["condition"] + fusion["case"]
        return float(weight * logit + fusion["prior"] * self.prior(entry) + fusion["bias"])

    def verdicts(self, entries: list[Entry]) -> list[float]:
        return [self.log_odds(entry) for entry in entries]

    def shift(self, kinds: list[str], change: float) -> None:
        for kind in kinds:
            self.fusions[kind]["bias"] = round(self.fusions[kind]["bias"] + change, 3)


def fit_stage(
    logits: Logits, prior: Callable[[Entry], float], entries: list[Entry], *, reads_cases: bool
) -> Stage:
    """Have the judge read the entries, and fit a logistic regression for each kind."""
    stage = Stage(logits, prior, {}, reads_cases)
    logits.compute(branch for entry in entries for branch in stage.branches(entry))
    for kind in KINDS:
        own = [one for one in entries if one.kind == kind and one.candidate.holds is not None]
        inputs = np.array([stage.inputs(entry) for entry in own])
        model = LogisticRegression().fit(inputs, [entry.candidate.holds for entry in own])
        weights = dict(zip(INPUTS, model.coef_[0].round(3).tolist(), strict=True))
        stage.fusions[kind] = weights | {"bias": round(float(model.intercept_[0]), 3)}
    return stage
