"""Global specifications: against Marabou and a MILP, ACAS Xu, best constants, doors, and checking proofs."""

from __future__ import annotations

import importlib.util
import json
import random
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

import sdn_exact as sx
from benchmarks.harness import Bench, Timing
from benchmarks.specification_peers import ask, marabou, milp
from sdn_exact.encoding.query import Claim
from sdn_exact.specs.statements import Specification

CAP = 30.0
Instance = tuple[sx.Network, Specification, sx.Box | None]


def run(bench: Bench) -> None:
    sx.lipschitz(bench.network([2, 24, 1], sx.Relu()), progress=False)  # loads the compiled search
    _against_peers(bench, "reference", _reference_instances(bench))
    _against_peers(bench, "fresh", _fresh_instances(bench))
    _best_constants(bench)
    _doors(bench)
    _checking_ratios(bench)
    _acas_xu(bench)


def _reference_instances(bench: Bench) -> Iterator[Instance]:
    suite = bench.case("specs.json")
    for command, kind, path, *words in (case["args"] for case in json.loads(suite.read_text())) if suite else ():
        if command == "prove" and path.endswith(".onnx"):
            option, network = dict(zip(words, [*words[1:], ""])), sx.load(suite.parent / path)
            values = option["--values"].split(",") if "--values" in option else None
            specification = {
                "monotone": sx.Monotone(option.get("--input"), option.get("--output"), "--increasing" in option),
                "robust": sx.Robust(option.get("--delta"), option.get("--epsilon")),
                "fair": sx.Fair(option.get("--input"), values, option.get("--one-hot")),
            }[kind]
            yield network, specification, sx.load_domain(suite.parent / option["--domain"], network)


def _fresh_instances(bench: Bench) -> Iterator[Instance]:
    """Instances drawn from this run's seed. Each epsilon lies 2% to one side of the smallest that holds."""
    draw = random.Random(bench.seed)
    networks = [bench.network(widths, sx.Relu()) for widths in ([6, 8, 6, 1], [12, 14, 1])]
    if folder := bench.case("public/fairify"):
        for path in draw.sample(sorted(folder.glob("*.onnx")), 4 if bench.large else 1):
            network = sx.load(path)
            networks.append(network.replace(domain=sx.load_domain(folder / f"{path.name[:2]}_domain.json", network)))
    for network in networks:
        box, delta = network.box(), f"{draw.randint(2, 8)}%"
        sensitive = draw.randrange(network.inputs)
        yield network, sx.Monotone(draw.randrange(network.inputs), 0, draw.random() < 0.5), None
        yield network, sx.Fair(sensitive, [box.lower[sensitive], box.upper[sensitive]]), None
        reached = sx.smallest_epsilon(network, delta, timeout=5, progress=False).lower
        for share in (0.98, 1.02):
            yield network, sx.Robust(delta, Fraction(f"{float(reached) * share:.4g}")), None


def _against_peers(bench: Bench, title: str, instances: Iterator[Instance]) -> None:
    timings, theirs = [], 0.0
    for network, specification, domain in instances:
        timing = bench.call(partial(sx.prove, network, specification, domain, workers=1, timeout=CAP, progress=False))
        verdict, answers = timing.result.verdict, _race(bench, timing.result.claim)
        notes = [
            f"{name} {seconds:.3f} s" + ("" if said == verdict else f" ({said})")
            for name, (said, seconds) in answers.items()
        ]
        bench.report(f"{network.name}: {timing.result.claim}"[:66], timing, ", ".join([verdict, *notes]))
        timings.append(timing)
        theirs += min((seconds for said, seconds in answers.values() if said in ("holds", "violated")), default=CAP)
    if timings:
        total = _total(timings)
        ratio = f"{total.cpu / theirs:.2f} of the better peer's {theirs:.1f} CPU s (aim: 0.5)"
        bench.report(f"{len(timings)} {title} queries", total, ratio)


def _race(bench: Bench, claim: Claim) -> dict[str, tuple[str, float]]:
    """Return each peer's verdict and time. A wrong verdict counts as an answer.

    Only the better peer counts, so each stops once it cannot be the better.
    """
    peers = [milp, marabou] if importlib.util.find_spec("maraboupy") else [milp]
    answers = {}
    for cap in (1.0, CAP):
        best = cap
        for peer in peers:
            verdict, seconds = answers[peer.__name__] = ask(peer, claim, best, bench.scratch)
            best = min(best, seconds) if verdict in ("holds", "violated") else best
        if best < cap:
            break
    return answers


def _total(timings: list[Timing]) -> Timing:
    return Timing(sum(timing.wall for timing in timings), sum(timing.cpu for timing in timings), None)


