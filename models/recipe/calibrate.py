"""Fit the router's regressions, thresholds and early exits, into models/calibration.json.

The data are the real conversations that no adapter was trained on, and the suites of skills. Each
is used twice: with its notes' cues, and without.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from cascade import FLOOR_AT_CALL, Figures, Verdicts, play
from data import (
    CALIBRATION_SUITES,
    MANIFEST,
    ROOT,
    Json,
    Workspace,
    adapter_checksums,
    parse_arguments,
    update_calibration,
)
from episodes import Episode, load_episodes
from fusion import CASE_REACH, THRESHOLD, Stage, fit_stage
from logits import Logits
from retrieval import Entry, Shortlists, fit_retrieval, shortlists

FLOOR, SLOTS = -4.5, 5
"""The small judge's shortlist. These set the hook's time, and are not fitted."""
UNSURE_UNDER, UNSURE_OVER, LARGE_SLOTS = 1.0, 1.0, 2
"""Where the large judge is asked. These set the share of events at which it runs."""
FITTED_WIDTH = 1.5
"""Its fusions are fitted on a band that is so many times as wide, which has more examples."""
WRONG_PER_100 = 1.1
"""Thresholds are as low as they can be, with so many wrong hints in 100 events."""
WRONG_SKILLS_PER_100 = 4.0
"""The same for the suites of skills, whose prompts are all written to be near some skill."""
KEPT_BY_EARLY_EXITS = 0.995
"""The share of the right hints that each early head lets through."""
LOG_ODDS_STEPS = [step / 20 for step in range(-60, 81)]


@dataclass
class Sample:
    real: list[Episode]
    skills: list[Episode]
    retrieval: Json
    shortlists: dict[bool, Shortlists]
    """With cues, and without."""

    @staticmethod
    def load(workspace: Workspace) -> "Sample":
        real = load_episodes(workspace, CALIBRATION_SUITES)
        skills = load_episodes(workspace, sorted((ROOT / "assets/suites").glob("skills*")))
        retrieval = fit_retrieval(real + skills)
        lists = {
            True: shortlists(real, retrieval, True, FLOOR, SLOTS),
            False: shortlists(real + skills, retrieval, False, FLOOR, SLOTS),
        }
        return Sample(real, skills, retrieval, lists)

    def all_shortlists(self) -> list[list[Entry]]:
        return [entries for lists in self.shortlists.values() for entries in lists.values()]

    def play(self, verdicts: Verdicts, threshold: float, has_cues: bool) -> Figures:
        return play(self.real, self.shortlists[has_cues], verdicts, threshold, SLOTS)

    def play_skills(self, verdicts: Verdicts, threshold: float) -> Figures:
        return play(self.skills, self.shortlists[False], verdicts, threshold, SLOTS)

    def report(self, name: str, verdicts: Verdicts, threshold: float) -> None:
        skills = self.play_skills(verdicts, threshold)
        print(f"{name}\n  with cues: {self.play(verdicts, threshold, True)}")
        print(f"  without:   {self.play(verdicts, threshold, False)}\n  skills:    {skills}")


def lowest_quiet(figures_at: Callable[[float], Figures], limit: float = WRONG_PER_100) -> float:
    """The lowest threshold at which, and at all over which, the wrong hints are few enough."""
    quiet = LOG_ODDS_STEPS[-1]
    for threshold in reversed(LOG_ODDS_STEPS):
        if figures_at(threshold).wrong_per_100 > limit:
            break
        quiet = threshold
    return quiet


def embedder_verdicts(entries: list[Entry]) -> list[float]:
    return [entry.prior for entry in entries]


def calibrate_embedder(sample: Sample) -> Json:
    threshold = max(
        lowest_quiet(partial(sample.play, embedder_verdicts, has_cues=has_cues))
        for has_cues in (True, False)
    )
    sample.report("The embedder alone", embedder_verdicts, threshold)
    return sample.retrieval | {"threshold": threshold}


def level(sample: Sample, stage: Stage, verdicts: Verdicts) -> None:
    """Shift the stage's biases, so that THRESHOLD is the right one for each kind of note."""

    def figures(kinds: list[str], score: Callable[[], Figures], strictness: float) -> Figures:
        stage.shift(kinds, -strictness)
        found = score()
        stage.shift(kinds, strictness)
        return found

    skills = partial(sample.play_skills, verdicts, THRESHOLD)
    strictness = lowest_quiet(partial(figures, ["sentence"], skills), WRONG_SKILLS_PER_100)
    stage.shift(["sentence"], -strictness)
    for kinds, has_cues in ((["alone", "clause"], False), (["cue"], True)):
        real = partial(sample.play, verdicts, THRESHOLD, has_cues)
        stage.shift(kinds, -lowest_quiet(partial(figures, kinds, real)))


