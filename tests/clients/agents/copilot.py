"""GitHub Copilot CLI."""

from pathlib import Path

from client import Client, Launch
from mocks import Call
from workspace import Workspace


def configure(_: Workspace, url: str) -> Launch:
    variables = {
        "COPILOT_OFFLINE": "true",
        "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
        "COPILOT_MODEL": "mock",
    }
    arguments = ["--allow-all-tools", "--prompt"]
    return Launch(arguments, ["--continue", *arguments], variables)


def edit(file: Path, old: str, new: str) -> list[Call]:
    return [Call("edit", {"path": str(file), "old_str": old, "new_str": new})]


CLIENT = Client(
    agent="copilot",
    package="@github/copilot@1.0.102",
    program="node_modules/.bin/copilot",
    configure=configure,
    shell=lambda command: Call("bash", {"command": command, "description": "Run a command"}),
    edit=edit,
    mcp=lambda tool, arguments: Call(f"oncue-{tool}", arguments),
)
