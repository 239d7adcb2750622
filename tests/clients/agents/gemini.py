"""Gemini CLI."""

from pathlib import Path

from client import Client, Launch
from mocks import Call
from workspace import Workspace, write_json


def configure(space: Workspace, url: str) -> Launch:
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
    }
    write_json(space.home / ".gemini/settings.json", settings)

    variables = {
        "GOOGLE_GEMINI_BASE_URL": url,
        "GEMINI_API_KEY": "unused",
        "GEMINI_CLI_TRUST_WORKSPACE": "true",
    }
    # Without a named model, Gemini CLI first asks the server to choose one.
    arguments = ["--model", "gemini-2.5-pro", "--approval-mode", "yolo", "--prompt"]
    return Launch(arguments, ["--resume", "latest", *arguments], variables)


def edit(file: Path, old: str, new: str) -> list[Call]:
    change = {"instruction": "Replace the line.", "old_string": old, "new_string": new}
    return [Call("replace", {"file_path": str(file)} | change)]


CLIENT = Client(
    agent="gemini",
    package="@google/gemini-cli@0.72.0",
    program="node_modules/.bin/gemini",
    configure=configure,
    shell=lambda command: Call("run_shell_command", {"command": command}),
    edit=edit,
    mcp=lambda tool, arguments: Call(f"mcp_oncue_{tool}", arguments),
)
