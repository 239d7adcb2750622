"""Times the whole hook as a store grows, and with --peer sets it beside llama.cpp. Linux only.

Each result is printed as a line of JSON when it is known. docs/performance.md explains them.
"""

import argparse
import json
import random
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from home import Home, Json, read_lines, transcripts_of

ROOT = Path(__file__).resolve().parent.parent
SUITE = ROOT / "assets/suites/video"
IDLE_SECONDS, PEER_TURNS = 10, 5
TEST_CALL = {"hook_event_name": "PreToolUse", "tool_name": "Bash"} | {
    "tool_input": {"command": "terraform apply -auto-approve"}
}


def report(measure: str, **figures: object) -> None:
    print(json.dumps({"measure": measure, **figures}), flush=True)


def median(times: Sequence[float]) -> float:
    return round(statistics.median(times), 2)


def padding(numbers: range) -> list[Json]:
    """Notes whose conditions are random pairs of the training data's."""
    rows = [row for path in (ROOT / "models/data/moments").iterdir() for row in read_lines(path)]
    pool = sorted({condition for row in rows for condition in row["holds"] + row["fails"]})
    pairs = {n: ", ".join(random.Random(n).sample(pool, 2)) for n in numbers}
    return [{"id": f"pad-{n}", "content": f"Rule {n}.", "when": when} for n, when in pairs.items()]


def compare_with_peer(home: Home, work: Path) -> None:
    import peer  # Only this needs llama.cpp.

    base = Path(json.loads(home.run("models", "list", "--json"))[1]["base"])
    speeds, colds = defaultdict(list), defaultdict(list)
    # The two take turns, since a shared machine's speed drifts by more than a tenth.
    for _ in range(PEER_TURNS):
        ours = json.loads(home.run("bench", "--json", "--device", "cpu"))
        (work / "bench.json").write_text(json.dumps(ours))
        for name, speed in ours["tokens_per_second"].items():
            speeds[name].append(speed)
        for name, timing in peer.measure(base, work, ours["threads"]).items():
            speeds[f"llama.cpp {name}"].append(round(1000 * peer.TOKENS / timing.pass_ms))
            colds[f"llama.cpp {name}"].append(timing.cold_ms)
    for name, turns in speeds.items():
        speed, cold = median(turns), {"cold_ms": median(colds[name])} if name in colds else {}
        pass_ms = round(1000 * peer.TOKENS / speed)
        report(name, tokens_per_second=speed, turns=turns, pass_ms=pass_ms, **cold)


