"""Codex CLI, with a model that calls tools from a script."""

import json
from dataclasses import replace

from agents import codex
from mocks import Call, Json


def script(tool: str, arguments: Json | str) -> Call:
    return Call("exec", f"text(await tools.{tool}({json.dumps(arguments)}));")


CLIENT = replace(
    codex.CLIENT,
    configure=lambda space, url: codex.configure(space, url, "gpt-6.2-sol"),
    shell=lambda command: script("exec_command", {"cmd": command}),
    edit=lambda file, old, new: [script("apply_patch", codex.patch(file, old, new))],
    mcp=lambda tool, arguments: script(f"mcp__oncue__{tool}", arguments),
)