def early_exit_margins(sample: Sample, small: Stage) -> list[float]:
    """A right hint that only the large judge would give must get past the early heads too."""
    right = [
        entry
        for entries in sample.all_shortlists()
        for entry in entries
        if entry.candidate.holds and small.log_odds(entry) >= THRESHOLD - UNSURE_UNDER / 2
    ]
    margins = []
    for head in range(len(MANIFEST["judge"]["shape"]["judge"]["head_depths"]) - 1):
        leads = [small.log_odds_of_condition(entry, head) - THRESHOLD for entry in right]
        margins.append(-round(float(np.quantile(leads, 1 - KEPT_BY_EARLY_EXITS)), 2))
    return margins


def unsure(entries: list[Entry], small: Stage, width: float = 1) -> list[Entry]:
    """The entries that the large judge reads. There are none at an event with a sure hint."""
    leads = {entry: (small.log_odds(entry) - THRESHOLD) / width for entry in entries}
    near = [entry for entry in entries if leads[entry] >= -UNSURE_UNDER]
    near.sort(key=lambda entry: -leads[entry])
    return near[:LARGE_SLOTS] if near and leads[near[0]] < UNSURE_OVER else []


def all_unsure(sample: Sample, small: Stage) -> list[Entry]:
    """A stricter threshold gives fewer notes, and so leaves more of them to be asked about."""
    found = []

    def verdicts(entries: list[Entry]) -> list[float]:
        found.extend(unsure(entries, small, FITTED_WIDTH))
        return small.verdicts(entries)

    sample.play_skills(verdicts, THRESHOLD)
    for has_cues in (True, False):
        sample.play(verdicts, THRESHOLD + 0.5, has_cues)
    return found


def with_large_judge(small: Stage, large: Stage) -> Verdicts:
    """The few unsure entries that `all_unsure` did not foresee keep the small judge's verdict."""

    def verdicts(entries: list[Entry]) -> list[float]:
        asked = [entry for entry in unsure(entries, small) if large.has_read(entry)]
        return [(large if entry in asked else small).log_odds(entry) for entry in entries]

    return verdicts


def fit_judges(workspace: Workspace, sample: Sample) -> tuple[Stage, Stage]:
    entries = [entry for entries in sample.all_shortlists() for entry in entries]
    logits = Logits(workspace, "judge")
    small = fit_stage(logits, lambda entry: entry.prior, entries, reads_cases=True)
    level(sample, small, small.verdicts)

    logits = Logits(workspace, "large-judge")
    large = fit_stage(logits, small.log_odds, all_unsure(sample, small), reads_cases=False)
    level(sample, large, with_large_judge(small, large))
    return small, large


def main() -> None:
    _, workspace = parse_arguments(argparse.ArgumentParser(description=__doc__))
    sample = Sample.load(workspace)
    retrieval = calibrate_embedder(sample)
    small, large = fit_judges(workspace, sample)
    sample.report("With the small judge", small.verdicts, THRESHOLD)
    sample.report("With the large judge", with_large_judge(small, large), THRESHOLD)

    small_judge = {
        "floor": FLOOR,
        "floor_at_call": FLOOR_AT_CALL,
        "slots": SLOTS,
        "case_reach": CASE_REACH,
        "fusions": small.fusions,
        "threshold": THRESHOLD,
        "early_exit_margins": early_exit_margins(sample, small),
    }
    large_judge = {
        "unsure_under": UNSURE_UNDER,
        "unsure_over": UNSURE_OVER,
        "slots": LARGE_SLOTS,
        "fusions": large.fusions,
    }
    update_calibration(
        {
            "adapters": adapter_checksums(),
            "retrieval": retrieval,
            "small_judge": small_judge,
            "large_judge": large_judge,
        }
    )


if __name__ == "__main__":
    main()
