"""Scores derived conditions: imports each folder's MEMORY.md, and routes its prompts.jsonl.

A prompt's `must` and `may` quote the lines that are due, and those that would be defensible.
"""

import argparse
import json
from pathlib import Path

from home import read_lines
from scaling import ROOT, report
from stress import new_home


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--bin", type=Path, default=ROOT / "target/release/oncue")
    args = parser.parse_args()
    right = wrong = found = due = quiet = silent = 0
    for folder in args.folders:
        with new_home(args.bin.resolve()) as home:
            home.run("import", str(folder / "MEMORY.md"), "--global")
            for row in read_lines(folder / "prompts.jsonl"):
                hints = json.loads(home.run("retrieve", "--json", row["prompt"]))
                texts, allowed = [hint["content"] for hint in hints], row["must"] + row["may"]
                right += sum(any(line in text for line in row["must"]) for text in texts)
                stray = sum(not any(line in text for line in allowed) for text in texts)
                found += sum(any(line in text for text in texts) for line in row["must"])
                wrong, due = wrong + stray, due + len(row["must"])
                quiet, silent = quiet + (not row["must"]), silent + (not row["must"] and not stray)
    figures = {
        "precision": right / (right + wrong),
        "recall": found / due,
        "silence": silent / quiet,
    }
    report("memories", **{name: round(figure, 2) for name, figure in figures.items()})


if __name__ == "__main__":
    main()
