"""Making an atlas: by search, or from a file."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from sdn_exact.atlas.atlas import Atlas
from sdn_exact.errors import DomainError, OptionError
from sdn_exact.geometry.atlas_file import load_state, stored_domain
from sdn_exact.geometry.region_complex import RegionComplex
from sdn_exact.geometry.state import EvidenceLog, Limits, SearchState
from sdn_exact.model.domain import Domain
from sdn_exact.model.forms import Forms
from sdn_exact.model.network import Network
from sdn_exact.runtime.files import PathLike, writable
from sdn_exact.runtime.solvers import HIGHS, chosen_solver
from sdn_exact.runtime.work import STOPS, Work, stop_reason

if TYPE_CHECKING:
    from distributed import Client

MOST_CLASSES = 256
LARGEST_BOUND = 10**300


def forms_on(network: Network, domain: Domain | None) -> Forms:
    """Return a network's affine forms on a domain, or refuse a domain whose regions cannot be listed."""
    if not isinstance(network, Network):
        raise OptionError(f"Expected a Network, not a {type(network).__name__}. Make one with load or from_torch.")
    box = network.box(domain)
    if box.constraints:
        raise DomainError("Regions are listed on a box, and the domain has linear constraints. Leave them out.")
    if not box.free:
        raise DomainError(
            "Every input is fixed, so the domain is one point. Give some input an upper bound above its lower."
        )
    if max(map(abs, (*box.lower, *box.upper))) > LARGEST_BOUND:
        raise DomainError("A bound of the domain is beyond 1e300. Give the range that the inputs really have.")
    if network.classes > MOST_CLASSES:
        raise OptionError(
            f"The network has {network.classes} outputs; the limit is {MOST_CLASSES}. Keep those that matter."
        )
    return Forms(network, box)


def open_region_complex(
    network: Network,
    domain: Domain | None,
    classes: bool,
    method: str,
    limits: Limits | None,
    checkpoint: PathLike | None,
    proof: bool,
    solver: str | None = None,
) -> RegionComplex:
    """Start a region complex: empty, or with what the checkpoint holds. The arguments are those of `regions`."""
    forms = forms_on(network, domain)
    known = SearchState(np.zeros((0, network.key_length(with_class=classes)), np.int16))
    if checkpoint is not None and writable(checkpoint).exists():
        known = load_state(forms, checkpoint, known.keys.shape[1])
    known.log = EvidenceLog() if proof else None
    path = None if checkpoint is None else Path(checkpoint).absolute()
    solver = chosen_solver(solver)
    if solver == HIGHS and method == "auto":
        method = "lp"
    return RegionComplex(forms, known, method, limits or Limits(), path, solver=solver)


def regions(
    network: Network,
    domain: Domain | None = None,
    *,
    classes: bool = True,
    edges: bool = False,
    method: str = "auto",
    solver: str | None = None,
    limits: Limits | None = None,
    checkpoint: PathLike | None = None,
    proof: bool = False,
    workers: int | None = None,
    timeout: float | None = None,
    scheduler: str | Client | None = None,
    progress: bool = True,
) -> Atlas:
    """List the regions of a network: the interiors of the sets of inputs with one activation pattern and one class.

    Parameters
    ----------
    network : Network
    domain : Domain, optional
        Default: the one stored in the network.
    classes : bool, default True
        If false, list the activation patterns alone, as other region tools do.
    edges : bool, default False
        Also find every pair of regions with a common boundary.
    method : {"auto", "lp", "vertices"}
        The geometry to search with. The answers are the same.
    solver : {"auto", "highs"}, optional
        "highs" takes the plain method: HiGHS solves an LP for each prefix of a pattern, and rationals check each
        answer. It compiles nothing, and is far slower. Later questions to the atlas use it too.
    limits : Limits, optional
        How much work each stage may do.
    checkpoint : str or path, optional
        An atlas file, which is resumed if it exists, and kept up to date.
    proof : bool, default False
        Keep the search's evidence, so that `Atlas.proof` need not search again.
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
    Atlas
        After a timeout, Ctrl-C or a work limit it has the regions proved so far, and `complete` is false.

    Examples
    --------
    >>> atlas = sx.regions(sx.example())
    >>> len(atlas), atlas.complete
    (89, True)
    """
    work = Work(workers, timeout, scheduler, progress, solver)
    region_complex = open_region_complex(network, domain, classes, method, limits, checkpoint, proof, solver)
    notes = []
    with work.timed():
        try:
            region_complex.list_regions(work)
            if edges:
                region_complex.edges(work)
        except STOPS as stop:
            notes.append(stop_reason(stop))
        region_complex.keep(work)
    return Atlas(region_complex, tuple(notes))


def load_atlas(path: PathLike, network: Network) -> Atlas:
    """Open a saved atlas, on the domain that it was made for. The file is believed as it stands.

    Parameters
    ----------
    path : str or path
        A file from `Atlas.save`, or a checkpoint.
    network : Network
        The network that it was made for. Any other is refused.

    Returns
    -------
    Atlas

    Examples
    --------
    >>> sx.regions(sx.example()).save("coast.atlas")
    >>> len(sx.load_atlas("coast.atlas", sx.example()))
    89
    """
    forms = forms_on(network, stored_domain(path))
    return Atlas(RegionComplex(forms, load_state(forms, path)))
