"""Sums up measurements, and prints them."""

import json
import statistics
import time
from collections.abc import Sequence


def report(measure: str, **figures: object) -> None:
    """Prints one result as a line of JSON."""
    print(json.dumps({"measure": measure, **figures}), flush=True)


def median(values: Sequence[float]) -> float:
    return round(statistics.median(values), 2)


def percentile(values: Sequence[float], percent: int) -> float:
    return sorted(values)[len(values) * percent // 100]


def milliseconds_since(started: float) -> float:
    """`started` is a reading of `time.perf_counter`."""
    return 1000 * (time.perf_counter() - started)


def megabytes(kibibytes: int) -> float:
    return kibibytes * 1024 / 1e6
