"""Adversarial 4×4 images from the findings of a (20,20) SDN: python -m experiments.adversarial_images"""

import argparse
from collections.abc import Sequence
from itertools import chain, zip_longest
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import sdn_exact as sx
from sdn_exact.analysis.bounded_findings import estimated_protrusions
from sdn_exact.runtime.work import Work
from sdn_exact.views.picture import save
from sdn_exact.views.plots import check_picture_path

NETWORK = Path(__file__).with_name("mnist4x4_20_20.safetensors")
RADIUS, RATIO = "0.04", "0.2"
SHOWN = 4  # of each kind


def varied(findings: Sequence[sx.Finding]) -> list[sx.Finding]:
    """Take the classes in turn, the deepest findings first, among the pairs within R that survive rounding."""
    close = (one for one in findings if one.pair.distance < one.thresholds.radius and not one.rounding_changes_class)
    sound = sorted(close, key=lambda one: -one.depth)
    by_class = ([one for one in sound if one.label == label] for label in dict.fromkeys(one.label for one in sound))
    return [*filter(None, chain.from_iterable(zip_longest(*by_class)))][:SHOWN]


def late_estimates(report: sx.Report) -> list[sx.Finding]:
    """A run that was stopped among the islands has not estimated protrusions yet; that takes only seconds."""
    if not report.atlas.complete or report.region_components is not None:
        return []
    found = estimated_protrusions(report.atlas.region_complex, np.arange(len(report.atlas)), report.thresholds, Work())
    return [finding for finding in found if finding.ball.size > 2 * report.thresholds.radius]


def draw(findings: Sequence[sx.Finding]) -> Figure:
    rows = -(-len(findings) // SHOWN)
    figure = Figure(figsize=(2.1 * SHOWN, 1.55 * rows), layout="constrained")
    for panel, finding in zip(figure.subfigures(rows, SHOWN, squeeze=False, wspace=0.08).flat, findings):
        pair = finding.pair
        panel.suptitle(f"{finding.evidence} {finding.kind}\nL∞ distance {float(pair.distance):.1e}", size=8.5)
        for axes, point, label in zip(panel.subplots(1, 2), (pair.inside, pair.outside), pair.labels):
            axes.imshow(np.array(point, float).reshape(4, 4), cmap="gray", vmin=0, vmax=1)
            axes.set(xticks=[], yticks=[])
            axes.set_xlabel(f"class {label}", size=9)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m experiments.adversarial_images", description=__doc__)
    parser.add_argument("--network", default=NETWORK, metavar="NET", help="another network on 16 pixels")
    parser.add_argument("--plot", default="adversarial-images.png", metavar="FILE")
    parser.add_argument("--checkpoint", metavar="FILE", help="keep the search in FILE, and resume from it")
    parser.add_argument("--timeout", type=float, metavar="S")
    parser.add_argument("--workers", type=int, metavar="N")
    args = parser.parse_args()
    check_picture_path(args.plot)
    running = {"checkpoint": args.checkpoint, "timeout": args.timeout, "workers": args.workers}
    report = sx.verify(sx.load(args.network), sx.Box(0, 1), RADIUS, RATIO, method="regions", **running)
    protrusions = [finding for finding in report.findings if finding.kind == "protrusion"] or late_estimates(report)
    print(report)
    print(f"{sum(not one.touches_domain_edge for one in report.islands)} islands are enclosed.")
    print(f"{sum(one.evidence == 'estimated' for one in protrusions)} protrusions are estimated.")
    print(f"Rounding changes a class in {sum(one.rounding_changes_class for one in report.findings)} findings.")
    if shown := varied(report.islands) + varied(protrusions):
        save(draw(shown), args.plot)
        print(f"Wrote {args.plot}.")


if __name__ == "__main__":
    main()
