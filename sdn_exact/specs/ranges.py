"""The exact range of each output, of a lead between two, or of any piecewise-affine expression."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from fractions import Fraction
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sdn_exact.encoding.expressions import Formula, Tape
from sdn_exact.encoding.form import Form
from sdn_exact.encoding.wording import forms_text
from sdn_exact.errors import OptionError
from sdn_exact.model.domain import Domain
from sdn_exact.model.names import Selection, index_of, indices_of
from sdn_exact.model.network import Network
from sdn_exact.model.wording import name_text
from sdn_exact.obligations.ranges import APPROACHED, ATTAINED, BOUND, SIDES, Quantities, StatedEnd
from sdn_exact.runtime.work import Work, stop_reason
from sdn_exact.specs.branch_and_bound.search import BranchAndBound
from sdn_exact.specs.deciding import require_a_point
from sdn_exact.specs.maximize import Maximum, maximize_each
from sdn_exact.specs.output_ranges import End, OutputRange, Ranges
from sdn_solvers.matrix import Array

if TYPE_CHECKING:
    from distributed import Client

__all__ = ["OutputRange", "Ranges", "bounds"]


class _Label(NamedTuple):
    name: str
    output: int | None = None
    versus: int | None = None


def bounds(
    network: Network,
    domain: Domain | None = None,
    *,
    output: Selection | None = None,
    versus: int | str | None = None,
    expression: Callable[[Array, Array], Any] | None = None,
    logits: bool = False,
    workers: int | None = None,
    timeout: float | None = None,
    scheduler: str | Client | None = None,
    progress: bool = True,
) -> Ranges:
    """Return the exact least and greatest value of each output on a domain, with the inputs that reach them.

    Where the network jumps, an end may be approached and never attained. The result says which.

    Parameters
    ----------
    network : Network
    domain : Box, optional
        Its marks and constraints are honoured. Default: the one stored in the network.
    output : int, str or a list of them, optional
        The outputs to ask about, by index or name. Default: all.
    versus : int or str, optional
        Ask about each one's lead over this output: their difference.
    expression : callable, optional
        In place of those two. It takes the inputs x and the outputs y, as numpy arrays of expressions, and gives an
        expression, an array of them, or a dict of them by name.
    logits : bool
        Whether the outputs meant are those before a final Sigmoid or Softmax.
    workers : int, optional
        The number of threads. Default: one for each core.
    timeout : float, optional
        Seconds. When they run out, the bounds still hold but need not be reached.
    scheduler : str or distributed.Client, optional
        A Dask cluster to run on.
    progress : bool
        Whether a long search shows a progress bar.

    Returns
    -------
    Ranges

    Examples
    --------
    >>> absolute = sx.Network.chain([[[1], [-1]], [[1, 1]]], [[0, 0], [0]], [sx.Relu()], domain=sx.Box(-1, 2))
    >>> sx.bounds(absolute)[0]
    output 0 ranges from 0 to 2
      lower: attained at (0)
      upper: attained at (2)
    >>> sx.bounds(absolute, expression=lambda x, y: y[0] - 3 * x[0])[0].lower
    Fraction(-4, 1)
    """
    work = Work(workers, timeout, scheduler, progress)
    _require_a_question(network, domain, logits)
    box = network.box(domain)
    if expression is None:
        quantities, labels = _of_outputs(network, box, output, versus)
    elif output is None and versus is None:
        quantities, labels = _of_expression(network, box, expression)
    else:
        raise OptionError("An expression picks its own outputs, as in y[0] - y[1]. Leave output and versus out.")
    ends, stop = _search(quantities, work)
    found = (OutputRange(*label, *ends[2 * n : 2 * n + 2]) for n, label in enumerate(labels))
    is_complete = all(end.status != BOUND for end in ends)
    return Ranges(quantities, tuple(found), None if is_complete or stop is None else stop_reason(stop))


def _require_a_question(network: Network, domain: Domain | None, logits: bool) -> None:
    if not isinstance(network, Network):
        raise OptionError(f"Expected a Network, not a {type(network).__name__}. Make one with load or from_torch.")
    if callable(domain):
        raise OptionError("The second argument is the domain. Give a function as expression=lambda x, y: ...")
    if network.dropped and not logits:
        raise OptionError(
            f"The network ends in {name_text(network.dropped)}, which the import dropped, so these would be the ranges "
            "of another function. If you mean the values before it, add --logits (logits=True)."
        )


def _of_outputs(
    network: Network, box: Domain, output: Selection | None, versus: int | str | None
) -> tuple[Quantities, list[_Label]]:
    names = network.class_names if network.outputs > 1 else None
    rival = None if versus is None else index_of(versus, names, network.outputs, "output")
    if output is None:
        chosen = [index for index in range(network.outputs) if index != rival]
    else:
        chosen = indices_of(output, names, network.outputs, "output")
    if rival is not None and (rival in chosen or not chosen):
        raise OptionError("An output has no lead over itself. Give --versus another output, or leave it out.")
    if not chosen:
        raise OptionError("The list of outputs is empty. Name at least one, or leave it out for all.")

    def title(index: int) -> str:
        return f"output {index} ({names[index]})" if names and names[index] != str(index) else f"output {index}"

    forms = [Form.variable(len(box) + index) for index in chosen]
    labels = [_Label(title(index), index) for index in chosen]
    if rival is not None:
        forms = [form - Form.variable(len(box) + rival) for form in forms]
        labels = [_Label(f"{title(index)} minus {title(rival)}", index, rival) for index in chosen]
    return Quantities(network, box, (), tuple(forms)), labels


def _of_expression(
    network: Network, box: Domain, expression: Callable[[Array, Array], Any]
) -> tuple[Quantities, list[_Label]]:
    if not callable(expression):
        raise OptionError(f"The expression is {expression!r:.60}. Give a function, such as lambda x, y: y[0] - x[1].")
    tape = Tape(network.inputs)
    made = expression(tape.variables, tape.call(network, tape.variables, under_test=True))
    values = [*made.values()] if isinstance(made, Mapping) else [*np.array(made, dtype=object).flat]
    if not values or any(value is None or isinstance(value, Formula | bool) for value in values):
        raise OptionError(
            "The function must return expressions, such as y[0] - x[1]. For a comparison, use sx.prove or sx.share."
        )
    forms = tuple(map(tape.form, values))
    quantities = Quantities(
        network, box, tuple(step for step in tape.program(True).steps if step.kind == "relu"), forms
    )
    names, definitions = forms_text(forms, quantities.steps, network, box)
    if isinstance(made, Mapping):
        names = [*map(str, made)]
    elif definitions:
        names = [f"expression {n}" for n in range(len(forms))]
    return quantities, [*map(_Label, names)]


def _search(quantities: Quantities, work: Work) -> tuple[list[End], BaseException | None]:
    """Return the lower and the upper end of each quantity in turn, and what stopped the search, if anything did."""
    cases = [(quantity, side) for quantity in range(len(quantities.forms)) for side in SIDES.values()]
    run, maxima = Maximum(), [Maximum() for _ in cases]
    with run.until_stopped(), work.timed():
        everywhere, objectives = quantities.encoded
        require_a_point(quantities.box, work)
        maxima = maximize_each([objectives[n] * side for n, side in cases], everywhere, work, keep_proofs=True)
    run.stop = run.stop or next((maximum.stop for maximum in maxima if maximum.stop), None)
    ends = [_end(quantities, *case, maximum) for case, maximum in zip(cases, maxima)]
    with run.until_stopped(), work.timed():
        for n, end in enumerate(ends):
            if end.status == BOUND and not run.stop:
                ends[n] = _at_a_jump(quantities, *cases[n], end, work)
    return ends, run.stop


def _end(quantities: Quantities, quantity: int, side: int, maximum: Maximum) -> End:
    bound = side * maximum.upper
    if maximum.best is None or maximum.limit is None:
        return End(bound, steps=maximum.steps)
    [point], [limit] = maximum.best, maximum.limit
    value = quantities.limit(quantity, point, point)
    return End(bound, ATTAINED if value == bound else BOUND, point, value, limit, maximum.steps, quantities.box)


def _at_a_jump(quantities: Quantities, quantity: int, side: int, end: End, work: Work) -> End:
    """Decide an exact end that its own cell only approaches: another cell may still attain it."""
    bound = Fraction(end.bound)
    search = BranchAndBound([quantities.beyond(quantity, side, StatedEnd(bound, APPROACHED))], work)
    found = search.first_point()
    if found is None:
        return replace(end, status=APPROACHED, steps=search.records.steps)
    [point] = found[0].vectors(found[1])
    return replace(end, status=ATTAINED, input=point, value=bound, limit=point)
