"""A frozen linear layer with a low-rank adapter.

On a CPU the frozen product runs in int8, forward and backward, which is faster than float32. It
rotates and rounds as oncue does, so the adapter also learns to live with that noise. On a GPU the
product runs in bfloat16.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn

BLOCK = 64
ZERO_POINT = 64


def hadamard() -> Tensor:
    matrix = torch.ones(1, 1)
    while len(matrix) < BLOCK:
        matrix = torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]), matrix)
    return matrix / math.sqrt(BLOCK)


HADAMARD = hadamard()


def rotate(rows: Tensor) -> Tensor:
    """Spread each row's outliers over their block. Dot products stay the same."""
    return (rows.reshape(-1, BLOCK) @ HADAMARD).view(rows.shape)


class Int8Matrix:
    """Multiplies rows by the transpose of a fixed matrix, on an x86-64 CPU."""

    def __init__(self, weight: Tensor) -> None:
        rotated = rotate(weight.contiguous())
        self.scales = rotated.abs().amax(1).clamp_min(1e-12) / 127
        rounded = (rotated / self.scales[:, None]).round().to(torch.int8)
        self.packed = torch.ops.onednn.qlinear_prepack(rounded, [512, weight.shape[1]])
        self.zeros = torch.zeros(len(weight), dtype=torch.long)

    def __call__(self, rows: Tensor) -> Tensor:
        rotated = rotate(rows)
        # Rows are rounded to seven bits, because AVX2 saturates on eight.
        scales = rotated.abs().amax(1, keepdim=True).clamp_min(1e-30) / 62.5
        rounded = rotated.div_(scales).add_(ZERO_POINT + 0.5).to(torch.uint8)
        product: Tensor = torch.ops.onednn.qlinear_pointwise(
            rounded, 1.0, ZERO_POINT, self.packed, self.scales, self.zeros,
            None, 1.0, 0, torch.float32, "none", [], "",
        )  # fmt: skip
        return product.mul_(scales)


class HalfMatrix:
    """Multiplies rows by the transpose of a fixed matrix, on any device."""

    def __init__(self, weight: Tensor) -> None:
        self.weight = weight.bfloat16()

    def __call__(self, rows: Tensor) -> Tensor:
        return (rows.bfloat16() @ self.weight.T).float()


def frozen(weight: Tensor) -> Int8Matrix | HalfMatrix:
    return Int8Matrix(weight) if weight.is_cpu else HalfMatrix(weight)


class AdaptedProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, down: Tensor, up: Tensor, layer: "Adapted") -> Tensor:
        narrow = rows @ down.T
        ctx.save_for_backward(rows, narrow, down, up)
        ctx.layer = layer
        return layer.matrix(rows).addmm_(narrow, up.T)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, Tensor, Tensor, None]:
        rows, narrow, down, up = ctx.saved_tensors
        grad = grads[0].contiguous()
        grad_narrow = grad @ up
        grad_rows = None
        if ctx.needs_input_grad[0]:
            grad_rows = ctx.layer.transposed(grad).addmm_(grad_narrow, down)
        return grad_rows, grad_narrow.T @ rows, grad.T @ narrow, None


class Adapted(nn.Module):
    """The stacked weights plus `up @ down`, which is what oncue adds to them."""

    def __init__(self, weights: list[Tensor], down: Tensor, up: Tensor, is_trained: bool) -> None:
        super().__init__()
        weight = torch.cat(weights).float()
        self.matrix = frozen(weight)
        if is_trained:
            self.transposed = frozen(weight.T)
        self.down = nn.Parameter(down.float(), requires_grad=is_trained)
        self.up = nn.Parameter(up.float(), requires_grad=is_trained)

    def forward(self, rows: Tensor) -> Tensor:
        product: Tensor = AdaptedProduct.apply(rows, self.down, self.up, self)
        return product


def adapted(
    name: str, weights: list[Tensor], adapter: dict[str, Tensor], is_trained: bool = True
) -> Adapted:
    """The layer that the adapter has under this name."""
    return Adapted(weights, adapter[f"{name}.down"], adapter[f"{name}.up"], is_trained)


def adapter_tensors(model: nn.Module) -> dict[str, Tensor]:
    tensors = {}
    for name, layer in model.named_modules():
        if isinstance(layer, Adapted):
            tensors[f"{name}.down"] = layer.down.detach().half().cpu()
            tensors[f"{name}.up"] = layer.up.detach().half().cpu()
    return tensors
