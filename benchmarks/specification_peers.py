"""The same questions for Marabou and for a big-M MILP in HiGHS, by self-composition of a ReLU chain.

Neither can say "strictly", so a violation must exceed its threshold by MARGIN.
"""

from __future__ import annotations

import importlib
import math
import multiprocessing
import os
import signal
import time
from collections.abc import Callable, Iterator
from itertools import combinations, permutations
from pathlib import Path
from typing import Any

import numpy as np

from sdn_exact.encoding.properties import FairClaim, MonotoneClaim, RobustClaim
from sdn_exact.encoding.query import Claim
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network

MARGIN = 1e-4
Row = tuple[dict[int, float], float, float]


class Model:
    """Bounded variables, two-sided rows and ReLU pairs."""

    def __init__(self, network: Network, box: Domain) -> None:
        self.network = network
        self.bounds: list[tuple[float, float]] = []
        self.rows: list[Row] = []
        self.relus: list[tuple[int, int]] = []
        self.computed: set[int] = set()
        self.first = [self.variable(float(low), float(high)) for low, high in zip(box.lower, box.upper)]

    def variable(self, low: float, high: float) -> int:
        self.bounds.append((low, high))
        return len(self.bounds) - 1

    def outputs(self, signals: list[int]) -> list[int]:
        start = len(self.bounds)
        for stage in self.network.stages:
            low, high = np.array([self.bounds[signal] for signal in signals]).T
            preactivations = []
            for *weights, bias in stage.affine.matrix.floats.tolist():
                ends = np.sort([weights * low, weights * high], axis=0).sum(axis=1) + bias
                preactivations.append(self.variable(*ends))
                self.rows.append(
                    ({preactivations[-1]: 1.0} | {s: -w for s, w in zip(signals, weights) if w}, bias, bias)
                )
            if stage is not self.network.stages[-1]:
                signals = [self.variable(*np.maximum(self.bounds[z], 0)) for z in preactivations]
                self.relus += zip(preactivations, signals)
        self.computed.update(range(start, len(self.bounds)))
        return preactivations


def models(claim: Claim) -> Iterator[Model]:
    """Yield conjunctions of which one is feasible iff the claim is violated by the margin."""
    if isinstance(claim, FairClaim):
        yield from _unfair(claim)
        return
    for output in [claim.output] if isinstance(claim, MonotoneClaim) else range(claim.network.outputs):
        model = Model(claim.network, claim.box)
        if isinstance(claim, MonotoneClaim):
            steps, sign, threshold = {claim.input: (0.0, math.inf)}, -1 if claim.increasing else 1, 0.0
        else:
            assert isinstance(claim, RobustClaim)
            steps, sign, threshold = (
                dict(enumerate((-float(r), float(r)) for r in claim.reaches)),
                1,
                float(claim.epsilon),
            )
        second = [model.variable(*model.bounds[x]) if x in steps else x for x in model.first]
        model.rows += [({second[x]: 1.0, x: -1.0}, *step) for x, step in steps.items()]
        before, after = model.outputs(model.first)[output], model.outputs(second)[output]
        model.rows.append(({after: sign, before: -sign}, threshold + MARGIN, math.inf))
        yield model


def _unfair(claim: FairClaim) -> Iterator[Model]:
    """For two classes."""
    for values in (ordered for pair in combinations(claim.values, 2) for ordered in permutations(pair)):
        model = Model(claim.network, claim.box)
        for value, sign in zip(values, (1.0, -1.0)):
            fixed = {index: model.variable(float(v), float(v)) for index, v in zip(claim.sensitive, value)}
            outputs = model.outputs([fixed.get(x, x) for x in model.first])
            model.rows.append((dict(zip(outputs[::-1], (sign, -sign))), MARGIN, math.inf))
        yield model


def milp(model: Model) -> bool:
    import highspy

    highs = _big_m(model)
    highs.run()
    return highs.getModelStatus() != highspy.HighsModelStatus.kInfeasible


