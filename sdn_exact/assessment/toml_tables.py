"""A TOML file whose mistakes are named with their line."""

from __future__ import annotations

import re
import tomllib
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

from sdn_exact.errors import FileError, InputError
from sdn_exact.formats.text import read_text
from sdn_exact.runtime.files import PathLike, readable

MOST_BYTES = 2**18
_LONGEST_VALUE = 200  # lines, for finding where a value ends
FLAGS = {"argmin", "header", "total_row", "increasing", "decreasing", "logits", "real", "same_class", "by_position"}
_OPTION = re.compile(r"(?<!\w)'[^']*'|`[^`]*`|(?<= )--(?P<option>[a-z][a-z-]+)")
_IN_PYTHON = re.compile(r" \((in Python, [^()]*|\w+=(True)?)\)")

Keys = tuple[str | int, ...]


@dataclass(frozen=True)
class TomlFile:
    """`content` has fractions as exact `Decimal`s."""

    path: Path
    lines: Sequence[str]
    content: dict[str, Any]

    @staticmethod
    def read(path: PathLike) -> TomlFile:
        file = readable(path, MOST_BYTES)
        text = read_text(file)
        try:
            return TomlFile(file, text.split("\n"), tomllib.loads(text, parse_float=Decimal))
        except tomllib.TOMLDecodeError as error:
            raise FileError(
                f'{file} is not TOML: {error}. Write each setting as key = value, with text and % in "quotes" '
                "and / between folders; and start each claim with [[claim]]."
            ) from None
        except (RecursionError, ValueError, ArithmeticError):
            raise FileError(f"{file} is nested too deeply, or has too long a number. Write plain values.") from None

    @contextmanager
    def blaming(self, *keys: str | int) -> Iterator[None]:
        """Put the line of a value before any error. In a table, that of the entry which the message quotes, if any."""
        try:
            yield
        except InputError as error:
            line = self._line((*keys, *_quoted_entry(_at(self.content, keys), str(error))))
            raise type(error)(f"{self.path}, line {line}: {_with_keys(str(error))}") from None

    def _line(self, keys: Keys) -> int:
        """The parser keeps no positions, so find the shortest start of the file that has the value."""

        def has_value(count: int) -> bool:
            for end in range(count, count + _LONGEST_VALUE):
                with suppress(tomllib.TOMLDecodeError):
                    return _at(tomllib.loads("\n".join(self.lines[:end]) + "\n"), keys) is not None
            return True

        return max(1, bisect_left(range(len(self.lines)), True, key=has_value))


def _with_keys(message: str) -> str:
    """Write the options that a message names as the keys of a file. What it quotes is the user's text, and stays."""

    def key(found: re.Match[str]) -> str:
        if found["option"] is None:
            return found[0]
        name = {"domain": "file", "network": "networks"}.get(found["option"], found["option"]).replace("-", "_")
        if name.startswith("no_"):
            return f"`{name.removeprefix('no_')} = false`"
        return f"`{name} = true`" if name in FLAGS else f"`{name}`"

    return _OPTION.sub(key, _IN_PYTHON.sub("", message))


def _at(value: Any, keys: Keys) -> Any:
    with suppress(LookupError):
        for key in keys:
            value = value[key]
        return value


def _quoted_entry(table: Any, message: str) -> list[str]:
    """Return the key of the entry that a message's first sentence names, by its key or by a part of its value.

    A name in quotes counts before any other.
    """
    cause = message.partition(". ")[0]
    places = [
        (not found[1], found.start(), key)
        for key, value in (table.items() if isinstance(table, dict) else ())
        for text in ([repr(key), repr(value)] if key == "kind" else _spellings({key: value}))
        for found in re.finditer(rf"(?<!\w)('?){re.escape(text)}(?!\w)", cause)
    ]
    return [min(places)[2]] if places else []


def _spellings(value: Any) -> list[str]:
    if isinstance(value, dict | list):
        parts = [*value, *value.values()] if isinstance(value, dict) else value
        return [text for part in parts for text in _spellings(part)]
    return [str(value)]
