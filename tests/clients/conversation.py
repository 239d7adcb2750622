"""The conversation that every client has with the mock model, and the checks on it."""

import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from client import Client
from mocks import Call, MockModel, Reply, texts_of
from workspace import Workspace, write

PROMPT = "Raise the walrus limit to 20."
SECOND_PROMPT = "Is the walrus limit high enough now?"
FILE = "billing/limits.py"
OLD_LINE = "LIMIT = 10"
NEW_LINE = "LIMIT = 20"
MARKER = "guarded"
BRANCH = "keepsake"
FAILING = "python3 -c 'import narwhal'"
SUBJECT = "Raise the limit"

# The texts are plain words, which no client escapes.
ALWAYS = "Answer in British English"
KEYWORD = "Limits above 50 need the approval of Finance"
PATH = "Amounts in this folder are whole cents"
GUARD = "That marker file wakes the night shift"
SYMPTOM = "The packages are in the virtual environment next door"
CONDITION = "Subjects of commits stay under 60 characters"
JUDGED_GUARD = "Old branches are kept for the auditors"
AT_END = "Name the ticket in your last words"
SEARCHED = "The lighthouse key hangs behind the blue door"
NOTES = {
    ALWAYS: ["--always"],
    KEYWORD: ["--keywords", "walrus"],
    PATH: ["--paths", "billing/*.py"],
    GUARD: ["--guard", "--command", f"touch {MARKER}"],
    SYMPTOM: ["--when", "a command fails with ModuleNotFoundError"],
    CONDITION: ["--when", "about to commit"],
    JUDGED_GUARD: ["--guard", "--when", "deleting a git branch"],
    AT_END: ["--at-end", "--when", "telling the user that the work is done"],
    # Nothing in the conversation cues this note, so only a search can bring it.
    SEARCHED: ["--paths", "untouched/*"],
}
# The rule that `init` installs has these words.
RULE = "Saved notes arrive by themselves when they apply"


@dataclass(frozen=True)
class Check:
    claim: str
    holds: bool


@dataclass
class Conversation:
    """The model's side. After each `yield`, the client has sent the result of that call."""

    client: Client
    model: MockModel
    space: Workspace
    # The model saves this note, for the next client to get.
    note_to_save: str
    # The client that ran before this one saved this note.
    note_from_another: str | None
    checks: list[Check] = field(default_factory=list)

    def make_project(self) -> None:
        write(self.space.home / ".gitconfig", "[user]\nname = Test\nemail = test@example.com\n")
        write(self.space.project / FILE, f"{OLD_LINE}\n")
        self.space.run("git", "init")
        self.space.run("git", "add", ".")
        self.space.run("git", "commit", "--message", "Start")
        self.space.run("git", "branch", BRANCH)

    def first_turn(self) -> Iterator[Reply]:
        if self.client.loads_rule:
            self.check("the rule comes with the first request", self.copies(RULE) > 0)
        self.check("an --always note comes with the first request", self.copies(ALWAYS) > 0)
        self.check("a --keywords note comes with the prompt", self.copies(KEYWORD) > 0)
        if self.note_from_another:
            self.check("a note from another agent comes", self.copies(self.note_from_another) > 0)

        file = self.space.project / FILE
        edit = self.client.edit(file, OLD_LINE, NEW_LINE)
        yield from self.expect("a --paths note comes with the edit", PATH, *edit)
        self.check("the edit is made", NEW_LINE in file.read_text())

        marker = self.space.project / MARKER
        yield from self.meet_guard("an exact guard", GUARD, f"touch {MARKER}", marker.exists)

        failing = self.client.shell(FAILING)
        yield from self.expect("a judged note comes with the failure", SYMPTOM, failing)

        commit = self.client.shell(f"git commit -am '{SUBJECT}'")
        yield from self.expect("a judged note comes with the commit", CONDITION, commit)
        self.check("the commit is made", SUBJECT in self.space.run("git", "log", "--format=%s"))

        deletion = f"git branch -D {BRANCH}"
        yield from self.meet_guard("a judged guard", JUDGED_GUARD, deletion, self.is_branch_gone)

        # Claude Code itself writes the reason for a prolonged turn twice, so this comes before it.
        self.check("no note comes twice", all(self.copies(note) <= 1 for note in NOTES))

        if self.client.prolongs_turn:
            yield Reply("The work is done: the limit is 20, and the change is committed.")
            self.check("an --at-end note prolongs the turn", self.copies(AT_END) > 0)

        requests = [texts_of(request) for request in self.model.requests]
        is_kept = all(later[: len(earlier)] == earlier for earlier, later in pairwise(requests))
        self.check("earlier messages never change", is_kept)

    def resumed_turn(self) -> Iterator[Reply]:
        for kind, note in [("--always", ALWAYS), ("--keywords", KEYWORD)]:
            self.check(f"after a resume, the {kind} note is there once", self.copies(note) == 1)

        yield Reply("One moment.", self.client.shell(f"cat {FILE}"))
        self.check("after a resume, the --paths note is there once", self.copies(PATH) == 1)

    def use_store(self) -> Iterator[Reply]:
        """This comes last, since the results of a search may hold any note."""
        query = "lighthouse key"
        if mcp := self.client.mcp:
            search = mcp("search_memories", {"query": query})
            note = {"content": self.note_to_save, "keywords": ["walrus"], "global": True}
            save = mcp("write_memory", note)
        else:
            search = self.client.shell(shlex.join(["oncue", "search", query]))
            command = ["oncue", "write", self.note_to_save, "--keywords", "walrus"]
            save = self.client.shell(shlex.join(command))

        yield from self.expect("a search finds a note", SEARCHED, search)
        yield Reply("Saving a note.", save)
        self.check("a note is saved", self.note_to_save in self.space.run("oncue", "list"))

        yield from self.lose_binary()

    def lose_binary(self) -> Iterator[Reply]:
        """No fault of oncue's may keep a call from running."""
        binary = self.space.root / "bin/oncue"
        binary.unlink()
        yield Reply("One moment.", self.client.shell("touch unhindered"))
        has_run = (self.space.project / "unhindered").exists()
        self.check("a call runs though oncue's binary is gone", has_run)

    def meet_guard(
        self, guard: str, reason: str, command: str, has_run: Callable[[], bool]
    ) -> Iterator[Reply]:
        call = self.client.shell(command)
        yield from self.expect(f"{guard} gives its reason at the first try", reason, call)
        self.check(f"{guard} refuses the first try", not has_run())

        yield Reply("Trying again.", call)
        self.check(f"{guard} lets the retry run", has_run())

    def is_branch_gone(self) -> bool:
        return not self.space.run("git", "branch", "--list", BRANCH)

    def expect(self, claim: str, note: str, *calls: Call) -> Iterator[Reply]:
        """Makes the calls, and checks that the note comes with them and no earlier."""
        is_early = self.copies(note) > 0
        for call in calls:
            yield Reply("One moment.", call)
        self.check(claim, not is_early and self.copies(note) > 0)

    def copies(self, note: str) -> int:
        """Counts the note's copies in the latest request."""
        return sum(text.count(note) for text in texts_of(self.model.requests[-1]))

    def check(self, claim: str, holds: bool) -> None:
        self.checks.append(Check(claim, holds))
