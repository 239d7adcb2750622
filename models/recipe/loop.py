"""The training loop that both models share. It resumes from its last checkpoint."""

import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn

WARMUP_STEPS = 15
CHECKPOINT_EVERY = 10
DECAY_SHARE = 0.6


def fit(
    model: nn.Module,
    optimizer: torch.optim.Optimizer,
    loss_at: Callable[[int], Tensor],
    steps: int,
    checkpoint: Path,
) -> None:
    rates = [group["lr"] for group in optimizer.param_groups]
    first = 0
    if checkpoint.exists():
        saved = torch.load(checkpoint)
        model.load_state_dict(saved["model"])
        optimizer.load_state_dict(saved["optimizer"])
        first = saved["step"]
    losses, started = [], time.monotonic()
    for step in range(first, steps):
        pace = min((step + 1) / WARMUP_STEPS, 1, (steps - step) / (DECAY_SHARE * steps))
        for group, rate in zip(optimizer.param_groups, rates, strict=True):
            group["lr"] = rate * pace
        loss = loss_at(step)
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
        if (step + 1) % CHECKPOINT_EVERY == 0 or step + 1 == steps:
            state = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
            torch.save(state | {"step": step + 1}, checkpoint.with_suffix(".part"))
            checkpoint.with_suffix(".part").replace(checkpoint)
            mean, seconds = sum(losses) / len(losses), time.monotonic() - started
            print(
                f"{checkpoint.stem} {step + 1}/{steps} loss {mean:.3f} {seconds:.0f}s", flush=True
            )
            losses.clear()