def time_hooks(home: Home, notes: list[Json], count: int, transcripts: list[list[Json]]) -> None:
    """A store of over 1,000 notes takes turns, event by event, with one of 1,000."""

    def spread(times: Sequence[float]) -> dict[str, float]:
        p95_ms = round(sorted(times)[len(times) * 95 // 100], 1)
        return {"events": len(times), "median_ms": median(times), "p95_ms": p95_ms}

    if count <= 1000:
        report("hook", notes=count, **spread(list(home.replay(transcripts))))
        return
    with tempfile.TemporaryDirectory() as folder:
        small = Home(home.binary, Path(folder))
        small.add(notes + padding(range(len(notes), 1000)))
        small.run("daemon", "start", "--wait")
        try:
            pairs = zip(home.replay(transcripts), small.replay(transcripts), strict=True)
            own, other = zip(*pairs, strict=True)
        finally:
            small.run("daemon", "stop")
    report("hook", notes=count, **spread(own), with_1000=spread(other))


def time_nothing_to_route(home: Home) -> None:
    """The two take turns, and are started alike."""
    collect = TEST_CALL | {"hook_event_name": "PostToolUse"} | home.new_session()
    payload, environment = json.dumps(collect).encode(), home.environment()
    times: dict[str, list[float]] = {"/bin/true": [], str(home.binary): []}
    for program in list(times) * 300:
        started = time.perf_counter()
        subprocess.run([program, "hook", "--offline"], input=payload, env=environment, check=True)
        times[program].append(1000 * (time.perf_counter() - started))
    true_ms, hook_ms = map(median, times.values())
    report("nothing to route", true_ms=true_ms, hook_ms=hook_ms)


def time_write(home: Home) -> float:
    """From the start of `write` until a hook has given the note."""
    times = []
    for number in range(9):
        text, started = f"Plan first, take {number}.", time.perf_counter()
        home.run("write", text, "--when", "running terraform apply", "--id", "new")
        session = home.new_session()
        if not any(text in home.hook(session | TEST_CALL)[0] for _ in range(20)):
            raise SystemExit("the new note never fired")
        times.append(1000 * (time.perf_counter() - started))
        home.run("forget", "new")
    return median(times)


def time_cold_start(home: Home) -> float:
    """From a hook that finds no daemon to its verdict."""
    home.run("write", "Plan first.", "--when", "running terraform apply", "--id", "new")
    home.run("daemon", "start", "--wait")
    times = []
    for _ in range(5):
        home.run("daemon", "stop")
        reply, millis = home.hook(home.new_session() | TEST_CALL)
        if "Plan first." not in reply:
            raise SystemExit("the first verdict lacks its note")
        times.append(millis)
    home.run("forget", "new")
    return median(times)


def watch_memory(home: Home, events: int) -> None:
    """Prompts of 2 to 60 random words, mostly short, in a new session every ten."""
    words = " ".join(note["when"] for note in read_lines(SUITE / "notes.jsonl")).split()
    chance, resident = random.Random(0), {0: home.megabytes("VmRSS")}
    for done in range(10, events + 1, 10):
        session = home.new_session() | {"hook_event_name": "UserPromptSubmit"}
        for _ in range(10):
            length = min(60, int(2 * chance.paretovariate(1.2)))
            home.hook(session | {"prompt": " ".join(chance.sample(words, length))})
        if done % 1000 == 0:
            resident[done] = home.megabytes("VmRSS")
    # The daemon saves its vectors after 5 seconds without work.
    time.sleep(6)
    before = home.cpu_ms()
    time.sleep(IDLE_SECONDS)
    idle = round(home.cpu_ms() - before, 2)
    report("memory", resident_mb_by_events=resident, idle_seconds=IDLE_SECONDS, idle_cpu_ms=idle)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--bin", type=Path, default=ROOT / "target/release/oncue")
    add("--work", type=Path, default=ROOT / "target/scaling", help="for the peer's models")
    add("--notes", type=Path, default=SUITE / "notes.jsonl", help="the notes to pad")
    add("--transcripts", type=Path, nargs="+", default=[SUITE / "conversations.jsonl"])
    add("--sizes", type=int, nargs="+", default=[80, 1000, 10_000, 100_000])
    add("--soak", type=int, default=5000, help="events over which to watch memory, at 1,000 notes")
    add("--peer", action="store_true", help="needs benches/requirements.txt")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    transcripts = [lines for path in args.transcripts for lines in transcripts_of(path)]
    with tempfile.TemporaryDirectory() as folder:
        home, notes = Home(args.bin.resolve(), Path(folder)), read_lines(args.notes)
        if args.peer:
            compare_with_peer(home, args.work)
        home.add(notes)
        count = len(notes)
        try:
            for size in sorted(args.sizes):
                home.add(padding(range(count, size)))
                count, started = max(count, size), time.perf_counter()
                home.run("daemon", "start", "--wait")
                indexing_s = round(time.perf_counter() - started, 1)
                time_hooks(home, notes, count, transcripts)
                write_ms = time_write(home)
                if size == 1000:
                    time_nothing_to_route(home)
                    watch_memory(home, args.soak)
                # Long enough for the index to be saved, so that the peak includes that.
                time.sleep(7)
                peak_mb = home.megabytes("VmHWM")
                figures = {"write_ms": write_ms, "cold_ms": time_cold_start(home)}
                report("store", notes=count, indexing_s=indexing_s, peak_mb=peak_mb, **figures)
                home.run("daemon", "stop")
        finally:
            home.run("daemon", "stop")


if __name__ == "__main__":
    main()
