"""The training rows: moments, each with conditions that hold there and conditions that do not."""

from dataclasses import dataclass

from data import MODELS, TRAINING_SUITES, Json, Workspace, read_lines
from episodes import Candidate, Episode, Event, Prefix, load_episodes

HARD_NEGATIVE_NOTES = 4
"""How many of the nearest notes that do not hold a real moment is shown."""


@dataclass(frozen=True)
class Row:
    group: str
    """Rows of one group share their conditions, and are batched together."""
    prefix: Prefix
    parts: list[list[str]]
    holds: list[str]
    cues: list[list[str]]
    """For each note that holds, its cues, the nearest first. At least one of them should match."""
    negatives: list[str]
    """The hardest first."""
    known_false: frozenset[str] | None
    """Without this, any condition that is not named as holding counts as false."""
    is_new_form: bool = False
    """Whether the moment is a failure or a turn's end, or has a fact on the course."""


def invented_rows(workspace: Workspace) -> list[Row]:
    files = sorted(
        path
        for folder in ("conversations", "moments")
        for path in (MODELS / "data" / folder).iterdir()
    )
    return [invented_row(record) for record in workspace.cached("dataset", "dataset", *files)]


def invented_row(record: Json) -> Row:
    holds = record["holds"] + [text for text, holds in record["sent"].items() if holds]
    mined = [text for text, holds in record["sent"].items() if not holds]
    named = mined[:2] + record["fails"][:2] + mined[2:] + record["fails"] + record["store"]
    negatives = [text for text in dict.fromkeys(named) if text not in holds]
    is_conversation = bool(record["store"])
    return Row(
        group=record["episode"] if is_conversation else record["episode"].split("/")[0],
        prefix=Prefix(**record["prefix"]),
        parts=record["parts"],
        holds=holds,
        cues=[],
        negatives=negatives,
        known_false=frozenset(negatives) if is_conversation else None,
    )


def real_rows(workspace: Workspace) -> list[Row]:
    """The rows of the real conversations that are for training. The others are for calibration."""
    if not workspace.transcripts:
        return []
    rows = []
    for suite in TRAINING_SUITES:
        notes = {note["id"]: note for note in read_lines(suite / "notes.jsonl")}
        for episode in load_episodes(workspace, [suite]):
            rows += [real_row(event, episode, notes) for event in episode.events]
    return rows


def real_row(event: Event, episode: Episode, notes: dict[str, Json]) -> Row:
    def nearness(candidate: Candidate) -> float:
        return candidate.features["condition"] + candidate.features["cue"]

    false = [candidate for candidate in event.candidates if candidate.holds is False]
    hardest = sorted(false, key=nearness, reverse=True)[:HARD_NEGATIVE_NOTES]
    nearest_cues = {candidate.note: candidate.cue for candidate in event.candidates}
    known_false = [note for id, note in notes.items() if episode.is_known_false(id, event.number)]
    return Row(
        group=episode.name,
        prefix=event.prefix,
        parts=event.parts,
        holds=[notes[id]["when"] for id in event.holds],
        cues=[
            sorted(notes[id]["cues"], key=lambda cue: cue != nearest_cues.get(id))
            for id in event.holds
        ],
        negatives=[text for found in hardest for text in (found.condition, found.cue) if text],
        known_false=frozenset(
            text for note in known_false for text in (note["when"], *note["cues"])
        ),
        is_new_form=event.kind in ("failure", "stop")
        or any(part == "course" for part, _ in event.parts),
    )
