"""The notes, transcripts and events that the benchmarks give to oncue."""

import argparse
import json
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Json = dict[str, Any]
Transcript = list[Json]

ROOT = Path(__file__).resolve().parent.parent
BINARY = ROOT / "target/release/oncue"
SUITE = ROOT / "assets/suites/video"

# A note with this text and condition is due at `TEST_CALL`.
TEST_NOTE = "Plan first."
TEST_CONDITION = "running terraform apply"
TEST_CALL: Json = {
    "hook_event_name": "PreToolUse",
    "tool_name": "Bash",
    "tool_input": {"command": "terraform apply -auto-approve"},
}

# Claude Code itself writes the user's messages that start in these ways.
NOT_TYPED = ("<command-", "<local-command", "<task-notification", "<bash-", "[Request interrupted")


def add_suite_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds the options that say which binary is timed, and on which notes and conversations."""
    parser.add_argument("--bin", type=Path, default=BINARY)
    parser.add_argument("--notes", type=Path, default=SUITE / "notes.jsonl")
    parser.add_argument(
        "--transcripts", type=Path, nargs="+", default=[SUITE / "conversations.jsonl"]
    )


def read_suite_transcripts(args: argparse.Namespace) -> list[Transcript]:
    return [transcript for path in args.transcripts for transcript in read_transcripts(path)]


def read_lines(path: Path) -> list[Json]:
    lines = path.read_text("utf-8-sig").split("\n")
    return [json.loads(line) for line in lines if line.strip()]


def padding_notes(numbers: range) -> list[Json]:
    """Makes a note for each number, with two of the training data's conditions as its own."""
    conditions = set()
    for path in (ROOT / "models/data/moments").iterdir():
        for moment in read_lines(path):
            conditions.update(moment["holds"] + moment["fails"])
    pool = sorted(conditions)

    notes = []
    for number in numbers:
        condition = ", ".join(random.Random(number).sample(pool, 2))
        notes.append({"id": f"pad-{number}", "content": f"Rule {number}.", "when": condition})
    return notes


def prompt_event(prompt: str) -> Json:
    return {"hook_event_name": "UserPromptSubmit", "prompt": prompt}


def read_transcripts(path: Path) -> list[Transcript]:
    """Reads a Claude Code transcript, or turns a suite's conversations into such transcripts."""
    lines = read_lines(path)
    if "conversation" not in lines[0]:
        return [lines]

    transcripts: list[Transcript] = []
    for line in lines:
        if "conversation" in line:
            transcripts.append([])
            cwd = line["cwd"]
        else:
            append_turn(transcripts[-1], line, cwd)
    return transcripts


def append_turn(transcript: Transcript, turn: Json, cwd: str) -> None:
    """Appends the lines that Claude Code would write for one turn of a suite."""
    call_id = f"call-{len(transcript)}"

    def append(role: str, block: Json) -> None:
        transcript.append({"type": role, "cwd": cwd, "message": {"content": [block]}})

    text = turn.get("text") or turn.get("say")
    if text:
        role = "user" if turn["role"] == "user" else "assistant"
        append(role, {"type": "text", "text": text})

    if turn["role"] == "tool":
        call = {"type": "tool_use", "id": call_id, "name": turn["name"], "input": turn["input"]}
        result = {"type": "tool_result", "tool_use_id": call_id, "content": turn.get("result", "")}
        append("assistant", call)
        append("user", result)


def events_before(line: Json) -> Iterator[Json]:
    """Yields the events that Claude Code sends just before it writes this line of a transcript."""
    if line.get("subtype") == "compact_boundary":
        yield {"hook_event_name": "SessionStart", "source": "compact"}
    if any(line.get(flag) for flag in ("isSidechain", "isMeta", "isCompactSummary")):
        return

    blocks = line.get("message", {}).get("content", [])
    if isinstance(blocks, str):
        blocks = [{"type": "text", "text": blocks}]

    for block in blocks:
        is_user_text = line["type"] == "user" and block["type"] == "text"
        if is_user_text and not block["text"].startswith(NOT_TYPED):
            yield prompt_event(block["text"])
        elif block["type"] == "tool_use":
            yield {
                "hook_event_name": "PreToolUse",
                "tool_name": block["name"],
                "tool_input": block["input"],
            }
