"""Making an atlas: by search, or from a file."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from sdn_exact.atlas.atlas import Atlas
from sdn_exact.errors import DomainError, OptionError
from sdn_exact.geometry.atlas_file import load_known, stored_domain
from sdn_exact.geometry.region_complex import RegionComplex
from sdn_exact.geometry.state import Known, Limits, Log
from sdn_exact.model.domain import Domain
from sdn_exact.model.forms import Forms
from sdn_exact.model.network import Network
from sdn_exact.runtime.files import PathLike, writable
from sdn_exact.runtime.work import STOPS, Work, stop_reason

MOST_CLASSES = 256
LARGEST_BOUND = 10**300


def forms_on(network: Network, domain: Domain | None) -> Forms:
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
) -> RegionComplex:
    forms = forms_on(network, domain)
    known = Known(np.zeros((0, network.first_units[-1] - (not classes)), np.int16))
    if checkpoint is not None and writable(checkpoint).exists():
        known = load_known(forms, checkpoint, known.keys.shape[1])
    known.log = Log() if proof else None
    return RegionComplex(
        forms, known, method, limits or Limits(), None if checkpoint is None else Path(checkpoint).absolute()
    )


def regions(
    network: Network,
    domain: Domain | None = None,
    *,
    classes: bool = True,
    edges: bool = False,
    method: str = "auto",
    limits: Limits | None = None,
    checkpoint: PathLike | None = None,
    proof: bool = False,
    workers: int | None = None,
    timeout: float | None = None,
    scheduler: Any = None,
    progress: bool = True,
) -> Atlas:
    """List the regions of a network on a domain; without `classes`, its activation patterns.

    A timeout, Ctrl-C or a work limit gives the regions proved so far, with `complete` false. A `checkpoint` file is
    resumed if it exists, and kept up to date. `proof=True` keeps the search's evidence for `atlas.proof()`.
    """
    work = Work(workers, timeout, scheduler, progress)
    region_complex, notes = open_region_complex(network, domain, classes, method, limits, checkpoint, proof), []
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
    """Open a saved atlas of this network, on the domain that it was made for."""
    forms = forms_on(network, stored_domain(path))
    return Atlas(RegionComplex(forms, load_known(forms, path)))
