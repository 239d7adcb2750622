"""Records the events that a client sends to oncue's hooks, for the tests that run without clients.

Run as a program, this file stands in for `oncue hook`: it notes the event, and passes it on.
"""

import json
import os
import re
import shlex
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from workspace import CHECKOUT, Workspace, write

RECORDED = CHECKOUT / "tests/recorded"
# In a recording, this folder stands for the one that holds the home and the project.
NEUTRAL_ROOT = "/recorded"
# A longer text is the client's own, such as a tool's description, and is cut short in a recording.
LONGEST_TEXT = 300
# A text that has one of these holds a hook's reply, and is kept whole.
REPLY_MARKS = ["(from oncue)", "oncue held this call back"]
CONVERSATION_TABLE = re.compile(r'(CREATE TABLE|INSERT INTO) [`"](session|message|part)[`"]')
# So much stays at each end of a longer text, to tell what it was.
KEPT_LENGTH = 30
# These fields and roles hold a client's instructions and tools, whose sentences are left out.
INSTRUCTION_FIELDS = {"attachment", "rendered", "sections", "shape", "tools", "toolsAdded"}
INSTRUCTION_ROLES = ["developer", "system"]
MOST_WORDS_IN_A_NAME = 3


def put_on_path(space: Workspace, oncue: Path) -> None:
    """Gives the workspace a copy of oncue, whose path `init` then writes into the settings."""
    folder = space.root / "bin"
    folder.mkdir()
    # The copy keeps the binary's time, so that it shares the binary's daemon.
    shutil.copy2(oncue, folder / "oncue")
    space.variables["PATH"] = f"{folder}{os.pathsep}{space.variables['PATH']}"


def start(space: Workspace, oncue: Path) -> None:
    """Replaces that copy with a script that sends each hook through this file."""
    recorder = shlex.join([sys.executable, __file__, str(space.root / "events.jsonl")])
    program = shlex.quote(str(oncue))

    script = space.root / "bin/oncue"
    script.unlink()
    hook = f'[ "$1" = hook ] && exec {recorder} {program} "$@"'
    write(script, f'#!/bin/sh\n{hook}\nexec {program} "$@"\n')
    script.chmod(0o755)


def save(space: Workspace, name: str, histories: str | None) -> None:
    """Writes the events and the transcript to `tests/recorded`, without this machine's paths."""
    events = (space.root / "events.jsonl").read_text()
    write(RECORDED / name / "events.jsonl", scrub(events, space))

    paths = [json.loads(line)["event"].get("transcript_path") for line in events.splitlines()]
    if transcript := next((Path(path) for path in reversed(paths) if path), None):
        write(RECORDED / name / "transcript.jsonl", scrub(transcript.read_text(), space))

    if histories:
        shutil.rmtree(RECORDED / name / "home", ignore_errors=True)
        for file in space.home.glob(histories):
            save_history(file, RECORDED / name / "home" / file.relative_to(space.home), space)


def save_history(file: Path, copy: Path, space: Workspace) -> None:
    """A database becomes the SQL that makes its tables of conversations again."""
    if file.suffix != ".db":
        write(copy, scrub(json.dumps(json.loads(file.read_text())), space))
        return

    statements = []
    with closing(sqlite3.connect(file)) as database:
        for statement in database.iterdump():
            if CONVERSATION_TABLE.match(statement):
                statements.append(statement.replace(str(space.root), NEUTRAL_ROOT))
    write(copy.with_suffix(".sql"), "\n".join(statements) + "\n")


def scrub(lines: str, space: Workspace) -> str:
    for variable in ["ONCUE_HOME", "ONCUE_MODELS"]:
        lines = lines.replace(space.variables[variable], f"{NEUTRAL_ROOT}/{variable.lower()}")

    # Some clients name a folder after the project's path, with dashes for its punctuation.
    slug = "".join(letter if letter.isalnum() else "-" for letter in str(space.root))
    lines = lines.replace(slug, NEUTRAL_ROOT.replace("/", "-"))
    lines = lines.replace(str(space.root), NEUTRAL_ROOT)

    records = [shorten(json.loads(line)) for line in lines.splitlines()]
    return "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records)


def shorten(value: object, is_instruction: bool = False) -> object:
    if isinstance(value, str):
        return shorten_text(value, is_instruction)
    if isinstance(value, list):
        return [shorten(item, is_instruction) for item in value]
    if isinstance(value, dict):
        is_instruction |= value.get("role") in INSTRUCTION_ROLES
        return {
            key: shorten(item, is_instruction or key in INSTRUCTION_FIELDS)
            for key, item in value.items()
        }
    return value


def shorten_text(text: str, is_instruction: bool) -> str:
    replies = [part for part in text.split("\n\n") if any(mark in part for mark in REPLY_MARKS)]
    if replies:
        return "\n\n".join(replies) if is_instruction else text
    if is_instruction and len(text.split()) > MOST_WORDS_IN_A_NAME:
        return "..."
    if len(text) > LONGEST_TEXT:
        return f"{text[:KEPT_LENGTH]}...{text[-KEPT_LENGTH:]}"
    return text


def record_hook(log: Path, command: list[str]) -> int:
    wire = sys.stdin.read()
    event = json.loads(wire)
    # A transcript lags behind the hooks, so the tests need to know how much of it there was.
    transcript = Path(event.get("transcript_path") or "")
    lines = transcript.read_bytes().count(b"\n") if transcript.is_file() else 0

    hook = subprocess.run(command, input=wire, stdout=subprocess.PIPE, text=True, check=False)
    record = {"arguments": command[1:], "transcript_lines": lines, "event": event}
    with log.open("a") as file:
        file.write(json.dumps(record | {"reply": hook.stdout}) + "\n")

    sys.stdout.write(hook.stdout)
    return hook.returncode


if __name__ == "__main__":
    sys.exit(record_hook(Path(sys.argv[1]), sys.argv[2:]))
