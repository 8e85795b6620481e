"""A guess, within milliseconds, at whether a network's regions are few enough to list. It decides no answer."""

from __future__ import annotations

import math
import random

import numpy as np

from sdn_exact.geometry.region_complex import MEASURED_INPUTS
from sdn_exact.model.forms import Forms

# The count below is near the truth with few inputs, and tens of times too high with many.
_MOST_WITH_FEW_INPUTS, _MOST_WITH_MANY = 150_000, 500_000
_SAMPLES, _MOST_ENTRIES = 512, 2_000_000


def looks_small(forms: Forms) -> bool:
    """Compare with a limit the regions that the kinks in the domain would make, as hyperplanes in general position.

    Doors do not count. A network that jumps has to be cut into cells, which outnumber its regions, so listing those
    first costs little.
    """
    network, size = forms.network, forms.dimension
    most = _MOST_WITH_FEW_INPUTS if size <= MEASURED_INPUTS else _MOST_WITH_MANY
    stages = [n for n, stage in enumerate(network.stages) if stage.activation.continuous]
    if not _makes_more(most, sum(len(forms.stage_hyperplanes[n]) for n in stages), size):
        return True
    phases = np.sort(network.keys(forms.box.from_cube_floats(_spread(forms))), axis=0)
    changes = (phases[1:] != phases[:-1]).sum(0)
    kinks = sum(int(changes[network.first_units[n] : network.first_units[n + 1]].sum()) for n in stages)
    return not _makes_more(most, kinks, size)


def _makes_more(most: int, hyperplanes: int, dimension: int) -> bool:
    """By Zaslavsky's formula. It gives at least 2^k for k hyperplanes and dimensions, so few terms need adding."""
    return sum(math.comb(hyperplanes, k) for k in range(min(dimension, most.bit_length()) + 1)) > most


def _spread(forms: Forms) -> np.ndarray:
    """Return points of the cube, mostly on its faces, where the kinks that only clip the domain show."""
    count = max(2, min(_SAMPLES, _MOST_ENTRIES // forms.network.first_signals[-1]))
    noise = np.frombuffer(random.Random(0).randbytes(count * forms.dimension), np.int8)  # numpy.random is slow to load.
    return (noise.reshape(count, -1) / 32).clip(-1, 1)
