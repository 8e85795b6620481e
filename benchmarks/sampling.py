"""The sampling verifier, `cross-check`, and an audit of claims."""

import json

import sdn_exact as sx
from benchmarks.harness import Bench

SHAPES = (([2, 40, 40, 3], sx.Door(2)), ([2, 30, 30, 3], sx.Relu()), ([3, 12, 12, 3], sx.Door(3)))


def run(bench: Bench) -> None:
    cases = {"public/sdn/paper_plane": "; target 10 s"} | ({"trained/mnist4x4_4_4": ""} if bench.large else {})
    paths = {path: target for name, target in cases.items() if (path := bench.case(f"{name}.safetensors"))}
    paths |= {bench.saved(bench.network(*shape)): "" for shape in SHAPES}
    for path, target in paths.items():
        timing = bench.command("cross-check", path, "--seed", bench.seed)
        recall = timing.result["recall"][-1]
        found = f"{recall['regions']:.1%} of {timing.result['exact']['counts']['regions']:,} regions"
        bench.report(f"cross-check {path.stem}", timing, f"{found}, {recall['edges']:.1%} of the edges{target}")
    for widths, activation in (([16, 60, 60, 10], sx.Door(3)), ([5, *[50] * 6, 5], sx.Relu())):
        network = bench.network(widths, activation)
        timing = bench.call(lambda network=network: sx.sample_verify(network, samples=200_000, progress=False))
        bench.report(f"200,000 samples of {network.name}", timing, f"{len(timing.result.keys):,} regions")
    network, claims = bench.network(*SHAPES[1]), bench.scratch / "claims.json"
    claims.write_text(json.dumps(sx.sample_verify(network, samples=200_000, progress=False).to_json()))
    timing = bench.command("cross-check", bench.saved(network), "--claims", claims)
    bench.report(f"audit claims about {network.name}", timing, f"{len(timing.result['claims']):,} claims")