def _best_constants(bench: Bench) -> None:
    relu = bench.network([8, 14, 10, 3], sx.Relu())
    for norm in (1, 2, "inf"):
        timing = bench.call(partial(sx.lipschitz, relu, norm, timeout=CAP, progress=False))
        note = f"{float(timing.result.lower):.6g} to {float(timing.result.upper):.6g}"
        bench.report(f"Lipschitz constant, {norm}-norm, {relu.name}", timing, note)


def _doors(bench: Bench) -> None:
    """The smallest epsilon; then `robust` with little to spare on each side of it, and the range of every output."""
    shapes = [([2, 30, 30, 2], 3), ([3, 16, 16, 2], 2), *([([4, 24, 24, 3], 3)] if bench.large else [])]
    instances = [(sx.example(), "0.05"), *((bench.network(widths, sx.Door(size, 2)), "2%") for widths, size in shapes)]
    stored = ["trained/mnist4x4_4_4", *(["ordinary/wine_sdn_13-12-12-3"] if bench.large else [])]
    instances += [(sx.load(path), "2%") for name in stored if (path := bench.case(f"{name}.safetensors"))]
    for network, delta in instances:
        constant = _searched(bench, f"smallest epsilon at {delta}", sx.smallest_epsilon, network, delta)
        for share in (0.999, 1.001) if constant.complete else ():
            robust = sx.Robust(delta, f"{constant.constant * share:.6g}")
            _searched(bench, f"robust at {share} of that", sx.prove, network, robust)
        _searched(bench, "bounds", sx.bounds, network)


def _checking_ratios(bench: Bench) -> None:
    """Proofs about ReLU networks: of constants, of ranges, and of claims that only just hold."""
    narrow, wide = bench.network([3, 16, 16, 1], sx.Relu()), bench.network([8, 14, 10, 3], sx.Relu())
    constant = _searched(bench, "smallest epsilon at 2%", sx.smallest_epsilon, narrow, "2%")
    _searched(bench, "robust at 1.02 of that", sx.prove, narrow, sx.Robust("2%", constant.lower * Fraction("1.02")))
    _searched(bench, "Lipschitz constant", sx.lipschitz, wide)
    _searched(bench, "bounds", sx.bounds, wide)
    for network, specification, domain in _reference_instances(bench):
        title = type(specification).__name__.lower()
        _searched(bench, title, sx.prove, network, specification, domain)
    if suite := bench.case("acasxu.json"):
        cases = [case for case in json.loads(suite.read_text()) if case["expect"]["verdict"] == "holds"]
        for model, query in (case["args"][2:4] for case in cases[5::40]):
            files = sx.load(suite.parent / model), sx.load_vnnlib(suite.parent / query)
            _searched(bench, Path(query).stem, sx.prove, *files)


def _searched(bench: Bench, title: str, search: Callable[..., Any], network: sx.Network, *arguments: Any) -> Any:
    """Time a search on one core. Unless it was stopped or found a counterexample, time the check of its saved proof."""
    timing = bench.call(partial(search, network, *arguments, workers=1, timeout=CAP, progress=False))
    result, path = timing.result, bench.scratch / "searched.proof"
    note = result.verdict if hasattr(result, "verdict") else "complete" if result.complete else "stopped"
    if note in ("holds", "complete"):
        result.proof().save(path)
        checking = bench.call(partial(sx.check, network, path, workers=1))
        outcome = "checked" if checking.result else "REJECTED"
        note += f"; {outcome} in {checking.cpu:.3f} CPU s, {checking.cpu / timing.cpu:.1f} of the search (aim: 1)"
    bench.report(f"{network.name}: {title}"[:66], timing, note)
    return result


def _acas_xu(bench: Bench) -> None:
    """Whole commands, start-up included. A small run takes every eighth instance."""
    if not (suite := bench.case("acasxu.json")):
        return
    cases, timings = json.loads(suite.read_text())[:: 1 if bench.large else 8], []
    for case in cases:
        files = [suite.parent / path for path in case["args"][2:4]]
        timings.append(bench.command("prove", "vnnlib", *files, "--timeout", case["limit_s"]))
    right = sum(timing.result["verdict"] == case["expect"]["verdict"] for timing, case in zip(timings, cases))
    note = f"{right} as expected; the slowest took {max(timing.wall for timing in timings):.1f} s"
    bench.report(f"ACAS Xu, {len(cases)} commands", _total(timings), note)
    _checking(bench, *(suite.parent / path for path in cases[0]["args"][2:4]))


def _checking(bench: Bench, network: Path, query: Path) -> None:
    proof = bench.scratch / "acas.proof"
    written = bench.command("prove", "vnnlib", network, query, "--proof", proof)
    bench.report(f"ACAS Xu, {query.stem}, with its proof", written, f"{proof.stat().st_size / 1e6:.1f} MB of proof")
    bench.report("checking that proof", bench.command("check", network, proof))
