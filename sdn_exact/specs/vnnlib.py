"""A VNN-LIB query as a specification. `formats.vnnlib` reads its text."""

from __future__ import annotations

from dataclasses import dataclass, replace

from sdn_exact.encoding.expressions import Formula, Tape, all_of
from sdn_exact.encoding.program import UNLIMITED, Program, ProgramClaim, hull
from sdn_exact.errors import DomainError, FileError
from sdn_exact.formats.vnnlib import VnnlibQuery, parse_query, read_query
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.runtime.files import PathLike
from sdn_exact.specs.statements import Specification


@dataclass(frozen=True, repr=False)
class Vnnlib(VnnlibQuery, Specification):
    """A VNN-LIB query. It holds iff no input meets all of its assertions, which is VNN-LIB's `unsat`.

    Attributes
    ----------
    name : str
        What messages call the query.
    inputs, outputs : int
        How many of each it declares.
    violation : Formula
        The conjunction of its assertions.
    """

    def on(self, network: Network, domain: Domain | None) -> ProgramClaim:
        """Return the claim that the query makes about a network.

        Parameters
        ----------
        network : Network
        domain : Domain or None
            It narrows the query's own bounds. The domain stored in the network is not used.

        Returns
        -------
        ProgramClaim
        """
        if self.inputs < network.inputs and self._is_apart_from_the_rest(network):
            return self._padded(network, domain).on(network, domain)
        if self.inputs != network.inputs or self.outputs not in (0, network.outputs):
            raise FileError(
                f"{self.name} declares {self.inputs} inputs and {self.outputs} outputs, but the network has "
                f"{network.inputs} and {network.outputs}. Check that the two files belong together."
            )
        tape = Tape(self.inputs)
        tape.call(network, tape.variables, under_test=True)
        program = tape.program(self.violation)
        box = self._asserted_box(program) if domain is None else self._narrowed(program, network.box(domain))
        box = network.box(_any_point(network) if box is None else box)
        return ProgramClaim(network, box, box, program)

    def _is_apart_from_the_rest(self, network: Network) -> bool:
        """Decide whether no weight leads from an undeclared input to a declared output."""
        reached = network.outputs_reached(range(self.inputs, network.inputs))
        return self.inputs > 0 and 0 < self.outputs <= network.outputs and not reached[: self.outputs].any()

    def _padded(self, network: Network, domain: Domain | None) -> Vnnlib:
        """Declare the other inputs too. They cannot change the answer, so without a domain they are fixed anywhere."""
        tape = Tape(network.inputs + network.outputs)
        values = [*tape.variables[: self.inputs], *tape.variables[network.inputs :]]

        def renumbered(formula: Formula) -> Formula:
            form = formula.form and formula.form.substituted([value.form for value in values])
            return replace(formula, form=form, parts=tuple(map(renumbered, formula.parts)))

        fixed = [x == at for x, at in zip(tape.variables, _any_point(network).lower)][self.inputs :]
        violation = all_of(renumbered(self.violation), fixed if domain is None else ())
        return Vnnlib(self.name, network.inputs, network.outputs, violation)

    def _narrowed(self, program: Program, domain: Domain) -> Domain:
        cover = program.cover()
        if not cover:  # The assertions contradict each other, so any box will do.
            return domain
        limits = hull(cover)
        lower, upper = zip(*(limits.get(index, UNLIMITED) for index in range(self.inputs)))
        try:
            narrowed = [*map(max, lower, domain.lower)], [*map(min, upper, domain.upper)]
            return domain.with_bounds(*narrowed)
        except DomainError:
            raise DomainError(f"The domain and the bounds in {self.name} share no input. Check both.") from None


def _any_point(network: Network) -> Domain:
    """Return a domain for a query that no input meets."""
    limits = network.input_limits or [(None, None)] * network.inputs
    point = [next((end for end in ends if end is not None), 0) for ends in limits]
    return Domain(point, point)


def load_vnnlib(path: PathLike) -> Vnnlib:
    """Read a VNN-LIB 1.0 file. Its decimals are exact.

    Parameters
    ----------
    path : str or path
        Declarations of X_0, X_1, ... and Y_0, ..., and assertions that together describe a violation.

    Returns
    -------
    Vnnlib
        A specification for `prove`, which holds iff no input meets all the assertions.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("query.vnnlib").write_text("(declare-const X_0 Real) (assert (<= 0 X_0 1))")
    >>> sx.load_vnnlib("query.vnnlib").inputs
    1
    """
    return Vnnlib(**vars(read_query(path)))


def parse_vnnlib(text: str, name: str = "the query") -> Vnnlib:
    """Read a VNN-LIB 1.0 query from text. Its decimals are exact.

    Parameters
    ----------
    text : str
        Declarations of X_0, X_1, ... and Y_0, ..., and assertions that together describe a violation.
    name : str
        What messages call the query.

    Returns
    -------
    Vnnlib
        A specification for `prove`, which holds iff no input meets all the assertions.

    Examples
    --------
    >>> query = sx.parse_vnnlib("(declare-const X_0 Real) (assert (<= 0 (* 2 X_0) 1))")
    >>> print(query.input_box())
    [0, 0.5]
    """
    return Vnnlib(**vars(parse_query(text, name)))
