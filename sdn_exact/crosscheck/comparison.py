"""`cross_check`: the sampling verifier beside the exact one."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from sdn_exact.atlas.building import forms_on, open_region_complex
from sdn_exact.crosscheck.differences import Differences, ErrorSummary, Matching, differences_of_definition
from sdn_exact.crosscheck.estimate import Estimate
from sdn_exact.crosscheck.items import LISTED, listing
from sdn_exact.crosscheck.paper_definitions import UNDECIDED
from sdn_exact.crosscheck.reference import KINDS, Reference
from sdn_exact.crosscheck.sampling_verifier import FEWEST_SAMPLES, MOST_SAMPLES, NEIGHBOURHOOD, SAMPLES, Sampler
from sdn_exact.errors import Stopped
from sdn_exact.geometry.state import Limits
from sdn_exact.model.categories import only_slice
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import Number, counted
from sdn_exact.model.provenance import provenance
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.runtime.display import Tabular, render
from sdn_exact.runtime.files import PathLike
from sdn_exact.runtime.settings import whole
from sdn_exact.runtime.work import Work

if TYPE_CHECKING:
    from distributed import Client
    from matplotlib.figure import Figure

_LEAST_SECONDS = 0.8
_BUDGET_STEP, _SMALLER_BUDGETS = 4, 5
_ROWS = ("regions", "edges", "region_components", "islands", "protrusions")


def cross_check(
    network: Network,
    domain: Domain | None = None,
    radius: Number = "4%",
    ratio: Number = "0.2",
    *,
    samples: int = SAMPLES,
    seed: int = 0,
    neighbourhood: float = NEIGHBOURHOOD,
    method: str = "auto",
    limits: Limits | None = None,
    workers: int | None = None,
    timeout: float | None = None,
    scheduler: str | Client | None = None,
    progress: bool = True,
) -> CrossCheck:
    """Run the sampling verifier, at `samples` and at smaller budgets, and find exactly what it got wrong.

    Parameters
    ----------
    network : Network
    domain : Domain, optional
        Default: the one stored in the network.
    radius, ratio : number or str
        The thresholds of islands and protrusions, as for `verify`.
    samples : int
        The budget of forward passes.
    seed : int
    neighbourhood : float
        An edge is two samples on either side of a boundary point, within this share of each axis.
    method : {"auto", "lp", "vertices"}
        The exact geometry. The answers are the same.
    limits : Limits, optional
        Bounds on the exact search's work.
    workers : int, optional
        Threads. Default: one for each core.
    timeout : float, optional
        Seconds. Sampling may take half. Budgets and comparisons that were not reached are left out.
    scheduler : str or dask.distributed.Client, optional
        A Dask cluster to search on.
    progress : bool
        Whether to show progress bars.

    Returns
    -------
    CrossCheck

    Examples
    --------
    >>> absolute = sx.Network.chain([[[1], [-1]], [[1, 1]]], [[0, 0], [-1]], [sx.Relu()], domain=sx.Box(-2, 2))
    >>> sx.cross_check(absolute, samples=1000).exact_counts["regions"]
    4
    """
    thresholds, work = Thresholds.read(radius, ratio), Work(workers, timeout, scheduler, progress)
    box = only_slice(forms_on(network, domain).box, "A cross-check")
    region_complex = open_region_complex(network, box, True, method, limits, None, False)
    sampling = Work(timeout=work.timeout and max(work.timeout / 2, _LEAST_SECONDS), progress=work.progress)
    estimates, stops = _estimates(Sampler(region_complex.forms, thresholds, seed, neighbourhood, sampling), samples)
    estimate, reference = estimates[-1], Reference.of(region_complex, thresholds, work)
    reference.stops += stops
    matchings = [Matching(one, reference) for one in estimates]
    found = [matching.differences() for matching in matchings]
    totals, last = _proved_counts(reference), matchings[-1]
    recall = [{"samples": one.samples} | _recall(differences, totals) for one, differences in zip(estimates, found)]
    unsure = {f"{kind}s": len(last.unsure(kind)) for kind in KINDS}
    return CrossCheck(
        estimate, reference, found[-1], unsure, last.errors(), differences_of_definition(reference), recall
    )


def _estimates(sampler: Sampler, samples: int) -> tuple[list[Estimate], list[str]]:
    """Sample at rising budgets. Return the estimates that were finished, and why the others were not."""
    whole("samples", samples, FEWEST_SAMPLES, MOST_SAMPLES)
    budgets = (samples // _BUDGET_STEP**power for power in range(_SMALLER_BUDGETS, -1, -1))
    estimates: list[Estimate] = []
    try:
        with sampler.work.timed():
            for budget in (budget for budget in budgets if budget >= FEWEST_SAMPLES):
                estimates.append(sampler.run(budget))
    except Stopped:
        if not estimates:
            raise
        return estimates, [f"Sampling timed out after the budget of {estimates[-1].samples:,}. Raise --timeout."]
    return estimates, []


def _proved_counts(reference: Reference) -> dict[str, int | None]:
    """Findings are the paper's, and count what is proved."""
    return {
        "regions": len(reference.keys) if reference.atlas.complete else None,
        "edges": None if reference.edges is None else len(reference.edges),
        "region_components": None if reference.labels is None else int(reference.labels.max()) + 1,
    } | {f"{kind}s": len(reference.paper_findings(kind)) for kind in KINDS}


