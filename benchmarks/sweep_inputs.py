"""What the sweep's jobs are given: a random network of each size, and the files and results that are made from it."""

from __future__ import annotations

import json
import warnings
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import sdn_exact as sx
from benchmarks.harness import random_parameters
from sdn_exact.model.activations import Activation
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_solvers.matrix import Array

ALONE: dict[str, Any] = {"workers": 1, "progress": False}
_CLAIMS = """
model = "model.safetensors"
claim = [
  { kind = "monotone", input = 0, output = 0, increasing = true },
  { kind = "locally-robust", radius = 0.02, rows = "table.csv" },
  { kind = "distance", at_least = 0.02, rows = "table.csv" },
  { kind = "share", class = 0, at_most = "90%" },
]
"""


class Size(NamedTuple):
    """A network's widths, and the rows of a table. The last inputs are one-hot `groups` of these sizes."""

    widths: tuple[int, ...]
    rows: int = 20
    groups: tuple[int, ...] = ()


@dataclass
class Inputs:
    """Each is made when a job first names it, before the clock starts."""

    size: Size
    activation: Activation
    seed: int
    folder: Path

    @cached_property
    def net(self) -> Network:
        """Each output is centred, since most questions are trivial where there is only one class."""
        weights, biases = random_parameters(self.size.widths, self.seed)
        samples = self._samples(1000)
        biases[-1] -= np.median(self._chain(weights, biases).evaluate(samples), axis=0).astype(np.float32)
        return self._chain(weights, biases)

    @cached_property
    def other(self) -> Network:
        """The same network, with its last weights rounded to half precision."""
        layers = [stage.affine.matrix.floats for stage in self.net.stages[: len(self.size.widths) - 2]]
        layers.append(self.net.output.matrix.floats.astype(np.float16))
        return self._chain([layer[:, :-1] for layer in layers], [layer[:, -1] for layer in layers])

    @cached_property
    def box(self) -> Domain:
        inputs, groups = self.size.widths[0], self.size.groups
        ends = np.cumsum([inputs - sum(groups), *groups]).tolist()
        lower = [-1] * ends[0] + [0] * sum(groups)
        return sx.Box(lower, [1] * inputs, one_hot=[[*range(start, end)] for start, end in pairwise(ends)])

    @cached_property
    def rows(self) -> Array:
        return self._samples(self.size.rows)

    @cached_property
    def labels(self) -> Array:
        return self.net.classify(self.rows)

    @cached_property
    def point(self) -> list[float]:
        return self.rows[0].tolist()

    @cached_property
    def atlas(self) -> sx.Atlas:
        return sx.regions(self.net, **ALONE)

    @cached_property
    def region(self) -> sx.Region:
        return sx.region_at(self.net, self.point)

    @cached_property
    def neighbour(self) -> sx.Region:
        return self.region.neighbours()[0]

    @cached_property
    def report(self) -> sx.Report:
        return sx.verify(self.net, radius="10%", **ALONE)

    @cached_property
    def module(self) -> Any:
        return sx.to_torch(self.net)

    @cached_property
    def pipeline(self) -> Any:
        from sklearn.neural_network import MLPClassifier
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        mlp = MLPClassifier(self.size.widths[1:-1], max_iter=1, random_state=self.seed)
        with warnings.catch_warnings(action="ignore"):
            return make_pipeline(StandardScaler(), mlp).fit(self.rows, np.arange(len(self.rows)) % 3)

    @cached_property
    def scaled(self) -> Network:
        """Dividing by each input's scale gives its weights a long common denominator."""
        return sx.from_sklearn(self.pipeline).replace(domain=self.box)

    @cached_property
    def out(self) -> Path:
        return self.folder / "out"

    @cached_property
    def model(self) -> Path:
        sx.save(self.net, path := self.folder / "model.safetensors")
        return path

    @cached_property
    def other_model(self) -> Path:
        sx.save(self.other, path := self.folder / "other.safetensors")
        return path

    @cached_property
    def onnx(self) -> Path:
        import torch

        with warnings.catch_warnings(action="ignore"):
            example = torch.zeros(1, self.net.inputs, dtype=next(self.module.parameters()).dtype)
            torch.onnx.export(self.module, (example,), path := self.folder / "model.onnx", dynamo=False)
        return path

    @cached_property
    def table(self) -> Path:
        header = [f"x{i}" for i in range(self.net.inputs)]
        lines = ([*row, label] for row, label in zip(self.rows.tolist(), self.labels))
        return self._written("table.csv", "\n".join(",".join(map(str, line)) for line in [[*header, "label"], *lines]))

    @cached_property
    def limits(self) -> Path:
        """A domain table, keyed by index and shuffled."""
        order = np.random.default_rng(self.seed).permutation(self.net.inputs)
        return self._written(
            "limits.csv", "index,lower,upper,integer\n" + "".join(f"{i},-1,1,{i % 2}\n" for i in order)
        )

    @cached_property
    def query(self) -> Path:
        lines = [f"(declare-const Y_{j} Real)" for j in range(self.net.outputs)]
        for i, x in enumerate(self.point):
            lines += [
                f"(declare-const X_{i} Real) (assert (<= {x - 0.01:.4f} X_{i})) (assert (<= X_{i} {x + 0.01:.4f}))"
            ]
        rivals = [f"(>= Y_{j} Y_{self.labels[0]})" for j in range(self.net.outputs) if j != self.labels[0]]
        return self._written("query.vnnlib", "\n".join([*lines, f"(assert (or {' '.join(rivals)}))"]))

    @cached_property
    def claims(self) -> Path:
        assert self.model.parent == self.table.parent
        return self._written("claims.toml", _CLAIMS)

    @cached_property
    def findings(self) -> Path:
        """Another tool's claims, for an audit."""
        regions = [{"pattern": region.pattern, "class": region.label} for region in self.atlas]
        return self._written(
            "findings.json", json.dumps({"regions": regions, "edges": [*map(list, self.atlas.graph().edges)]})
        )

    @cached_property
    def atlas_file(self) -> Path:
        self.atlas.save(path := self.folder / "atlas")
        return path

    @cached_property
    def proof_file(self) -> Path:
        self.report.proof().save(path := self.folder / "verdict.proof")
        return path

    def _written(self, name: str, text: str) -> Path:
        (self.folder / name).write_text(text, encoding="utf-8")
        return self.folder / name

    def _chain(self, weights: list[Array], biases: list[Array]) -> Network:
        return sx.Network.chain(weights, biases, [self.activation] * (len(weights) - 1), domain=self.box)

    def _samples(self, count: int) -> Array:
        random, groups = np.random.default_rng(self.seed), self.size.groups
        numbers = random.uniform(-1, 1, (count, self.size.widths[0] - sum(groups))).round(4)
        return np.hstack([numbers, *(np.eye(size)[random.integers(size, size=count)] for size in groups)])
