"""Open a network file of any supported kind."""

from pathlib import Path

from sdn_exact.errors import FileError, InputError, OptionError, require
from sdn_exact.formats import limits
from sdn_exact.formats.native import read_native
from sdn_exact.formats.state_dict import Activations
from sdn_exact.model.network import Network
from sdn_exact.runtime.files import PathLike, readable

_PICKLES = (".pt", ".pth", ".pkl", ".pickle", ".ckpt", ".bin")
_SKLEARN = """it is a pickle, and loading it would run its code. If you trust the file, convert it:
    model = joblib.load({name!r})
    sdn_exact.save(sdn_exact.from_sklearn(model), {target!r})"""


def load(path: PathLike, *, activations: Activations | None = None) -> Network:
    """Read a network from a file, without running any of the file's code.

    Parameters
    ----------
    path : str or path
        An `.onnx`, `.nnet` or `.safetensors` file, or a torch state dict (`.pt`, `.pth`, `.safetensors`).
    activations : str, activation or a sequence of them, optional
        For a state dict only: one for all hidden layers or one for each, such as `"relu,leaky_relu:0.1"`.

    Returns
    -------
    Network
        Named after the file. Its `caveats` say where it is not simply the file's function.

    Raises
    ------
    InputError
        If the file is missing, damaged or past a limit, or a step cannot be represented exactly.

    Examples
    --------
    >>> absolute = sx.Network.chain([[[1], [-1]], [[1, 1]]], [[0, 0], [0]], [sx.Relu()])
    >>> sx.save(absolute, "absolute.safetensors")
    >>> sx.load("absolute.safetensors")
    <Network absolute 1-2-1: relu>
    """
    file = readable(path, limits.NNET_BYTES if Path(path).suffix.lower() == ".nnet" else limits.NETWORK_BYTES)
    try:
        return _read(file, activations).replace(name=file.stem)
    except InputError as error:
        raise type(error)(error if str(error).startswith(str(file)) else f"{file}: {error}") from None


def _read(file: Path, activations: Activations | None) -> Network:
    suffix = file.suffix.lower()
    if suffix == ".safetensors":
        return read_native(file, activations)
    with file.open("rb") as stream:
        head = stream.read(256)
    if suffix == ".joblib" or (suffix in _PICKLES and b"sklearn" in head):
        raise FileError(_SKLEARN.format(name=str(file), target=str(file.with_suffix(".safetensors"))))
    if suffix in _PICKLES:
        require("torch", "torch")
        from sdn_exact.formats.torch_weights import read_checkpoint

        return read_checkpoint(file, activations)
    if activations is not None:
        raise OptionError("only a state dict takes activations. Leave them out.")
    if suffix == ".onnx":
        from sdn_exact.formats.onnx.graph import read_onnx

        return read_onnx(file)
    if suffix == ".nnet":
        from sdn_exact.formats.nnet import read_nnet

        return read_nnet(file)
    if head[8:9] == b"{":  # safetensors under another name
        return read_native(file)
    raise FileError(
        "its name ends in none of .onnx, .safetensors, .nnet and .pt. "
        + ("Unpack it first." if suffix in (".gz", ".zip", ".xz") else "Rename it, or convert the model to ONNX.")
    )
