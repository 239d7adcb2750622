"""Draw recall against wrong hints for each router, on the conversations of the calibration.

It needs the logits that calibrate.py has left in the work folder.
"""

import argparse

import matplotlib.pyplot as plt

from calibrate import THRESHOLD, Sample, embedder_verdicts, fit_judges, with_large_judge
from data import ROOT, parse_arguments

THRESHOLDS = [THRESHOLD + step / 10 for step in range(-12, 30)]
MOST_WRONG_PER_100 = 3


def main() -> None:
    _, workspace = parse_arguments(argparse.ArgumentParser(description=__doc__))
    sample = Sample.load(workspace)
    small, large = fit_judges(workspace, sample)
    routers = {
        "with the large judge": with_large_judge(small, large),
        "small judge": small.verdicts,
        "embedder alone": embedder_verdicts,
    }

    plt.rcParams["svg.fonttype"] = "none"
    figure, panels = plt.subplots(1, 2, figsize=(8, 3.2), sharey=True, layout="constrained")
    for panel, has_cues in zip(panels, (True, False), strict=True):
        for name, verdicts in routers.items():
            curve = [sample.play(verdicts, threshold, has_cues) for threshold in THRESHOLDS]
            wrong = [figures.wrong_per_100 for figures in curve]
            panel.plot(wrong, [figures.recall for figures in curve], label=name)
        panel.set(title="with cues" if has_cues else "without cues", ylim=(0, 1))
        panel.set(xlabel="wrong hints per 100 events", xlim=(0, MOST_WRONG_PER_100))
    panels[0].set_ylabel("recall")
    panels[0].legend(loc="lower right", frameon=False)
    figure.savefig(ROOT / "docs/recall.svg", metadata={"Date": None})


if __name__ == "__main__":
    main()
