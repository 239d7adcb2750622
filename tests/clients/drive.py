#!/usr/bin/env python3
"""Checks that notes reach the model through a real coding agent.

Sets oncue up in a temporary home as a user would, and has the client carry out a scripted turn
against a mock model on the loopback interface. It needs git and oncue's models (`oncue models
pull`), but no account and no network. Exits 1 if a check fails or the turn cannot be played.
"""

import argparse
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from agents import AGENTS, Agent, write
from mocks import Call, MockModel, Reply

PROMPT = "Raise the walrus limit to 20."
FILE, OLD_LINE, NEW_LINE = "billing/limits.py", "LIMIT = 10", "LIMIT = 20"
GUARDED = "touch guarded"
SUBJECT = "Raise the limit"
# Long enough for the models to load on a busy machine.
TIMEOUT_SECONDS = 600

# The texts are plain words, which no client escapes.
ALWAYS = "Answer in British English"
KEYWORD = "Limits above 50 need the approval of Ingrid"
PATH = "Amounts in this folder are whole cents"
GUARD = "That marker file wakes the night shift"
CONDITION = "Subjects of commits stay under 60 characters"
SEARCHED = "The lighthouse key hangs behind the blue door"
NOTES = {
    ALWAYS: ["--always"],
    KEYWORD: ["--keywords", "walrus"],
    PATH: ["--paths", "billing/*.py"],
    GUARD: ["--guard", "--command", GUARDED],
    CONDITION: ["--when", "about to commit"],
    # Nothing in the turn cues this one, so only the MCP server can bring it.
    SEARCHED: ["--paths", "untouched/*"],
}


class RunError(Exception):
    """A program that the checks depend on failed."""


@dataclass(frozen=True)
class Check:
    claim: str
    holds: bool


@dataclass(frozen=True)
class Workspace:
    """Runs programs in the temporary project, and appends what they print to a log."""

    project: Path
    variables: dict[str, str]
    log: Path

    def run(self, *command: str | Path) -> str:
        line = shlex.join(map(str, command))
        with subprocess.Popen(
            command,
            cwd=self.project,
            env=self.variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            # npm's launchers start the client as a child, which must end with them.
            start_new_session=True,
        ) as process:
            try:
                output, errors = process.communicate(timeout=TIMEOUT_SECONDS)
            except (subprocess.TimeoutExpired, KeyboardInterrupt):
                os.killpg(process.pid, signal.SIGKILL)
                raise
        with self.log.open("a") as log:
            log.write(f"$ {line}\n{output}{errors}")
        if process.returncode:
            raise RunError(f"{line} exited with {process.returncode}:\n{(output + errors)[-2000:]}")
        return output.strip()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", required=True, type=program, help="the oncue binary")
    parser.add_argument("--agent", required=True, choices=AGENTS)
    parser.add_argument("--client", required=True, type=program, help="the agent's program")
    parser.add_argument("--keep", action="store_true", help="keep the files of a passing run too")
    options = parser.parse_args()

    root = Path(tempfile.mkdtemp(prefix="oncue-")).resolve()
    try:
        passed = drive(options.bin, options.agent, options.client, root)
    except (RunError, OSError, subprocess.SubprocessError) as error:
        print(f"error: {error}", file=sys.stderr)
        passed = False
    if passed and not options.keep:
        shutil.rmtree(root, ignore_errors=True)
    else:
        print(f"The log, the requests and the settings are in {root}")
    return 0 if passed else 1


def program(name: str) -> Path:
    found = shutil.which(name)
    if found is None:
        raise argparse.ArgumentTypeError(f"{name} is not a program")
    return Path(found).absolute()


def drive(oncue: Path, name: str, client: Path, root: Path) -> bool:
    """Plays the turn with everything under `root`, and prints the checks."""
    agent = AGENTS[name]
    space = make_workspace(oncue, root)
    checks: list[Check] = []
    with MockModel() as model:
        launch = agent.configure(root / "home", model.url, PROMPT)
        space.variables.update(launch.variables)
        print(f"{name}: {space.run(client, '--version')}", flush=True)
        model.replies = conversation(agent, model, space, checks)
        try:
            for text, cue in NOTES.items():
                space.run(oncue, "write", text, *cue)
            space.run(oncue, "init", "--offline", "--agent", name)
            space.run(oncue, "daemon", "start", "--wait")
            space.run(client, *launch.arguments)
            checks.append(Check("the turn runs to its end", model.finished))
        finally:
            write(root / "requests.json", json.dumps(model.requests, indent=1))
            for check in checks:
                print("ok  " if check.holds else "FAIL", check.claim)
            space.run(oncue, "daemon", "stop")
    return all(check.holds for check in checks)


def make_workspace(oncue: Path, root: Path) -> Workspace:
    """A repository with one commit, and an environment with nothing of the user's but models."""
    listing = subprocess.check_output([oncue, "models", "list", "--json"])
    variables = {
        "PATH": os.environ["PATH"],
        "HOME": str(root / "home"),
        "ONCUE_HOME": str(root / "oncue"),
        "ONCUE_MODELS": str(Path(json.loads(listing)[0]["base"]).parents[1]),
        # A hint that is late because the machine is busy would fail its check.
        "ONCUE_DEADLINE_MS": "8000",
    }
    space = Workspace(root / "project", variables, root / "log.txt")
    write(root / "home/.gitconfig", "[user]\nname = Test\nemail = test@example.com\n")
    write(space.project / FILE, f"{OLD_LINE}\n")
    space.run("git", "init")
    space.run("git", "add", ".")
    space.run("git", "commit", "--message", "Start")
    return space


def conversation(
    agent: Agent, model: MockModel, space: Workspace, checks: list[Check]
) -> Iterator[Reply]:
    """The model's side of the turn. After each `yield` the client has sent that call's result."""

    def check(claim: str, holds: bool) -> None:
        checks.append(Check(claim, holds))

    def copies(note: str) -> int:
        return json.dumps(model.requests[-1]).count(note)

    def expect(claim: str, note: str, *calls: Call) -> Iterator[Reply]:
        """Makes the calls, and checks that the note comes with them and no earlier."""
        early = copies(note)
        for call in calls:
            yield Reply("One moment.", call)
        check(claim, not early and copies(note) > 0)

    check("an --always note comes with the first request", copies(ALWAYS) > 0)
    check("a --keywords note comes with the prompt", copies(KEYWORD) > 0)

    file = space.project / FILE
    edit = agent.edit(file, OLD_LINE, NEW_LINE)
    yield from expect("a --paths note comes with the edit", PATH, *edit)
    check("the edit is made", NEW_LINE in file.read_text())

    marker = space.project / "guarded"
    yield from expect("a --guard note comes with the first try", GUARD, agent.shell(GUARDED))
    check("the guard refuses the first try", not marker.exists())
    marker.unlink(missing_ok=True)
    yield Reply("Trying again.", agent.shell(GUARDED))
    check("the guard lets the retry run", marker.exists())

    commit = agent.shell(f"git commit -am '{SUBJECT}'")
    yield from expect("a --when note comes with the commit", CONDITION, commit)
    check("the commit is made", SUBJECT in space.run("git", "log", "--format=%s"))

    # Before the search, whose results may hold any note.
    check("no note comes twice", all(copies(note) <= 1 for note in NOTES))
    yield from expect("search_memories finds a note", SEARCHED, agent.search("lighthouse key"))


if __name__ == "__main__":
    sys.exit(main())
