"""Kilo, which is a fork of OpenCode."""

from dataclasses import replace
from functools import partial

from agents import opencode

CLIENT = replace(
    opencode.CLIENT,
    agent="kilo",
    package="@kilocode/cli-linux-x64@7.7.9",
    program="node_modules/@kilocode/cli-linux-x64/bin/kilo",
    configure=partial(opencode.configure, name="kilo"),
)
