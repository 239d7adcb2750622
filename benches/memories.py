"""Scores derived conditions: imports each folder's MEMORY.md, and routes its prompts.jsonl.

A prompt's `must` quotes the lines that are due, and its `may` those that would be defensible.
"""

import argparse
import json
from dataclasses import dataclass
from pathlib import Path

from home import temporary_home
from inputs import BINARY, read_lines
from results import report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--bin", type=Path, default=BINARY)
    args = parser.parse_args()

    tally = Tally()
    for folder in args.folders:
        with temporary_home(args.bin) as home:
            home.run("import", str(folder / "MEMORY.md"), "--global")
            for row in read_lines(folder / "prompts.jsonl"):
                hints = json.loads(home.run("retrieve", "--json", row["prompt"]))
                tally.add([hint["content"] for hint in hints], row["must"], row["may"])

    report(
        "memories",
        precision=round(tally.right_hints / (tally.right_hints + tally.wrong_hints), 2),
        recall=round(tally.found_lines / tally.due_lines, 2),
        silence=round(tally.silent_prompts / tally.prompts_with_nothing_due, 2),
    )


@dataclass
class Tally:
    right_hints: int = 0
    wrong_hints: int = 0
    due_lines: int = 0
    found_lines: int = 0
    prompts_with_nothing_due: int = 0
    silent_prompts: int = 0

    def add(self, hints: list[str], must: list[str], may: list[str]) -> None:
        """Counts the hints that one prompt got."""
        wrong = [hint for hint in hints if not has_any(hint, must + may)]
        self.wrong_hints += len(wrong)
        self.right_hints += sum(has_any(hint, must) for hint in hints)

        self.due_lines += len(must)
        for line in must:
            if any(line in hint for hint in hints):
                self.found_lines += 1

        if not must:
            self.prompts_with_nothing_due += 1
            if not wrong:
                self.silent_prompts += 1


def has_any(hint: str, lines: list[str]) -> bool:
    return any(line in hint for line in lines)


if __name__ == "__main__":
    main()
