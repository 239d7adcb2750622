"""The training rows, as the oncue binary renders them."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

MODELS = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class Row:
    """One moment with its labelled conditions."""

    number: int
    episode: str
    prefix: dict[str, str]
    parts: list[list[str]]
    holds: list[str]
    may: list[str]
    fails: list[str]
    store: list[str]
    """In a conversation, the rest of its conditions: all known not to hold here."""
    sent: dict[str, bool]
    """Conditions of other rows that the embedder ranked highest here, and whether each holds."""

    def sent_that(self, hold: bool) -> list[str]:
        return [text for text, holds in self.sent.items() if holds == hold]


def load_rows(binary: Path, work: Path) -> list[Row]:
    """Render the data once for each run, so that a resumed run sees the same rows."""
    rendered = work / "rows.jsonl"
    if not rendered.exists():
        files = sorted((MODELS / "data").glob("*/*.jsonl"))
        rendered.write_bytes(subprocess.check_output([binary, "dataset", *files]))
    lines = rendered.read_text("utf-8").strip().split("\n")
    return [Row(number, **json.loads(line)) for number, line in enumerate(lines)]
