"""Codex CLI, with a model that calls each tool by itself."""

from pathlib import Path

from client import Client, Launch
from mocks import Call
from workspace import Workspace, write


def configure(space: Workspace, url: str, model: str = "gpt-5.5") -> Launch:
    # Codex offers `apply_patch` only to the models that it knows.
    settings = f"""\
model = "{model}"
model_provider = "mock"

[analytics]
enabled = false

[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
wire_api = "responses"

[mcp_servers.oncue]
default_tools_approval_mode = "approve"
"""
    write(space.home / ".codex/config.toml", settings)

    # A user trusts new hooks in `/hooks`. The flag is Codex's stand-in for that in automation.
    trust = "--dangerously-bypass-hook-trust"
    # The sandbox keeps `.git` read-only unless it is named.
    arguments = ["exec", trust, "--sandbox", "workspace-write", "--add-dir", ".git"]
    return Launch(arguments, [*arguments, "resume", "--last"])


def patch(file: Path, old: str, new: str) -> str:
    """The file that matters comes second, behind one that no note is about."""
    first = "*** Add File: NEWS\n+The limit is higher.\n"
    second = f"*** Update File: {file}\n@@\n-{old}\n+{new}\n"
    return f"*** Begin Patch\n{first}{second}*** End Patch\n"


CLIENT = Client(
    agent="codex",
    package="@openai/codex@0.177.3",
    program="node_modules/.bin/codex",
    configure=configure,
    shell=lambda command: Call("exec_command", {"cmd": command}),
    edit=lambda file, old, new: [Call("apply_patch", patch(file, old, new))],
    mcp=lambda tool, arguments: Call(tool, arguments, namespace="mcp__oncue"),
)