def _missed(differences: Differences, row: str) -> int | None:
    items = differences.get(f"missed_{row.removeprefix('region_')}")
    return None if items is None else len(items)


def _recall(differences: Differences, totals: dict[str, int | None]) -> dict[str, float | None]:
    pairs = {row: (_missed(differences, row), totals[row]) for row in _ROWS}
    return {row: 1 - missed / total if total and missed is not None else None for row, (missed, total) in pairs.items()}


@dataclass(frozen=True, eq=False, repr=False)
class CrossCheck(Tabular):
    """What `cross_check` returns.

    Attributes
    ----------
    estimate : Estimate
        What sampling found with the largest budget.
    reference : Reference
        The exact answers. Its `report` is that of `verify`.
    differences : dict of sequences of Item
        Sampling's errors by the paper's own definitions, under keys such as `missed_regions` and `false_edges`.
    undecided : dict of int
        How many sampled `islands` and `protrusions` are neither confirmed nor refuted.
    errors : dict of dict of ErrorSummary
        For `regions` and `region_components`, the errors in `volume`, `center` and `radius`.
    definitions : dict of sequences of Item
        The findings that only one definition gives, `only_ours` or `only_the_papers`. They are no fault of sampling.
    recall : list of dict
        For each budget, the share of the exact answer that it found.
    """

    estimate: Estimate
    reference: Reference
    differences: Differences
    undecided: dict[str, int]
    errors: dict[str, dict[str, ErrorSummary]]
    definitions: Differences
    recall: list[dict[str, Any]]

    @property
    def exact_counts(self) -> dict[str, int | None]:
        """The exact counterpart of `estimate.counts`, with None for what a stop left unknown."""
        return _proved_counts(self.reference)

    @property
    def verdict(self) -> str:
        """`differs` if sampling is proved wrong anywhere, `agrees` if it is proved right everywhere."""
        if any(map(len, self.differences.values())):
            return "differs"
        return "undecided" if self.reference.stops or self._open_kinds else "agrees"

    @property
    def notes(self) -> list[str]:
        """What limited the sampling or the comparison."""
        notes = [*self.estimate.notes, *self.reference.stops]
        if not self.reference.region_complex.measurable:
            notes.append(
                "With more than four free inputs, volumes, centres and protrusions have no exact value. "
                "Take a slice for those."
            )
        elif not self.reference.stops:
            notes += self.reference.report.notes
        return notes

    @property
    def _open_kinds(self) -> list[str]:
        return [
            f"{kind}s"
            for kind in KINDS
            if UNDECIDED in self.reference.paper[kind].answers or not len(self.reference.keys)
        ]

    def plot(self, path: PathLike | None = None) -> Figure:
        """Draw how recall grows with the budget.

        Parameters
        ----------
        path : str or path, optional
            A .png, .svg or .pdf file to write it to.

        Returns
        -------
        matplotlib.figure.Figure
        """
        return render("plot", self, path)

    def to_json(self, listed: int = LISTED) -> dict[str, Any]:
        """Return what `sdn-exact cross-check --json` prints.

        Parameters
        ----------
        listed : int
            How many items of each kind of difference are given, beside its full `count`.

        Returns
        -------
        dict
        """
        estimate, report = self.estimate, self.reference.report
        return provenance(report.atlas.network, report.atlas.domain) | {
            "thresholds": estimate.thresholds.to_json(),
            "verdict": self.verdict,
            "complete": not self.reference.stops and not self._open_kinds,
            "sampled": {name: getattr(estimate, name) for name in ("samples", "spent", "seed", "verdict", "counts")},
            "exact": {"verdict": report.verdict, "counts": report.counts, "paper_counts": self.exact_counts},
            "differences": {kind: listing(items, listed) for kind, items in self.differences.items()},
            "undecided": self.undecided,
            "errors": {
                sets: {name: one.to_json() for name, one in errors.items()} for sets, errors in self.errors.items()
            },
            "definitions": {side: listing(items, listed) for side, items in self.definitions.items()},
            "recall": self.recall,
            "notes": self.notes,
        }

    def __repr__(self) -> str:
        estimate, report = self.estimate, self.reference.report
        head = {
            "differs": "SAMPLING DIFFERS from",
            "agrees": "SAMPLING AGREES with",
            "undecided": "UNDECIDED if sampling matches",
        }
        setting = f"{estimate.thresholds}: {estimate.samples:,} samples, seed {estimate.seed}"
        lines = [f"{head[self.verdict]} the exact answer at {setting}"]
        lines += [f"  {'':<18}{'exact':>10}{'sampled':>10}{'missed':>10}{'false':>10}", *map(self._row, _ROWS)]
        lines += [
            f"  First of the {kind.replace('_', ' ')}: {items[0]!r}"
            for kind, items in self.differences.items()
            if items
        ]
        lines += [*map(self._error_line, self.errors)]
        lines.append("The table follows the paper's definitions: whole regions, unclipped balls.")
        lines.append(f"By ours: {repr(report).splitlines()[0]}")
        for side, items in self.definitions.items():
            owner = "ours" if side == "only_ours" else "the paper's"
            if items:
                lines.append(f"  {counted(len(items), 'finding')} by {owner} alone, such as {items[0]!r}")
        return "\n".join([*lines, *self.notes, *report.atlas.footer])

    def _row(self, row: str) -> str:
        false, exact = self.differences.get(f"false_{row}"), self.exact_counts[row]
        numbers = (
            exact,
            self.estimate.counts[row],
            _missed(self.differences, row),
            None if false is None else len(false),
        )
        cells = ["-" if number is None else f"{number:,}" for number in numbers]
        if row in self._open_kinds:
            cells[0] = f">= {cells[0]}" if exact else "-"
        extra = [f"{self.undecided[row]:,} undecided"] if self.undecided.get(row) else []
        if row == "region_components":
            extra = [
                f"{len(items):,} {how}"
                for how in ("split", "joined")
                if (items := self.differences.get(f"{how}_components"))
            ]
        return f"  {row.replace('_', ' '):<18}{''.join(f'{cell:>10}' for cell in cells)}  {', '.join(extra)}".rstrip()

    def _error_line(self, sets: str) -> str:
        texts = {
            name: "{:.1%}".format if name == "volume" else self.estimate.thresholds.length_text
            for name in self.errors[sets]
        }
        parts = (
            f"{name.replace('center', 'centre')} {texts[name](one.median)} ({texts[name](one.largest)})"
            for name, one in self.errors[sets].items()
        )
        return f"Median (largest) error over {sets.replace('_', ' ')}: {', '.join(parts)}"
