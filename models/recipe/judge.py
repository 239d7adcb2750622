"""Tunes the first layers of a SmolLM2 model to say whether a condition holds at a moment."""

import random
from dataclasses import dataclass, field
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional

from data import MANIFEST, Json, adapter_path
from loop import fit
from lora import Adapted, adapted, adapter_tensors
from rows import Row

RATE = 2e-4
EARLY_HEAD_SHARE = 0.3
"""The loss of each early head counts this much, beside that of the last."""
MOMENTS_IN_BATCH = 4
MOST_HOLDING, BRANCH_TOKENS = 2, 80
START_TOKEN = 1
LENGTH_STEP = 32
"""Each new length makes oneDNN compile its kernels anew, so batches are padded to multiples."""


@dataclass
class Tree:
    """A moment's tokens, followed by a branch for each condition."""

    ids: list[int]
    positions: list[int]
    branch_of: list[int]
    """For each token: 0 in the moment, and after it the number of its branch."""
    labels: list[float] = field(default_factory=list)

    def mask(self) -> Tensor:
        branch = torch.tensor(self.branch_of)
        return ((branch[None] == 0) | (branch[None] == branch[:, None])).tril()


def grow_tree(row: Row, tokenizer: Tokenizer) -> Tree:
    """The branches are some of what holds, and then the hardest negatives that fit."""

    def encode(text: str) -> list[int]:
        return list(tokenizer.encode(text, add_special_tokens=False).ids)

    holds = row.holds[:MOST_HOLDING] + [cues[0] for cues in row.cues[:MOST_HOLDING]]
    ids = [START_TOKEN, *encode(row.prefix.request), *encode(row.prefix.event)]
    start = len(ids)
    tree = Tree(ids, list(range(start)), [0] * start)
    for number, text in enumerate(holds + row.negatives, 1):
        if number > len(holds) + 2 and len(tree.ids) - start > BRANCH_TOKENS:
            break
        branch = encode(f" {text}") + encode("?")
        tree.ids.extend(branch)
        tree.positions.extend(range(start, start + len(branch)))
        tree.branch_of.extend([number] * len(branch))
        tree.labels.append(float(text in holds))
    return tree


def rms_norm(rows: Tensor) -> Tensor:
    return rows * (rows.square().mean(1, keepdim=True) + 1e-5).rsqrt()


class Layer(nn.Module):
    def __init__(
        self,
        shape: Json,
        base: dict[str, Tensor],
        adapter: dict[str, Tensor],
        number: int,
        is_trained: bool,
    ) -> None:
        super().__init__()

        def weight(name: str) -> Tensor:
            return base[f"model.layers.{number}.{name}.weight"].float()

        def linear(name: str, *sources: str) -> Adapted:
            weights = [weight(source) for source in sources]
            return adapted(f"layers.{number}.{name}", weights, adapter, is_trained)

        self.head_width = shape["head_width"]
        self.heads = shape["width"] // self.head_width
        self.key_heads = shape["key_width"] // self.head_width
        self.attention_norm = weight("input_layernorm")
        self.mlp_norm = weight("post_attention_layernorm")
        self.qkv = linear("qkv", "self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj")
        self.out = linear("out", "self_attn.o_proj")
        self.up = linear("up", "mlp.gate_proj", "mlp.up_proj")
        self.down = linear("down", "mlp.down_proj")

    def forward(self, hidden: Tensor, angles: Tensor, masks: list[Tensor]) -> Tensor:
        heads = self.qkv(rms_norm(hidden) * self.attention_norm)
        heads = self.rotate(heads.view(len(hidden), -1, self.head_width), angles)
        trees = heads.split([len(mask) for mask in masks])
        mixed = [self.attend(tree, mask) for tree, mask in zip(trees, masks, strict=True)]
        hidden = hidden + self.out(torch.cat(mixed))

        gate, value = self.up(rms_norm(hidden) * self.mlp_norm).chunk(2, 1)
        change: Tensor = self.down(functional.silu(gate) * value)
        return hidden + change

    def rotate(self, heads: Tensor, angles: Tensor) -> Tensor:
        """Apply the rotary embedding to the queries and keys, and leave the values alone."""
        rotated, values = heads.split([self.heads + self.key_heads, self.key_heads], 1)
        low, high = rotated.chunk(2, 2)
        cos, sin = angles.cos(), angles.sin()
        rotated = torch.cat([low * cos - high * sin, high * cos + low * sin], 2)
        return torch.cat([rotated, values], 1)

    def attend(self, heads: Tensor, mask: Tensor) -> Tensor:
        sizes = [self.heads, self.key_heads, self.key_heads]
        query, key, value = heads.transpose(0, 1)[None].split(sizes, 1)
        mixed = functional.scaled_dot_product_attention(query, key, value, mask, enable_gqa=True)
        return mixed[0].transpose(0, 1).flatten(1)


