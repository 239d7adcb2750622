"""Train both adapters into models/adapters. Run it again to resume."""

import argparse
from pathlib import Path

from data import MODELS, load_rows
from embedder import train_embedder
from judge import train_judge


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--base", type=Path, required=True, help="the `base` folder that `oncue models pull` fills")
    add("--bin", type=Path, default=MODELS.parent / "target/release/oncue")
    add("--work", type=Path, default=MODELS.parent / "target/training", help="for checkpoints")
    add("--only", choices=["embedder", "judge"])
    add("--go-on", action="store_true", help="start from the present adapters, not from nothing")
    add("--judge-moments", type=int, help="train the judge on so many moments (default: all)")
    add("--judge-from", type=int, default=0, help="start there, past moments that it has seen")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    rows = load_rows(args.bin, args.work)
    if args.only != "judge":
        train_embedder(args.base, rows, args.work, args.go_on)
    if args.only != "embedder":
        share = slice(args.judge_from, args.judge_from + (args.judge_moments or len(rows)))
        train_judge(args.base, rows, args.work, share, args.go_on)


if __name__ == "__main__":
    main()
