"""Fits the map of embeddings that brings a guard near the calls that break it.

The map starts by whitening real calls, so that what all of them share counts for little. It then
learns to lift each breaking call over the nearest few of the real calls.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from guard_data import Floats

WHITENING_FLOOR = 3.0
"""Each direction's variance is raised by so many times the mean, so that noise is not blown up."""
STEPS, RATE, DECAY, SHARPNESS = 80, 2e-3, 0.06, 15.0
REAL_IN_BATCH = 800
RIVAL_SHARES = torch.linspace(0.003, 0.03, 40)
"""A breaking call should outrank all but these shares of the real calls."""


@dataclass(frozen=True)
class Map:
    matrix: Floats
    call_bias: Floats
    guard_bias: Floats

    def cosines(self, calls: Floats, guards: Floats) -> Floats:
        mapped_calls = unit(calls @ self.matrix.T + self.call_bias)
        mapped_guards = unit(guards @ self.matrix.T + self.guard_bias)
        return mapped_calls @ mapped_guards.T


def unit(rows: Floats) -> Floats:
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def whitening(real: Floats) -> Floats:
    variances, directions = np.linalg.eigh(np.cov(real.T))
    scales = (variances + WHITENING_FLOOR * variances.mean()) ** -0.5
    matrix = (directions * scales) @ directions.T
    return (matrix / matrix.diagonal().mean()).astype(np.float32)


def fit_map(guards: Floats, breaking: Floats, real: Floats) -> Map:
    """Each row of `breaking` is a call that breaks the guard in the same row of `guards`."""
    torch.manual_seed(0)
    start = torch.tensor(whitening(real))
    centre = -start @ torch.tensor(real.mean(0))
    change = torch.zeros_like(start, requires_grad=True)
    call_bias, guard_bias = centre.clone().requires_grad_(), centre.clone().requires_grad_()
    optimizer = torch.optim.Adam([change, call_bias, guard_bias], RATE)

    def mapped(rows: Floats, bias: Tensor) -> Tensor:
        return functional.normalize(torch.tensor(rows) @ (start + change).T + bias)

    distinct_guards, guard_of = np.unique(guards, axis=0, return_inverse=True)
    for _ in range(STEPS):
        of_guards = mapped(distinct_guards, guard_bias)
        of_breaking = mapped(breaking, call_bias)
        of_real = mapped(real[torch.randint(len(real), [REAL_IN_BATCH])], call_bias)
        own = (of_breaking * of_guards[guard_of]).sum(1)
        some_guards = of_guards[torch.randint(len(of_guards), [200])]

        rivals = (of_real @ some_guards.T).flatten()
        ranks = (RIVAL_SHARES * len(rivals)).long()
        levels = rivals.topk(int(ranks.max()) + 1).values[ranks]
        loss = functional.softplus(SHARPNESS * (levels[None] - own[:, None])).mean()
        (loss + DECAY * change.square().sum()).backward()
        optimizer.step()
        optimizer.zero_grad()

    return Map(*(one.detach().numpy() for one in (start + change, call_bias, guard_bias)))
