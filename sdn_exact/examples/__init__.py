"""The built-in network. `python -m experiments.coast` trains it."""

from pathlib import Path

from sdn_exact.formats.load import load
from sdn_exact.model.network import Network


def example() -> Network:
    """Return a small trained SDN on [0, 1]² that maps a coast: sea and land, with an islet and a thin spit.

    Returns
    -------
    Network

    Examples
    --------
    >>> sx.example()
    <Network coast 2-12-12-2: sliding door (group_size 2, alpha 2)>
    """
    return load(Path(__file__).with_name("coast.safetensors"))
