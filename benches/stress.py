"""Times oncue on input far over the usual size, and while it is busy. Linux only.

Each result is printed as a line of JSON when it is known. docs/performance.md explains them.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from home import Home, Json, read_lines, transcripts_of
from scaling import ROOT, SUITE, TEST_CALL, median, padding, report

NOTE = "Plan first."


@contextmanager
def new_home(binary: Path) -> Iterator[Home]:
    with tempfile.TemporaryDirectory() as folder:
        home = Home(binary, Path(folder))
        try:
            yield home
        finally:
            home.run("daemon", "stop")


def cost(home: Home, arguments: list[str], stdin: str = "") -> tuple[str, float, float]:
    """A command's output, milliseconds and peak megabytes."""
    peak, started = home.path / "peak", time.perf_counter()
    # A child of this process would inherit its peak.
    command = ["/usr/bin/time", "-f", "%M", "-o", str(peak), str(home.binary), *arguments]
    output = subprocess.check_output(command, input=stdin, text=True, env=home.environment())
    return output, 1000 * (time.perf_counter() - started), int(peak.read_text()) * 1024 / 1e6


def report_hook(home: Home, name: str, event: Json) -> None:
    runs = [cost(home, ["hook"], json.dumps(home.new_session() | event)) for _ in range(5)]
    replies, times, peaks = zip(*runs, strict=True)
    if not all(NOTE in reply for reply in replies):
        raise SystemExit(f"{name}: the note did not fire")
    report(name, median_ms=median(list(times)), peak_mb=round(max(peaks), 1))


def large_events(home: Home) -> None:
    home.run("write", NOTE, "--when", "running terraform apply")
    home.run("write", "Other.", "--keywords", "kiln", "--paths", "*.sql", "--command", "make bread")
    home.run("daemon", "start", "--wait")
    log, step = "12:00:01 GET /health 200 3ms\n", "cp some/file.txt other/; "
    for size in (10**4, 10**5, 10**6, 10**7):
        prompt = log * (size // len(log)) + "Looks fine. Run terraform apply."
        event = {"hook_event_name": "UserPromptSubmit", "prompt": prompt}
        report_hook(home, f"prompt of {size} bytes", event)
    for size in (10**4, 10**5, 10**6):
        script = step * (size // len(step)) + "terraform apply"
        report_hook(
            home, f"script of {size} bytes", TEST_CALL | {"tool_input": {"command": script}}
        )
    lines = transcripts_of(SUITE / "conversations.jsonl")[0]
    block, path = "".join(json.dumps(line) + "\n" for line in lines), home.path / "transcript.jsonl"
    with path.open("w", encoding="utf-8") as transcript:
        for size, long_line in ((10**6, 0), (10**9, 0), (10**9, 50 * 10**6)):
            while transcript.tell() < size:
                transcript.write(block)
            print(json.dumps({"image": "A" * long_line}), file=transcript, flush=True)
            os.fsync(transcript)
            name = f"transcript of {size} bytes, last line {long_line}"
            report_hook(home, name, TEST_CALL | {"transcript_path": str(path)})


def large_imports(binary: Path) -> None:
    """Without models, so that the time is the import's and not its fixed wait for comparisons."""
    forms: dict[str, Callable[[Json], str]] = {
        "notes.jsonl": json.dumps,
        "MEMORY.md": lambda note: f"- {note['when']}: {note['content']}",
    }
    for name, form in forms.items():
        for count in (1000, 10_000):
            text, runs = "\n".join(map(form, padding(range(count)))), []
            for _ in range(5):
                with new_home(binary) as home:
                    home.models = home.path / "no models"
                    (source := home.path / name).write_text(text, "utf-8")
                    os.sync()
                    runs.append(cost(home, ["import", str(source), "--global"]))
            times, peak = [millis for _, millis, _ in runs], round(runs[0][2], 1)
            report(f"import {name}", notes=count, median_ms=median(times), peak_mb=peak)


def hooks_while_indexing(home: Home) -> None:
    """At the default deadlines, from a cold start until 5,000 new notes are indexed."""
    home.add(padding(range(5000)))
    home.run("daemon", "stop")
    home.run("write", NOTE, "--when", "running terraform apply")
    home.deadline_ms = ""
    runs: list[tuple[str, float]] = []
    while len(runs) < 20 or json.loads(home.run("status", "--json"))["process"]["backlog"]:
        runs.append(home.hook(home.new_session() | TEST_CALL))
        time.sleep(0.2)
    times, given = sorted(millis for _, millis in runs), sum(NOTE in reply for reply, _ in runs)
    figures = {"p99_ms": round(times[len(times) * 99 // 100]), "first_ms": round(runs[0][1])}
    report("while indexing", hooks=len(runs), in_time=given, median_ms=median(times), **figures)


def layers(plain: Home, layered: Home) -> None:
    """The same events with and without 100 exact triggers, by turns."""
    kinds = [("paths", "src/{}/**/*.sql"), ("keywords", "word{}"), ("commands", "tool{} --force")]
    rules = [
        {"content": f"Rule {n}.", kinds[n % 3][0]: [kinds[n % 3][1].format(n)]} for n in range(100)
    ]
    notes, transcripts = read_lines(SUITE / "notes.jsonl"), SUITE / "conversations.jsonl"
    plain.run("config", "set", "nudge", "off")
    times: list[list[float]] = [[], []]
    for home, more in ((plain, []), (layered, rules)):
        home.add(notes + more)
        home.run("daemon", "start", "--wait")
    for transcript in transcripts_of(transcripts) * 2:
        for own, home in zip(times, (plain, layered), strict=True):
            own += home.replay([transcript])
    report("layers", without_ms=median(times[0]), with_ms=median(times[1]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=ROOT / "target/release/oncue")
    binary = parser.parse_args().bin.resolve()
    for measure in (large_events, hooks_while_indexing):
        with new_home(binary) as home:
            measure(home)
    large_imports(binary)
    with new_home(binary) as plain, new_home(binary) as layered:
        layers(plain, layered)


if __name__ == "__main__":
    main()
