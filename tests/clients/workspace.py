"""A temporary home and project, in which one client runs."""

import json
import os
import shlex
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

from mocks import Json

CHECKOUT = Path(__file__).resolve().parents[2]
# This is long enough for the models to load on a busy machine.
TIMEOUT_SECONDS = 600
QUOTED_OUTPUT_LENGTH = 2000


class RunError(Exception):
    """A program that the checks depend on failed."""


@dataclass(frozen=True)
class Workspace:
    root: Path
    # The client's program.
    client: Path
    # The whole environment of the programs that run here.
    variables: dict[str, str]

    @property
    def home(self) -> Path:
        return self.root / "home"

    @property
    def project(self) -> Path:
        return self.root / "project"

    def run(self, *command: str | Path) -> str:
        """Runs a program in the project, appends what it prints to a log, and returns stdout."""
        self.project.mkdir(parents=True, exist_ok=True)
        with subprocess.Popen(
            command,
            cwd=self.project,
            env=self.variables | {"HOME": str(self.home), "PWD": str(self.project)},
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

        line = shlex.join(map(str, command))
        with (self.root / "log.txt").open("a") as log:
            log.write(f"$ {line}\n{output}{errors}")

        if process.returncode:
            ending = (output + errors)[-QUOTED_OUTPUT_LENGTH:]
            raise RunError(f"{line} exited with {process.returncode}:\n{ending}")
        return output.strip()


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def write_json(path: Path, value: Json | list[Json]) -> None:
    write(path, json.dumps(value, indent=1))
