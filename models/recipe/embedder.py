"""Tunes all-MiniLM-L6-v2, so that a condition and one of its cues lie near some part of each
moment where the condition holds."""

import random
from collections import defaultdict
from itertools import chain
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional

from data import adapter_path
from loop import fit
from lora import adapted, adapter_tensors
from rows import Row

LAYERS, HEADS, WIDTH, MAX_TOKENS = 6, 12, 384, 192
RATE, SHARPNESS = 4e-4, 20.0
ROWS_IN_BATCH, BUCKET_TOKENS = 12, 640
QUIET_SHARE = 0.2
"""The share of the real moments with nothing due that an epoch takes."""
INVENTED_SHARE = 0.25
"""The share of the batches that are of invented moments, so that those are not forgotten."""
PARTS = ["prompt", "summary", "action", "request", "words", "output", "course", "ending"]
PROJECTIONS = {
    "qkv": [f"attention.self.{name}" for name in ("query", "key", "value")],
    "out": ["attention.output.dense"],
    "up": ["intermediate.dense"],
    "down": ["output.dense"],
}


class Layer(nn.Module):
    def __init__(self, base: dict[str, Tensor], adapter: dict[str, Tensor], number: int) -> None:
        super().__init__()
        start = f"encoder.layer.{number}."
        self.base = {name.removeprefix(start): base[name] for name in base if start in name}
        self.biases = {}
        for name, sources in PROJECTIONS.items():
            weights = [self.base[f"{source}.weight"] for source in sources]
            self.add_module(name, adapted(f"layers.{number}.{name}", weights, adapter))
            self.biases[name] = torch.cat([self.base[f"{source}.bias"] for source in sources])

    def linear(self, name: str, rows: Tensor) -> Tensor:
        product: Tensor = self.get_submodule(name)(rows)
        return product + self.biases[name]

    def forward(self, hidden: Tensor, is_token: Tensor) -> Tensor:
        heads = self.linear("qkv", hidden).view(*is_token.shape, 3, HEADS, -1)
        query, key, value = heads.permute(2, 0, 3, 1, 4).unbind()
        mixed = functional.scaled_dot_product_attention(query, key, value, is_token[:, None, None])
        hidden = hidden + self.linear("out", mixed.transpose(1, 2).reshape(-1, WIDTH))
        hidden = layer_norm(hidden, self.base, "attention.output")
        hidden = hidden + self.linear("down", functional.gelu(self.linear("up", hidden)))
        return layer_norm(hidden, self.base, "output")


def layer_norm(rows: Tensor, base: dict[str, Tensor], name: str) -> Tensor:
    weight, bias = base[f"{name}.LayerNorm.weight"], base[f"{name}.LayerNorm.bias"]
    return functional.layer_norm(rows, [WIDTH], weight, bias, 1e-12)


class Embedder(nn.Module):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        device = str(torch.get_default_device())
        self.base = load_file(folder / "model.safetensors", device)
        adapter = load_file(adapter_path("embedder"), device)
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(MAX_TOKENS)
        self.layers = nn.ModuleList(Layer(self.base, adapter, number) for number in range(LAYERS))
        # The cosine at which each part of a moment starts to count. Only training uses it.
        self.levels = nn.Parameter(torch.full([len(PARTS)], 0.4))

    def forward(self, texts: list[str]) -> dict[str, Tensor]:
        """Embed the texts in buckets of about one length, which need little padding."""
        ids = {text: self.tokenizer.encode(text).ids for text in texts}
        waiting = sorted(ids, key=lambda text: -len(ids[text]))
        vectors: dict[str, Tensor] = {}
        while waiting:
            longest = len(ids[waiting[0]])
            alike = [text for text in waiting if len(ids[text]) >= 0.7 * longest]
            bucket = alike[: BUCKET_TOKENS // longest]
            waiting = waiting[len(bucket) :]
            padded = nn.utils.rnn.pad_sequence([torch.tensor(ids[text]) for text in bucket], True)
            vectors.update(zip(bucket, self.embed(padded), strict=True))
        return vectors

    def embed(self, ids: Tensor) -> Tensor:
        is_token = ids != 0
        hidden = self.base["embeddings.word_embeddings.weight"][ids]
        hidden += self.base["embeddings.position_embeddings.weight"][: ids.shape[1]]
        hidden += self.base["embeddings.token_type_embeddings.weight"][0]
        hidden = layer_norm(hidden, self.base, "embeddings").view(-1, WIDTH)
        for layer in self.layers:
            hidden = layer(hidden, is_token)
        return functional.normalize((hidden.view(*ids.shape, -1) * is_token[..., None]).sum(1))

    def scores(self, row: Row, vectors: dict[str, Tensor], conditions: Tensor) -> Tensor:
        """Each condition's log-odds at the row: a soft maximum over the moment's parts."""
        cosines = torch.stack([vectors[text] for _, text in row.parts]) @ conditions.T
        levels = self.levels[[PARTS.index(part) for part, _ in row.parts]]
        return (SHARPNESS * (cosines - levels[:, None])).logsumexp(0)


def batches(rows: list[Row], chance: random.Random) -> list[list[Row]]:
    """Each batch has rows of one group."""
    groups = defaultdict(list)
    for row in chance.sample(rows, len(rows)):
        groups[row.group].append(row)
    found = [
        group[start : start + ROWS_IN_BATCH]
        for group in groups.values()
        for start in range(0, len(group), ROWS_IN_BATCH)
    ]
    return chance.sample(found, len(found))


def plan_epoch(real: list[Row], invented: list[Row], seed: int) -> list[list[Row]]:
    chance = random.Random(seed)
    plan = batches([row for row in real if row.holds or chance.random() < QUIET_SHARE], chance)
    count = round(len(plan) * INVENTED_SHARE / (1 - INVENTED_SHARE)) if real else None
    plan += batches(invented, chance)[:count]
    return chance.sample(plan, len(plan))


def batch_loss(model: Embedder, batch: list[Row]) -> Tensor:
    """What holds should outrank all that is false, and only what holds should pass its level."""
    named = [[*row.holds, *chain(*row.cues), *row.negatives[:8]] for row in batch]
    texts = sorted({text for own in named for text in own})
    index = {text: number for number, text in enumerate(texts)}
    vectors = model(texts + [text for row in batch for _, text in row.parts])
    matrix = torch.stack([vectors[text] for text in texts])

    losses = []
    for row in batch:
        scores = model.scores(row, vectors, matrix)
        false = [text for text in texts if row.known_false is None or text in row.known_false]
        rival = scores[[index[text] for text in false if text not in row.holds]].logsumexp(0)
        loss = 0.5 * functional.softplus(rival)
        for alternatives in [[text] for text in row.holds] + row.cues:
            due = scores[[index[text] for text in alternatives]].logsumexp(0)
            weight = 0.5 if row.cues else 1.0
            loss = loss + weight * (
                functional.softplus(rival - due) + 0.5 * functional.softplus(-due)
            )
        losses.append(loss)
    return torch.stack(losses).mean()


def train_embedder(
    base: Path, real: list[Row], invented: list[Row], epochs: int, work: Path
) -> None:
    model = Embedder(base / "embedder")
    plan = [batch for epoch in range(epochs) for batch in plan_epoch(real, invented, epoch)]
    optimizer = torch.optim.AdamW(model.parameters(), RATE, (0.9, 0.98), weight_decay=0.0)
    fit(
        model,
        optimizer,
        lambda step: batch_loss(model, plan[step]),
        len(plan),
        work / "embedder.pt",
    )
    save_file(adapter_tensors(model), adapter_path("embedder"))
