"""Loading networks and tables, the forecast, and a slice of ACAS Xu from its ONNX file to a verdict."""

import subprocess
import sys
from pathlib import Path

import numpy as np

import sdn_exact as sx
from benchmarks.harness import Bench, Timing

ACAS = "public/acasxu/ACASXU_run2a_1_1_batch_2000.onnx"
SLICE = ("--lower=-0.3125,-0.5,0.25,0.125,-0.125", "--upper=0.0,0.5,0.25,0.125,-0.125")


def run(bench: Bench) -> None:
    for name, target in ((ACAS, 0.3), ("public/marabou/mnist5x20_leaky_relu.onnx", 1)):
        if path := bench.case(name):
            _load(bench, path, f"target {target} s")
    _torch_and_onnx(bench)
    _sklearn(bench)
    _table(bench, 60_000 if bench.large else 6_000)
    for widths, activation in (([16, 24, 24, 10], sx.Door(3)), ([5, *[50] * 6, 5], sx.Relu())):
        network = bench.network(widths, activation)
        timing = bench.command("info", bench.saved(network), repeat=2)
        bench.report(f"info {network.name}", timing, str(timing.result["forecast"]))
    if path := bench.case(ACAS):
        timing = bench.command("verify", path, "--radius=0.02", "--argmin", *SLICE)
        bench.report(
            "verify a slice of ACAS Xu", timing, f"{timing.result['counts']['regions']:,} regions; target 20 s"
        )


def _load(bench: Bench, path: Path, note: str = "") -> None:
    """Time a load once everything is imported, and in a new process, where it includes every import."""
    bench.report(f"load {path.name}", bench.call(lambda: sx.load(path), repeat=3), note)
    code = (
        "import sys, time; wall, cpu = time.perf_counter(), time.process_time(); import sdn_exact; "
        "sdn_exact.load(sys.argv[1]); print(time.perf_counter() - wall, time.process_time() - cpu)"
    )
    wall, cpu = map(float, subprocess.check_output([sys.executable, "-c", code, path]).split())
    bench.report("  in a new process", Timing(wall, cpu, None), note)


def _torch_and_onnx(bench: Bench) -> None:
    import torch
    from torch import nn

    torch.manual_seed(bench.seed)
    torch.set_num_threads(1)
    dense = [nn.Flatten(), nn.Linear(784, 256), nn.BatchNorm1d(256), nn.ReLU(), nn.Linear(256, 256), nn.ReLU()]
    convolutions = [nn.Conv2d(1, 8, 4, 2, 1), nn.ReLU(), nn.Conv2d(8, 16, 4, 2, 1), nn.ReLU(), nn.Flatten()]
    for name, layers, width in (("784-256-256-10", dense, 256), ("784-conv8-conv16-10", convolutions, 784)):
        module = nn.Sequential(*layers, nn.Linear(width, 10)).eval()
        bench.report(f"from_torch {name}", bench.call(lambda module=module: sx.from_torch(module, (1, 28, 28))))
        for batch in (1, 64):
            path = bench.scratch / f"{name}-batch-{batch}.onnx"
            torch.onnx.export(module, (torch.zeros(batch, 1, 28, 28),), path, dynamo=False)
            _load(bench, path, "target 1 s")


def _sklearn(bench: Bench) -> None:
    import warnings

    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    for inputs in (20, 784):
        samples = np.random.default_rng(bench.seed).normal(size=(60, inputs))
        with warnings.catch_warnings(action="ignore"):
            model = make_pipeline(StandardScaler(), MLPClassifier(max_iter=1)).fit(samples, np.arange(60) % 3)
        bench.report(f"from_sklearn scaler, {inputs}-100-3", bench.call(lambda model=model: sx.from_sklearn(model)))


def _table(bench: Bench, rows: int) -> None:
    import pandas

    random, path = np.random.default_rng(bench.seed), bench.scratch / "data.csv"
    for name, values in (
        ("pixels", random.integers(256, size=(rows, 784))),
        ("reals", random.normal(size=(20 * rows, 20))),
    ):
        pandas.DataFrame(values).add_prefix("x").to_csv(path, index=False)
        ours = bench.call(lambda: sx.data_range(path))
        peer = bench.call(lambda: pandas.read_csv(path, float_precision="round_trip").agg(["min", "max"]))
        bench.report(
            f"range of {values.shape[0]:,} × {values.shape[1]} {name}", ours, f"{ours.cpu / peer.cpu:.1f} × pandas"
        )
