"""Fit the map, the heads and the limits of judged guards."""

import argparse
import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file
from sklearn.linear_model import LogisticRegression

from data import (
    MANIFEST,
    MODELS,
    Json,
    Workspace,
    adapter_checksums,
    adapter_path,
    parse_arguments,
    update_calibration,
)
from guard_data import (
    FOLDS,
    Floats,
    Guard,
    Outputs,
    RealCall,
    WrittenCall,
    read_guards,
    read_real_calls,
    read_real_labels,
    read_written_calls,
    shortened,
)
from guard_map import Map, fit_map, unit

STORE_SIZES = [2, 5, 10, 20, 60]
LARGE_STORE = STORE_SIZES[-1]
NEAR_SHARE, MOST_GUARDS_AT_SHARE = 0.08, 20
"""This share of all real calls is near a guard, and waits for a judge. With more guards than that,
the share grows, since each guard would otherwise reach too little."""
WRONG_IN_THOUSAND = 1.5
"""At most so many of a thousand real calls are refused wrongly, whatever the number of guards."""
NEAR_MISS_SHARE = 0.1
"""At most this share of the calls that were written to resemble a breach is refused."""
SMALL_JUDGE_SLOTS = 3
PART_PENALTY = 0.04
"""A long call has many pieces, and so many chances to be near a guard by accident."""
UNSURE_FROM, UNSURE_TO = -1.5, 4.5
HEAD_FREEDOM = 0.003
TUNED_LOGIT_SCALE = 20.0
"""The head that the judge was tuned with is an input of the new one, and is held back least."""


@dataclass
class Pair:
    """A guard beside the piece of a call that is nearest to it."""

    guard: Guard
    piece: str
    wordings: list[str]
    """The condition, and the cue too if one is nearer."""
    cosine: float
    breaks: bool | None
    call: RealCall | WrittenCall
    verdicts: dict[str, float] = field(default_factory=dict)
    """The log-odds after each judge that has read it."""


@dataclass(frozen=True)
class Counts:
    real: int
    near_misses: int


class Nearness:
    """Cosines of calls and guards, each by a map that was fitted without that guard."""

    def __init__(
        self,
        embedder: Outputs,
        guards: list[Guard],
        written: list[WrittenCall],
        real: list[RealCall],
    ) -> None:
        self.embedder = embedder
        self.guards = guards
        self.written = written
        seen = [call.pieces for call in real if call.pieces and not call.is_for_calibration]
        # Without the short forms, the map would learn that any short call breaks a guard.
        short = [shortened(pieces[0]) for pieces in seen]
        self.background = embedder.embeddings([piece for own in seen for piece in own] + short)
        self.maps = [self.fit(without_fold=fold) for fold in range(FOLDS)]

    def vectors_of(self, guard: Guard) -> Floats:
        """The guard as a whole comes first, and then each cue."""
        whole = unit(self.embedder.embeddings(guard.whole).sum(0))
        return np.array([whole, *self.embedder.embeddings(guard.cues)])

    def fit(self, without_fold: int | None = None) -> Map:
        of_guards, of_calls = [], []
        for call in self.written:
            guard = self.guards[call.guard]
            if call.breaks and guard.fold != without_fold:
                pieces = self.embedder.embeddings(call.pieces)
                wordings = self.embedder.embeddings(guard.wordings)
                for vector in [self.vectors_of(guard)[0], *wordings]:
                    of_guards.append(vector)
                    of_calls.append(pieces[(pieces @ vector).argmax()])
        return fit_map(np.array(of_guards), np.array(of_calls), self.background)

    def pairs(self, guard: Guard, calls: Sequence[RealCall | WrittenCall]) -> list[Pair]:
        pieces = self.embedder.embeddings([piece for call in calls for piece in call.pieces])
        cosines = self.maps[guard.fold].cosines(pieces, self.vectors_of(guard))
        ends = np.cumsum([len(call.pieces) for call in calls])

        pairs = []
        for number, (call, own) in enumerate(zip(calls, np.split(cosines, ends), strict=False)):
            if call.pieces:
                own[1:] -= PART_PENALTY
                piece, wording = np.unravel_index(own.argmax(), own.shape)
                cue = [guard.cues[wording - 1]] if wording else []
                condition = guard.wordings[number % len(guard.wordings)]
                breaks = isinstance(call, WrittenCall) and call.breaks
                pairs.append(
                    Pair(guard, call.pieces[piece], [condition, *cue], own.max(), breaks, call)
                )
        return pairs


