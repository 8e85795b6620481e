"""An SDN's training epoch against a ReLU network's, and whole `train` commands."""

import time

import numpy as np

import sdn_exact as sx
from benchmarks.harness import Bench, Timing

# Inputs, classes, hidden widths and group sizes: a toy, the 4×4 network, and the largest of the paper's Table 1.
SHAPES = ((2, 2, (12, 12), (2, 2)), (16, 10, (60, 60), (3, 3)), (784, 10, (160, 60), (4, 2)))


def run(bench: Bench) -> None:
    random = np.random.default_rng(bench.seed)
    for inputs, classes, hidden, sizes in SHAPES:
        points = random.random((60_000 if bench.large else 15_000, inputs), dtype=np.float32)
        data = sx.load_data(points, (points @ random.normal(size=(inputs, classes)) % 1).argmax(1))
        relu, sdn = (_epoch(bench, data, hidden, kinds) for kinds in (sx.Relu(), [*map(sx.Door, sizes)]))
        title = f"one epoch of {len(data):,} samples, {'-'.join(map(str, [inputs, *hidden, classes]))}"
        bench.report(f"{title}, ReLU", relu)
        bench.report(f"{title}, SDN", sdn, f"{sdn.cpu / relu.cpu:.2f} × ReLU; target 2")
    table, points = bench.scratch / "table.csv", random.normal(size=(100_000, 10))
    rows = np.column_stack([points, points[:, 0] * points[:, 1] > 0])
    np.savetxt(table, rows, "%.6g", ",", header=",".join([*"abcdefghij", "label"]), comments="")
    for title, source in (("built-in data", "spiral"), ("a table of 100,000 rows", table)):
        timing = bench.command("train", source, "-o", bench.scratch / "trained.safetensors", "--seed", bench.seed)
        bench.report(f"train on {title}", timing, f"accuracy {timing.result['accuracy']:.1%}")


def _epoch(bench: Bench, data: sx.Dataset, hidden: tuple[int, ...], activations: object) -> Timing:
    """Return the fastest epoch, which leaves start-up out."""
    marks: list[tuple[float, float]] = []
    settings = {"epochs": 6, "validation": 0, "seed": bench.seed, "progress": False}
    sx.train(
        data,
        hidden=hidden,
        activations=activations,
        **settings,
        callback=lambda _: marks.append((time.perf_counter(), time.process_time())),
    )
    return Timing(*np.diff(marks, axis=0).min(0), None)
