"""Qwen Code."""

from pathlib import Path

from client import Client, Launch
from mocks import Call, Json
from workspace import Workspace, write_json


def configure(space: Workspace, url: str) -> Launch:
    settings = {
        "security": {"auth": {"selectedType": "openai"}},
        "privacy": {"usageStatisticsEnabled": False},
        # The client's own memory would have a conversation of its own with the model.
        "memory": {"enableManagedAutoMemory": False, "enableManagedAutoDream": False},
    }
    write_json(space.home / ".qwen/settings.json", settings)

    variables = {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": "unused", "OPENAI_MODEL": "mock"}
    return Launch(["--yolo", "--prompt"], ["--yolo", "--continue", "--prompt"], variables)


def edit(file: Path, old: str, new: str) -> list[Call]:
    # Qwen Code edits only what it has read.
    target = {"file_path": str(file)}
    change = {"old_string": old, "new_string": new}
    return [Call("read_file", target), Call("edit", target | change)]


def mcp(tool: str, arguments: Json) -> Call:
    # MCP tools are not listed up front, and are called through this one.
    return Call("tool_call", {"name": f"mcp__oncue__{tool}", "arguments": arguments})


CLIENT = Client(
    agent="qwen",
    package="@qwen-code/qwen-code@0.24.4",
    program="node_modules/.bin/qwen",
    configure=configure,
    shell=lambda command: Call("run_shell_command", {"command": command}),
    edit=edit,
    mcp=mcp,
)
