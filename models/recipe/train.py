"""Train one adapter of models/adapters further, in place. Run the same command again to resume."""

import argparse
from pathlib import Path

import torch

from data import MANIFEST, parse_arguments
from embedder import train_embedder
from judge import choose_rows, train_judge
from rows import invented_rows, real_rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("model", choices=list(MANIFEST))
    add("--base", type=Path, required=True, help="the `base` folder that `oncue models pull` fills")
    add("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    add("--epochs", type=int, default=2, help="for the embedder")
    add("--moments", type=int, default=4000, help="how many a judge is trained on")
    add(
        "--first-layer",
        type=int,
        default=0,
        help="a judge's layers under this one stay as they are",
    )
    arguments, workspace = parse_arguments(parser)

    torch.set_default_device(arguments.device)
    torch.manual_seed(0)
    real = real_rows(workspace)
    invented = invented_rows(workspace)
    if arguments.model == "embedder":
        train_embedder(arguments.base, real, invented, arguments.epochs, workspace.work)
    else:
        rows = choose_rows(real, invented, arguments.moments)
        train_judge(arguments.model, arguments.base, rows, arguments.first_layer, workspace.work)


if __name__ == "__main__":
    main()
