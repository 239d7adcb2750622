"""Times `replay`, `learn` and `review` against the hook, and watches the daemon's memory.

It runs only on Linux. Each result is a line of JSON, which docs/performance.md explains.
"""

import argparse
import json
import statistics
import time
from pathlib import Path

from home import Home, temporary_home
from inputs import (
    ROOT,
    Json,
    Transcript,
    add_suite_arguments,
    read_lines,
    read_suite_transcripts,
)
from results import milliseconds_since, report

REVIEWED_NOTES = 1000
# The large judge rests after three minutes without a pass.
IDLE_SECONDS = 200


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_suite_arguments(parser)
    args = parser.parse_args()
    transcripts = read_suite_transcripts(args)

    with temporary_home(args.bin) as home:
        home.add(read_lines(args.notes))
        time_past_conversations(home, transcripts)

    with temporary_home(args.bin) as home:
        home.add(real_notes()[:REVIEWED_NOTES])
        home.start_daemon()
        time_review(home, transcripts)
        watch_memory(home)


def real_notes() -> list[Json]:
    """The stores of the training data share some ids, so each id gets its store's name."""
    notes = []
    for path in sorted((ROOT / "models/data/real").glob("*/notes.jsonl")):
        notes += [note | {"id": f"{path.parent.name}-{note['id']}"} for note in read_lines(path)]
    return notes


def time_past_conversations(home: Home, transcripts: list[Transcript]) -> None:
    home.start_daemon()
    hook_times = list(home.replay(transcripts))
    hook_ms = statistics.mean(hook_times)
    report("hook", events=len(hook_times), mean_ms=round(hook_ms, 1))

    folder = home.path / "past"
    save_transcripts(transcripts, folder)
    event_ms = time_command(home, "replay", str(folder)) / len(hook_times)
    report("replay", ms_per_event=round(event_ms, 1), hooks=round(event_ms / hook_ms, 2))

    for measure in ("learn", "learn again"):
        report(measure, ms=round(time_command(home, "learn", str(folder))))


def save_transcripts(transcripts: list[Transcript], folder: Path) -> None:
    folder.mkdir()
    for number, transcript in enumerate(transcripts):
        text = "".join(json.dumps(line) + "\n" for line in transcript)
        (folder / f"{number}.jsonl").write_text(text)


def time_review(home: Home, transcripts: list[Transcript]) -> None:
    prompt_ms = home.median_prompt_ms(transcripts)
    report("routed prompt", notes=REVIEWED_NOTES, ms=prompt_ms)

    def report_review(measure: str) -> None:
        ms = time_command(home, "review")
        report(measure, ms=round(ms), prompts=round(ms / prompt_ms, 1))

    report_review("review")
    home.run("write", "Heat slowly.", "--when", "firing a kiln", "--global")
    report_review("review after one new note")


def time_command(home: Home, *arguments: str) -> float:
    started = time.perf_counter()
    home.run(*arguments, "--json")
    return milliseconds_since(started)


def watch_memory(home: Home) -> None:
    peak_mb = home.daemon_megabytes("VmHWM")
    time.sleep(IDLE_SECONDS)
    report("memory", peak_mb=peak_mb, idle_mb=home.daemon_megabytes("VmRSS"))


if __name__ == "__main__":
    main()
