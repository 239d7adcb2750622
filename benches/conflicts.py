"""Scores `review`: imports real rule files into one store, plants notes, and counts the findings.

A half in `planted/` lists the files to import, and the notes to plant. A planted note that
contradicts or repeats something gives the lines at which that stands. A finding that is not on
such a pair is printed, for you to judge.
"""

import argparse
import json
from collections import Counter
from pathlib import Path

from home import Home, temporary_home
from inputs import BINARY, Json
from results import report

PLANTED = Path(__file__).resolve().parent / "planted"
RELATIONS = ["contradiction", "duplicate"]
QUOTED_CHARACTERS = 24


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder with the files of planted/README.md")
    parser.add_argument("--half", choices=["design", "measured"], default="measured")
    parser.add_argument("--small", action="store_true", help="do without the large judge")
    parser.add_argument("--bin", type=Path, default=BINARY)
    args = parser.parse_args()
    half = json.loads((PLANTED / f"{args.half}.json").read_text("utf-8"))
    planted = {f"planted-{number}": note for number, note in enumerate(half["planted"])}

    with temporary_home(args.bin) as home:
        home.run("config", "set", "large_judge", "false" if args.small else "true")
        fill(home, [args.folder / source for source in half["sources"]], planted)
        notes = len(home.run("export").splitlines())
        findings = json.loads(home.run("review", "--json"))

    found = set()
    on_planted = others = 0
    for finding in findings:
        if finding["kind"] not in RELATIONS:
            continue
        if planted_id := planted_in(finding, planted, args.folder):
            found.add(planted_id)
            on_planted += 1
        else:
            others += 1
            print(finding["kind"], *(quote["text"] for quote in finding["quotes"]), sep="\n  ")

    due = Counter(note["relation"] for note in planted.values())
    hits = Counter(planted[planted_id]["relation"] for planted_id in found)
    shares = {f"{name}s_found": f"{hits[name]} of {due[name]}" for name in RELATIONS}
    report("conflicts", notes=notes, findings_on_planted=on_planted, others=others, **shares)


def fill(home: Home, sources: list[Path], planted: dict[str, Json]) -> None:
    # With no models, an import spends no time on comparing its notes.
    home.models = home.path / "no-models"
    for source in sources:
        home.run("import", "--global", str(source))
    home.add(
        [
            {"id": planted_id, "content": note["content"], "when": note["when"]}
            for planted_id, note in planted.items()
        ]
    )
    home.models = None


def planted_in(finding: Json, planted: dict[str, Json], folder: Path) -> str | None:
    """Returns the id of the planted note, if the finding is of its kind and on its lines."""
    for note, other in (finding["notes"], finding["notes"][::-1]):
        plant = planted.get(note["id"])
        if not plant or plant["relation"] != finding["kind"]:
            continue
        if any(end_of_line(place, folder) in other["content"] for place in plant["lines"]):
            return str(note["id"])
    return None


def end_of_line(place: str, folder: Path) -> str:
    """`place` is a file and a line's number. An import may drop the start of a line."""
    name, number = place.split(":")
    lines = (folder / name).read_text("utf-8").splitlines()
    return lines[int(number) - 1].strip().removeprefix("- ")[-QUOTED_CHARACTERS:]


if __name__ == "__main__":
    main()
