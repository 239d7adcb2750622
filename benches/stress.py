"""Times oncue on input that is far over the usual size, and while its daemon is busy.

It runs only on Linux. Each result is a line of JSON, which docs/performance.md explains.
"""

import argparse
import json
import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from home import Home, temporary_home
from inputs import (
    BINARY,
    SUITE,
    TEST_CALL,
    TEST_CONDITION,
    TEST_NOTE,
    Json,
    padding_notes,
    prompt_event,
    read_lines,
    read_transcripts,
)
from results import median, megabytes, milliseconds_since, percentile, report

KB = 10**3
MB = 10**6
GB = 10**9

RUNS = 5
NOTES_TO_INDEX = 5000
LEAST_HOOKS_WHILE_INDEXING = 20
SECONDS_BETWEEN_HOOKS = 0.2
TRIGGER_NOTES = 100
TRIGGER_PATTERNS = {"paths": "src/{}/**/*.sql", "keywords": "word{}", "commands": "tool{} --force"}


@dataclass(frozen=True)
class Run:
    output: str
    milliseconds: float
    peak_mb: float


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=BINARY)
    binary = parser.parse_args().bin

    with temporary_home(binary) as home:
        time_large_events(home)
    with temporary_home(binary) as home:
        time_hooks_while_indexing(home)
    time_large_imports(binary)
    with temporary_home(binary) as plain, temporary_home(binary) as with_triggers:
        time_triggers(plain, with_triggers)


def time_large_events(home: Home) -> None:
    home.run("write", TEST_NOTE, "--when", TEST_CONDITION)
    home.run("write", "Other.", "--keywords", "kiln", "--paths", "*.sql", "--command", "make bread")
    home.start_daemon()

    for size in (10 * KB, 100 * KB, MB, 10 * MB):
        log = repeat("12:00:01 GET /health 200 3ms\n", size)
        event = prompt_event(log + "Looks fine. Run terraform apply.")
        time_hook(home, f"prompt of {size} bytes", event)

    for size in (10 * KB, 100 * KB, MB):
        script = repeat("cp some/file.txt other/; ", size) + "terraform apply"
        event = TEST_CALL | {"tool_input": {"command": script}}
        time_hook(home, f"script of {size} bytes", event)

    time_transcript(home, size=MB, last_line_size=0)
    time_transcript(home, size=GB, last_line_size=0)
    time_transcript(home, size=GB, last_line_size=50 * MB)


def repeat(text: str, size: int) -> str:
    """Repeats the text as often as it fits into `size` characters."""
    return text * (size // len(text))


def time_transcript(home: Home, size: int, last_line_size: int) -> None:
    """Grows the home's transcript to `size` bytes, adds a last line, and times a hook on it."""
    lines = read_transcripts(SUITE / "conversations.jsonl")[0]
    block = "".join(json.dumps(line) + "\n" for line in lines)

    path = home.path / "transcript.jsonl"
    with path.open("a", encoding="utf-8") as file:
        while file.tell() < size:
            file.write(block)
        print(json.dumps({"image": "A" * last_line_size}), file=file, flush=True)
        os.fsync(file)

    name = f"transcript of {size} bytes, last line {last_line_size}"
    time_hook(home, name, TEST_CALL | {"transcript_path": str(path)})


def time_hook(home: Home, name: str, event: Json) -> None:
    runs = []
    for _ in range(RUNS):
        run = run_measured(home, ["hook"], stdin=json.dumps(home.new_session() | event))
        if TEST_NOTE not in run.output:
            raise SystemExit(f"{name}: the note did not fire")
        runs.append(run)
    report(name, **summarize(runs))


def time_large_imports(binary: Path) -> None:
    for count in (1000, 10_000):
        notes = padding_notes(range(count))
        jsonl = "\n".join(json.dumps(note) for note in notes)
        markdown = "\n".join(f"- {note['when']}: {note['content']}" for note in notes)

        for name, text in {"notes.jsonl": jsonl, "MEMORY.md": markdown}.items():
            runs = [run_import(binary, name, text) for _ in range(RUNS)]
            report(f"import {name}", notes=count, **summarize(runs))


def run_import(binary: Path, name: str, text: str) -> Run:
    """The home has no models, so that the time leaves out the fixed wait for comparing notes."""
    with temporary_home(binary) as home:
        home.models = home.path / "no models"
        source = home.path / name
        source.write_text(text, "utf-8")
        os.sync()
        return run_measured(home, ["import", str(source), "--global"])


def time_hooks_while_indexing(home: Home) -> None:
    """Runs hooks with the default deadlines, from a cold start until many notes are indexed."""
    home.add(padding_notes(range(NOTES_TO_INDEX)))
    home.stop_daemon()
    home.run("write", TEST_NOTE, "--when", TEST_CONDITION)
    home.deadline_ms = None

    times: list[float] = []
    hints_in_time = 0
    while len(times) < LEAST_HOOKS_WHILE_INDEXING or is_indexing(home):
        run = home.hook(home.new_session() | TEST_CALL)
        times.append(run.milliseconds)
        if TEST_NOTE in run.reply:
            hints_in_time += 1
        time.sleep(SECONDS_BETWEEN_HOOKS)

    report(
        "while indexing",
        hooks=len(times),
        in_time=hints_in_time,
        median_ms=median(times),
        p99_ms=round(percentile(times, 99)),
        first_ms=round(times[0]),
    )


def is_indexing(home: Home) -> bool:
    status = json.loads(home.run("status", "--json"))
    return status["process"]["backlog"] > 0


def time_triggers(plain: Home, with_triggers: Home) -> None:
    """Plays the same conversations with and without exact triggers and the nudge, by turns."""
    notes = read_lines(SUITE / "notes.jsonl")
    plain.run("config", "set", "nudge", "off")
    plain.add(notes)
    plain.start_daemon()
    with_triggers.add(notes + trigger_notes())
    with_triggers.start_daemon()

    times_without: list[float] = []
    times_with: list[float] = []
    for transcript in read_transcripts(SUITE / "conversations.jsonl") * 2:
        times_without += plain.replay_session(transcript)
        times_with += with_triggers.replay_session(transcript)
    report("layers", without_ms=median(times_without), with_ms=median(times_with))


def trigger_notes() -> list[Json]:
    fields = list(TRIGGER_PATTERNS)
    notes: list[Json] = []
    for number in range(TRIGGER_NOTES):
        field = fields[number % len(fields)]
        trigger = TRIGGER_PATTERNS[field].format(number)
        notes.append({"content": f"Rule {number}.", field: [trigger]})
    return notes


def run_measured(home: Home, arguments: list[str], stdin: str = "") -> Run:
    """Runs oncue under `time`, because a direct child would inherit this process's peak memory."""
    peak_file = home.path / "peak"
    command = ["/usr/bin/time", "-f", "%M", "-o", str(peak_file), str(home.binary), *arguments]

    started = time.perf_counter()
    output = subprocess.check_output(command, input=stdin, text=True, env=home.environment())
    milliseconds = milliseconds_since(started)
    return Run(output, milliseconds, megabytes(int(peak_file.read_text())))


def summarize(runs: list[Run]) -> dict[str, float]:
    return {
        "median_ms": median([run.milliseconds for run in runs]),
        "peak_mb": round(max(run.peak_mb for run in runs), 1),
    }


if __name__ == "__main__":
    main()
