"""An oncue home of its own, driven through the binary as an agent would drive it."""

import json
import os
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]
NOT_TYPED = ("<command-", "<local-command", "<task-notification", "<bash-", "[Request interrupted")


def read_lines(path: Path) -> list[Json]:
    return [json.loads(line) for line in path.read_text("utf-8-sig").split("\n") if line.strip()]


def transcripts_of(path: Path) -> list[list[Json]]:
    """A Claude Code transcript as it is, or a suite's conversations in that form."""
    lines = read_lines(path)
    if "conversation" not in lines[0]:
        return [lines]
    transcripts: list[list[Json]] = []
    for turn in lines:
        if "conversation" in turn:
            transcripts.append([])
            cwd = turn["cwd"]
            continue
        said = turn.get("text") or turn.get("say")
        role = "user" if turn["role"] == "user" else "assistant"
        blocks = [(role, {"type": "text", "text": said})] if said else []
        if turn["role"] == "tool":
            call = f"call-{len(transcripts[-1])}"
            result = turn.get("result", "")
            blocks += [
                (
                    role,
                    {"type": "tool_use", "id": call, "name": turn["name"], "input": turn["input"]},
                ),
                ("user", {"type": "tool_result", "tool_use_id": call, "content": result}),
            ]
        transcripts[-1] += [{"type": r, "cwd": cwd, "message": {"content": [b]}} for r, b in blocks]
    return transcripts


def events_before(line: Json) -> Iterator[Json]:
    if line.get("subtype") == "compact_boundary":
        yield {"hook_event_name": "SessionStart", "source": "compact"}
    if any(line.get(flag) for flag in ("isSidechain", "isMeta", "isCompactSummary")):
        return
    content = line.get("message", {}).get("content", [])
    for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
        if block["type"] == "tool_use":
            call = {"tool_name": block["name"], "tool_input": block["input"]}
            yield {"hook_event_name": "PreToolUse", **call}
        is_prompt = (line["type"], block["type"]) == ("user", "text")
        if is_prompt and not block["text"].startswith(NOT_TYPED):
            yield {"hook_event_name": "UserPromptSubmit", "prompt": block["text"]}


@dataclass
class Home:
    binary: Path
    path: Path
    sessions: int = 0
    deadline_ms: str = "60000"
    models: Path | None = None

    def environment(self) -> dict[str, str]:
        own = {"ONCUE_HOME": str(self.path), "ONCUE_DEADLINE_MS": self.deadline_ms}
        return os.environ | own | ({"ONCUE_MODELS": str(self.models)} if self.models else {})

    def run(self, *arguments: str, stdin: str = "") -> str:
        command = [str(self.binary), *arguments]
        return subprocess.check_output(command, input=stdin, text=True, env=self.environment())

    def add(self, notes: list[Json]) -> None:
        source = self.path / "import.jsonl"
        source.write_text("".join(json.dumps(note) + "\n" for note in notes))
        self.run("import", str(source))

    def new_session(self) -> Json:
        self.sessions += 1
        return {"session_id": str(self.sessions), "cwd": "/home/dev/project"}

    def hook(self, event: Json) -> tuple[str, float]:
        """The reply, and the milliseconds from before the process starts to its end."""
        payload, started = json.dumps(event), time.perf_counter()
        reply = self.run("hook", "--offline", stdin=payload)
        return reply, 1000 * (time.perf_counter() - started)

    def replay(self, transcripts: list[list[Json]]) -> Iterator[float]:
        """The hook's time at each prompt and tool call, while the transcript grows."""
        path = self.path / "transcript.jsonl"
        for transcript in transcripts:
            session = self.new_session() | {"transcript_path": str(path)}
            with path.open("w", encoding="utf-8") as growing:
                for line in transcript:
                    for event in events_before(line):
                        _, millis = self.hook(session | {"cwd": line.get("cwd", "/")} | event)
                        if event["hook_event_name"] != "SessionStart":
                            yield millis
                    print(json.dumps(line), file=growing, flush=True)

    def daemon(self) -> Path:
        """Its folder in /proc."""
        return Path("/proc") / (self.path / "run/daemon.lock").read_text()

    def megabytes(self, field: str) -> int:
        lines = (self.daemon() / "status").read_text().splitlines()
        kibibytes = next(int(line.split()[1]) for line in lines if line.startswith(field))
        return round(kibibytes * 1024 / 1e6)

    def cpu_ms(self) -> float:
        threads = (self.daemon() / "task").iterdir()
        return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e6
