"""A VNN-LIB query as a specification. `formats.vnnlib` reads its text."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from sdn_exact.encoding.expressions import Formula, Tape, all_of
from sdn_exact.encoding.program import ProgramClaim
from sdn_exact.encoding.query import Claim, Witness
from sdn_exact.errors import FileError, OptionError
from sdn_exact.formats.vnnlib import VnnlibQuery, asserted_box, parse_query, read_query
from sdn_exact.formats.vnnlib_models import Model
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.runtime.files import PathLike
from sdn_exact.specs.statements import Specification
from sdn_exact.specs.vnnlib_binding import BoundQuery, bound_query
from sdn_exact.specs.vnnlib_claims import any_point, narrowed

if TYPE_CHECKING:
    from sdn_exact.runtime.work import Work
    from sdn_exact.specs.verdicts import Verdict


@dataclass(frozen=True, repr=False)
class Vnnlib(VnnlibQuery, Specification):
    """A VNN-LIB query. It holds iff no input meets all of its assertions, which is VNN-LIB's `unsat`.

    Attributes
    ----------
    name : str
        What messages call the query.
    inputs, outputs : int
        How many entries of each it declares, in all its networks. Hidden nodes count as outputs.
    violation : Formula
        The conjunction of its assertions.
    declarations : Declarations or None
        The networks and tensors of a 2.0 query.
    typed : tuple or None
        Its assertions as written, unless they are about real numbers.
    networks : dict
        The files or networks that were given for it, by name.
    """

    networks: Mapping[str, Model] = field(default_factory=dict, compare=False)
    _bindings: dict[object, BoundQuery] = field(default_factory=dict, compare=False, init=False)

    def on(self, network: Network, domain: Domain | None) -> ProgramClaim:
        """Return the claim that the query makes about a network, in real arithmetic.

        Parameters
        ----------
        network : Network
            The first network that the query declares.
        domain : Domain or None
            It narrows the query's own bounds. The domain stored in the network is not used.

        Returns
        -------
        ProgramClaim
        """
        if self.declarations is not None:
            return self._bound(network).claim(network, domain)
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
        if domain is None:
            box = network.box(asserted_box(program, self.name, self.input_names) or any_point(network))
        else:
            box = network.box(narrowed(network.box(domain), program, self.name))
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

        fixed = [x == at for x, at in zip(tape.variables, any_point(network).lower)][self.inputs :]
        violation = all_of(renumbered(self.violation), fixed if domain is None else ())
        return Vnnlib(self.name, network.inputs, network.outputs, violation)

    def answer(self, verdict: Verdict, logits: bool, work: Work) -> Verdict:
        """Return a verdict that is true in the query's own types, with the values of its tensors if it is violated.

        Parameters
        ----------
        verdict : Verdict
            The verdict in real arithmetic.
        logits : bool
        work : Work

        Returns
        -------
        Verdict
        """
        if self.declarations is None:
            return verdict
        from sdn_exact.specs.vnnlib_answers import answered

        return answered(self._bound(verdict.claim.network), verdict, logits, work)

    def objection(self, claim: Claim, witness: Witness | None, logits: bool) -> str | None:
        """Say why a proof in real arithmetic does not decide the query in its own types, or return None if it does.

        Parameters
        ----------
        claim : Claim
            What `on` gave.
        witness : tuple or None
            The proof's witness; None if it shows that the claim holds.
        logits : bool
        """
        return None if self.typed is None else self._bound(claim.network).objection(witness, logits)

    def with_networks(self, networks: Mapping[str, Model]) -> Vnnlib:
        """Return the query with these models for the networks that it declares.

        Parameters
        ----------
        networks : dict
            A file or a `Network` for some of them, by name.

        Returns
        -------
        Vnnlib
        """
        if not isinstance(networks, Mapping):
            raise OptionError(f"networks is {networks!r:.60}. Give each by its name, as in {{'g': 'g.onnx'}}.")
        declared = {network.name: network for network in self.declarations.networks} if self.declarations else {}
        for name, model in networks.items():
            if name not in declared:
                known = f"Use one of {', '.join(declared)}." if declared else "VNN-LIB 1.0 has only one: leave it out."
                raise OptionError(f"{self.name} declares no network {name!r:.60}. {known}")
            if declared[name].relation == "equal-to":
                raise OptionError(f"{name} is equal-to {declared[name].original}, so it takes no file. Leave it out.")
            if not isinstance(model, Network | str | os.PathLike):
                raise OptionError(f"The network {name} is {model!r:.60}. Give a file, or the result of sx.load.")
        return replace(self, networks=dict(networks))

    def with_next_network(self, model: Model) -> Vnnlib:
        """Return the query with a model for the next network, after the first, that still needs one.

        Parameters
        ----------
        model : Network, str or path

        Returns
        -------
        Vnnlib
        """
        for network in self.declarations.networks[1:] if self.declarations else ():
            if network.relation != "equal-to" and network.name not in self.networks:
                return self.with_networks({**self.networks, network.name: model})
        raise OptionError(f"{self.name} needs no further network. Leave the second one out.")

    def first_network(self) -> Network:
        """Read the file that `networks` gives for the first declared network, with the shapes that the query declares.

        Returns
        -------
        Network
        """
        return self._bound(None).network

    def _bound(self, network: Network | None) -> BoundQuery:
        """Match the declarations with the models. That reads their files, so it is done once."""
        key = network and (network.hash, network.dropped, network.source)
        if key not in self._bindings:
            bound = self._bindings[key] = bound_query(self, network, self.networks)
            self._bindings[bound.network.hash, bound.network.dropped, bound.network.source] = bound
        return self._bindings[key]


def load_vnnlib(path: PathLike, *, networks: Mapping[str, Model] | None = None, real: bool = False) -> Vnnlib:
    """Read a VNN-LIB 1.0 or 2.0 file. Its decimals are exact.

    Parameters
    ----------
    path : str or path
        Declarations of inputs and outputs, and assertions that together describe a violation.
    networks : dict, optional
        For a 2.0 query with several networks: a file or a `Network` for each, by its name in the query. The first is
        the one given to `prove`, and one that is `equal-to` another takes none.
    real : bool
        Read a 2.0 query in real arithmetic, whatever its types. Otherwise a query in floats is never said to hold,
        and is violated only by inputs that also meet it in those floats.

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
    return Vnnlib(**vars(read_query(path, real))).with_networks({} if networks is None else networks)


def parse_vnnlib(
    text: str, name: str = "the query", *, networks: Mapping[str, Model] | None = None, real: bool = False
) -> Vnnlib:
    """Read a VNN-LIB 1.0 or 2.0 query from text. Its decimals are exact.

    Parameters
    ----------
    text : str
        Declarations of inputs and outputs, and assertions that together describe a violation.
    name : str
        What messages call the query.
    networks, real
        As in `load_vnnlib`.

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
    return Vnnlib(**vars(parse_query(text, name, real))).with_networks({} if networks is None else networks)
