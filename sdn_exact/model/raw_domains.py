"""Domains that speak of a table's columns, and leave its categories to the network."""

from __future__ import annotations

from fractions import Fraction

from sdn_exact.errors import DomainError
from sdn_exact.model.domain import Domain
from sdn_exact.model.names import folded, places, suggestion
from sdn_exact.model.records import Flag
from sdn_exact.model.schema import Schema


def with_categories(domain: Domain, schema: Schema) -> Domain:
    """Add the one-hot groups to a domain that bounds only the numbers. Each category that it does not name stays."""
    groups = schema.groups
    flags = [column.inputs[0] for column in schema.columns if isinstance(column, Flag)]
    numbers = [column for column in schema.columns if column.inputs and not column.categories]
    if not domain.names:
        if len(domain) not in (1, len(numbers)):
            raise DomainError(
                f"The domain has {len(domain)} bounds but the network has {len(schema.names)} inputs. Give one number, "
                f"or one for each input, or one for each of {', '.join(column.name for column in numbers):.300}."
            )
        if not numbers:
            return Domain(0, 1, schema.names, flags, groups)
        domain = domain.fitted(len(numbers), [column.name for column in numbers])
    found = places(schema.names, domain.input_names)
    moved = {place: index for index, place in enumerate(found) if place is not None}
    _require_all_named(domain, schema, moved)
    lower = [Fraction(0) if place is None else domain.lower[place] for place in found]
    upper = [Fraction(1) if place is None else domain.upper[place] for place in found]
    integer = [*flags, *(moved[i] for i in domain.integer if i in moved)]
    stated = [{*(moved[i] for i in group)} for group in domain.one_hot]
    added = [tuple(sorted(group)) for group in stated if not any(group <= {*whole} for whole in groups)]
    rows = [
        {"coefficients": {moved[i]: a for i, a in enumerate(row.coefficients) if a}, "at_most": row.at_most}
        for row in domain.constraints
    ]
    return Domain(lower, upper, schema.names, integer, [*groups, *added], rows)


def _require_all_named(domain: Domain, schema: Schema, moved: dict[int, int]) -> None:
    """Every number needs bounds. Every name is an input, or a column that the model ignores and nothing else uses."""
    ignored = {folded(column.name) for column in schema.columns if not column.inputs}
    tied = {i for row in domain.constraints for i, a in enumerate(row.coefficients) if a}.union(*domain.one_hot)
    for place, name in enumerate(domain.input_names):
        if place in moved or (folded(name) in ignored and place not in tied):
            continue
        if folded(name) in (folded(column.name) for column in schema.columns if column.categories):
            raise DomainError(f"{name} is a column of categories, so it has no bounds. Leave it out to keep them all.")
        raise DomainError(
            f"The domain has {name!r:.80}, which is no input of the network. {suggestion(name, schema.names)}"
            "Use the names that `sdn-exact info` gives."
        )
    bounded = set(moved.values())
    for column in schema.columns:
        if column.inputs and not column.categories and column.inputs[0] not in bounded:
            raise DomainError(f"The domain has no bounds for {column.name!r}, an input of the network. Add them.")
