"""Domains from files and data: JSON, a table of bounds, a VNN-LIB query, or the range of some samples."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sdn_exact.errors import DomainError, OptionError
from sdn_exact.formats import limits
from sdn_exact.formats.domain_json import json_bounds, without_categories
from sdn_exact.formats.domain_tables import LOWER, UPPER, read_bounds, spelled
from sdn_exact.formats.input_order import ColumnChoice, names_of, numbered_order
from sdn_exact.formats.layout import UnclearHeader
from sdn_exact.formats.records import Records, Rows, open_table, read_array, records_of
from sdn_exact.formats.tables import read_table
from sdn_exact.formats.text import read_json, read_text
from sdn_exact.model.domain import Domain
from sdn_exact.model.names import Selection, places
from sdn_exact.model.network import Network
from sdn_exact.runtime.files import PathLike, readable
from sdn_solvers.matrix import Vector

_MARKS = ("integer", "one_hot")


def load_domain(
    path: PathLike,
    network: Network | None = None,
    *,
    marks: bool = True,
    header: bool | None = None,
    decimal: str | None = None,
    total_row: bool | None = None,
) -> Domain:
    """Read a domain from a file. Its numbers are exact decimals.

    Parameters
    ----------
    path : str or path
        JSON, a table of name, lower and upper, or a `.vnnlib` query, which gives the box around its inputs. For a
        network with columns of categories, it need bound only the numbers.
    network : Network, optional
        Its input names decide the order. Its stored `integer` and `one_hot` marks are kept, each kind unless the file
        has a key or a column for it. A query and an earlier result keep none.
    marks : bool
        False drops every mark, so that all inputs are real.
    header, total_row : bool, optional
        Whether a table has a header, and a last row to leave out. Needed only where that is in doubt.
    decimal : {".", ","}, optional
        A table's decimal mark. Needed only where that is in doubt.

    Returns
    -------
    Domain

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("domain.json").write_text('{"age": [18, 90], "pay": [0, 2500.5]}')
    >>> sx.load_domain("domain.json").upper
    (Fraction(90, 1), Fraction(5001, 2))
    """
    file = readable(path, limits.DOMAIN_BYTES)
    try:
        layout = {"header": header, "decimal": decimal, "total_row": total_row}
        box, stated, categories = _read_domain(file, network, layout)
        if not categories:
            return for_network(box, network, marks, stated)
        box = for_network(box, network, True, stated).narrow(categories)
        return box if marks else box.with_marks((), ())
    except (DomainError, OptionError) as error:
        raise DomainError(f"{file}: {error}") from None


def data_range(
    data: Rows,
    network: Network | None = None,
    *,
    columns: ColumnChoice | None = None,
    integer: Selection = (),
    marks: bool = True,
    header: bool | None = None,
    decimal: str | None = None,
    total_row: bool | None = None,
) -> Domain:
    """Return the smallest box that holds every sample. A column of categories keeps all that the network knows.

    Parameters
    ----------
    data : str, path, DataFrame or array
        One sample a row. A file is a table or a `.npy` array.
    network : Network, optional
        Its input names choose the columns, and its stored `integer` and `one_hot` marks are kept.
    columns : list, slice or str, optional
        The inputs, by name or index. Default: those with the network's names, or else the numeric columns.
    integer : list or str, optional
        More inputs that take whole values only.
    marks : bool
        False drops the network's marks, so that all inputs are real.
    header, total_row : bool, optional
        Whether a table has a header, and a last row to leave out. Needed only where that is in doubt.
    decimal : {".", ","}, optional
        A table's decimal mark. Needed only where that is in doubt.

    Returns
    -------
    Domain

    Examples
    --------
    >>> print(sx.data_range([[18, 0.5], [90, 0.25], [40, 2]]))
    [18, 90] × [0.25, 2]
    """
    records = records_of(data, network, columns=columns, header=header, decimal=decimal, total_row=total_row)
    return for_network(_named(Domain(*records.extremes()), records, network), network, marks).with_integer(integer)


def read_point(path: PathLike, network: Network, *, columns: Any = None, **layout: Any) -> tuple[Vector, bool]:
    """Read one input from a `.npy` file, or a table of one row or one column. The flag says that it had categories."""
    if Path(path).suffix.lower() == ".npy":
        return network.point(read_array(path)), False
    try:
        table = open_table(path, network.schema(), **layout)
    except UnclearHeader:
        layout["header"] = False
        table = read_table(path, **layout)
        if (table.width, len(table)) != (1, network.inputs):
            raise
    if len(table) > 1 and table.width == 1:
        return network.point([table.numbers(row, [0]) for row in range(len(table))]), False
    if len(table) > 1:
        raise DomainError(f"{table.title} has {len(table)} rows. Keep only the row of the input to look around.")
    records = records_of(path, network, columns=columns, **layout)
    point = records.point(0)
    return network.box(_named(Domain(point, point), records, network)).lower, records.has_categories


def for_network(box: Domain, network: Network | None, marks: bool = True, stated: Sequence[str] = ()) -> Domain:
    """Fit new bounds to a network. They keep its stored marks, but for the kinds that they have `stated` themselves."""
    if network is not None:
        box = network.box(box)
    if not marks:
        return box.with_marks((), ())
    if network is None or not (network.domain or network.columns):
        return box
    stored: Any = (network.domain.integer, network.domain.one_hot) if network.domain else ((), network.schema().groups)
    try:
        return box.with_marks(*(getattr(box, kind) if kind in stated else own for kind, own in zip(_MARKS, stored)))
    except DomainError as error:
        raise DomainError(
            f"{error} That mark is stored in the network; --no-marks (in Python, marks=False) drops it."
        ) from None


def _read_domain(
    file: Path, network: Network | None, layout: dict[str, Any]
) -> tuple[Domain, Sequence[str], dict[str, Any]]:
    """Return the file's box, the kinds of marks that the file decides, and the categories that it keeps."""
    if file.suffix.lower() == ".vnnlib":
        from sdn_exact.formats.vnnlib import read_query

        return read_query(file).input_box(network), _MARKS, {}
    text = read_text(file)
    worded = [column.name for column in network.schema().columns if column.categories] if network else []
    if file.suffix.lower() == ".json" or text.lstrip().startswith("{"):
        content = read_json(file, text)
        if isinstance(content, dict) and isinstance(content.get("domain"), dict):  # an earlier result, so complete
            return Domain(**json_bounds(content["domain"])), _MARKS, {}
        content, categories = without_categories(content, worded)
        bounds = json_bounds(content)
    else:
        bounds, categories = read_bounds(file, network, worded, **layout)
    box = _in_input_order(Domain(**bounds), network)
    for group in (network.box(box) if network else box).one_hot if "one_hot" in bounds else ():
        if len(group) == 1 and isinstance(group[0], int):
            raise DomainError('one_hot has a group of one input. Put a group in one list, as in [["cook", "clerk"]].')
    return box, [kind for kind in _MARKS if kind in bounds], categories


