"""The atlas file, which is also the checkpoint: safetensors, with JSON under the metadata key `sdn_exact_atlas`."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from sdn_exact.errors import FileError
from sdn_exact.geometry.cells import CellDecomposition
from sdn_exact.geometry.state import SearchState
from sdn_exact.model.domain import Domain
from sdn_exact.model.forms import Forms
from sdn_exact.runtime.files import PathLike, readable, replacing
from sdn_solvers.matrix import Array

FORMAT = 1
MAX_BYTES = 16 * 2**30
_ELSEWHERE = "Give another path, or remove the file to start again."


def save_state(forms: Forms, known: SearchState, path: PathLike) -> None:
    head = {
        "format": FORMAT,
        "network": forms.network.hash,
        "argmin": forms.network.argmin,
        "domain": forms.box.to_json(),
        "by_vertices": known.by_vertices,
        "by_edge_subdivision": known.by_edge_subdivision,
        "pending": sorted(known.pending),
    }
    arrays = {
        "keys": known.keys,
        "edges": known.edges,
        "roots": known.roots,
        **(vars(known.decomposition) if known.decomposition else {}),
    }
    tensors = {name: np.ascontiguousarray(array) for name, array in arrays.items() if array is not None}
    text = json.dumps(head)
    with replacing(path) as scratch:
        scratch.write_bytes(save(tensors, {"sdn_exact_atlas": text, "sha256": _digest(text, tensors)}))


def stored_domain(path: PathLike) -> Domain:
    with _opened(path) as (head, _):
        return Domain(**head["domain"])


def load_state(forms: Forms, path: PathLike, length: int | None = None) -> SearchState:
    """Read an atlas of this network, domain and decision rule, whose keys have `length` entries if that is given."""
    with _opened(path) as (head, stored):
        tensors = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118
        if _digest(stored.metadata()["sdn_exact_atlas"], tensors) != stored.metadata()["sha256"]:
            raise ValueError("its checksum is wrong")
        box = Domain(**head["domain"])
        differences = {
            "another network": head["network"] != forms.network.hash,
            "another decision rule (--argmin)": head["argmin"] != forms.network.argmin,
            f"another domain, {box}": (box.lower, box.upper) != (forms.box.lower, forms.box.upper),
            "another setting of --no-classes": length not in (None, tensors["keys"].shape[1]),
        }
        for difference, differs in differences.items():
            if differs:
                raise FileError(f"{path} was made for {difference}. {_ELSEWHERE}")
        decomposition = (
            CellDecomposition(*(tensors[name] for name in ("owners", "starts", "codes", "contacts")))
            if "owners" in tensors
            else None
        )
        pending = set(map(tuple, head["pending"]))
        return SearchState(
            tensors["keys"],
            pending,
            head["by_vertices"],
            tensors.get("edges"),
            tensors.get("roots"),
            decomposition,
            by_edge_subdivision=head.get("by_edge_subdivision", False),
        )


@contextmanager
def _opened(path: PathLike) -> Iterator[tuple[dict[str, Any], Any]]:
    try:
        with safe_open(readable(path, MAX_BYTES, protect=False), "np") as stored:
            head = json.loads(stored.metadata()["sdn_exact_atlas"])
            if head["format"] != FORMAT:
                raise FileError(f"{path} has format {head['format']!r}, not {FORMAT}. Upgrade sdn-exact.")
            yield head, stored
    except (SafetensorError, ValueError, TypeError, KeyError, RecursionError) as error:
        raise FileError(f"{path} is damaged or not an atlas ({error}). {_ELSEWHERE}") from None


def _digest(head: str, tensors: dict[str, Array]) -> str:
    digest = hashlib.sha256(head.encode())
    for name, array in sorted(tensors.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode() + array.tobytes())
    return digest.hexdigest()
