"""Claude Code, with oncue's plugin alone."""

from dataclasses import replace

from agents import claude
from mocks import Call
from workspace import CHECKOUT, Workspace


def install(space: Workspace) -> None:
    for folder in [CHECKOUT, CHECKOUT / "packaging/claude"]:
        space.run(space.client, "plugin", "validate", "--strict", folder)
    space.run(space.client, "plugin", "marketplace", "add", CHECKOUT)
    space.run(space.client, "plugin", "install", "oncue@oncue")


CLIENT = replace(
    claude.CLIENT,
    install=install,
    loads_rule=False,
    mcp=lambda tool, arguments: Call(f"mcp__plugin_oncue_oncue__{tool}", arguments),
)