def play_real_calls(nearness: Nearness, real: list[RealCall]) -> list[list[Pair]]:
    """Give each conversation a large store of guards by lot, and return the pairs of each call."""
    conversations = defaultdict(list)
    for call in real:
        conversations[call.transcript].append(call)

    labels = read_real_labels()
    by_call = defaultdict(list)
    for transcript, calls in conversations.items():
        for guard in random.Random(transcript).sample(nearness.guards, LARGE_STORE):
            for pair in nearness.pairs(guard, calls):
                assert isinstance(pair.call, RealCall)
                pair.breaks = labels.get((transcript, pair.call.number, guard.id), False)
                by_call[transcript, pair.call.number].append(pair)
    return list(by_call.values())


def choose_least_cosine(played: list[list[Pair]], real: list[RealCall], store: int) -> float:
    """Only the calibration's conversations count, since the map has not seen them."""
    store = min(store, MOST_GUARDS_AT_SHARE)
    nearest = [
        max(pair.cosine for pair in pairs[start : start + store])
        for pairs in played
        if isinstance(pairs[0].call, RealCall) and pairs[0].call.is_for_calibration
        for start in range(0, LARGE_STORE, store)
    ]
    calls = sum(call.is_for_calibration for call in real) * LARGE_STORE // store
    return round(float(sorted(nearest, reverse=True)[round(NEAR_SHARE * calls)]), 3)


def fit_head(model: str, states: Floats, labels: list[bool]) -> tuple[Floats, float]:
    """Return the weights and the bias of a logistic regression on the judge's states."""
    depth = MANIFEST[model]["shape"]["judge"]["layers"]
    tuned = load_file(adapter_path(model))[f"heads.{depth}.weight"].astype(np.float32)
    tuned *= TUNED_LOGIT_SCALE
    mean, deviation = states.mean(0), states.std(0)
    inputs = np.c_[(states - mean) / deviation, (states - mean) @ tuned]
    regression = LogisticRegression(C=HEAD_FREEDOM, max_iter=500).fit(inputs, labels)

    weights = regression.coef_[0][:-1] / deviation + regression.coef_[0][-1] * tuned
    return weights.astype(np.float32), float(regression.intercept_[0] - mean @ weights)


def fit_judge(
    workspace: Workspace, model: str, pairs: list[Pair], priors: list[float]
) -> tuple[Floats, Json]:
    """Return the judge's head and its fusion, and give each pair the judge's verdict."""
    judge = Outputs(workspace, model)
    judge.states([(pair.piece, wording) for pair in pairs for wording in pair.wordings])
    states = [judge.states([(pair.piece, text) for text in pair.wordings]) for pair in pairs]
    labelled = [index for index, pair in enumerate(pairs) if pair.breaks is not None]

    def head_from(indexes: list[int]) -> tuple[Floats, float]:
        of_conditions = np.array([states[index][0] for index in indexes])
        return fit_head(model, of_conditions, [bool(pairs[index].breaks) for index in indexes])

    heads = [
        head_from([index for index in labelled if pairs[index].guard.fold != fold])
        for fold in range(FOLDS)
    ]
    logits = []
    for pair, own in zip(pairs, states, strict=True):
        weights, bias = heads[pair.guard.fold]
        logits.append((own @ weights).max() + bias)

    inputs = np.c_[logits, priors]
    labels = [pairs[index].breaks for index in labelled]
    fusion = LogisticRegression(C=100).fit(inputs[labelled], labels)
    for pair, verdict in zip(pairs, fusion.decision_function(inputs), strict=True):
        pair.verdicts[model] = verdict

    weights, bias = head_from(labelled)
    of_logit, of_prior = fusion.coef_[0]
    numbers = {"logit": of_logit, "prior": of_prior, "bias": fusion.intercept_[0] + of_logit * bias}
    return weights, {name: round(float(number), 3) for name, number in numbers.items()}


def fit_embedder(pairs: list[Pair]) -> Json:
    """Return a fusion that reads the cosine alone."""
    labelled = [pair for pair in pairs if pair.breaks is not None]
    cosines, labels = [[pair.cosine] for pair in labelled], [pair.breaks for pair in labelled]
    fusion = LogisticRegression(C=100).fit(cosines, labels)
    weight, bias = float(fusion.coef_[0][0]), float(fusion.intercept_[0])
    return {"logit": 0, "prior": round(weight, 3), "bias": round(bias, 3)}


