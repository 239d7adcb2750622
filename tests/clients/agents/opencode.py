"""OpenCode."""

from pathlib import Path

from client import Client, Launch
from mocks import Call
from workspace import Workspace, write_json

OFFLINE_SWITCHES = ["MODELS_FETCH", "AUTOUPDATE", "LSP_DOWNLOAD", "DEFAULT_PLUGINS"]


def configure(space: Workspace, url: str, name: str = "opencode") -> Launch:
    """A fork has its own `name`, which its folders and variables begin with."""
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1"},
        "models": {"mock": {}},
    }
    settings = {
        "model": "local/mock",
        "provider": {"local": provider},
        "permission": {"*": "allow"},
    }
    write_json(space.home / f".config/{name}/{name}.json", settings)

    variables = {f"{name.upper()}_DISABLE_{switch}": "1" for switch in OFFLINE_SWITCHES}
    return Launch(["run"], ["run", "--continue"], variables)


def edit(file: Path, old: str, new: str) -> list[Call]:
    return [Call("edit", {"filePath": str(file), "oldString": old, "newString": new})]


CLIENT = Client(
    agent="opencode",
    package="opencode-ai@1.19.5",
    program="node_modules/.bin/opencode",
    configure=configure,
    shell=lambda command: Call("bash", {"command": command, "description": "Runs a command"}),
    edit=edit,
    mcp=lambda tool, arguments: Call(f"oncue_{tool}", arguments),
    # The command `run` exits as soon as its session is idle.
    prolongs_turn=False,
    histories=".local/share/*/*.db",
)
