"""Tunes the first layers of SmolLM2-360M-Instruct to say whether a condition holds at a moment."""

import random
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional

from data import MODELS, Row
from embedder import find_lookalikes
from loop import fit
from lora import WORKING, Adapted, adapter_tensors, load_adapter

LAYERS, HEADS, KV_HEADS, HEAD_WIDTH, WIDTH, THETA = 22, 15, 5, 64, 960, 100_000.0
FIRST_TUNED_LAYER = 6
EXITS = {12: 0.3, 16: 0.3, 22: 1.0}
"""The depths that have a head, and each one's share of the loss."""
RANK, RATE, HEAD_RATE = 8, 6e-4, 1e-4
MOMENTS_IN_BATCH, MOMENTS_IN_PROBE, BRANCH_TOKENS = 4, 90, 90
START_TOKEN, LENGTH_STEP = 1, 32
ADAPTER = MODELS / "adapters/judge.safetensors"


@dataclass(frozen=True)
class Tree:
    """A moment's tokens followed by a branch for each condition."""

    ids: list[int]
    positions: list[int]
    branch_of: list[int]
    """0 in the prefix, and the branch's number after it."""
    labels: list[float]

    def mask(self) -> Tensor:
        branch = torch.tensor(self.branch_of)
        return ((branch[None] == 0) | (branch[None] == branch[:, None])).tril()


def grow_tree(row: Row, lookalikes: list[str], tokenizer: Tokenizer) -> Tree:
    """What holds, the near misses written for the row, and what the embedder would send."""

    def encode(text: str) -> list[int]:
        return list(tokenizer.encode(text, add_special_tokens=False).ids)

    chance = random.Random(row.number)
    holds = chance.sample(row.holds, min(len(row.holds), 3)) + row.sent_that(hold=True)[:2]
    sent = row.sent_that(hold=False)
    negatives = lookalikes[:1] + sent[:2] + row.fails[:2] + lookalikes[1:3] + sent[2:] + row.fails
    negatives = [text for text in dict.fromkeys(negatives) if not row.sent.get(text)]
    ids = [START_TOKEN, *encode(row.prefix["request"]), *encode(row.prefix["event"])]
    trunk = len(ids)
    tree = Tree(ids, list(range(trunk)), [0] * trunk, [])
    for number, text in enumerate(holds + negatives, 1):
        if number > len(holds) + 1 and len(tree.ids) - trunk > BRANCH_TOKENS:
            break
        branch = encode(f" {text}") + encode("?")
        tree.ids.extend(branch)
        tree.positions.extend(range(trunk, trunk + len(branch)))
        tree.branch_of.extend([number] * len(branch))
        tree.labels.append(float(text in holds))
    return tree


def rms_norm(rows: Tensor) -> Tensor:
    return rows * (rows.square().mean(1, keepdim=True) + 1e-5).rsqrt()


@torch.compile(dynamic=True)
def normalized(rows: Tensor, weight: Tensor) -> Tensor:
    return (rms_norm(rows) * weight).to(WORKING)


@torch.compile(dynamic=True)
def swiglu(rows: Tensor) -> Tensor:
    gate, value = rows.chunk(2, 1)
    return functional.silu(gate) * value


