"""The README's path for a new user, from an empty home to a right hint, with no note typed.

The client first has a conversation without oncue, in which the user corrects it. `oncue init` then
runs at a terminal, and each of its offers is accepted. The correction must come back by itself.
"""

import os
import pty
import re
import select
import subprocess
from collections.abc import Iterator
from pathlib import Path

from client import Launch
from conversation import Conversation
from mocks import Reply
from workspace import TIMEOUT_SECONDS, RunError, Workspace, write

RULES = "# Shop\n\n## Releases\n- Tag a release only after the changelog is merged\n"
CORRECTION = "No, don't use print. Always use our logging framework for debug output."
# The hint must have these words of the correction.
LESSON = "use our logging framework"
FIRST_LINE = "total = 0"
# These are what a user types at the questions that end so.
ANSWERS = {r"\[Y/n\] $": "y", r"\[y/N\] $": "n", r"\[q\]uit\? $": "a"}


def walk(conversation: Conversation, oncue: Path) -> None:
    """Adds its checks to the conversation, whose home must be empty."""
    space = conversation.space
    conversation.make_project()
    write(space.project / "CLAUDE.md", RULES)
    launch = conversation.client.configure(space, conversation.model.url)
    space.variables.update(launch.variables)
    have_past_conversation(conversation, launch)

    try:
        agent = conversation.client.agent
        shown = at_terminal(space, oncue, "init", "--offline", "--small", "--agent", agent)
        notes = space.run(oncue, "list")
        conversation.check("init finds CLAUDE.md", "Tag a release" in notes)
        conversation.check("init finds the correction", LESSON in notes)
        conversation.check("init plays the last conversation", "last conversation" in shown)

        # A hint at the very first event would depend on how soon the models have loaded.
        space.run(oncue, "daemon", "start", "--wait")
        conversation.model.replies = repeat_mistake(conversation)
        space.run(space.client, *launch.arguments, "Have a look at the basket.")
        conversation.check("the conversation runs to its end", conversation.model.finished)
    finally:
        space.run(oncue, "daemon", "stop")


def have_past_conversation(conversation: Conversation, launch: Launch) -> None:
    space = conversation.space
    assert launch.resume_arguments, "the client must be able to take a second prompt"

    conversation.model.replies = add_print(conversation, "orders.py", "print('order', total)")
    space.run(space.client, *launch.arguments, "Find out why the order total is wrong.")
    conversation.model.replies = iter([Reply("I will change that.")])
    space.run(space.client, *launch.resume_arguments, CORRECTION)
    conversation.model.finished = False


def repeat_mistake(conversation: Conversation) -> Iterator[Reply]:
    yield Reply("One moment.", conversation.client.shell("git log --oneline"))
    conversation.check("other work gets no hint", conversation.copies(LESSON) == 0)

    yield from add_print(conversation, "basket.py", "print('DEBUG basket', total)")
    conversation.check("the same mistake gets the hint", conversation.copies(LESSON) == 1)


def add_print(conversation: Conversation, name: str, line: str) -> Iterator[Reply]:
    file = conversation.space.project / name
    write(file, f"{FIRST_LINE}\n")
    for call in conversation.client.edit(file, FIRST_LINE, f"{FIRST_LINE}\n{line}"):
        yield Reply("One moment.", call)


def at_terminal(space: Workspace, *command: str | Path) -> str:
    """Runs a program at a terminal, answers its questions, and returns what it showed."""
    keyboard, terminal = pty.openpty()
    with subprocess.Popen(
        command,
        cwd=space.project,
        env=space.variables | {"HOME": str(space.home)},
        stdin=terminal,
        stdout=terminal,
        stderr=terminal,
    ) as process:
        os.close(terminal)
        try:
            shown = converse(keyboard)
        except RunError:
            process.kill()
            raise
        finally:
            os.close(keyboard)

    write(space.root / "terminal.txt", shown)
    if process.returncode:
        raise RunError(f"init exited with {process.returncode}:\n{shown}")
    return shown


def converse(keyboard: int) -> str:
    shown = ""
    while select.select([keyboard], [], [], TIMEOUT_SECONDS)[0]:
        try:
            piece = os.read(keyboard, 4096)
        except OSError:
            # This is how Linux says that the program has closed its terminal.
            piece = b""
        if not piece:
            return shown

        shown += piece.decode(errors="replace")
        for question, answer in ANSWERS.items():
            if re.search(question, shown):
                os.write(keyboard, f"{answer}\n".encode())
    raise RunError(f"init waits for an answer:\n{shown}")
