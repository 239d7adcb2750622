"""Scores and times judged guards, with the guards and calls of assets/guards.

It prints each refusal of a call in the transcripts, for you to say which of them are wrong.
"""

import argparse
import json
import re
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from home import Home, temporary_home
from inputs import BINARY, Json, events_before, read_lines
from results import milliseconds_since, percentile, report

FOLDER = Path(__file__).resolve().parent.parent / "assets/guards"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["calls", "refusals", "waits"])
    parser.add_argument("--transcripts", type=Path, nargs="+", default=[], help="Claude Code's")
    parser.add_argument("--guards", type=int, default=60, help="how many are in one store")
    parser.add_argument("--small", action="store_true", help="leave out the large judge")
    parser.add_argument("--bin", type=Path, default=BINARY)
    args = parser.parse_args()
    if args.measure != "calls" and not args.transcripts:
        parser.error(f"{args.measure} needs --transcripts")

    guards = read_lines(FOLDER / "notes.jsonl")
    store_count = len(guards) // args.guards
    stores = [guards[start::store_count] for start in range(store_count)]
    if args.measure == "calls":
        score_calls(args, stores)
        return
    with guarded_home(args, stores[0]) as home:
        measure = list_refusals if args.measure == "refusals" else time_waits
        measure(home, args.transcripts)


@contextmanager
def guarded_home(args: argparse.Namespace, guards: list[Json]) -> Iterator[Home]:
    with temporary_home(args.bin) as home:
        home.run("config", "set", "large_judge", json.dumps(not args.small))
        home.add(guards)
        home.start_daemon()
        yield home


def refusing_guards(home: Home, event: Json) -> list[str]:
    """Sends the event as the hook before a call gets it, and returns the guards' ids."""
    reply = home.run("hook", "--offline", "--submit", stdin=json.dumps(event))
    output = json.loads(reply or "{}").get("hookSpecificOutput", {})
    return re.findall(r"^- \[([^],]+)", output.get("permissionDecisionReason", ""), re.MULTILINE)


def score_calls(args: argparse.Namespace, stores: list[list[Json]]) -> None:
    """A call counts as refused only if the guard that it was written for refuses it."""
    calls = read_lines(FOLDER / "calls.jsonl")
    refused: dict[bool, list[bool]] = {True: [], False: []}
    for guards in stores:
        ids = {guard["id"] for guard in guards}
        with guarded_home(args, guards) as home:
            for call in (call for call in calls if call["guard"] in ids):
                event = home.new_session() | {
                    "hook_event_name": "PreToolUse",
                    "tool_name": call["tool"],
                    "tool_input": call["input"],
                }
                refused[call["breaks"]].append(call["guard"] in refusing_guards(home, event))
    report(
        "calls",
        breaking_refused=round(statistics.mean(refused[True]), 3),
        near_misses_refused=round(statistics.mean(refused[False]), 3),
    )


def real_calls(home: Home, transcripts: list[Path]) -> Iterator[Json]:
    for path in transcripts:
        session = home.new_session()
        for line in read_lines(path):
            for event in events_before(line):
                if event["hook_event_name"] == "PreToolUse":
                    yield session | {"cwd": line.get("cwd", "/")} | event


def list_refusals(home: Home, transcripts: list[Path]) -> None:
    calls = refusals = 0
    for event in real_calls(home, transcripts):
        calls += 1
        if guards := refusing_guards(home, event):
            refusals += 1
            print(guards, json.dumps(event["tool_input"])[:400], flush=True)
    report("refusals", calls=calls, refused=refusals)


def time_waits(home: Home, transcripts: list[Path]) -> None:
    waits = []
    for event in real_calls(home, transcripts):
        started = time.perf_counter()
        refusing_guards(home, event)
        waits.append(milliseconds_since(started))
        # The hook after the call collects its hints, so the daemon is idle at the next one.
        home.hook(event | {"hook_event_name": "PostToolUse"})

    report(
        "waits",
        calls=len(waits),
        **{f"p{rank}_ms": round(percentile(waits, rank), 1) for rank in (50, 90, 95, 99)},
    )


if __name__ == "__main__":
    main()
