"""Claims about a pipeline and its table, as whole commands: at every row, and refuted among valid records."""

from __future__ import annotations

import csv
from pathlib import Path

import numpy as np

import sdn_exact as sx
from benchmarks.harness import Bench
from sdn_exact.formats.records import read_records

_ROWS, _CAP = 6513, 20
_CATEGORIES = {"job": 15, "work": 9, "home": 7, "race": 5, "sex": 2}
_NUMBERS = {"age": (17, 90), "education": (1, 16), "gain": (0, 9999), "loss": (0, 2999), "hours": (1, 99)}


def run(bench: Bench) -> None:
    pipeline, table = bench.case("public/adult/pipeline.onnx"), bench.case("public/adult/records.csv")
    if not (pipeline and table):
        pipeline, table = _synthetic(bench)
    network = sx.load(pipeline)
    numbers = [column.name for column in network.box(sx.data_range(table, network)).columns if not column.categories]
    setting = (pipeline, "--data", table, "--workers", 1, "--timeout", _CAP)
    at_rows = [
        ("fair", "--input", "sex"),
        ("fair", "--input", "race"),
        ("locally-robust", "--radius", "1%"),
        ("locally-robust", "--radius", "5%"),
        ("robust", "--delta", "1%", "--epsilon", "0.5", "--logits"),
        *(("monotone", "--input", name, "--increasing") for name in numbers[:3]),
    ]
    for kind, *words in at_rows:
        proof = bench.scratch / "rows.proof"
        timing = bench.command("prove", kind, *setting, *words, "--rows", table, "--proof", proof)
        note = "{violated:,} of {rows:,} violated, {undecided} undecided".format(**timing.result["counts"])
        bench.report(f"{network.name}: {kind} {' '.join(words)} --rows", timing, note)
        checked = bench.command("check", pipeline, proof, "--workers", 1)
        bench.report("  checking that proof", checked, "accepted" if checked.result["accepted"] else "REJECTED")
    for name in numbers:
        for direction in ("--increasing", "--decreasing"):
            timing = bench.command("prove", "monotone", *setting, "--input", name, direction)
            bench.report(f"{network.name}: monotone --input {name} {direction}", timing, timing.result["verdict"])


def _synthetic(bench: Bench) -> tuple[Path, Path]:
    """Return a random network on standardised numbers and one-hot categories, and a table of records for it."""
    random = np.random.default_rng(bench.seed)
    categories = {name: [f"{name}{n}" for n in range(count)] for name, count in _CATEGORIES.items()}
    names = [*_NUMBERS, *(f"{name}={category}" for name, own in categories.items() for category in own)]
    lower, upper = np.array([*_NUMBERS.values(), *[(0, 1)] * sum(_CATEGORIES.values())], float).T
    scales = np.where(upper > 1, 4 / (upper - lower), 1)
    first = random.normal(0, 0.4, (32, len(names))) * scales
    weights = [first, random.normal(0, 0.25, (16, 32)), random.normal(0, 0.35, (1, 16))]
    centre = np.where(upper > 1, (lower + upper) / 2, 0)
    biases = [-first @ centre, random.normal(0, 0.2, 16), np.zeros(1)]
    box = sx.Box(lower, upper, names, one_hot=[*categories])
    columns = {name: random.integers(low, high + 1, _ROWS).tolist() for name, (low, high) in _NUMBERS.items()}
    columns |= {name: random.choice(own, _ROWS).tolist() for name, own in categories.items()}
    table = bench.scratch / "records.csv"
    with table.open("w", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values())])
    uncentred = sx.Network.chain(weights, biases, [sx.Relu()] * 2, domain=box)
    biases[-1] -= np.median(uncentred.evaluate(read_records(table, uncentred).floats))
    network = sx.Network.chain(weights, biases, [sx.Relu()] * 2, domain=box, name="synthetic")
    return bench.saved(network), table
