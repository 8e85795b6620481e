"""The texts of --fix, --range and --around."""

from __future__ import annotations

import csv
import os
import re
from pathlib import Path
from typing import Any

from sdn_exact.errors import DomainError, OptionError
from sdn_exact.model.columns import Column
from sdn_exact.model.domain import Domain
from sdn_exact.model.names import folded
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import exact_vector

Range = tuple[str, list[str] | None, list[str] | None]


def numbers(text: str) -> list[str]:
    return text.strip("[]() ").split(",")


def fixed(text: str) -> Range:
    inputs, _, value = text.rpartition("=")
    if not inputs:
        raise OptionError(f"--fix {text} names no input or no value. Write it like --fix age=40 or --fix 2:10=0.")
    return inputs, numbers(value), numbers(value)


def narrowed(text: str) -> Range:
    inputs, _, ends = text.rpartition("=")
    if not inputs or ends.count(":") != 1:
        raise OptionError(f"--range {text} is not NAME=A:B. Write it like --range age=30:50, or --fix job=cook,clerk.")
    low, high = (numbers(end) if end.strip() else None for end in ends.split(":"))
    return inputs, low, high


def kept_categories(text: str, box: Domain) -> tuple[str, list[str]] | None:
    """Read `race=Other` or `race=Black,White`. Return None for a text that fixes inputs, such as `race=Other=1`."""
    splits = [(text[: sign.start()], text[sign.end() :]) for sign in re.finditer("=", text)]
    named = [(name, column, rest) for name, rest in splits if (column := box.categorical(name))]
    for name, column, rest in named:
        if (categories := _categories(rest, column)) is not None:
            return name, categories
    if not named or _names_inputs(text.rpartition("=")[0], box):
        return None
    name, column, rest = named[0]
    return name, [part for part in rest.split(",") if column.find(part) is None] or [rest]


def _categories(text: str, column: Column) -> list[str] | None:
    """Cut a text into categories at commas. A category may hold commas itself, and the longest comes first."""
    parts, found = text.split(","), []
    while parts:
        size = next((n for n in range(len(parts), 0, -1) if column.find(",".join(parts[:n])) is not None), None)
        if size is None:
            return None
        found.append(",".join(parts[:size]))
        parts = parts[size:]
    return found


def _names_inputs(text: str, box: Domain) -> bool:
    try:
        return box.categorical(text) is None and bool(box.indices(text))
    except OptionError:
        return False


def hull(ranges: list[Range], network: Network) -> Domain:
    """With no domain to narrow, the options must bound every number themselves. Return a box that holds them all."""
    ends = [exact_vector(end, "A bound") for _, *pair in ranges for end in pair if end]
    box = Domain(min(map(min, ends), default=0), max(map(max, ends), default=0))
    box = network.box(box) if network.columns else box.fitted(network.inputs, network.input_names)
    bounded = set(box.indices([inputs for inputs, low, high in ranges if low and high])).union(*box.one_hot)
    for index, name in enumerate(box.input_names):
        if index not in bounded:
            raise DomainError(
                f"{name} has no bounds. Give --data FILE, or --lower and --upper, or a --range for every input."
            )
    return box


def is_file_name(text: str) -> bool:
    return os.path.isfile(text) or (Path(text).suffix[1:].isalpha() and not re.search("[,=]", text))


def typed_record(text: str, network: Network) -> Any:
    """Read `age=40,sex=Female` as a dict, and `40,Female` or the inputs' numbers as a list."""
    schema = network.schema()
    names = sorted((column.name for column in schema.columns), key=len, reverse=True)
    start, *parts = re.split(rf"(?:^|,)\s*({'|'.join(map(re.escape, names))})\s*=", text, flags=re.IGNORECASE)
    if parts and not start:
        if len({*map(folded, parts[::2])}) < len(parts[::2]):
            raise OptionError("--around gives a column twice. Give each one value.")
        return dict(zip(parts[::2], parts[1::2]))
    if schema.is_raw and len(numbers(text)) != network.inputs:
        return next(csv.reader([text], skipinitialspace=True))
    return numbers(text)
