"""A judge's logits, computed by the product's own code and kept in the work folder."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict

from data import Json, Workspace, adapter_checksum, read_lines
from episodes import Prefix

MOMENTS_BETWEEN_SAVES = 200


class Logits:
    def __init__(self, workspace: Workspace, model: str) -> None:
        self.workspace = workspace
        self.model = model
        self.path = workspace.work / f"logits-{model}-{adapter_checksum(model)}.jsonl"
        self.path.touch()
        self.known: dict[tuple[Prefix, str], list[float]] = {}
        for record in read_lines(self.path):
            self.remember(record)

    def at_heads(self, prefix: Prefix, text: str) -> list[float]:
        """The logit of each head. The text must have been computed at this prefix."""
        return self.known[prefix, text]

    def compute(self, wanted: Iterable[tuple[Prefix, str]]) -> None:
        """Have the judge read each text at its prefix, unless it has done so before."""
        missing = defaultdict(list)
        for prefix, text in dict.fromkeys(wanted):
            if (prefix, text) not in self.known:
                missing[prefix].append(text)
        questions = [asdict(prefix) | {"conditions": texts} for prefix, texts in missing.items()]

        for start in range(0, len(questions), MOMENTS_BETWEEN_SAVES):
            print(f"  {self.model}: {start} of {len(questions)} moments", flush=True)
            batch = questions[start : start + MOMENTS_BETWEEN_SAVES]
            answers = self.workspace.run("judge", self.model, records=batch)
            with self.path.open("a", encoding="utf-8") as file:
                for question, answer in zip(batch, answers, strict=True):
                    self.remember(question | answer)
                    print(json.dumps(question | answer), file=file)

    def remember(self, record: Json) -> None:
        prefix = Prefix(record["request"], record["event"])
        for text, logits in zip(record["conditions"], record["logits"], strict=True):
            self.known[prefix, text] = logits
