"""Gemini CLI, with each hook registered twice: by the extension and by `oncue init`."""

from dataclasses import replace

from agents import gemini, gemini_extension
from workspace import Workspace


def install(space: Workspace) -> None:
    gemini_extension.install(space)
    space.run("oncue", "init", "--offline", "--small", "--agent", "gemini")


CLIENT = replace(gemini.CLIENT, install=install)
