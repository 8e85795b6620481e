"""Open labelled data of any supported kind."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from sdn_exact.errors import FileError, OptionError
from sdn_exact.formats.input_order import ColumnChoice
from sdn_exact.formats.tables import read_table
from sdn_exact.model.frames import Frame
from sdn_exact.runtime.files import PathLike
from sdn_exact.runtime.settings import number, whole
from sdn_exact.training.arrays import IDX_IMAGES, from_arrays, from_idx, from_npz
from sdn_exact.training.dataset import Dataset
from sdn_exact.training.synthetic import SHAPES, synthetic
from sdn_exact.training.tabular import from_table

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from pandas import DataFrame

DataSource: TypeAlias = "PathLike | Dataset | DataFrame | ArrayLike | tuple[ArrayLike, ArrayLike]"

SYNTHETIC_SAMPLES = 4000
_MOST_SYNTHETIC = 10**7


def load_data(
    source: DataSource,
    labels: ArrayLike | None = None,
    *,
    label: int | str | None = None,
    columns: ColumnChoice | None = None,
    pool: int | None = None,
    samples: int | None = None,
    noise: float = 0.0,
    seed: int = 0,
    header: bool | None = None,
    decimal: str | None = None,
    total_row: bool | None = None,
) -> Dataset:
    """Read labelled samples, as `train` does.

    Parameters
    ----------
    source : str, path, DataFrame, array or (inputs, labels)
        A file is a table, an `.npz` archive or a folder of IDX files. A name such as `"disc"` is built-in data.
    labels : array, optional
        One for each row of an array or a DataFrame.
    label : int or str, optional
        A table's column of labels. Default: the one called label, class, target or outcome, or else the last.
    columns : list, slice or str, optional
        A table's columns of inputs. Default: the others, less row numbers and free text.
    pool : int, optional
        Shrink images to this many pixels a side.
    samples : int, optional
        Generate, or keep at random, this many.
    noise : float
        The chance that a label becomes another class.
    seed : int
        Of every random choice.
    header, total_row : bool, optional
        Whether a table has a header, and a last row to leave out. Needed only where that is in doubt.
    decimal : {".", ","}, optional
        A table's decimal mark. Needed only where that is in doubt.

    Returns
    -------
    Dataset

    Examples
    --------
    >>> sx.load_data([[20, 0.5], [35, 2.5]], ["no", "yes"]).class_names
    ('no', 'yes')
    """
    random = np.random.default_rng([whole("seed", seed, 0), 1])
    if samples is not None:
        whole("samples", samples, 2, _MOST_SYNTHETIC)
    if isinstance(source, tuple) and len(source) == 2 and labels is None:
        source, labels = source
    if isinstance(source, str | os.PathLike) and labels is not None:
        raise OptionError("A file brings its own labels. Leave yours out; to choose their column, use label=.")
    data = _from_columns(source, labels, label, columns, header=header, decimal=decimal, total_row=total_row)
    if data is None and (label is not None or columns is not None):
        raise OptionError("--label and --columns choose columns of a table, and this data is none. Leave them out.")
    data = data or _from_other(source, labels, samples or SYNTHETIC_SAMPLES, seed)
    if len(data.class_names) < 2:
        raise FileError(f"Every sample of {data.name} has the class {data.class_names[0]!r}. Give two or more.")
    if samples is not None and samples < len(data):
        data = data.take(np.sort(random.choice(len(data), samples, replace=False)))
    if number("noise", noise, 0, 1):
        others = (data.labels + random.integers(1, len(data.class_names), len(data))) % len(data.class_names)
        data = replace(data, labels=np.where(random.random(len(data)) < noise, others, data.labels))
    return data if pool is None else data.pooled(pool)


def _from_columns(source: Any, labels: Any, label: Any, columns: Any, **layout: Any) -> Dataset | None:
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        if source.empty:
            raise FileError("The DataFrame is empty. Give one row for each sample.")
        return from_table(Frame.of(source), "data", label, columns, labels)
    if not isinstance(source, str | os.PathLike) or _is_shape(source) or _is_idx(path := Path(source)):
        return None
    if not path.exists():
        raise FileError(f"{path} does not exist. Check the path, or name built-in data: {', '.join(SHAPES)}.")
    return None if path.suffix.lower() == ".npz" else from_table(read_table(path, **layout), path.name, label, columns)


def _from_other(source: Any, labels: Any, samples: int, seed: int) -> Dataset:
    if isinstance(source, Dataset) and labels is None:
        return source
    if _is_shape(source):
        return synthetic(source, samples, seed)
    if isinstance(source, str | os.PathLike):
        return (from_idx if _is_idx(Path(source)) else from_npz)(Path(source))
    if labels is None:
        raise OptionError("The samples have no labels. Give both, as in train(inputs, labels).")
    return from_arrays(source, labels, "array")


def _is_shape(source: Any) -> bool:
    return isinstance(source, str) and source in SHAPES and not os.path.isfile(source)


def _is_idx(path: Path) -> bool:
    return path.is_dir() or bool(IDX_IMAGES.search(path.name))
