"""Tunes all-MiniLM-L6-v2 so that a condition lies near some part of each moment where it holds."""

import random
from collections import defaultdict
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional

from data import MODELS, Row
from loop import fit
from lora import WORKING, Adapted, adapter_tensors, load_adapter

LAYERS, HEADS, WIDTH, MAX_TOKENS = 6, 12, 384, 192
RANK, RATE, EPOCHS, SHARPNESS = 32, 1e-3, 2, 20.0
SINGLES_IN_BATCH = 20
BUCKET_TOKENS = 640
ADAPTER = MODELS / "adapters/embedder.safetensors"
PARTS = ["prompt", "gist", "action", "request", "words", "output"]


class Layer(nn.Module):
    def __init__(self, base: dict[str, Tensor], number: int) -> None:
        super().__init__()
        start = f"encoder.layer.{number}."
        self.base = {name.removeprefix(start): base[name] for name in base if start in name}
        sources = {
            "qkv": [f"attention.self.{name}" for name in ("query", "key", "value")],
            "out": ["attention.output.dense"],
            "up": ["intermediate.dense"],
            "down": ["output.dense"],
        }
        self.biases = {}
        for name, parts in sources.items():
            self.add_module(name, Adapted([self.base[f"{p}.weight"] for p in parts], RANK, 1.0))
            self.biases[name] = torch.cat([self.base[f"{p}.bias"] for p in parts]).to(WORKING)

    def linear(self, name: str, rows: Tensor) -> Tensor:
        product: Tensor = self.get_submodule(name)(rows)
        return product + self.biases[name]

    def forward(self, hidden: Tensor, real: Tensor) -> Tensor:
        heads = self.linear("qkv", hidden).view(*real.shape, 3, HEADS, -1).permute(2, 0, 3, 1, 4)
        query, key, value = heads.unbind()
        mixed = functional.scaled_dot_product_attention(query, key, value, real[:, None, None])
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
        self.base = load_file(folder / "model.safetensors")
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(MAX_TOKENS)
        self.layers = nn.ModuleList(Layer(self.base, number) for number in range(LAYERS))
        # The cosine at which each part of a moment starts to count. Only training uses it.
        self.levels = nn.Parameter(torch.full([len(PARTS)], 0.4))

    def forward(self, texts: list[str]) -> dict[str, Tensor]:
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
        real = ids != 0
        hidden = self.base["embeddings.word_embeddings.weight"][ids]
        hidden += self.base["embeddings.position_embeddings.weight"][: ids.shape[1]]
        hidden += self.base["embeddings.token_type_embeddings.weight"][0]
        hidden = layer_norm(hidden, self.base, "embeddings").view(-1, WIDTH)
        for layer in self.layers:
            hidden = layer(hidden, real)
        return functional.normalize((hidden.view(*ids.shape, -1) * real[..., None]).sum(1))

    def scores(self, row: Row, vectors: dict[str, Tensor], conditions: Tensor) -> Tensor:
        """Each condition's log-odds at the row: a soft maximum over the moment's parts."""
        cosines = torch.stack([vectors[text] for _, text in row.parts]) @ conditions.T
        levels = self.levels[[PARTS.index(part) for part, _ in row.parts]]
        return (SHARPNESS * (cosines - levels[:, None])).logsumexp(0)


def batches(rows: list[Row], seed: int) -> list[list[Row]]:
    """A batch is a conversation, or some single moments from one file."""
    shuffle = random.Random(seed).shuffle
    conversations, singles = defaultdict(list), defaultdict(list)
    for row in rows:
        if row.store:
            conversations[row.episode].append(row)
        else:
            singles[row.episode.split("/")[0]].append(row)
    found = list(conversations.values())
    for group in singles.values():
        shuffle(group)
        found += [
            group[at : at + SINGLES_IN_BATCH] for at in range(0, len(group), SINGLES_IN_BATCH)
        ]
    shuffle(found)
    return found


def score_batch(model: Embedder, batch: list[Row]) -> tuple[list[str], list[Tensor]]:
    """The batch's conditions, and their scores at each row."""
    named = (row.holds + row.fails + row.store + list(row.sent) for row in batch)
    conditions = sorted({text for texts in named for text in texts})
    vectors = model(conditions + [text for row in batch for _, text in row.parts])
    matrix = torch.stack([vectors[text] for text in conditions])
    return conditions, [model.scores(row, vectors, matrix) for row in batch]


def find_lookalikes(base: Path, rows: list[Row]) -> dict[int, list[str]]:
    """For each row of a conversation, its other conditions as the tuned embedder ranks them."""
    model, found = Embedder(base / "embedder"), {}
    load_adapter(model, load_file(ADAPTER))
    for batch in batches([row for row in rows if row.store], 0):
        with torch.no_grad():
            conditions, scores = score_batch(model, batch)
        for row, own in zip(batch, scores, strict=True):
            ranked = [conditions[n] for n in own.argsort(descending=True)]
            found[row.number] = [text for text in ranked if text in row.store]
    return found


def batch_loss(model: Embedder, batch: list[Row]) -> Tensor:
    conditions, all_scores = score_batch(model, batch)
    losses = []
    for row, scores in zip(batch, all_scores, strict=True):
        holds = row.holds + row.sent_that(hold=True)
        # Another single moment's conditions are unlabelled here, but few of them hold.
        false = set(row.fails + row.store + list(row.sent) if row.store else conditions)
        negatives = [n for n, text in enumerate(conditions) if text in false and text not in holds]
        rival = scores[negatives].logsumexp(0)
        due = scores[[conditions.index(text) for text in holds]]
        ranking = functional.softplus(rival - due).sum()
        silence = functional.softplus(rival) + functional.softplus(-due).sum()
        losses.append(ranking + 0.5 * silence)
    return torch.stack(losses).mean()


def train_embedder(base: Path, rows: list[Row], work: Path, go_on: bool) -> None:
    torch.manual_seed(0)
    model = Embedder(base / "embedder")
    if go_on:
        load_adapter(model, load_file(ADAPTER))
    plan = [batch for epoch in range(EPOCHS) for batch in batches(rows, epoch)]
    optimizer = torch.optim.AdamW(model.parameters(), RATE, (0.9, 0.98), weight_decay=0.0)
    fit(model, optimizer, lambda n: batch_loss(model, plan[n]), len(plan), work / "embedder.pt")
    save_file(adapter_tensors(model), ADAPTER)
