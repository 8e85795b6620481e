"""The two-input study, in which wrong labels make adversarial regions: python -m experiments.noisy_labels"""

import argparse
from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure

import sdn_exact as sx
from sdn_exact.model.numbers import counted
from sdn_exact.views.picture import save
from sdn_exact.views.plots import check_picture_path

SAMPLES, HIDDEN, EPOCHS = 600, (32, 32), 700
RADIUS, RATIO = "0.15", "0.2"  # about twice the patch
PATCH, PATCH_RADIUS = np.array([0.25, 0.25]), 0.07


def with_patch(data: sx.Dataset) -> sx.Dataset:
    """Mislabel every sample in a small disc, far from the true boundary."""
    return replace(data, labels=data.labels | (np.linalg.norm(data.inputs - PATCH, axis=1) < PATCH_RADIUS))


def data_sets(seed: int) -> dict[str, sx.Dataset]:
    clean, *flipped = (sx.load_data("corner", samples=SAMPLES, noise=noise, seed=seed) for noise in (0, 0.03, 0.1))
    return {"clean": clean, "one wrong patch": with_patch(clean), "3% flipped": flipped[0], "10% flipped": flipped[1]}


def verified(data: sx.Dataset, seed: int) -> sx.Report:
    training = sx.train(data, hidden=HIDDEN, epochs=EPOCHS, weight_decay=0, validation=0, seed=seed, progress=False)
    return sx.verify(training.network, radius=RADIUS, ratio=RATIO)


def draw(sets: dict[str, sx.Dataset], reports: dict[str, list[sx.Report]]) -> Figure:
    figure = Figure(figsize=(7, 7), layout="constrained")
    for axes, (name, data) in zip(figure.subplots(2, 2).flat, sets.items()):
        report = reports[name][0]
        title = f"{name}: {counted(len(report.findings), 'finding')}"
        report.plot(ax=axes, data=data.inputs, labels=data.labels, title=title)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m experiments.noisy_labels", description=__doc__)
    parser.add_argument("--seeds", type=int, default=5, help="networks for each kind of labels")
    parser.add_argument("--plot", default="noisy-labels.png", metavar="FILE", help="shows the first seed")
    args = parser.parse_args()
    check_picture_path(args.plot)
    runs, reports = [data_sets(seed) for seed in range(args.seeds)], {}
    print("| Labels | Not robust | Islands, by seed | Protrusions, by seed |\n|---|---|---|---|")
    for name in runs[0]:
        reports[name] = found = [verified(sets[name], seed) for seed, sets in enumerate(runs)]
        counts = (", ".join(str(report.counts[kind]) for report in found) for kind in ("islands", "protrusions"))
        failed = sum(report.verdict == "not_robust" for report in found)
        print(f"| {name} | {failed} of {len(found)} | {' | '.join(counts)} |", flush=True)
    holding = sum(any(one.contains(PATCH) for one in report.islands) for report in reports["one wrong patch"])
    print(f"In {holding} of {args.seeds} networks, an island holds the centre of the wrong patch.")
    save(draw(runs[0], reports), args.plot)
    print(f"Wrote {args.plot}.")


if __name__ == "__main__":
    main()
