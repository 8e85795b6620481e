"""How large a file may be. Each limit is checked before the memory that it guards is spent."""

import math
from collections.abc import Iterable

from sdn_exact.errors import ModelError

NETWORK_BYTES = 256 * 2**20
NNET_BYTES = 64 * 2**20
TABLE_BYTES = 2**30
DOMAIN_BYTES = 16 * 2**20
TENSOR_ENTRIES = 2**24
TENSOR_RANK = 16
SIGNALS = 2**20
NODES = 20_000
NESTING = 16
WEIGHTS = 2**26
"""Of all layers together. The zeros of a sparse layer do not count."""
CONVOLUTION_WEIGHTS = 2**24
"""Of a convolution that is too large to write out in full, with each weight counted at every position."""
COMPOSING_BYTES = 2 * 2**30
NUMBER_BITS = 2**17


def within(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise ModelError(
            f"it has {count:,} {what}, above the limit of {limit:,}. Exact verification needs a smaller network."
        )


def allowed_shape(shape: Iterable[int]) -> tuple[int, ...]:
    """Return the shape of a tensor that is about to be made, if it is within the limits."""
    sizes = tuple(map(int, shape))
    within(len(sizes), TENSOR_RANK, "axes in one tensor")
    if min(sizes, default=0) < 0:
        raise ModelError(f"a tensor has the shape {sizes}, with a negative size. Export the model again.")
    within(math.prod(size or 1 for size in sizes), TENSOR_ENTRIES, "entries in one tensor")
    return sizes
