"""What a module in `agents` has to say about its client."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from mocks import Call, Json
from workspace import Workspace


@dataclass(frozen=True)
class Launch:
    """How to run a client unattended. The prompt follows the arguments."""

    arguments: list[str]
    # The arguments that continue the latest conversation, if the client can do that.
    resume_arguments: list[str] | None = None
    variables: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Client:
    # The name that oncue's `--agent` takes.
    agent: str
    # The npm package, with the version that was tried.
    package: str
    # The program's path in the folder that the package is installed in.
    program: str
    # Points the client at the mock model with this address. It runs before `oncue init`, so the
    # conversation can only take place if that keeps the settings which it finds.
    configure: Callable[[Workspace, str], Launch]
    shell: Callable[[str], Call]
    # Makes the calls that replace a file's only line, from the file, that line and the new one.
    edit: Callable[[Path, str, str], list[Call]]
    # Makes a call of one of oncue's MCP tools. A client without this uses oncue in its shell.
    mcp: Callable[[str, Json], Call] | None = None
    # Whether a hook can make the client go on at the end of its turn.
    prolongs_turn: bool = True
    # The glob of the files in the home that hold the conversations, if no event names them.
    histories: str | None = None
    # Installs oncue in the client, in place of `oncue init`.
    install: Callable[[Workspace], None] | None = None
    # Whether the rule is in every request. A Claude Code plugin can only offer it as a skill.
    loads_rule: bool = True
