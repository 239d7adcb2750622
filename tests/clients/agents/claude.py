"""Claude Code."""

from pathlib import Path

from client import Client, Launch
from mocks import Call
from workspace import Workspace, write_json


def configure(space: Workspace, url: str) -> Launch:
    allowed = ["Read", "Edit", "Bash", "mcp__oncue", "mcp__plugin_oncue_oncue"]
    settings = {"permissions": {"defaultMode": "default", "allow": allowed}}
    write_json(space.home / ".claude/settings.json", settings)

    variables = {
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": "unused",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }
    return Launch(["--print"], ["--continue", "--print"], variables)


def edit(file: Path, old: str, new: str) -> list[Call]:
    # Claude Code edits only what it has read.
    target = {"file_path": str(file)}
    return [Call("Read", target), Call("Edit", target | {"old_string": old, "new_string": new})]


CLIENT = Client(
    agent="claude",
    package="@anthropic-ai/claude-code@2.1.358",
    program="node_modules/.bin/claude",
    configure=configure,
    shell=lambda command: Call("Bash", {"command": command}),
    edit=edit,
    mcp=lambda tool, arguments: Call(f"mcp__oncue__{tool}", arguments),
)
