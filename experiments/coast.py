"""Train the built-in example, a map of a coast: python -m experiments.coast [-o FILE]

Rounding differs between processors and training magnifies it, so another machine draws a slightly different coast.
"""

import argparse

import numpy as np

import sdn_exact as sx
from sdn_exact.training.dataset import Dataset
from sdn_exact.training.train import train

ISLET, ISLET_RADIUS = np.array([0.72, 0.74]), 0.028
SPIT, SPIT_RADIUS = np.array([[0.55, 0.2], [0.86, 0.42]]), 0.018


def is_land(points: np.ndarray) -> np.ndarray:
    x, y = points.T
    start, along = SPIT[0], SPIT[1] - SPIT[0]
    nearest = start + np.clip((points - start) @ along / (along @ along), 0, 1)[:, None] * along
    mainland = x + y < 0.8 + 0.07 * np.sin(7 * (x - y))
    islet = np.linalg.norm(points - ISLET, axis=1) < ISLET_RADIUS
    return mainland | islet | (np.linalg.norm(points - nearest, axis=1) < SPIT_RADIUS)


def coast_samples() -> Dataset:
    """Return points from the whole square, and more around the two small features."""
    random = np.random.default_rng(0)
    by_islet = random.normal(ISLET, 0.035, (1000, 2))
    by_spit = random.normal(SPIT[0] + random.random((1200, 1)) * (SPIT[1] - SPIT[0]), 0.03)
    points = np.vstack([random.random((4000, 2)), by_islet, by_spit]).clip(0, 1)
    return Dataset(points, is_land(points).astype(int), ("sea", "land"), sx.Box(0, 1, ["east", "north"]), "coast")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m experiments.coast", description=__doc__)
    parser.add_argument("-o", "--output", default="coast.safetensors", metavar="FILE")
    parser.add_argument("--seed", type=int, default=4)
    args = parser.parse_args()
    training = train(coast_samples(), hidden=(12, 12), epochs=200, learning_rate=0.02, validation=0, seed=args.seed)
    sx.save(training.network, args.output)
    print(training, sx.verify(training.network), sep="\n\n")


if __name__ == "__main__":
    main()
