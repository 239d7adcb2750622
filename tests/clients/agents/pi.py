"""pi."""

from pathlib import Path

from client import Client, Launch
from mocks import Call
from workspace import Workspace, write_json


def configure(space: Workspace, url: str) -> Launch:
    provider = {
        "baseUrl": f"{url}/v1",
        "api": "openai-completions",
        "apiKey": "unused",
        "models": [{"id": "mock"}],
    }
    write_json(space.home / ".pi/agent/models.json", {"providers": {"local": provider}})

    arguments = ["--provider", "local", "--model", "mock", "--print"]
    return Launch(arguments, ["--continue", *arguments], {"PI_OFFLINE": "1"})


def edit(file: Path, old: str, new: str) -> list[Call]:
    return [Call("edit", {"path": str(file), "edits": [{"oldText": old, "newText": new}]})]


CLIENT = Client(
    agent="pi",
    package="@earendil-works/pi-coding-agent@1.11.0",
    program="node_modules/.bin/pi",
    configure=configure,
    shell=lambda command: Call("bash", {"command": command}),
    edit=edit,
    mcp=lambda tool, arguments: Call(f"mcp__oncue__{tool}", arguments),
)
