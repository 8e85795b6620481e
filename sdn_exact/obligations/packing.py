"""Reading a list of integers that may be packed. docs/cell-proofs.md defines the packing."""

from __future__ import annotations

import base64
import zlib
from typing import Any

import numpy as np

from sdn_exact.obligations.grammar import index, integers
from sdn_exact.obligations.rejection import Rejected, need

_MOST_BYTES = 1 << 25


def unpacked(value: Any) -> list[int]:
    if not isinstance(value, dict):
        return integers(value)
    inflater = zlib.decompressobj()
    try:
        data = inflater.decompress(base64.b64decode(value["zlib"], validate=True), _MOST_BYTES)
    except zlib.error:
        raise Rejected("a packed list is damaged") from None
    need(inflater.eof and not inflater.unused_data, "a packed list is damaged or too long")
    planes = np.frombuffer(data, np.uint8).reshape(index(value["bytes"], 9), -1)
    folded = np.zeros(planes.shape[1], np.uint64)
    for plane in planes[::-1]:
        folded = folded << np.uint64(8) | plane
    halves = (folded >> np.uint64(1)).astype(np.int64)
    return np.where(folded & np.uint64(1), -1 - halves, halves).tolist()
