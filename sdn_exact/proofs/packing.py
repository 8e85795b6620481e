"""Writing long lists of integers in few bytes, as `obligations.packing` reads them."""

from __future__ import annotations

import base64
import zlib
from typing import Any

import numpy as np

from sdn_exact.proofs.records import words
from sdn_solvers.matrix import Array

_LEAST_WORTH_PACKING = 64


def packed(integers: Array) -> Any:
    """Write integers for JSON. Those of a fixed-size type must be below 2^62 in magnitude."""
    if len(integers) < _LEAST_WORTH_PACKING or integers.dtype == object:
        return words(integers)
    folded = np.where(integers < 0, -2 * integers - 1, 2 * integers).astype("<u8")
    width = max(1, (int(folded.max()).bit_length() + 7) // 8)
    planes = folded.view(np.uint8).reshape(-1, 8)[:, :width].T
    # Runs and byte counts are all that there is to gain here, and seeking longer matches is slow.
    compressor = zlib.compressobj(strategy=zlib.Z_RLE, memLevel=6)
    data = compressor.compress(planes.tobytes()) + compressor.flush()
    return {"bytes": width, "zlib": base64.b64encode(data).decode()}
