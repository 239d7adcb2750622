"""Gemini CLI, with oncue's extension alone."""

from dataclasses import replace

from agents import gemini
from workspace import CHECKOUT, Workspace


def install(space: Workspace) -> None:
    extension = CHECKOUT / "packaging/gemini"
    space.run(space.client, "extensions", "validate", extension)
    space.run(space.client, "extensions", "install", "--consent", extension)


CLIENT = replace(gemini.CLIENT, install=install)
