"""Times the whole hook as a store grows.

It runs only on Linux. Each result is a line of JSON, which docs/performance.md explains.
"""

import argparse
import json
import random
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

from home import Home, temporary_home
from inputs import (
    SUITE,
    TEST_CALL,
    TEST_CONDITION,
    TEST_NOTE,
    Json,
    Transcript,
    add_suite_arguments,
    padding_notes,
    prompt_event,
    read_lines,
    read_suite_transcripts,
)
from results import median, milliseconds_since, percentile, report

# Larger stores are compared with one of this size.
BASELINE_NOTES = 1000
IDLE_HOOK_RUNS = 300
WRITE_RUNS = 9
MOST_HOOKS_AFTER_WRITE = 20
COLD_START_RUNS = 5
PROMPTS_PER_SESSION = 10
PROMPTS_PER_MEMORY_READING = 1000
MOST_PROMPT_WORDS = 60
IDLE_SECONDS = 10
# The daemon saves its vectors after 5 seconds without work.
SECONDS_UNTIL_SAVED = 7


def main() -> None:
    args = parse_arguments()
    notes = read_lines(args.notes)
    transcripts = read_suite_transcripts(args)

    with temporary_home(args.bin) as home:
        home.add(notes)
        count = len(notes)
        for size in sorted(args.sizes):
            home.add(padding_notes(range(count, size)))
            count = max(count, size)
            measure_store(home, count, notes, transcripts, args.soak)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add_suite_arguments(parser)
    parser.add_argument("--sizes", type=int, nargs="+", default=[80, 1000, 10_000, 100_000])
    parser.add_argument(
        "--soak", type=int, default=5000, help="events over which to watch memory, at 1,000 notes"
    )
    return parser.parse_args()


def measure_store(
    home: Home, count: int, notes: list[Json], transcripts: list[Transcript], soak_events: int
) -> None:
    """The home has `count` notes: the given ones, and padding."""
    started = time.perf_counter()
    home.start_daemon()
    indexing_s = round(time.perf_counter() - started, 1)

    if count > BASELINE_NOTES:
        time_hooks_beside_baseline(home, count, notes, transcripts)
    else:
        report("hook", notes=count, **summarize(list(home.replay(transcripts))))
    write_ms = time_write(home)

    if count == BASELINE_NOTES:
        time_idle_hook(home)
        watch_memory(home, soak_events)

    # The peak must include the saving of the index.
    time.sleep(SECONDS_UNTIL_SAVED)
    peak_mb = home.daemon_megabytes("VmHWM")
    cold_ms = time_cold_start(home)
    home.stop_daemon()

    report(
        "store",
        notes=count,
        indexing_s=indexing_s,
        peak_mb=peak_mb,
        write_ms=write_ms,
        cold_ms=cold_ms,
    )


def time_hooks_beside_baseline(
    home: Home, count: int, notes: list[Json], transcripts: list[Transcript]
) -> None:
    """The two stores alternate, event by event."""
    times = []
    baseline_times = []
    with temporary_home(home.binary) as baseline:
        baseline.add(notes + padding_notes(range(len(notes), BASELINE_NOTES)))
        baseline.start_daemon()
        for own, other in zip(home.replay(transcripts), baseline.replay(transcripts), strict=True):
            times.append(own)
            baseline_times.append(other)

    report("hook", notes=count, **summarize(times), with_1000=summarize(baseline_times))


def summarize(times: Sequence[float]) -> dict[str, float]:
    return {
        "events": len(times),
        "median_ms": median(times),
        "p95_ms": round(percentile(times, 95), 1),
    }


def time_idle_hook(home: Home) -> None:
    """Times an event with nothing to route. `/bin/true` alternates with it, as the floor."""
    event = TEST_CALL | {"hook_event_name": "PostToolUse"} | home.new_session()
    payload = json.dumps(event).encode()
    environment = home.environment()

    def time_program(program: Path) -> float:
        started = time.perf_counter()
        subprocess.run([program, "hook", "--offline"], input=payload, env=environment, check=True)
        return milliseconds_since(started)

    true_times = []
    hook_times = []
    for _ in range(IDLE_HOOK_RUNS):
        true_times.append(time_program(Path("/bin/true")))
        hook_times.append(time_program(home.binary))
    report("nothing to route", true_ms=median(true_times), hook_ms=median(hook_times))


def time_write(home: Home) -> float:
    """Returns the milliseconds from the start of `write` until a hook has given the note."""
    times = []
    for number in range(WRITE_RUNS):
        text = f"Plan first, take {number}."
        started = time.perf_counter()
        home.run("write", text, "--when", TEST_CONDITION, "--id", "new")
        wait_for_hint(home, text)
        times.append(milliseconds_since(started))
        home.run("forget", "new")
    return median(times)


def wait_for_hint(home: Home, text: str) -> None:
    event = home.new_session() | TEST_CALL
    for _ in range(MOST_HOOKS_AFTER_WRITE):
        if text in home.hook(event).reply:
            return
    raise SystemExit("the new note never fired")


def time_cold_start(home: Home) -> float:
    """Returns the milliseconds that a hook takes when it finds no daemon."""
    home.run("write", TEST_NOTE, "--when", TEST_CONDITION, "--id", "new")
    home.start_daemon()

    times = []
    for _ in range(COLD_START_RUNS):
        home.stop_daemon()
        run = home.hook(home.new_session() | TEST_CALL)
        if TEST_NOTE not in run.reply:
            raise SystemExit("the first verdict lacks its note")
        times.append(run.milliseconds)

    home.run("forget", "new")
    return median(times)


def watch_memory(home: Home, events: int) -> None:
    """Reports the daemon's memory over many prompts, and then its CPU time while it is idle."""
    words = []
    for note in read_lines(SUITE / "notes.jsonl"):
        words += note["when"].split()
    generator = random.Random(0)

    resident = {0: home.daemon_megabytes("VmRSS")}
    for done in range(PROMPTS_PER_SESSION, events + 1, PROMPTS_PER_SESSION):
        session = home.new_session()
        for _ in range(PROMPTS_PER_SESSION):
            home.hook(session | prompt_event(random_prompt(generator, words)))
        if done % PROMPTS_PER_MEMORY_READING == 0:
            resident[done] = home.daemon_megabytes("VmRSS")

    time.sleep(SECONDS_UNTIL_SAVED)
    cpu_ms_before = home.daemon_cpu_ms()
    time.sleep(IDLE_SECONDS)
    idle_cpu_ms = round(home.daemon_cpu_ms() - cpu_ms_before, 2)

    report(
        "memory", resident_mb_by_events=resident, idle_seconds=IDLE_SECONDS, idle_cpu_ms=idle_cpu_ms
    )


def random_prompt(generator: random.Random, words: list[str]) -> str:
    """A prompt has at least two words. Most are short, and a few are long."""
    length = min(MOST_PROMPT_WORDS, int(2 * generator.paretovariate(1.2)))
    return " ".join(generator.sample(words, length))


if __name__ == "__main__":
    main()
