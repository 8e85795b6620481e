"""Training data from arrays: given directly, in an `.npz` file, or in MNIST's IDX files."""

from __future__ import annotations

import gzip
import math
import re
import struct
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sdn_exact.errors import FileError
from sdn_exact.formats import limits
from sdn_exact.model.domain import Domain
from sdn_exact.runtime.files import readable
from sdn_exact.training.dataset import Dataset, class_labels
from sdn_solvers.matrix import Array

_NPZ_INPUTS = ("x", "inputs", "images", "features", "data", "arr_0")
_NPZ_LABELS = ("y", "labels", "label", "targets", "target", "arr_1")
_IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
IDX_IMAGES = re.compile(r"images[-._]idx\d[-._]ubyte(\.gz)?$", re.I)


def from_arrays(inputs: Any, labels: Any, name: str) -> Dataset:
    """One sample a row. Images of bytes are scaled to [0, 1], their domain; other data has its own range."""
    try:
        array = np.asarray(inputs)
    except ValueError:
        raise FileError(f"{name}: the samples differ in length. Give each the same number of inputs.") from None
    if array.ndim < 2 or not array.size:
        raise FileError(f"{name}: the inputs have shape {array.shape}. Give one row for each sample.")
    classes, class_names = class_labels(label_texts(labels, len(array)), lambda row: f"{name}, label {row}")
    rows, shape = array.reshape(len(array), -1), array.shape[1:] if array.ndim > 2 else None
    if shape and array.dtype == np.uint8:
        domain, notes = Domain(0, 1).fitted(rows.shape[1]), ("Pixels were divided by 255.",)
        return Dataset(rows / np.float32(255), classes, class_names, domain, name, notes, image_shape=shape)
    rows = finite_floats(rows, lambda row, column: f"{name}, row {row}, column {column}")
    domain = Domain(rows.min(), rows.max()).fitted(rows.shape[1]) if shape else Domain(rows.min(0), rows.max(0))
    return Dataset(rows, classes, class_names, domain, name, image_shape=shape)


def finite_floats(rows: Array, where: Callable[[int, int], str]) -> Array:
    values = rows if rows.dtype == np.float32 else rows.astype(float) if rows.dtype.kind in "biuf" else _parsed(rows)
    if not np.isfinite(values).all():
        row, column = np.argwhere(~np.isfinite(values))[0].tolist()
        raise FileError(
            f"{where(row, column)} is {rows[row, column]!s:.40}, not a finite number. Mend or drop the row."
        )
    return values


def label_texts(labels: Any, count: int | None = None) -> list[str]:
    """Return one label a row, from a vector, a column or one-hot rows."""
    array = np.asarray(labels, dtype=None if hasattr(labels, "shape") else object)
    if array.ndim == 2 and array.shape[1] > 1 and ((array == 0) | (array == 1)).all() and (array.sum(1) == 1).all():
        array = array.argmax(1)
    if count is not None and array.shape not in ((count,), (count, 1)):
        raise FileError(f"The labels have shape {array.shape}, for {count:,} samples. Give one label for each sample.")
    array = array.astype(str) if array.dtype.kind == "S" else array
    return ["" if value is None else str(value) for value in array.ravel().tolist()]


def from_npz(path: Path) -> Dataset:
    """Read the arrays `x` and `y`, or `x_train` and `y_train` with `x_test` and `y_test`, or their usual synonyms."""
    try:
        with zipfile.ZipFile(readable(path, limits.TABLE_BYTES)) as archive:
            _check_size(path, sum(entry.file_size for entry in archive.infolist()))
        with np.load(path, allow_pickle=False) as stored:
            train, test = _npz_pair(stored, "train") or _npz_pair(stored, ""), _npz_pair(stored, "test")
            names = ", ".join(stored.files)
    except (zipfile.BadZipFile, zlib.error, ValueError, OSError, EOFError, MemoryError) as error:
        raise FileError(f"{path} is not an archive of plain arrays ({error}). Write it with numpy.savez.") from None
    if train is None:
        raise FileError(f"{path} has no arrays x and y, only: {names:.200}. Write it with savez(file, x=..., y=...).")
    return _with_test(from_arrays(*train, path.name), test and from_arrays(*test, f"{path.name} (test)"))


def from_idx(path: Path) -> Dataset:
    """Read a file of images with the labels beside it, or a folder with a training set and perhaps a test set."""
    if not path.is_dir():
        return _idx_pair(path)
    files = sorted(file for file in path.iterdir() if IDX_IMAGES.search(file.name) and file.is_file())
    sets = {file.name.removesuffix(".gz"): file for file in files}.values()
    tests = [file for file in sets if re.search("t10k|test", file.name, re.I)]
    trains = [file for file in sets if file not in tests]
    if len(trains) != 1:
        raise FileError(
            f"{path} holds {len(trains)} files named like train-images-idx3-ubyte. "
            "Give the folder of one data set, or the file of its images."
        )
    return _with_test(_idx_pair(trains[0]), _idx_pair(tests[0]) if len(tests) == 1 else None)


def _with_test(train: Dataset, test: Dataset | None) -> Dataset:
    if test and test.inputs.shape[1] != train.inputs.shape[1]:
        raise FileError(f"The samples of {test.name} and {train.name} differ in size. Use sets of one kind.")
    return replace(train, test=test and test.with_classes(train.class_names))


def _npz_pair(stored: Any, part: str) -> tuple[Array, Array] | None:
    keys = {key.lower(): key for key in stored.files}
    found = [
        [keys[key] for name in names for key in (f"{name}_{part}".strip("_"), f"{part}_{name}") if key in keys]
        for names in (_NPZ_INPUTS, _NPZ_LABELS)
    ]
    return (stored[found[0][0]], stored[found[1][0]]) if all(found) else None


def _idx_pair(images: Path) -> Dataset:
    pixels = _read_idx(images)
    name = re.sub(r"images([-._]idx)\d", r"labels\g<1>1", images.name, flags=re.I).removesuffix(".gz")
    packed = images.with_name(f"{name}.gz")
    return from_arrays(pixels, _read_idx(packed if packed.exists() else images.with_name(name)), images.name)


def _read_idx(path: Path) -> Array:
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(readable(path, limits.TABLE_BYTES), "rb") as stream:
            zero, code, rank = struct.unpack(">HBB", stream.read(4))
            if zero or code not in _IDX_TYPES:
                raise ValueError("its header is unknown")
            shape, dtype = struct.unpack(f">{rank}I", stream.read(4 * rank)), np.dtype(_IDX_TYPES[code])
            _check_size(path, size := math.prod(shape) * dtype.itemsize)
            return np.frombuffer(stream.read(size + 1), dtype).reshape(shape)
    except (struct.error, zlib.error, ValueError, OSError, EOFError) as error:
        raise FileError(f"{path} is damaged, or not an IDX file ({error}). Copy it again.") from None


def _check_size(path: Path, size: int) -> None:
    if size > limits.TABLE_BYTES:
        raise FileError(f"{path} unpacks to over {limits.TABLE_BYTES / 2**20:g} MiB, the limit. Train on a part of it.")


@np.vectorize(otypes=[float])
def _parsed(cell: Any) -> float:
    try:
        return math.nan if isinstance(cell, complex) else float(cell)
    except (TypeError, ValueError, OverflowError):
        return math.nan
