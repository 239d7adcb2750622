"""Cline."""

from pathlib import Path

from client import Client, Launch
from mocks import Call
from workspace import Workspace

VARIABLES = {
    # By default Cline starts a server that outlives the run.
    "CLINE_SESSION_BACKEND_MODE": "local",
    # On a busy machine, Cline cannot load a plugin in its usual four seconds.
    "CLINE_PLUGIN_IMPORT_TIMEOUT_MS": "120000",
    "CLINE_NO_AUTO_UPDATE": "1",
    "CLINE_TELEMETRY_DISABLED": "1",
}


def configure(space: Workspace, url: str) -> Launch:
    space.variables.update(VARIABLES)
    provider = ["-p", "openai-compatible", "-k", "unused", "-m", "mock", "-b", f"{url}/v1"]
    space.run(space.client, "auth", *provider)
    return Launch(["--act", "--auto-approve", "true"])


def edit(file: Path, old: str, new: str) -> list[Call]:
    return [Call("editor", {"path": str(file), "old_text": old, "new_text": new})]


CLIENT = Client(
    agent="cline",
    package="cline@3.0.76",
    program="node_modules/cline/bin/cline",
    configure=configure,
    shell=lambda command: Call("run_commands", {"commands": [command]}),
    edit=edit,
    # With no terminal, Cline exits without taking a message that is waiting.
    prolongs_turn=False,
    histories=".cline/data/sessions/*/*.json",
)
