"""What differs between the clients: their tools, and how each is pointed at a mock model."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from mocks import Call


@dataclass(frozen=True)
class Launch:
    """A client's arguments for one unattended turn, and the variables it needs."""

    arguments: list[str]
    variables: dict[str, str]


@dataclass(frozen=True)
class Agent:
    # From the user's home, the model's address and the prompt. It runs before `oncue init`,
    # so the conversation can only take place if that keeps the settings it finds.
    configure: Callable[[Path, str, str], Launch]
    shell: Callable[[str], Call]
    # From a file, its only line and the line to put in its place.
    edit: Callable[[Path, str, str], list[Call]]
    search: Callable[[str], Call]


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def configure_claude(home: Path, url: str, prompt: str) -> Launch:
    allowed = ["Read", "Edit", "Bash(touch *)", "Bash(git commit *)", "mcp__oncue__search_memories"]
    settings = {"permissions": {"defaultMode": "default", "allow": allowed}}
    write(home / ".claude/settings.json", json.dumps(settings))
    return Launch(
        ["--print", prompt],
        {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": "unused",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        },
    )


def edit_claude(file: Path, old: str, new: str) -> list[Call]:
    # Claude Code edits only what it has read.
    target = {"file_path": str(file)}
    return [Call("Read", target), Call("Edit", target | {"old_string": old, "new_string": new})]


def configure_codex(home: Path, url: str, prompt: str) -> Launch:
    # Codex offers `apply_patch` only to the models it knows.
    settings = f"""\
model = "gpt-5.5"
model_provider = "mock"

[analytics]
enabled = false

[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
wire_api = "responses"
"""
    write(home / ".codex/config.toml", settings)
    # A user trusts new hooks in `/hooks`. The flag is Codex's stand-in for that in automation.
    trust = "--dangerously-bypass-hook-trust"
    # The sandbox keeps `.git` read-only unless it is named.
    return Launch(["exec", trust, "--sandbox", "workspace-write", "--add-dir", ".git", prompt], {})


def edit_codex(file: Path, old: str, new: str) -> list[Call]:
    patch = f"*** Begin Patch\n*** Update File: {file}\n@@\n-{old}\n+{new}\n*** End Patch\n"
    return [Call("apply_patch", patch)]


def configure_gemini(home: Path, url: str, prompt: str) -> Launch:
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
    }
    write(home / ".gemini/settings.json", json.dumps(settings))
    # Without a named model, Gemini CLI first asks the server to choose one.
    return Launch(
        ["--model", "gemini-2.5-pro", "--approval-mode", "yolo", "--prompt", prompt],
        {
            "GOOGLE_GEMINI_BASE_URL": url,
            "GEMINI_API_KEY": "unused",
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
        },
    )


def edit_gemini(file: Path, old: str, new: str) -> list[Call]:
    change = {"instruction": "Replace the line.", "old_string": old, "new_string": new}
    return [Call("replace", {"file_path": str(file)} | change)]


AGENTS = {
    "claude": Agent(
        configure_claude,
        lambda command: Call("Bash", {"command": command}),
        edit_claude,
        lambda query: Call("mcp__oncue__search_memories", {"query": query}),
    ),
    "codex": Agent(
        configure_codex,
        lambda command: Call("exec_command", {"cmd": command}),
        edit_codex,
        lambda query: Call("search_memories", {"query": query}, namespace="mcp__oncue"),
    ),
    "gemini": Agent(
        configure_gemini,
        lambda command: Call("run_shell_command", {"command": command}),
        edit_gemini,
        lambda query: Call("mcp_oncue_search_memories", {"query": query}),
    ),
}
