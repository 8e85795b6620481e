"""Open a network file of any supported kind."""

from sdn_exact.files import PathLike
from sdn_exact.formats.native import read_native
from sdn_exact.model.network import Network


def load(path: PathLike) -> Network:
    return read_native(path)