@torch.compile(dynamic=True)
def turn(heads: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    turned, value = heads.split([HEADS + KV_HEADS, KV_HEADS], 1)
    low, high = turned.chunk(2, 2)
    turned = torch.cat([low * cos - high * sin, high * cos + low * sin], 2)
    return torch.cat([turned, value.float()], 1)


def attend(heads: Tensor, mask: Tensor) -> Tensor:
    query, key, value = heads.transpose(0, 1)[None].split([HEADS, KV_HEADS, KV_HEADS], 1)
    mixed = functional.scaled_dot_product_attention(query, key, value, mask, enable_gqa=True)
    return mixed[0].transpose(0, 1).reshape(-1, WIDTH)


class Layer(nn.Module):
    def __init__(self, base: dict[str, Tensor], number: int) -> None:
        super().__init__()

        def weight(name: str) -> Tensor:
            return base[f"model.layers.{number}.{name}.weight"].float()

        def linear(*names: str) -> Adapted:
            rank = RANK if number >= FIRST_TUNED_LAYER else 0
            return Adapted([weight(name) for name in names], rank, 2.0)

        self.norms = weight("input_layernorm"), weight("post_attention_layernorm")
        self.qkv = linear("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj")
        self.out = linear("self_attn.o_proj")
        self.up = linear("mlp.gate_proj", "mlp.up_proj")
        self.down = linear("mlp.down_proj")

    def forward(self, hidden: Tensor, cos: Tensor, sin: Tensor, masks: list[Tensor]) -> Tensor:
        heads = self.qkv(normalized(hidden, self.norms[0])).view(len(hidden), -1, HEAD_WIDTH)
        trees = turn(heads, cos, sin).split([len(mask) for mask in masks])
        mixed = [attend(tree, mask) for tree, mask in zip(trees, masks, strict=True)]
        hidden = hidden + self.out(torch.cat(mixed))
        change: Tensor = self.down(swiglu(self.up(normalized(hidden, self.norms[1]))))
        return hidden + change


class Judge(nn.Module):
    mean: Tensor
    spread: Tensor

    def __init__(self, folder: Path) -> None:
        super().__init__()
        base = load_file(folder / "model.safetensors")
        self.words = base["model.embed_tokens.weight"].clone()
        self.layers = nn.ModuleList(Layer(base, number) for number in range(LAYERS))
        self.head = nn.Parameter(torch.zeros(len(EXITS), 2 * WIDTH))
        self.bias = nn.Parameter(torch.zeros(len(EXITS)))
        self.register_buffer("mean", torch.zeros(len(EXITS), 2 * WIDTH))
        self.register_buffer("spread", torch.ones(len(EXITS), 2 * WIDTH))

    def forward(self, trees: list[Tree]) -> Tensor:
        """For each branch and exit: the branch's last hidden state, and its mean one."""
        speeds = THETA ** (-torch.arange(0, HEAD_WIDTH, 2) / HEAD_WIDTH)
        # Each new length makes oneDNN compile its kernels anew, so a tree of no branches pads it.
        padding = [0] * (LENGTH_STEP - sum(len(tree.ids) for tree in trees) % LENGTH_STEP)
        trees = [*trees, Tree(padding, padding, padding, [])]
        ids = [token for tree in trees for token in tree.ids]
        positions = torch.tensor([at for tree in trees for at in tree.positions])
        angles = positions[:, None, None] * speeds
        cos, sin = angles.cos(), angles.sin()
        branches = [functional.one_hot(torch.tensor(tree.branch_of))[:, 1:].T for tree in trees]
        member = torch.block_diag(*branches).float()
        last = (member * torch.arange(len(ids))).argmax(1)
        hidden, masks, states = self.words[ids].float(), [tree.mask() for tree in trees], []
        for depth, layer in enumerate(self.layers, 1):
            hidden = layer(hidden, cos, sin, masks)
            if depth in EXITS:
                normal = rms_norm(hidden)
                states.append(torch.cat([normal[last], member @ normal / member.sum(1, True)], 1))
        return torch.stack(states, 1)

    def loss(self, states: Tensor, labels: list[float]) -> Tensor:
        logits = ((states - self.mean) / self.spread * self.head).sum(2) + self.bias
        targets = torch.tensor(labels)[:, None].expand_as(logits)
        losses = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
        return losses.sum(0) @ torch.tensor(list(EXITS.values()))

    def standardize(self, trees: list[Tree]) -> Tensor:
        with torch.no_grad():
            states = torch.cat([self(trees[n : n + 4]) for n in range(0, len(trees), 4)])
        self.mean, self.spread = states.mean(0), states.std(0) + 1e-3
        return states

    def start_from_adapter(self, tensors: dict[str, Tensor], trees: list[Tree]) -> None:
        load_adapter(self, tensors)
        self.standardize(trees)
        weights = torch.stack([tensors[f"heads.{depth}.weight"] for depth in EXITS])
        biases = torch.cat([tensors[f"heads.{depth}.bias"] for depth in EXITS])
        self.head.data = weights * self.spread
        self.bias.data = biases + (weights * self.mean).sum(1)

    def start_from_probe(self, trees: list[Tree]) -> None:
        """Fit the heads to the untuned model, so that the first gradients mean something."""
        states = self.standardize(trees)
        labels = [label for tree in trees for label in tree.labels]
        optimizer = torch.optim.Adam([self.head, self.bias], 5e-4)
        for _ in range(200):
            (self.loss(states, labels) / len(labels) + 0.5 * self.head.square().sum()).backward()
            optimizer.step()
            optimizer.zero_grad()

    def head_tensors(self) -> dict[str, Tensor]:
        weights = self.head.detach() / self.spread
        biases = self.bias.detach() - (weights * self.mean).sum(1)
        tensors = {}
        for n, depth in enumerate(EXITS):
            tensors[f"heads.{depth}.weight"] = weights[n].clone()
            tensors[f"heads.{depth}.bias"] = biases[n : n + 1].clone()
        return tensors


def train_judge(base: Path, rows: list[Row], work: Path, share: slice, go_on: bool) -> None:
    """`share` picks from a fixed shuffle of the rows, which starts over at its end."""
    torch.manual_seed(0)
    model = Judge(base / "judge")
    tokenizer = Tokenizer.from_file(str(base / "judge/tokenizer.json"))
    order = (2 * random.Random(0).sample(rows, len(rows)))[share]
    lookalikes = find_lookalikes(base, order)
    trees = [grow_tree(row, lookalikes.get(row.number, []), tokenizer) for row in order]
    checkpoint = work / "judge.pt"
    if go_on and not checkpoint.exists():
        model.start_from_adapter(load_file(ADAPTER), trees[-MOMENTS_IN_PROBE:])
    elif not checkpoint.exists():
        model.start_from_probe(trees[-MOMENTS_IN_PROBE:])

    def loss_at(step: int) -> Tensor:
        batch = trees[step * MOMENTS_IN_BATCH :][:MOMENTS_IN_BATCH]
        labels = [label for tree in batch for label in tree.labels]
        return model.loss(model(batch), labels) / len(labels)

    heads = {"params": [model.head, model.bias], "lr": HEAD_RATE}
    groups: list[dict[str, Any]] = [{"params": list(model.layers.parameters())}, heads]
    optimizer = torch.optim.AdamW(groups, RATE, (0.9, 0.98), weight_decay=0.0)
    fit(model, optimizer, loss_at, len(trees) // MOMENTS_IN_BATCH, checkpoint)
    save_file(adapter_tensors(model) | model.head_tensors(), ADAPTER)
