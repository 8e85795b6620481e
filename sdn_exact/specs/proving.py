"""`prove`: deciding a specification on a domain, or at the rows of a table."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Unpack, overload

from sdn_exact.encoding.properties import LocallyRobustClaim
from sdn_exact.encoding.query import Claim
from sdn_exact.encoding.sigmoid import as_meant
from sdn_exact.errors import OptionError
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.runtime.work import Running, Work
from sdn_exact.specs.deciding import verdict_on
from sdn_exact.specs.statements import Specification
from sdn_exact.specs.verdicts import Verdict, Violated, is_after_sigmoid

if TYPE_CHECKING:
    from distributed import Client

    from sdn_exact.formats.records import Rows
    from sdn_exact.specs.rows.result import RowVerdicts


class _Options(Running, total=False):
    logits: bool
    route: str | None
    data: Rows | None


@overload
def prove(
    network: Network,
    specification: Specification,
    domain: Domain | None = None,
    *,
    rows: None = None,
    **options: Unpack[_Options],
) -> Verdict: ...
@overload
def prove(
    network: Network,
    specification: Specification,
    domain: Domain | None = None,
    *,
    rows: Rows,
    **options: Unpack[_Options],
) -> RowVerdicts: ...
def prove(
    network: Network,
    specification: Specification,
    domain: Domain | None = None,
    *,
    rows: Rows | None = None,
    data: Rows | None = None,
    logits: bool = False,
    route: str | None = None,
    solver: str | None = None,
    workers: int | None = None,
    timeout: float | None = None,
    scheduler: str | Client | None = None,
    progress: bool = True,
) -> Verdict | RowVerdicts:
    """Decide a specification exactly, for every input of the domain, boundaries and ties included.

    Parameters
    ----------
    network : Network
    specification : Specification
        Such as `Monotone`, `Always`, or the result of `load_vnnlib`.
    domain : Box, optional
        Default: the one stored in the network, or for VNN-LIB the query's own bounds.
    rows : path, DataFrame, array or list of dicts, optional
        Decide the specification at each of these records, and not on the whole domain.
    data : path, DataFrame, array or list of dicts, optional
        Records for the search to start from, so that a counterexample is one of them, or near one, where it can be.
        They do not change the question.
    logits : bool
        Whether a question about outputs means the values before a final Sigmoid or Softmax.
    route : {"jacobian-on-records", "jacobian", "composition"}, optional
        "composition" skips the faster route through the Jacobian. The answer is the same.
    solver : {"auto", "highs"}, optional
        "highs" takes the plain method: bounds in numpy, and LPs by HiGHS that rationals check. It compiles nothing.
    workers : int, optional
        The number of threads. Default: one for each core.
    timeout : float, optional
        Seconds, after which the verdict is `Undecided`.
    scheduler : str or distributed.Client, optional
        A Dask cluster to run on.
    progress : bool
        Whether a long search shows a progress bar.

    Returns
    -------
    Holds, Violated or Undecided
        Only `Holds` is true. Given `rows`, the result is `RowVerdicts`, which is true if every row holds.

    Examples
    --------
    >>> absolute = sx.Network.chain([[[1], [-1]], [[1, 1]]], [[0, 0], [0]], [sx.Relu()])
    >>> [sx.prove(absolute, sx.Monotone(0), sx.Box(low, 1)).verdict for low in (0, -1)]
    ['holds', 'violated']
    """
    work = Work(workers, timeout, scheduler, progress, solver)
    if not isinstance(specification, Specification):
        raise OptionError(f"{specification!r:.60} is not a specification. Give one, such as sx.Monotone(input=0).")
    with Work(timeout=work.overtime).timed():  # Without the claim there is nothing to be undecided about.
        claim = as_meant(specification.on(network, domain), logits)
    if route not in (None, *claim.routes):
        raise OptionError(f"The route is {route!r:.40}. For this claim give {' or '.join(claim.routes)}.")
    if rows is not None:
        return _at_rows(specification, claim, rows, logits, work)
    if isinstance(claim, LocallyRobustClaim):
        raise OptionError(
            "Local robustness is asked at records: give a table with --rows (rows=), or one input with --at (at=). "
            "For every input of the domain, ask robust-or-abstain."
        )
    verdict = verdict_on(claim, work, claim.routes[claim.routes.index(route) if route else 0 :], data)
    if isinstance(verdict, Violated):
        verdict = replace(verdict, after_sigmoid=is_after_sigmoid(claim, logits))
    return specification.answer(verdict, logits, work)


def _at_rows(specification: Specification, claim: Claim, rows: Rows, logits: bool, work: Work) -> RowVerdicts:
    from sdn_exact.formats.records import read_records
    from sdn_exact.specs.rows.question import at_rows, require_a_meaning

    require_a_meaning(specification, claim)
    with Work(timeout=work.overtime).timed():
        records = read_records(rows, claim.network, claim.box)
    return at_rows(claim, records, logits, work)