def milp_range(network: Network, output: int, seconds: float) -> tuple[float, float] | None:
    """Return the least and greatest value of an output on the stored box, or None if they take longer than this."""
    import highspy

    deadline, ends = time.monotonic() + seconds, []
    for sign in (1, -1):
        model = Model(network, network.box())
        objective = model.outputs(model.first)[output]
        highs = _big_m(model)
        highs.changeColCost(objective, sign)
        highs.setOptionValue("mip_rel_gap", 0)
        highs.setOptionValue("threads", 0)  # HiGHS refuses any other number than its first use in this process chose.
        highs.setOptionValue("time_limit", max(deadline - time.monotonic(), 0.0))
        highs.run()
        if highs.getModelStatus() == highspy.HighsModelStatus.kTimeLimit:
            return None
        if highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            raise RuntimeError(f"HiGHS ended with {highs.getModelStatus()}")
        ends.append(sign * highs.getObjectiveValue())
    return ends[0], ends[1]


def _big_m(model: Model) -> Any:
    import highspy

    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    highs.setOptionValue("threads", 1)
    rows, switches = list(model.rows), []
    for z, value in model.relus:
        low, high = model.bounds[z]
        if low < 0 < high:
            switches.append(on := model.variable(0, 1))
            rows += [({value: 1, z: -1}, 0, math.inf), ({value: 1, on: -high}, -math.inf, 0)]
            rows.append(({value: 1, z: -1, on: -low}, -math.inf, -low))
        elif low >= 0:
            rows.append(({value: 1, z: -1}, 0, 0))
    highs.addVars(len(model.bounds), *np.array(model.bounds).T.copy())
    for switch in switches:
        highs.changeColIntegrality(switch, highspy.HighsVarType.kInteger)
    for terms, low, high in rows:
        highs.addRow(low, high, len(terms), np.array(list(terms)), np.array(list(terms.values()), dtype=float))
    return highs


def marabou(model: Model) -> bool:
    from maraboupy import MarabouCore as core

    query, options = core.InputQuery(), core.Options()
    query.setNumberOfVariables(len(model.bounds))
    for variable, (low, high) in enumerate(model.bounds):
        query.setLowerBound(variable, low)
        query.setUpperBound(variable, high)
    for position, variable in enumerate(v for v in range(len(model.bounds)) if v not in model.computed):
        query.markInputVariable(variable, position)
    for terms, low, high in model.rows:
        sides = [(core.Equation.EQ, low)] if low == high else [(core.Equation.GE, low), (core.Equation.LE, high)]
        for kind, scalar in (side for side in sides if math.isfinite(side[1])):
            equation = core.Equation(kind)
            for variable, weight in terms.items():
                equation.addAddend(weight, variable)
            equation.setScalar(scalar)
            query.addEquation(equation)
    for z, value in model.relus:
        core.addReluConstraint(query, z, value)
    options._verbosity = 0
    return {"sat": True, "unsat": False}[core.solve(query, options, "")[0]]


def _answer(peer: Callable[[Model], bool], claim: Claim, cap: float, folder: Path, pipe: Any) -> None:
    os.chdir(folder)  # Marabou leaves a file behind when it fails.
    importlib.import_module("highspy" if peer is milp else "maraboupy.MarabouCore")
    started = time.process_time()
    signal.setitimer(signal.ITIMER_PROF, cap)  # It ends this process after that much CPU time.
    verdict = "violated" if any(map(peer, models(claim))) else "holds"
    pipe.send((verdict, time.process_time() - started))


def ask(peer: Callable[[Model], bool], claim: Claim, cap: float, folder: Path) -> tuple[str, float]:
    """Return a peer's verdict and CPU seconds, imports left out; or "undecided" or "failed", and the cap."""
    context = multiprocessing.get_context("spawn")
    answers, pipe = context.Pipe(duplex=False)
    process = context.Process(target=_answer, args=(peer, claim, cap, folder, pipe))
    process.start()
    process.join()
    return answers.recv() if answers.poll() else ("undecided" if process.exitcode == -signal.SIGPROF else "failed", cap)
