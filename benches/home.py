"""A temporary oncue home, which is driven through the binary as an agent would drive it."""

import json
import os
import subprocess
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from inputs import Json, Transcript, events_before
from results import median, megabytes, milliseconds_since

# No hook waits this long, so each one gets its verdict.
LONG_DEADLINE_MS = 60_000
TIMED_PROMPTS = 21


@dataclass(frozen=True)
class HookRun:
    reply: str
    # The time runs from before the process starts until it ends.
    milliseconds: float


@dataclass
class Home:
    binary: Path
    path: Path
    # With None, the default deadlines apply.
    deadline_ms: int | None = LONG_DEADLINE_MS
    # With None, oncue looks for the models where it usually does.
    models: Path | None = None

    def environment(self) -> dict[str, str]:
        environment = os.environ | {"ONCUE_HOME": str(self.path)}
        if self.deadline_ms is None:
            environment.pop("ONCUE_DEADLINE_MS", None)
        else:
            environment["ONCUE_DEADLINE_MS"] = str(self.deadline_ms)
        if self.models:
            environment["ONCUE_MODELS"] = str(self.models)
        return environment

    def run(self, *arguments: str, stdin: str = "") -> str:
        command = [str(self.binary), *arguments]
        return subprocess.check_output(command, input=stdin, text=True, env=self.environment())

    def add(self, notes: list[Json]) -> None:
        source = self.path / "import.jsonl"
        source.write_text("".join(json.dumps(note) + "\n" for note in notes))
        self.run("import", str(source))

    def start_daemon(self) -> None:
        """Returns once all notes are indexed."""
        self.run("daemon", "start", "--wait")

    def stop_daemon(self) -> None:
        self.run("daemon", "stop")

    def new_session(self) -> Json:
        """Returns the fields that every event of a new session has."""
        return {"session_id": str(uuid.uuid4()), "cwd": "/home/dev/project"}

    def hook(self, event: Json) -> HookRun:
        payload = json.dumps(event)
        started = time.perf_counter()
        reply = self.run("hook", "--offline", stdin=payload)
        return HookRun(reply, milliseconds_since(started))

    def median_prompt_ms(self, transcripts: list[Transcript]) -> float:
        """Times the conversations' first prompts, each in a new session."""
        lines = [line for transcript in transcripts for line in transcript]
        prompts = [event for line in lines for event in events_before(line) if "prompt" in event]
        runs = [self.hook(self.new_session() | prompt) for prompt in prompts[:TIMED_PROMPTS]]
        return median([run.milliseconds for run in runs])

    def replay(self, transcripts: list[Transcript]) -> Iterator[float]:
        """Yields the hook's milliseconds at each prompt and tool call."""
        for transcript in transcripts:
            yield from self.replay_session(transcript)

    def replay_session(self, transcript: Transcript) -> Iterator[float]:
        """The transcript's file grows between the events, as it does in a real session."""
        path = self.path / "transcript.jsonl"
        session = self.new_session() | {"transcript_path": str(path)}
        with path.open("w", encoding="utf-8") as file:
            for line in transcript:
                for event in events_before(line):
                    run = self.hook(session | {"cwd": line.get("cwd", "/")} | event)
                    if event["hook_event_name"] != "SessionStart":
                        yield run.milliseconds
                print(json.dumps(line), file=file, flush=True)

    def daemon_proc_folder(self) -> Path:
        owner = json.loads((self.path / "run/daemon.lock").read_text())
        return Path("/proc") / str(owner["pid"])

    def daemon_megabytes(self, field: str) -> int:
        """`field` names a line of the process's status, such as `VmRSS`."""
        lines = (self.daemon_proc_folder() / "status").read_text().splitlines()
        line = next(line for line in lines if line.startswith(field))
        return round(megabytes(int(line.split()[1])))

    def daemon_cpu_ms(self) -> float:
        nanoseconds = 0
        for thread in (self.daemon_proc_folder() / "task").iterdir():
            nanoseconds += int((thread / "schedstat").read_text().split()[0])
        return nanoseconds / 1e6


@contextmanager
def temporary_home(binary: Path) -> Iterator[Home]:
    """Afterwards, the home's daemon is stopped and its folder is removed."""
    with tempfile.TemporaryDirectory() as folder:
        home = Home(binary.resolve(), Path(folder))
        try:
            yield home
        finally:
            home.stop_daemon()
