"""Claude Code, with each hook registered twice: by the plugin and by `oncue init`."""

from dataclasses import replace

from agents import claude, claude_plugin
from workspace import Workspace


def install(space: Workspace) -> None:
    claude_plugin.install(space)
    space.run("oncue", "init", "--offline", "--small", "--agent", "claude")


CLIENT = replace(claude.CLIENT, install=install)