class Judge(nn.Module):
    """The heads stay as they are, and the layers under them learn."""

    def __init__(self, name: str, folder: Path, first_trained_layer: int) -> None:
        super().__init__()
        device = str(torch.get_default_device())
        base = load_file(folder / "model.safetensors", device)
        self.adapter = load_file(adapter_path(name), device)
        self.shape: Json = MANIFEST[name]["shape"]["judge"]
        self.token_embeddings = base["model.embed_tokens.weight"].clone()
        self.layers = nn.ModuleList(
            Layer(self.shape, base, self.adapter, number, number >= first_trained_layer)
            for number in range(self.shape["layers"])
        )

    def forward(self, trees: list[Tree]) -> Tensor:
        """Each head's logit for each branch, from the branch's last and mean hidden state."""
        padding = [0] * (LENGTH_STEP - sum(len(tree.ids) for tree in trees) % LENGTH_STEP)
        trees = [*trees, Tree(padding, padding, padding)]
        ids = [token for tree in trees for token in tree.ids]
        positions = torch.tensor([position for tree in trees for position in tree.positions])
        head_width = self.shape["head_width"]
        speeds = self.shape["rope_theta"] ** (-torch.arange(0, head_width, 2) / head_width)
        angles = positions[:, None, None] * speeds

        branches = [functional.one_hot(torch.tensor(tree.branch_of))[:, 1:].T for tree in trees]
        membership = torch.block_diag(*branches).float()
        last_tokens = (membership * torch.arange(len(ids))).argmax(1)
        masks = [tree.mask() for tree in trees]

        hidden = self.token_embeddings[ids].float()
        logits = []
        for depth, layer in enumerate(self.layers, 1):
            hidden = layer(hidden, angles, masks)
            if f"heads.{depth}.weight" in self.adapter:
                normal = rms_norm(hidden)
                means = membership @ normal / membership.sum(1, True)
                states = torch.cat([normal[last_tokens], means], 1)
                weight, bias = (
                    self.adapter[f"heads.{depth}.{kind}"] for kind in ("weight", "bias")
                )
                logits.append(states @ weight.float() + bias.float())
        return torch.stack(logits, 1)

    def loss(self, trees: list[Tree]) -> Tensor:
        logits = self(trees)
        labels = torch.tensor([label for tree in trees for label in tree.labels])
        losses = functional.binary_cross_entropy_with_logits(
            logits, labels[:, None].expand_as(logits), reduction="none"
        ).mean(0)
        return losses[-1] + EARLY_HEAD_SHARE * losses[:-1].sum()


def choose_rows(real: list[Row], invented: list[Row], count: int) -> list[Row]:
    """Half are real moments of the new forms, and the others real and invented ones of the old."""
    chance = random.Random(0)

    def some(rows: list[Row], share: float) -> list[Row]:
        # Most moments have nothing due, and teach less.
        rows = [row for row in rows if row.negatives and (row.holds or chance.random() < 0.15)]
        return chance.sample(rows, min(len(rows), round(share * count)))

    chosen = some([row for row in real if row.is_new_form], 0.5)
    chosen += some([row for row in real if not row.is_new_form], 0.35)
    chosen += some(invented, 1 - len(chosen) / count)
    return chance.sample(chosen, len(chosen))


def train_judge(
    name: str, base: Path, rows: list[Row], first_trained_layer: int, work: Path
) -> None:
    model = Judge(name, base / name, first_trained_layer)
    tokenizer = Tokenizer.from_file(str(base / name / "tokenizer.json"))
    trees = [grow_tree(row, tokenizer) for row in rows]

    def loss_at(step: int) -> Tensor:
        return model.loss(trees[step * MOMENTS_IN_BATCH :][:MOMENTS_IN_BATCH])

    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(trained, RATE, (0.9, 0.98), weight_decay=0.0)
    fit(model, optimizer, loss_at, len(trees) // MOMENTS_IN_BATCH, work / f"{name}.pt")
    heads = {key: tensor.cpu().clone() for key, tensor in model.adapter.items() if "heads." in key}
    save_file(adapter_tensors(model) | heads, adapter_path(name))
