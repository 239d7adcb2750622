#!/usr/bin/env python3
"""Checks that notes reach the model through real coding agents.

Installs each client from npm at its pinned version. Then sets oncue up in a temporary home as a
user would, and has the client carry out a scripted conversation with a mock model, in a network
namespace that has only the loopback interface. It needs git, Node 22 and oncue's models (`oncue
models pull`), but no account. Exits 1 if a check fails or a conversation cannot be played.
"""

import argparse
import importlib
import json
import os
import pkgutil
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from itertools import chain
from pathlib import Path

import agents
import new_user
import recording
from client import Client, Launch
from conversation import NOTES, PROMPT, SECOND_PROMPT, Conversation
from mocks import MockModel
from workspace import CHECKOUT, RunError, Workspace, write_json

TARGET = CHECKOUT / "target"
CLIENTS: dict[str, Client] = {
    module.name.replace("_", "-"): importlib.import_module(f"agents.{module.name}").CLIENT
    for module in pkgutil.iter_modules(agents.__path__)
}
# This runs the command that follows it in a new network namespace.
ISOLATE = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]

# A scenario adds its checks to the conversation. It is given oncue's binary.
Scenario = Callable[[Conversation, Path], None]


def main() -> int:
    options = parse_options()
    for name in options.names:
        install(CLIENTS[name], options.clients)
    if not options.no_namespace:
        return subprocess.call([*ISOLATE, sys.executable, *sys.argv, "--no-namespace"])

    root = Path(tempfile.mkdtemp(prefix="oncue-")).resolve()
    drive_each = walk_as_new_user if options.new_user else drive_all
    failed = drive_each(options, root)

    print(f"Failed: {', '.join(failed)}" if failed else "All passed.")
    if failed or options.keep:
        print(f"The logs, the requests and the settings are in {root}")
    else:
        shutil.rmtree(root, ignore_errors=True)
    return 1 if failed else 0


def parse_options() -> argparse.Namespace:
    def path(text: str) -> Path:
        return Path(text).resolve()

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(CLIENTS)}")
    parser.add_argument("--bin", type=path, default=TARGET / "release/oncue", help="oncue's binary")
    parser.add_argument("--clients", type=path, default=TARGET / "clients", help="install in here")
    parser.add_argument("--keep", action="store_true", help="keep the files of a passing run too")
    parser.add_argument("--record", action="store_true", help="renew the files in tests/recorded")
    parser.add_argument("--no-namespace", action="store_true", help="use this machine's network")
    parser.add_argument("--new-user", action="store_true", help="walk the README's path instead")
    options = parser.parse_args()

    if options.new_user:
        if options.names:
            parser.error("--new-user takes no name, since it is played in Claude Code")
        options.names = ["claude"]
    options.names = options.names or list(CLIENTS)
    if unknown := set(options.names) - CLIENTS.keys():
        parser.error(f"there is no client named {', '.join(sorted(unknown))}")
    return options


def install(client: Client, clients: Path) -> None:
    """Installs the client's package in a folder of its own, unless that has the pinned version."""
    folder = clients / client.agent
    package, version = client.package.rsplit("@", 1)
    manifest = folder / "node_modules" / package / "package.json"
    if manifest.exists() and json.loads(manifest.read_text())["version"] == version:
        return

    command = ["npm", "install", "--no-audit", "--no-fund", "--prefix", str(folder), client.package]
    subprocess.run(command, check=True)


def drive_all(options: argparse.Namespace, root: Path) -> list[str]:
    """Runs the clients one after another on one store, and returns the names of those that fail."""
    variables = environment(options.bin, root)
    store = Workspace(root / "store", options.bin, variables)
    for text, flags in NOTES.items():
        store.run(options.bin, "write", text, *flags)

    failed = []
    saved_note = None
    try:
        store.run(options.bin, "daemon", "start", "--wait")
        for name in options.names:
            client = CLIENTS[name]
            program = options.clients / client.agent / client.program
            space = Workspace(root / name, program, dict(variables))
            note = f"The tide table was checked by {name} today"

            print(f"{name}: {client.package}", flush=True)
            with MockModel() as model:
                conversation = Conversation(client, model, space, note, saved_note)
                has_passed = drive(conversation, options.bin, set_up_and_play)

            if not has_passed:
                failed.append(name)
            elif options.record and client.install is None:
                recording.save(space, name, client.histories)
            saved_note = note if has_passed else None
    finally:
        store.run(options.bin, "daemon", "stop")
    return failed


def walk_as_new_user(options: argparse.Namespace, root: Path) -> list[str]:
    """Gives each client an empty store of its own, and returns the names of those that fail."""
    failed = []
    for name in options.names:
        client = CLIENTS[name]
        program = options.clients / client.agent / client.program
        space = Workspace(root / name, program, environment(options.bin, root / name))

        print(f"{name}, as a new user: {client.package}", flush=True)
        with MockModel() as model:
            conversation = Conversation(client, model, space, "", None)
            if not drive(conversation, options.bin, new_user.walk):
                failed.append(name)
    return failed


def environment(oncue: Path, root: Path) -> dict[str, str]:
    """Returns variables that lead to nothing of the user's but programs and oncue's models."""
    listing = subprocess.check_output([oncue, "models", "list", "--json"])
    return {
        "PATH": os.environ["PATH"],
        "ONCUE_HOME": str(root / "store/oncue"),
        "ONCUE_MODELS": str(Path(json.loads(listing)[0]["base"]).parents[1]),
        # A hint that is late because the machine is busy would fail its check.
        "ONCUE_DEADLINE_MS": "8000",
    }


def drive(conversation: Conversation, oncue: Path, scenario: Scenario) -> bool:
    """Plays the scenario, prints its checks, and returns whether all of them hold."""
    try:
        scenario(conversation, oncue)
    except (RunError, OSError, subprocess.SubprocessError) as error:
        conversation.check(str(error), False)

    write_json(conversation.space.root / "requests.json", conversation.model.requests)
    for check in conversation.checks:
        print("  ok  " if check.holds else "  FAIL", check.claim, flush=True)
    return all(check.holds for check in conversation.checks)


def set_up_and_play(conversation: Conversation, oncue: Path) -> None:
    launch = set_up(conversation, oncue)
    play(conversation, launch)


def set_up(conversation: Conversation, oncue: Path) -> Launch:
    client = conversation.client
    space = conversation.space
    conversation.make_project()

    recording.put_on_path(space, oncue)
    launch = client.configure(space, conversation.model.url)
    space.variables.update(launch.variables)
    if client.install:
        client.install(space)
    else:
        space.run("oncue", "init", "--offline", "--small", "--agent", client.agent)

    space.run("oncue", "doctor")
    recording.start(space, oncue)
    return launch


def play(conversation: Conversation, launch: Launch) -> None:
    model = conversation.model
    space = conversation.space

    if launch.resume_arguments is None:
        model.replies = chain(conversation.first_turn(), conversation.use_store())
        space.run(space.client, *launch.arguments, PROMPT)
    else:
        model.replies = conversation.first_turn()
        space.run(space.client, *launch.arguments, PROMPT)
        conversation.check("the first turn runs to its end", model.finished)

        model.finished = False
        model.replies = chain(conversation.resumed_turn(), conversation.use_store())
        space.run(space.client, *launch.resume_arguments, SECOND_PROMPT)
    conversation.check("the conversation runs to its end", model.finished)


if __name__ == "__main__":
    sys.exit(main())