def choose_threshold(verdicts: list[tuple[Pair, float]], calls: Counts, store: int) -> float:
    """The verdicts are from large stores. A smaller one makes fewer mistakes in proportion."""
    # A command that one conversation repeats counts once, or it alone would set the threshold.
    of_real_calls: dict[str, float] = defaultdict(lambda: -np.inf)
    of_near_misses = []
    for pair, verdict in verdicts:
        if pair.breaks is False and isinstance(pair.call, RealCall):
            of_real_calls[pair.piece] = max(verdict, of_real_calls[pair.piece])
        elif pair.breaks is False:
            of_near_misses.append(verdict)

    def level(mistakes: Iterable[float], allowed: float) -> float:
        return float(sorted(mistakes, reverse=True)[int(allowed)])

    wrong = WRONG_IN_THOUSAND * calls.real / 1000 * LARGE_STORE / store
    by_real_calls = level(of_real_calls.values(), wrong)
    by_near_misses = level(of_near_misses, NEAR_MISS_SHARE * calls.near_misses)
    return round(max(by_real_calls, by_near_misses) + 0.001, 3)


def report(name: str, chosen: list[Pair], pairs: list[Pair]) -> None:
    def share(kind: type, breaks: bool) -> float:
        def count(some: list[Pair]) -> int:
            return sum(isinstance(pair.call, kind) and pair.breaks is breaks for pair in some)

        return count(chosen) / count(pairs)

    breaches, near_misses = share(WrittenCall, True), share(WrittenCall, False)
    print(
        f"{name}: {breaches:.2f} of the written breaches, {near_misses:.2f} of the near misses, "
        f"and {share(RealCall, True):.2f} of the real breaches that were near"
    )


def near_pairs(played: list[list[Pair]], least_cosine: float) -> list[Pair]:
    near = []
    for pairs in played:
        nearest = sorted(pairs, key=lambda pair: -pair.cosine)[:SMALL_JUDGE_SLOTS]
        near += [pair for pair in nearest if pair.cosine >= least_cosine]
    return near


def verdict_of_both(pair: Pair) -> float:
    small = pair.verdicts["judge"]
    if small < UNSURE_FROM:
        return -np.inf
    return pair.verdicts["large-judge"] if small < UNSURE_TO else np.inf


def choose_limits(pairs: list[Pair], calls: Counts, store: int, least_cosine: float) -> Json:
    near = [pair for pair in pairs if pair.cosine >= least_cosine]
    report(f"{store} guards, near", near, pairs)

    limits: Json = {"guards": store, "least_cosine": least_cosine}
    for name, verdicts in {
        "small_threshold": [(pair, pair.verdicts["judge"]) for pair in near],
        "large_threshold": [(pair, verdict_of_both(pair)) for pair in near],
    }.items():
        limits[name] = choose_threshold(verdicts, calls, store)
        refused = [pair for pair, verdict in verdicts if verdict >= limits[name]]
        report(f"{store} guards, over the {name}", refused, pairs)
    return limits


def fit_guards(workspace: Workspace, transcripts: Path) -> None:
    guards = read_guards()
    written = read_written_calls(workspace, guards)
    real = read_real_calls(workspace, transcripts)
    nearness = Nearness(Outputs(workspace, "embedder"), guards, written, real)

    played = play_real_calls(nearness, real)
    least_cosines = {size: choose_least_cosine(played, real, size) for size in STORE_SIZES}
    pairs = near_pairs(played, least_cosines[LARGE_STORE])
    for number, guard in enumerate(guards):
        pairs += nearness.pairs(guard, [call for call in written if call.guard == number])

    small_head, small = fit_judge(workspace, "judge", pairs, [pair.cosine for pair in pairs])
    read = [
        pair
        for pair in pairs
        if isinstance(pair.call, WrittenCall) or pair.verdicts["judge"] >= UNSURE_FROM
    ]
    priors = [pair.verdicts["judge"] for pair in read]
    large_head, large = fit_judge(workspace, "large-judge", read, priors)

    calls = Counts(len(real), sum(not call.breaks for call in written))
    limits = [choose_limits(pairs, calls, size, cosine) for size, cosine in least_cosines.items()]

    fitted = nearness.fit()
    tensors = {
        "map": fitted.matrix,
        "call_bias": fitted.call_bias,
        "guard_bias": fitted.guard_bias,
        "small_head": small_head,
        "large_head": large_head,
    }
    save_file(tensors, MODELS / "guards.safetensors")
    section = {
        "limits": limits,
        "part_penalty": PART_PENALTY,
        "embedder": fit_embedder(pairs),
        "small_judge": small,
        "large_judge": large,
        "unsure": {"start": UNSURE_FROM, "end": UNSURE_TO},
        "adapters": adapter_checksums(),
    }
    update_calibration({"guards": section})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    _, workspace = parse_arguments(parser)
    if not workspace.transcripts:
        parser.error("the real conversations are needed: give --transcripts")
    fit_guards(workspace, workspace.transcripts)


if __name__ == "__main__":
    main()
