"""What claims are about: a model, its domain and tables of records, from the keys of a claims file."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from sdn_exact.errors import DomainError, OptionError
from sdn_exact.formats.domains import data_range, for_network, load_domain
from sdn_exact.formats.input_order import ColumnChoice
from sdn_exact.formats.load import load
from sdn_exact.formats.records import Records, Rows, read_records, records_of
from sdn_exact.model.domain import Domain
from sdn_exact.model.domain_text import category_text, number_text
from sdn_exact.model.names import Selection, suggestion
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import Numbers, exact_text
from sdn_exact.model.wording import input_texts
from sdn_exact.runtime.files import PathLike

Made = TypeVar("Made")


@dataclass(frozen=True)
class Setting:
    """`domain` is None for the network's own. `layout` says how tables are written. Searches start from `data`."""

    network: Network
    domain: Domain | None
    layout: Mapping[str, Any]
    data: Rows | None = None

    @property
    def box(self) -> Domain:
        return self.network.box(self.domain)

    def narrowed(self, fix: Mapping[Any, Any] | None, range: Mapping[Any, Any] | None) -> Setting:
        return replace(self, domain=self.box.narrow(range).fix(fix)) if fix or range else self

    def narrowing(self, outer: Setting) -> str:
        """Return the sentence that says where this domain is narrower than another; or "" if it is not."""
        if self is outer:
            return ""
        box, wide = self.box, outer.box
        sides, names = [*zip(box.lower, box.upper)], input_texts(box.input_names)
        parts = [
            category_text(column, box.options(column.inputs), None)
            if column.categories
            else number_text(names[column.inputs[0]], sides[column.inputs[0]], exact_text)
            for column in box.columns
            if any(sides[i] != (wide.lower[i], wide.upper[i]) for i in column.inputs)
        ]
        return f" Here the domain is narrowed to {', '.join(parts)}." if parts else ""

    def records(self, rows: Rows) -> Records:
        return read_records(rows, self.network, self.domain, **self.layout)


def called(
    function: Callable[..., Made], *first: Any, keys: Mapping[str, Any], what: str, also: Sequence[str] = ()
) -> Made:
    """Call a function whose keyword-only parameters are the keys that a user may give. Others took those in `also`."""
    parameters = {
        name: one for name, one in inspect.signature(function).parameters.items() if one.kind is one.KEYWORD_ONLY
    }
    names = {name.rstrip("_"): name for name in parameters}  # `class_` stands for the key `class`.
    for key in keys:
        if key not in names:
            known = [*names, *also]
            raise OptionError(f"{what} has no key {key!r:.60}. {suggestion(key, known)}It takes {', '.join(known)}.")
    for key, name in names.items():
        if parameters[name].default is inspect.Parameter.empty and key not in keys:
            raise OptionError(f"{what} needs the key {key}. Add a line such as: {key} = …")
    return function(*first, **{names[key]: value for key, value in keys.items()})


def network_of(
    *,
    model: PathLike | Network,
    activations: str | None = None,
    argmin: bool = False,
    class_names: Sequence[str] | None = None,
) -> Network:
    network = model if isinstance(model, Network) else load(model, activations=activations)
    names = [*map(str, class_names)] if class_names else network.class_names
    return network.replace(argmin=argmin or network.argmin, class_names=names)


def setting_of(
    network: Network,
    *,
    data: PathLike | None = None,
    file: PathLike | None = None,
    lower: Numbers | None = None,
    upper: Numbers | None = None,
    integer: Selection = (),
    fix: Mapping[str, Any] | None = None,
    range: Mapping[str, Any] | None = None,
    constraints: Sequence[Mapping[str, Any]] = (),
    columns: ColumnChoice | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    total_row: bool | None = None,
) -> Setting:
    layout: dict[str, Any] = {"header": header, "decimal": decimal, "total_row": total_row}
    if (lower is None) != (upper is None) or sum(source is not None for source in (data, file, lower)) > 1:
        raise DomainError("Give the domain one way: data, or file, or lower with upper.")
    box, records = None, None if data is None else records_of(data, network, columns=columns, **layout)
    if records is not None:
        box = data_range(records, network)
    elif file is not None:
        box = load_domain(file, network, **layout)
    elif lower is not None and upper is not None:
        box = for_network(Domain(lower, upper), network)
    if integer or constraints:
        box = network.box(box).with_integer(integer)
        box = Domain(box.lower, box.upper, box.names, box.integer, box.one_hot, [*box.constraints, *constraints])
    return Setting(network, box, layout | {"columns": columns}, records).narrowed(fix, range)
