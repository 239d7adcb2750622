"""Measure `oncue learn` on the labelled conversations that lessons.py has not seen.

The script runs the `oncue` that lies beside `--bin`, in an empty home.
"""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path

from data import MODELS, Json, Workspace, parse_arguments, read_lines

FIRST = 20


def proposals_of(workspace: Workspace, transcripts: list[Path]) -> list[Json]:
    with tempfile.TemporaryDirectory() as home:
        program = workspace.program.with_name("oncue")
        command: list[str | Path] = [program, "learn", "--json", *transcripts]
        output = subprocess.check_output(command, env=os.environ | {"ONCUE_HOME": home})
    (workspace.work / "proposals.json").write_bytes(output)
    return list(json.loads(output))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--half", choices=["held-out", "design"], default="held-out")
    arguments, workspace = parse_arguments(parser)
    assert workspace.transcripts, "give --transcripts"
    sessions = read_lines(MODELS / f"data/lessons/{arguments.half}.jsonl")
    transcripts = [workspace.transcripts / session["transcript"] for session in sessions]

    # A label names a line, and a proposal the number of a message.
    labels: dict[tuple[str, int], Json] = {}
    for session, transcript in zip(sessions, transcripts, strict=True):
        by_line = {label["line"]: label for label in session["labels"]}
        for number, row in enumerate(workspace.run("messages", transcript), 1):
            labels[transcript.name, number] = by_line.pop(row["line"], {})
        # A labelled line in which oncue sees no message is missed.
        labels |= {(transcript.name, -line): label for line, label in by_line.items()}

    proposals = proposals_of(workspace, transcripts)
    places = [
        {(Path(at["transcript"]).name, at["message"]) for at in one["evidence"] if at["words"]}
        for one in proposals
    ]
    found = set().union(*places)
    sure = {place for place, label in labels.items() if label and not label.get("unsure")}
    notes = {place for place in sure if labels[place]["note"]}
    unlabelled = {place for place in found if not labels[place]}
    print(f"{len(proposals)} proposals from {len(labels)} messages")
    print(f"corrections and preferences: {len(sure & found)} of {len(sure)} found")
    print(f"those worth a note: {len(notes & found)} of {len(notes)} found")
    print(f"messages with no label that are proposed: {len(unlabelled)}")

    maybe = {place for place, label in labels.items() if label.get("note")}
    surely = sum(bool(own & notes) for own in places[:FIRST])
    perhaps = sum(bool(own & maybe) for own in places[:FIRST])
    print(f"of the first {FIRST}: {surely} worth a note, or {perhaps} with the unsure labels")


if __name__ == "__main__":
    main()
