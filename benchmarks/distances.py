"""Each record's distance to another class, against a big-M MILP in HiGHS, which also checks the values."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

import sdn_exact as sx
from benchmarks.harness import Bench, Timing
from benchmarks.specification_peers import Model, _big_m
from sdn_exact.formats.records import Records, read_records
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_solvers.matrix import Vector

FREE = "age,education_num,capital_gain,capital_loss,hours"
_SAMPLE, _FEW, _MILP_SAMPLE, _FRESH_ROWS = 400, 50, 16, 50
_AGREEMENT = 1e-4


def run(bench: Bench) -> None:
    pipeline, table = bench.case("public/adult/pipeline.onnx"), bench.case("public/adult/records.csv")
    if pipeline and table:
        network = sx.load(pipeline)
        box = network.box(sx.data_range(table, network))
        records = read_records(table, network, box)
        sample = records.take(np.random.default_rng(bench.seed).choice(len(records), _SAMPLE, replace=False))
        _adult(bench, network, box, sample)
        if bench.large:
            words = ("distance", pipeline, "--data", table, "--rows", table, "--free", FREE, "--relative")
            timing = bench.command(*words)
            bench.report("adult, the command on every record and core", timing, str(timing.result["counts"]))
    for widths, activation in (([4, 24, 16, 3], sx.Relu()), ([4, 16, 12, 3], sx.Door(2))):
        network = bench.network(widths, activation)
        rows = np.random.default_rng(bench.seed).uniform(-1, 1, (_FRESH_ROWS, widths[0]))
        _timed(bench, network.name, network, rows)


def _adult(bench: Bench, network: Network, box: Domain, sample: Records) -> None:
    settings: dict[str, Any] = {"free": FREE, "relative": True}
    _timed(bench, "adult, five free inputs", network, sample, box, **settings)
    _timed(bench, "  up to 2%", network, sample, box, **settings, up_to="2%")
    few = sample.take(slice(_FEW))
    _timed(bench, "  as integers", network, few, box.with_integer(FREE), **settings)
    _timed(
        bench,
        "  and the occupation at 5%",
        network,
        few,
        box,
        free=f"{FREE},occupation",
        relative=True,
        category_cost="0.05",
    )
    proved = _timed(bench, "  keeping the proof's steps", network, few, box, **settings, proof=True).result
    checked = bench.call(partial(proved.proof(workers=1).check, workers=1))
    bench.report("  checking that proof", checked, "accepted" if checked.result else "REJECTED")
    few = few.take(slice(None if bench.large else _MILP_SAMPLE))
    ours = _timed(bench, "  the MILP's sample", network, few, box, **settings)
    for title, is_told in (("on the whole ranges", False), ("told a ball of twice the distance", True)):
        radii = [2 * float(record.upper) if is_told else math.inf for record in ours.result]
        points = [few.point(row) for row in range(len(few))]
        timing = bench.call(partial(_each_by_milp, network, box, points, radii))
        pairs = zip(timing.result, ours.result)
        agreed = sum(math.isclose(value, record.upper, rel_tol=_AGREEMENT, abs_tol=1e-6) for value, record in pairs)
        note = f"{timing.cpu / ours.cpu:.1f} times as long; {agreed} of {len(few)} agree"
        bench.report(f"  MILP in HiGHS, {title}", timing, note)


def _timed(bench: Bench, title: str, network: Network, rows: Any, box: Domain | None = None, **settings: Any) -> Timing:
    """Time one core, after a first call has loaded the kernels."""
    settings |= {"workers": 1, "progress": False}
    sx.distances(network, rows.take(slice(4)) if isinstance(rows, Records) else rows[:4], box, **settings)
    timing = bench.call(partial(sx.distances, network, rows, box, **settings))
    largest = max(float(record.lower) for record in timing.result)
    note = f"{1000 * timing.cpu / len(rows):.1f} ms a record; the largest is {largest:.3g}"
    bench.report(f"{title}: {len(rows)} records", timing, note)
    return timing


def _each_by_milp(network: Network, box: Domain, points: list[Vector], radii: list[float]) -> list[float]:
    return [_by_milp(network, box, point, radius) for point, radius in zip(points, radii)]


def _by_milp(network: Network, box: Domain, point: Vector, radius: float) -> float:
    """Minimise the relative distance at which the one output reaches 0. Big-M comes from interval bounds."""
    import highspy

    lower, upper, widths = [*map(float, point)], [*map(float, point)], {}
    for i in box.indices(FREE):
        widths[i] = float(box.upper[i] - box.lower[i])
        lower[i] = max(lower[i] - radius * widths[i], float(box.lower[i]))
        upper[i] = min(upper[i] + radius * widths[i], float(box.upper[i]))
    model = Model(network, Domain(lower, upper))
    [output], distance = model.outputs(model.first), model.variable(0, 1)
    model.rows.append(({output: -1.0 if network.classify_exact(point) else 1.0}, 0, math.inf))
    for i, width in widths.items():
        model.rows += [({distance: width, i: side}, side * float(point[i]), math.inf) for side in (1.0, -1.0)]
    highs = _big_m(model)
    highs.changeColCost(distance, 1)
    highs.setOptionValue("mip_rel_gap", _AGREEMENT / 10)
    highs.setOptionValue("threads", 0)  # HiGHS refuses any other number than its first use in this process chose.
    highs.run()
    if highs.getModelStatus() not in (highspy.HighsModelStatus.kOptimal, highspy.HighsModelStatus.kInfeasible):
        raise RuntimeError(f"HiGHS ended with {highs.getModelStatus()}")
    return highs.getObjectiveValue() if highs.getModelStatus() == highspy.HighsModelStatus.kOptimal else math.inf
