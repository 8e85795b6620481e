"""The main job: `verify`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from sdn_exact.analysis.one_slice import SliceVerification
from sdn_exact.analysis.report import Report
from sdn_exact.analysis.run import STAGES, Run
from sdn_exact.analysis.slices import SlicesVerification
from sdn_exact.atlas.atlas import Atlas
from sdn_exact.atlas.building import forms_on, open_region_complex
from sdn_exact.errors import OptionError
from sdn_exact.geometry.region_complex import METHODS as GEOMETRIES
from sdn_exact.geometry.region_complex import RegionComplex
from sdn_exact.geometry.state import Limits
from sdn_exact.model.categories import Choices, only_slice
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import Number
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.runtime.files import PathLike
from sdn_exact.runtime.solvers import HIGHS
from sdn_exact.runtime.work import STOPS, Work, stop_reason
from sdn_solvers.matrix import Array

if TYPE_CHECKING:
    from distributed import Client
    from numpy.typing import ArrayLike
    from pandas import DataFrame

    from sdn_exact.formats.records import Records, Rows

METHODS = ("auto", "islands", "regions", "lp", "vertices")


def verify(
    network: Network | Atlas,
    domain: Domain | None = None,
    radius: Number = "4%",
    ratio: Number = "0.2",
    *,
    data: PathLike | DataFrame | ArrayLike | None = None,
    rows: Rows | None = None,
    stop_after: str = "protrusions",
    method: str = "auto",
    solver: str | None = None,
    limits: Limits | None = None,
    checkpoint: PathLike | None = None,
    proof: bool = False,
    workers: int | None = None,
    timeout: float | None = None,
    scheduler: str | Client | None = None,
    progress: bool = True,
) -> Report:
    """Find the islands and protrusions of a network on a domain, or prove that there are none.

    An *island* is a connected component of one class whose limiting ball has a radius below `radius`. A *protrusion*
    is a piece of a region whose class fills a share below `ratio` of its limiting ball. All protrusions are found
    with a list of the regions and at most four free inputs. Elsewhere a few pieces are decided by bounds on their
    shares, and "robust" mostly needs `ratio=0`. A one-hot group of the domain is a choice: a finding is one of the
    slice that some choice of categories gives.

    Parameters
    ----------
    network : Network or Atlas
        Given an atlas, nothing that it knows is searched again.
    domain : Domain, optional
        Default: the one stored in the network.
    radius : number or str, default "4%"
        In the inputs' units. With `%`, each axis is first scaled to its width in the domain.
    ratio : number or str, default "0.2"
        From 0 to 1; 0 skips protrusions.
    data : str, path, DataFrame or array, optional
        Inputs, one a row, as for `data_range`. The search for islands climbs from them; they do not change the domain.
    rows : str, path, DataFrame, array or list of dicts, optional
        Records to locate. Each finding then has `records`: those in it, and how near the nearest is. Findings near
        them rank first, and without `data` the search climbs from them.
    stop_after : {"regions", "region-components", "pieces", "protrusions"}
        The last stage to run. Default: "protrusions". An earlier one lists the regions, and does nothing else.
    method : {"auto", "islands", "regions", "lp", "vertices"}
        "islands" finds the islands without listing regions, and "regions" only lists; "lp" and "vertices" list with
        that geometry. Default: "auto", which lists where that is quick, and searches for the islands that are left.
    solver : {"auto", "highs"}, optional
        "highs" lists the regions by the plain method, as for `regions`, however many they are.
    limits : Limits, optional
        How much work each stage may do.
    checkpoint : str or path, optional
        An atlas file, which is resumed if it exists, and kept up to date. The regions are then listed.
    proof : bool, default False
        Keep the search's evidence, so that `Report.proof` need not search again.
    workers : int, optional
        How many threads to use. Default: one for each core.
    timeout : float, optional
        Seconds.
    scheduler : str or distributed.Client, optional
        A Dask cluster to run on, in place of threads.
    progress : bool, default True
        Whether long work shows progress on standard error.

    Returns
    -------
    Report
        After a timeout, Ctrl-C or a work limit it has all that is proved so far.

    Examples
    --------
    >>> report = sx.verify(sx.example(), radius="4%")
    >>> report.verdict
    'not_robust'
    >>> report.findings[0]
    island of class sea at (0.60643, 0.25194): radius 0.272%
    """
    thresholds, work = Thresholds.read(radius, ratio), Work(workers, timeout, scheduler, progress, solver)
    if work.solver == HIGHS and method == "islands":
        raise OptionError("The method islands has no plain form. Leave out --solver highs, or use --method lp.")
    if work.solver == HIGHS and method == "auto":
        method = "lp"
    lists = _must_list(method, stop_after, has_atlas=checkpoint is not None or isinstance(network, Atlas))
    geometry = method if method in GEOMETRIES else "auto"
    if isinstance(network, Atlas):
        atlas, network = network, network.network
        box, opened = _atlas_domain(atlas, domain), partial(_reopened, atlas, geometry, limits, proof)
    else:
        box = forms_on(network, domain).box
        if checkpoint is not None:
            only_slice(box, "A checkpoint")
        opened = partial(
            open_region_complex,
            network,
            classes=True,
            method=geometry,
            limits=limits,
            checkpoint=checkpoint,
            proof=proof,
            solver=solver,
        )
    searches = method in ("auto", "islands") and stop_after == STAGES[-1]
    records = _records(rows, network, box)
    starts = _starts(records if data is None else data, network)
    run = Run(thresholds, work, stop_after, lists, searches, proof, starts, method == "auto")
    return _report(network, Choices(box), opened, run, records)


def _must_list(method: str, stop_after: str, has_atlas: bool) -> bool | None:
    """Return whether the settings ask for regions, or against them; None if they leave it open."""
    if stop_after not in STAGES:
        raise OptionError(f"There is no stage {stop_after!r}. Choose from {', '.join(STAGES)}.")
    if method not in METHODS:
        raise OptionError(f"There is no method {method!r}. Choose from {', '.join(METHODS)}.")
    needs_regions = has_atlas or stop_after != STAGES[-1]
    if method == "islands" and needs_regions:
        raise OptionError(
            "The method islands lists no regions, so it takes no --stop-after, checkpoint or atlas. "
            "Leave that out, or use --method auto."
        )
    return None if method == "auto" and not needs_regions else method != "islands"


def _atlas_domain(atlas: Atlas, domain: Domain | None) -> Domain:
    box = atlas.domain if domain is None else atlas.network.box(domain)
    choices = Choices(box)
    is_only_slice = choices.count == 1 and choices.slice(next(iter(choices))) == atlas.domain
    if not ((box == atlas.domain or is_only_slice) and atlas.region_complex.has_classes):
        raise OptionError("This atlas has no classes, or is of another domain. Pass the network instead.")
    return box


def _reopened(atlas: Atlas, geometry: str, limits: Limits | None, proof: bool, box: Domain) -> RegionComplex:
    """An atlas of a domain with categories says nothing of its slices, so those start afresh."""
    if box != atlas.domain:
        return open_region_complex(atlas.network, box, True, geometry, limits, None, proof)
    atlas.region_complex.limits = limits or atlas.region_complex.limits
    return atlas.region_complex


def _records(rows: Rows | None, network: Network, box: Domain) -> Records | None:
    if rows is None:
        return None
    from sdn_exact.formats.records import read_records

    return read_records(rows, network, box)


def _starts(data: Rows | None, network: Network) -> Array | None:
    if data is None:
        return None
    from sdn_exact.formats.records import some_rows

    return some_rows(data, network)


def _report(
    network: Network, choices: Choices, opened: Callable[[Domain], RegionComplex], run: Run, records: Records | None
) -> Report:
    """Run until the end or a stop, and return all that is proved."""
    work = run.work
    verification: SliceVerification | SlicesVerification
    if choices.groups:
        whole = Atlas(open_region_complex(network, choices.domain, True, "auto", None, None, False))
        verification = SlicesVerification(opened, choices, run, whole)
    else:
        verification = SliceVerification(opened(choices.domain), run)
    report = verification.report
    with work.timed():
        try:
            verification.verify()
        except STOPS as stop:
            report.notes.append(stop_reason(stop))
        verification.keep()
    overtime = work.overtime
    work.timeout = None  # The searches hold on to `work`, and must still give their findings and proofs.
    verification.gather()
    if not report.complete and not report.notes:
        report.notes.append(f"Stopped after the {run.stop_after.replace('-', ' ')}, as asked.")
    report.findings.sort(key=lambda finding: finding.rank)
    if records is not None:
        from sdn_exact.analysis.locating import locate

        locate(report, records, Work(timeout=overtime))
        report.findings.sort(key=lambda finding: finding.rank)
    report.seconds = work.elapsed
    return report
