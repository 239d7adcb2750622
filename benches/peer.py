"""Compares each judge, and the whole hook, with llama.cpp on the same layers and threads.

The two take turns, because a machine's speed drifts. It needs benches/requirements.txt.
"""

import argparse
import json
from dataclasses import dataclass, field
from pathlib import Path

from home import Home, temporary_home
from inputs import ROOT, Json, add_suite_arguments, read_lines, read_suite_transcripts
from llama import TOKENS, Llama, quantized_models
from results import median, percentile, report

ROUNDS = 3
# `oncue bench` gives each judge's speeds under these names.
SPEED_FIELDS = {"judge": "tokens_per_second", "large-judge": "large_tokens_per_second"}
# The small judge's passes are short, and so vary more.
PASSES_PER_ROUND = {"judge": 3, "large-judge": 1}


@dataclass
class Race:
    """One judge's speeds, in oncue and in each of llama.cpp's quantizations."""

    judge: str
    peers: dict[str, Llama]
    our_speeds: list[float] = field(default_factory=list)
    peer_times: dict[str, list[float]] = field(default_factory=dict)

    def take_turns(self, bench: Json) -> None:
        self.our_speeds.append(bench[SPEED_FIELDS[self.judge]][bench["devices"][0]["kernel"]])
        for name, peer in self.peers.items():
            for _ in range(PASSES_PER_ROUND[self.judge]):
                self.peer_times.setdefault(name, []).append(peer.time_pass())

    def peer_ms(self) -> float:
        """Returns the time of a pass at llama.cpp's faster quantization."""
        return min(median(times) for times in self.peer_times.values())

    def report(self) -> None:
        speed = median(self.our_speeds)
        peers = {
            f"llama.cpp {name}": round(1000 * TOKENS / median(times))
            for name, times in self.peer_times.items()
        }
        report(
            self.judge,
            tokens_per_second={"oncue": speed} | peers,
            peer_pass_ms=round(self.peer_ms()),
            times_the_peer=round(speed * self.peer_ms() / (1000 * TOKENS), 2),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_suite_arguments(parser)
    parser.add_argument(
        "--work", type=Path, default=ROOT / "target/peer", help="a folder for the peer's models"
    )
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    transcripts = read_suite_transcripts(args)

    with temporary_home(args.bin) as home:
        home.add(read_lines(args.notes))
        home.start_daemon()

        races: list[Race] = []
        hook_times: list[float] = []
        for turn in range(ROUNDS):
            bench = json.loads(home.run("bench", "--json", "--device", "cpu"))
            races = races or prepare_races(home, args.work, bench["threads"])
            for race in races:
                race.take_turns(bench)
            hook_times += home.replay(transcripts[turn::ROUNDS])

    for race in races:
        race.report()
    # With only the small judge, both are compared with that one's layers.
    report_hook("median hook", median(hook_times), races[0])
    report_hook("95th percentile", percentile(hook_times, 95), races[-1])


def prepare_races(home: Home, work: Path, threads: int) -> list[Race]:
    """There is one for each judge whose base model has been downloaded."""
    races = []
    for model in json.loads(home.run("models", "list", "--json")):
        base = Path(model["base"])
        if model["name"] in SPEED_FIELDS and base.exists():
            paths = quantized_models(model["name"], base, work)
            peers = {name: Llama(path, threads) for name, path in paths.items()}
            races.append(Race(model["name"], peers))
    return races


def report_hook(measure: str, milliseconds: float, race: Race) -> None:
    share = f"1/{race.peer_ms() / milliseconds:.1f}"
    report(measure, ms=round(milliseconds), layers_of=race.judge, share_of_peer_pass=share)


if __name__ == "__main__":
    main()
