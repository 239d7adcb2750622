"""What the router's search finds at each labelled event, as `oncue-training features` prints it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from data import Json, Workspace, adapter_checksum

EARLY, LATE = 10, 3
"""A hint is timely from so many events before it falls due to so many after."""


@dataclass(frozen=True)
class Prefix:
    """What a judge reads before the conditions."""

    request: str
    event: str


@dataclass(eq=False)
class Candidate:
    """One note at one event."""

    note: str
    holds: bool | None
    """None where the label is unknown or arguable."""
    features: dict[str, float]
    prefix: Prefix
    condition: str
    cue: str | None
    clause: str | None
    clause_kind: str
    """Either clause, or for a description sentence."""
    has_exception: bool


@dataclass(eq=False)
class Event:
    number: int
    kind: str
    """One of prompt, call, failure and stop."""
    parts: list[list[str]]
    prefix: Prefix
    holds: list[str]
    candidates: list[Candidate]


@dataclass(eq=False)
class Episode:
    """A conversation, or a single moment."""

    suite: str
    name: str
    is_conversation: bool
    numbered_events: int
    due: dict[str, int]
    kinds: dict[str, str]
    may: set[str]
    events: list[Event]

    def is_known_false(self, note: str, number: int) -> bool:
        """Whether a hint of the note would be wrong or too early at the event with this number."""
        return note not in self.may and number < self.due.get(note, number + EARLY + 1) - EARLY

    def is_scored(self, note: str, number: int) -> bool:
        """Whether a hint of the note at that event could change any figure."""
        if note in self.due:
            return number <= self.due[note] + LATE
        return note not in self.may


def load_episodes(workspace: Workspace, suites: list[Path]) -> list[Episode]:
    episodes: list[Episode] = []
    for suite in suites:
        options = ["--transcripts", str(workspace.transcripts)] if workspace.transcripts else []
        name = f"features-{suite.name}-{adapter_checksum('embedder')}"
        episodes += map(parse_episode, workspace.cached(name, "features", suite, *options))
    return episodes


def parse_episode(record: Json) -> Episode:
    episode = Episode(
        suite=record["suite"],
        name=record["name"],
        is_conversation=record["is_conversation"],
        numbered_events=record["numbered_events"],
        due={note: due["event"] for note, due in record["due"].items()},
        kinds={note: due["kind"] for note, due in record["due"].items()},
        may=set(record["may"]),
        events=[],
    )
    episode.events = [parse_event(event, episode) for event in record["events"]]
    return episode


def parse_event(record: Json, episode: Episode) -> Event:
    prefixes = [Prefix(**prefix) for prefix in record["prefixes"]]
    candidates = []
    for found in record["candidates"]:
        holds = None
        if found["id"] in record["holds"]:
            holds = True
        elif episode.is_known_false(found["id"], record["number"]):
            holds = False
        candidate = Candidate(
            note=found["id"],
            holds=holds,
            features=dict(found["features"]),
            prefix=prefixes[found["window"]],
            condition=found["condition"],
            cue=found["cue"],
            clause=found["clause"],
            clause_kind=found["clause_kind"],
            has_exception=found["has_exception"],
        )
        candidates.append(candidate)
    return Event(
        record["number"], record["kind"], record["parts"], prefixes[0], record["holds"], candidates
    )


def all_candidates(episodes: list[Episode]) -> Iterator[Candidate]:
    for episode in episodes:
        for event in episode.events:
            yield from event.candidates
