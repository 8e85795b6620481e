"""Open a network file of any supported kind."""

from sdn_exact.errors import InputError
from sdn_exact.files import PathLike, readable
from sdn_exact.formats import limits
from sdn_exact.formats.native import read_native
from sdn_exact.model.network import Network


def load(path: PathLike) -> Network:
    file = readable(path, limits.NETWORK_BYTES)
    if file.suffix.lower() != ".onnx":
        return read_native(file)
    from sdn_exact.formats.onnx.graph import read_onnx

    try:
        return read_onnx(file).replace(name=file.stem)
    except InputError as error:
        raise type(error)(f"{file}: {error}") from None
