"""A judge's hidden states for pairs of statements, computed by the product's own code and kept in
the work folder."""

import json

import numpy as np
from numpy.typing import NDArray

from data import Workspace, adapter_checksum, read_lines

Floats = NDArray[np.float64]
PAIRS_BETWEEN_SAVES = 125


def read_states(workspace: Workspace, model: str, pairs: list[tuple[str, str]]) -> Floats:
    """Return a row for each pair. The judge reads only those that it has not read before."""
    path = workspace.work / f"states-{model}-{adapter_checksum(model)}.jsonl"
    path.touch()
    known = {(line["first"], line["second"]): line["state"] for line in read_lines(path)}
    missing = [pair for pair in dict.fromkeys(pairs) if pair not in known]

    for start in range(0, len(missing), PAIRS_BETWEEN_SAVES):
        print(f"  {model}: {start} of {len(missing)} pairs", flush=True)
        batch = missing[start : start + PAIRS_BETWEEN_SAVES]
        questions = [{"first": first, "second": second} for first, second in batch]
        answers = workspace.run("pairs", "read", model, records=questions)
        with path.open("a", encoding="utf-8") as file:
            for pair, question, answer in zip(batch, questions, answers, strict=True):
                known[pair] = [round(value, 3) for value in answer["state"]]
                print(json.dumps(question | {"state": known[pair]}), file=file)
    return np.array([known[pair] for pair in pairs])