def _in_input_order(box: Domain, network: Network | None) -> Domain:
    """Let names decide the order where they can, and refuse those that leave it in doubt."""
    names, wanted = box.names, names_of(network) or ()
    if names is None:
        return box
    found = places(wanted, names)
    missed = [index for index, place in enumerate(found) if place is None]
    if len(missed) < len(found):
        if not missed and len(names) == len(wanted):
            return box.reordered([place for place in found if place is not None], wanted)
        in_place = all(place in (None, index) for index, place in enumerate(found))
        if len(names) == len(wanted) and (len(missed) > 1 or not in_place):
            raise DomainError(
                f"it has no input called {wanted[missed[0]]!r}, so its inputs may be in another order than the "
                f"network's. Use the network's names: {', '.join(wanted):.300}."
            )
        return box
    if len(names) == 2 and spelled(names[0]) in LOWER + UPPER and spelled(names[1]) in LOWER + UPPER:
        raise DomainError(
            f"{names[0]!r} and {names[1]!r} stand where the names of inputs belong. "
            "In a table give each input a row; in JSON call the bounds lower and upper."
        )
    order = numbered_order(names, "Put them in order, or name them x0, x1, ..." if network else None)
    ordered = [names[place] for place in order]
    return box.reordered(order, None if ordered == [*map(str, range(len(names)))] else ordered)


def _named(box: Domain, records: Records, network: Network | None) -> Domain:
    """Give the inputs the network's names if the table has them, and else the table's."""
    header, wanted = records.table.header, names_of(network)
    names = [header[n] for _, n in records.sources] if header else []
    has_names = bool(names) and all(names) and not all(map(str.isdecimal, names))
    if network and (schema := network.schema()).is_raw:
        is_renamed = has_names and schema.is_numbered and not schema.is_named_in(header)
        is_renamed = is_renamed and len(names) == sum(1 for column in schema.columns if column.inputs)
        return Domain(box.lower, box.upper, schema.renamed(names).names if is_renamed else wanted)
    found = [place for place in places(wanted or (), names) if place is not None]
    if wanted and len(found) == len(wanted) == len(box):
        return box.reordered(found, wanted)
    return Domain(box.lower, box.upper, names if has_names else None)
