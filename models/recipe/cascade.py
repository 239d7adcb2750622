"""Plays episodes through the router's decisions on known logits, so that any threshold can be
tried in a moment. `oncue eval` gives the figures of the product itself."""

from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass

from episodes import EARLY, LATE, Episode
from retrieval import Entry, Shortlists

MAX_HINTS = 3
FLOOR_AT_CALL = {"lowest": -4.0, "step": 0.5, "highest": -2.0}
"""No judge runs at a tool call unless the likeliest entry has these retrieval log-odds. Each recent
rejection of that entry's note raises the floor by one step."""
REMEMBERED_REJECTIONS = 64
"""This must equal MOST_REMEMBERED in src/router/rejections.rs."""
Verdicts = Callable[[list[Entry]], list[float]]
"""From the shortlist at an event to the log-odds of each of its entries."""


@dataclass(frozen=True)
class Figures:
    right: int
    wrong: int
    due: int
    events: int

    @property
    def recall(self) -> float:
        return self.right / self.due

    @property
    def precision(self) -> float:
        return self.right / max(self.right + self.wrong, 1)

    @property
    def f05(self) -> float:
        return 5 * self.right / (4 * (self.right + self.wrong) + self.due)

    @property
    def wrong_per_100(self) -> float:
        return 100 * self.wrong / self.events

    def __str__(self) -> str:
        return (
            f"recall {self.recall:.3f} of {self.due}, precision {self.precision:.3f}, "
            f"F0.5 {self.f05:.3f}, {self.wrong_per_100:.2f} wrong per 100 of {self.events} events"
        )


def hints(
    episode: Episode, shortlists: Shortlists, verdicts: Verdicts, threshold: float, slots: int
) -> dict[str, int]:
    """For each note that is given, the number of its event."""
    given: dict[str, int] = {}
    rejections: deque[str] = deque(maxlen=REMEMBERED_REJECTIONS)
    for event in episode.events:
        entries = [entry for entry in shortlists[event] if entry.candidate.note not in given]
        is_call = event.kind in ("call", "failure")
        if is_call and not is_worth_a_pass(entries, rejections):
            continue

        judged = list(zip(verdicts(entries[:slots]), entries, strict=False))
        rejections.extend(entry.candidate.note for verdict, entry in judged if verdict < threshold)
        for log_odds, entry in sorted(judged, key=lambda pair: -pair[0])[:MAX_HINTS]:
            if log_odds >= threshold:
                given[entry.candidate.note] = event.number
    return given


def is_worth_a_pass(entries: list[Entry], rejections: deque[str]) -> bool:
    if not entries:
        return False
    count = rejections.count(entries[0].candidate.note)
    raised = FLOOR_AT_CALL["lowest"] + FLOOR_AT_CALL["step"] * count
    return entries[0].retrieval >= min(raised, FLOOR_AT_CALL["highest"])


def play(
    episodes: list[Episode],
    shortlists: Shortlists,
    verdicts: Verdicts,
    threshold: float,
    slots: int,
) -> Figures:
    tally: Counter[str] = Counter()
    for episode in episodes:
        for note, number in hints(episode, shortlists, verdicts, threshold, slots).items():
            if note in episode.due:
                tally["right"] += -EARLY <= number - episode.due[note] <= LATE
            else:
                tally["wrong"] += note not in episode.may
        tally.update(due=len(episode.due), events=episode.numbered_events)
    return Figures(tally["right"], tally["wrong"], tally["due"], tally["events"])
