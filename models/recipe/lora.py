"""A frozen linear layer with a low-rank adapter.

The frozen product runs in int8, forward and backward, which doubles a CPU's training speed.
It rotates and rounds as oncue does, so the adapter also learns to live with that noise.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn

BLOCK = 64
ZERO_POINT = 64
WORKING = torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
"""The type of what passes into and out of a layer. Parameters and residuals stay float32."""


def hadamard() -> Tensor:
    matrix = torch.ones(1, 1)
    while len(matrix) < BLOCK:
        matrix = torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]), matrix)
    return matrix / math.sqrt(BLOCK)


HADAMARD = hadamard()


def rotate(rows: Tensor) -> Tensor:
    """Spread each row's outliers over their block. Dot products stay the same."""
    return (rows.reshape(-1, BLOCK) @ HADAMARD.to(rows.dtype)).view(rows.shape)


@torch.compile(dynamic=True)
def round_rows(rows: Tensor) -> tuple[Tensor, Tensor]:
    """To seven bits, because AVX2 saturates on eight."""
    scales = rows.float().abs().amax(1, keepdim=True).clamp_min(1e-30) / 62.5
    return (rows.float() * (1 / scales) + (ZERO_POINT + 0.5)).to(torch.uint8), scales.to(WORKING)


class Int8Matrix:
    """Multiplies rows by the transpose of a fixed matrix."""

    def __init__(self, weight: Tensor) -> None:
        rotated = rotate(weight)
        self.scales = rotated.abs().amax(1).clamp_min(1e-12) / 127
        rounded = (rotated / self.scales[:, None]).round().to(torch.int8)
        self.packed = torch.ops.onednn.qlinear_prepack(rounded, [512, weight.shape[1]])
        self.zeros = torch.zeros(len(weight), dtype=torch.long)

    def __call__(self, rows: Tensor) -> Tensor:
        rounded, scales = round_rows(rotate(rows))
        product: Tensor = torch.ops.onednn.qlinear_pointwise(
            rounded, 1.0, ZERO_POINT, self.packed, self.scales, self.zeros,
            None, 1.0, 0, WORKING, "none", [], "",
        )  # fmt: skip
        return product.mul_(scales)


class AdaptedProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, down: Tensor, up: Tensor, layer: "Adapted") -> Tensor:
        narrow = rows @ down.T
        ctx.save_for_backward(rows, narrow, down, up)
        ctx.layer = layer
        return layer.matrix(rows).addmm_(narrow, up.T, alpha=layer.gain)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, Tensor, Tensor, None]:
        rows, narrow, down, up = ctx.saved_tensors
        grad, gain = grads[0].contiguous(), ctx.layer.gain
        grad_narrow = (grad @ up) * gain
        grad_rows = None
        if ctx.needs_input_grad[0]:
            grad_rows = ctx.layer.transposed(grad).addmm_(grad_narrow, down)
        return grad_rows, grad_narrow.T @ rows, (narrow.T @ grad).T * gain, None


class Adapted(nn.Module):
    """With rank 0 the layer is only frozen, and no gradient passes through it."""

    def __init__(self, weights: list[Tensor], rank: int, gain: float) -> None:
        super().__init__()
        weight = torch.cat(weights).float()
        self.matrix = Int8Matrix(weight)
        self.rank, self.gain = rank, gain
        if rank:
            outputs, inputs = weight.shape
            self.transposed = Int8Matrix(weight.T.contiguous())
            self.down = nn.Parameter((torch.rand(rank, inputs) * 2 - 1) / math.sqrt(inputs))
            self.up = nn.Parameter(torch.zeros(outputs, rank))

    def forward(self, rows: Tensor) -> Tensor:
        if not self.rank:
            return self.matrix(rows.to(WORKING))
        inputs = (tensor.to(WORKING) for tensor in (rows, self.down, self.up))
        product: Tensor = AdaptedProduct.apply(*inputs, self)
        return product


def adapter_tensors(model: nn.Module) -> dict[str, Tensor]:
    """`NAME.up @ NAME.down` is what oncue adds to the base weight NAME."""
    tensors = {}
    for name, layer in model.named_modules():
        if isinstance(layer, Adapted) and layer.rank:
            tensors[f"{name}.down"] = layer.down.detach().half()
            tensors[f"{name}.up"] = (layer.up.detach() * layer.gain).half()
    return tensors


def load_adapter(model: nn.Module, tensors: dict[str, Tensor]) -> None:
    for name, layer in model.named_modules():
        if isinstance(layer, Adapted) and layer.rank:
            layer.down.data = tensors[f"{name}.down"].float()
            layer.up.data = tensors[f"{name}.up"].float() / layer.gain
