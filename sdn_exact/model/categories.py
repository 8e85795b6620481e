"""One-hot groups as choices. Each choice of categories gives a slice of the domain, in which the groups are fixed."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import product

from sdn_exact.errors import DomainError
from sdn_exact.model.domain import Domain
from sdn_exact.model.wording import listed, printable

Choice = tuple[int, ...]
"""For each one-hot group that has a free input, the input that is 1."""

_SHOWN_NAMES = 12


class Choices:
    """Every choice of categories that a domain's bounds allow. They can number millions, so none is stored.

    `groups` are the one-hot groups that have a free input, and `options` the inputs of each that can be its 1. Without
    such a group there is one choice, which is empty. `Domain` refuses a group that has no option.
    """

    def __init__(self, domain: Domain) -> None:
        self.domain = domain
        self.groups = [group for group in domain.one_hot if not set(group).isdisjoint(domain.free)]
        self.options = [*map(domain.options, self.groups)]
        self.count = math.prod(map(len, self.options))

    def __iter__(self) -> Iterator[Choice]:
        """Yield the choices in increasing order."""
        return product(*self.options)

    def __contains__(self, choice: Choice) -> bool:
        return len(choice) == len(self.options) and all(i in options for i, options in zip(choice, self.options))

    @property
    def free(self) -> tuple[int, ...]:
        """The inputs that are free in every slice."""
        return tuple(sorted(set(self.domain.free).difference(*self.groups)))

    def slice(self, choice: Choice) -> Domain:
        """Return the domain with each group fixed at the chosen category."""
        if not self.groups:
            return self.domain
        lower, upper = list(self.domain.lower), list(self.domain.upper)
        for group, chosen in zip(self.groups, choice, strict=True):
            for i in group:
                lower[i] = upper[i] = Fraction(1 if i == chosen else 0)
        return self.domain.with_bounds(lower, upper)

    def nearest(self, point: Sequence[Fraction | float]) -> Choice:
        """Return the choice whose slice holds an input, if there is one; else each group's largest option there."""
        return tuple(max(options, key=point.__getitem__) for options in self.options)

    def of_record(self, point: Sequence[Fraction]) -> Choice:
        """Return the choice that an input makes, or refuse an input that makes none."""
        choice = self.nearest(point)
        for group, chosen in zip(self.groups, choice):
            if any(point[i] != (1 if i == chosen else 0) for i in group):
                raise DomainError(
                    f"The input chooses no category of the domain's one-hot group ({self.text(group)}). "
                    "Set one of these inputs to 1 and the others to 0, or drop the marks."
                )
        return choice

    def names(self, inputs: Sequence[int]) -> tuple[str, ...]:
        """Return the names of some inputs, such as a choice."""
        names = self.domain.input_names
        return tuple(names[i] for i in inputs)

    def text(self, inputs: Sequence[int]) -> str:
        """Name some inputs, for a message."""
        return listed([*map(printable, self.names(inputs))], ", ", _SHOWN_NAMES)


def only_slice(domain: Domain, user: str) -> Domain:
    """Return the one slice that a domain's categories give, or tell that `user`, such as an option, needs just one."""
    choices = Choices(domain)
    if choices.count > 1:
        first = next(options[0] for options in choices.options if len(options) > 1)
        column = next(column for column in domain.columns if first in column.inputs)
        name = choices.text([first])
        fix = name if name.startswith(f"{column.name}=") else f"{name}=1"
        raise DomainError(
            f"{user} takes one slice, and the domain has {choices.count:,} choices of categories. Choose one from each "
            f"one-hot group, as in --fix {fix}; or take their inputs as real numbers, with --no-marks."
        )
    return choices.slice(next(iter(choices)))
