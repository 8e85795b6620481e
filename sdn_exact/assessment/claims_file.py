"""Reading a claims file. docs/claims.md describes it."""

from __future__ import annotations

import hashlib
from decimal import Decimal
from pathlib import Path
from typing import Any

from sdn_exact.assessment.requirement import Requirement
from sdn_exact.assessment.setting import called, network_of, setting_of
from sdn_exact.assessment.toml_tables import FLAGS, Keys, TomlFile
from sdn_exact.errors import FileError, OptionError
from sdn_exact.model.names import folded
from sdn_exact.runtime.files import PathLike, readable

_FILES = {"model", "data", "file", "rows", "query", "other", "in", "sat"}
_LISTS = {"class_names", "values", "one_hot", "constraints"}
_ONE_OR_LIST = {"lower", "upper", "integer", "columns", "free"}
_TABLES = {"fix", "range", "networks"}
_OWN_KEYS = ("title", "timeout", "domain", "claim")


class ClaimsFile:
    """A file's model, domain and claims. `hashes` has the SHA-256 of it and of each file that it names."""

    def __init__(self, path: PathLike) -> None:
        self.toml = TomlFile.read(path)
        self.hashes = {self.toml.path.name: sha256(self.toml.path)}
        top = self._table(self.toml.content, ())
        self._spelled = dict(zip(top, self.toml.content))  # how the file spells the top-level keys
        self.title, self.timeout = top.pop("title", None), top.pop("timeout", None)
        domain, claims = top.pop("domain", {}), top.pop("claim", [])
        with self.toml.blaming():
            network = called(network_of, keys=top, what="The top of a claims file", also=_OWN_KEYS)
        place = (self._spelled.get("domain", "domain"),)
        keys = self._table(domain, place)
        with self.toml.blaming(*place):
            self.setting = called(setting_of, network, keys=keys, what="[domain]")
        if not claims:
            raise FileError(f"{path} has no claim. Add a table that starts with [[claim]] and has a kind.")
        self.requirements = [self._requirement(claim, number) for number, claim in enumerate(claims)]

    def place(self, number: int) -> Keys:
        return self._spelled["claim"], number

    def _requirement(self, claim: Any, number: int) -> Requirement:
        keys = self._table(claim, self.place(number))
        if "kind" not in keys:
            with self.toml.blaming(*self.place(number)):
                raise OptionError('This claim has no kind. Add a line such as: kind = "fair"')
        return Requirement(**{"timeout": self.timeout} | keys)

    def _table(self, table: dict[str, Any], place: Keys) -> dict[str, Any]:
        """Return a table with its keys in one spelling and its values checked."""
        entries: dict[str, Any] = {}
        for spelled, value in table.items():
            key = folded(spelled).replace("-", "_")
            key = "claim" if key == "claims" else key
            with self.toml.blaming(*place, spelled):
                if key in entries:
                    raise OptionError(f"The key {key} is given twice. Keep one.")
                _check_type(key, value)
                entries[key] = self._files(key, value)
        return entries

    def _files(self, key: str, value: Any) -> Any:
        """Files are named from the folder of the claims file."""
        if key == "networks":
            return {name: self._files("model", str(file)) for name, file in value.items()}
        if key not in _FILES:
            return value
        file = readable(self.toml.path.parent / value)
        if value not in self.hashes:
            self.hashes[value] = sha256(file)
        return file


def _check_type(key: str, value: Any) -> None:
    is_plain = type(value) in (int, Decimal, str)
    is_list = isinstance(value, list)
    if key in ("claim", "constraints"):
        fits, wanted = is_list and all(isinstance(one, dict) for one in value), f"tables that each start with [[{key}]]"
    elif key in _TABLES or key == "domain":
        fits, wanted = isinstance(value, dict), "a table, such as { age = 40 }"
    elif key in _FILES:
        fits, wanted = isinstance(value, str) and "\0" not in value, "a file's name in quotes"
    elif key in FLAGS:
        fits, wanted = isinstance(value, bool), "true or false, without quotes"
    elif key in _LISTS | _ONE_OR_LIST:
        is_flat = is_list and all(type(one) in (int, Decimal, str, bool) for one in value)
        fits, wanted = is_flat or (is_plain and key in _ONE_OR_LIST), 'a list, such as ["a", "b"]'
    else:
        fits, wanted = is_plain or (key == "at" and isinstance(value, list | dict)), "one number, or text in quotes"
    if not fits:
        raise OptionError(f"The value of {key} has the wrong form. Give {wanted}.")


def sha256(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
