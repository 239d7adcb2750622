"""Times the commands and the MCP tools on large stores, against a routed prompt.

Each result is a line of JSON. `prompts` is its time as a multiple of the median routed prompt's,
in the same store and run.
"""

import argparse
import json
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from home import Home, temporary_home
from inputs import BINARY, SUITE, Json, padding_notes, read_lines, read_transcripts
from results import median, milliseconds_since, report

RUNS = 7
QUERY = "why does the deploy fail after the schema migration?"
# Every store has a note with this id, which the commands show and edit.
NOTE_ID = "timed"

# A step takes the number of its run.
Step = Callable[[int], object]


@dataclass(frozen=True)
class Stopwatch:
    home: Home
    notes: int
    prompt_ms: float

    def report(self, name: str, step: Step, *, daemon: bool = True, runs: int = RUNS) -> None:
        """Without `daemon`, any daemon is stopped before each run."""
        times = []
        for run in range(runs):
            if not daemon:
                self.home.stop_daemon()
            started = time.perf_counter()
            step(run)
            times.append(milliseconds_since(started))

        ms = median(times)
        prompts = round(ms / self.prompt_ms, 2)
        report(name, notes=self.notes, daemon=daemon, ms=round(ms, 1), prompts=prompts)

    def report_command(self, *arguments: str, daemon: bool = True) -> None:
        """`{run}` in an argument stands for the number of the run."""

        def step(run: int) -> None:
            run_quietly(self.home, *(argument.format(run=run) for argument in arguments))

        self.report(arguments[0], step, daemon=daemon)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=BINARY)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1000, 10_000])
    parser.add_argument(
        "--home", type=Path, help="a scratch home that is filled already, in place of --sizes"
    )
    args = parser.parse_args()

    if args.home:
        home = Home(args.bin.resolve(), args.home)
        try:
            measure_store(home)
        finally:
            home.stop_daemon()
        return

    notes = read_lines(SUITE / "notes.jsonl")
    for size in args.sizes:
        with temporary_home(args.bin) as home:
            home.add(notes + padding_notes(range(len(notes), size)))
            measure_store(home)


def measure_store(home: Home) -> None:
    """The store is left with the notes that it had."""
    home.start_daemon()
    count = json.loads(home.run("status", "--json"))["notes"]
    transcripts = read_transcripts(SUITE / "conversations.jsonl")
    stopwatch = Stopwatch(home, count, home.median_prompt_ms(transcripts))
    report("routed prompt", notes=count, ms=round(stopwatch.prompt_ms, 1))

    run_quietly(home, "write", "Heat slowly.", "--when", "firing a kiln", "--id", NOTE_ID)
    time_commands(stopwatch, daemon=True)
    time_tools(stopwatch)
    time_commands(stopwatch, daemon=False)
    run_quietly(home, "forget", NOTE_ID)

    with tempfile.TemporaryDirectory() as folder:
        time_transfers(stopwatch, Path(folder))


def time_commands(stopwatch: Stopwatch, *, daemon: bool) -> None:
    home = stopwatch.home
    command = partial(stopwatch.report_command, daemon=daemon)
    command("search", QUERY)
    command("retrieve", QUERY + " Take {run}.")
    command("status")
    command("topics")
    command("list")
    command("show", NOTE_ID)
    command("edit", NOTE_ID, "--text", "Heat for {run} hours.")
    command("write", "Cool for {run} days.", "--when", "opening a kiln", "--id", "new-{run}")
    command("forget", "new-{run}")

    start = {"hook_event_name": "SessionStart", "source": "startup"}
    stopwatch.report(
        "session start", lambda _: home.hook(home.new_session() | start), daemon=daemon
    )


def time_tools(stopwatch: Stopwatch) -> None:
    def new_note(run: int) -> Json:
        return {"content": f"Dry for {run} days.", "when": "glazing a pot", "global": True}

    tools: dict[str, Callable[[int], Json]] = {
        "search_memories": lambda _: {"query": QUERY},
        "read_memory": lambda _: {"id": NOTE_ID},
        "list_topics": lambda _: {},
        "list_memories_without_cues": lambda _: {},
        "add_cues": lambda run: {"notes": [{"id": NOTE_ID, "cues": [f"running kiln {run}"]}]},
        "write_memory": new_note,
        "propose_memories": lambda _: {},
        "dismiss_proposals": lambda _: {"ids": []},
    }
    replies: list[str] = []
    with mcp_server(stopwatch.home) as ask:

        def call(name: str, run: int) -> None:
            result = ask("tools/call", {"name": name, "arguments": tools[name](run)})
            if result.get("isError"):
                raise SystemExit(f"{name} failed: {result}")
            replies.append(result["content"][0]["text"])

        for name in tools:
            stopwatch.report(name, partial(call, name))

    saved_ids = [reply.split()[1] for reply in replies if reply.startswith("Saved ")]
    run_quietly(stopwatch.home, "forget", *saved_ids)


def time_transfers(stopwatch: Stopwatch, folder: Path) -> None:
    """The import is of the whole export, into an empty home that has no models."""
    home = stopwatch.home
    export = folder / "export.jsonl"
    stopwatch.report("export", lambda _: export.write_text(home.run("export")), daemon=False)

    def import_all(run: int) -> None:
        empty = Home(home.binary, folder / f"home-{run}", models=folder / "no-models")
        run_quietly(empty, "import", str(export))
        empty.stop_daemon()

    def bundle(_: int) -> None:
        run_quietly(home, "bundle", str(folder / "bundle.tar"))

    stopwatch.report("import", import_all, daemon=False, runs=1)
    stopwatch.report("bundle", bundle, daemon=False, runs=1)


def run_quietly(home: Home, *arguments: str) -> None:
    """Unlike `Home.run`, this keeps the command's warnings out of the results."""
    command = [str(home.binary), *arguments]
    subprocess.run(command, input=b"", capture_output=True, env=home.environment(), check=True)


@contextmanager
def mcp_server(home: Home) -> Iterator[Callable[[str, Json], Json]]:
    """Yields a function that sends a method and its parameters, and returns the result."""
    with subprocess.Popen(
        [home.binary, "mcp"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=home.environment() | {"CLAUDE_PROJECT_DIR": str(home.path)},
    ) as server:

        def send(message: Json) -> None:
            print(json.dumps({"jsonrpc": "2.0"} | message), file=server.stdin, flush=True)

        def ask(method: str, parameters: Json) -> Json:
            send({"id": time.monotonic_ns() % 10**12, "method": method, "params": parameters})
            assert server.stdout
            result: Json = json.loads(server.stdout.readline())["result"]
            return result

        client = {"name": "bench", "version": "1"}
        greeting = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
        ask("initialize", greeting)
        send({"method": "notifications/initialized"})
        yield ask


if __name__ == "__main__":
    main()
