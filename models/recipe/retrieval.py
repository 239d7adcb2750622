"""The first stage: log-odds from a candidate's features, and the shortlist that they choose."""

from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import LogisticRegression

from data import Json
from episodes import Candidate, Episode, Event, Prefix, all_candidates


@dataclass(eq=False)
class Entry:
    """A candidate as the router sees it, in a store that has its cues or in one that has none."""

    candidate: Candidate
    retrieval: float
    prior: float
    kind: str
    """The fusion that applies: alone, cue, clause or sentence."""
    case: str | None

    def branches(self) -> list[tuple[Prefix, str]]:
        """What a judge reads: the condition, and then its case if it has one."""
        texts = (self.candidate.condition, self.case)
        return [(self.candidate.prefix, text) for text in texts if text]


Shortlists = dict[Event, list[Entry]]
"""At each event, the likeliest entries first."""


def fit_regression(candidates: list[Candidate], names: list[str]) -> Json:
    labelled = [candidate for candidate in candidates if candidate.holds is not None]
    inputs = np.array([[candidate.features[name] for name in names] for candidate in labelled])
    model = LogisticRegression(C=10.0, solver="newton-cholesky")
    model.fit(inputs, [candidate.holds for candidate in labelled])
    weights = dict(zip(names, model.coef_[0].round(3).tolist(), strict=True))
    return {"weights": weights, "bias": round(float(model.intercept_[0]), 3)}


def fit_retrieval(episodes: list[Episode]) -> Json:
    candidates = list(all_candidates(episodes))
    names = list(candidates[0].features)
    return {
        "without_cues": fit_regression(candidates, [name for name in names if "cue" not in name]),
        "with_cues": fit_regression([found for found in candidates if found.cue], names),
    }


def log_odds(regression: Json, candidate: Candidate) -> float:
    terms = (weight * candidate.features[name] for name, weight in regression["weights"].items())
    return float(sum(terms) + regression["bias"])


def entry_of(candidate: Candidate, retrieval: Json, has_cues: bool) -> Entry:
    plain = log_odds(retrieval["without_cues"], candidate)
    is_cued = has_cues and candidate.cue is not None
    best = log_odds(retrieval["with_cues"], candidate) if is_cued else plain
    if candidate.has_exception:
        return Entry(candidate, best, plain, "alone", None)
    if is_cued:
        return Entry(candidate, best, best, "cue", candidate.cue)
    kind = candidate.clause_kind if candidate.clause else "alone"
    return Entry(candidate, best, best, kind, candidate.clause)


def shortlists(
    episodes: list[Episode], retrieval: Json, has_cues: bool, floor: float, slots: int
) -> Shortlists:
    """A note whose hint could change no figure is left out, to spare the judges."""
    found = {}
    for episode in episodes:
        for event in episode.events:
            entries = [
                entry_of(candidate, retrieval, has_cues)
                for candidate in event.candidates
                if candidate.holds or episode.is_scored(candidate.note, event.number)
            ]
            entries.sort(key=lambda entry: -entry.retrieval)
            found[event] = [entry for entry in entries[:slots] if entry.retrieval >= floor]
    return found
