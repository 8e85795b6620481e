"""`train`: from labelled data to a network that carries its domain."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

import numpy as np

from sdn_exact.errors import OptionError, require
from sdn_exact.formats import limits
from sdn_exact.formats.domains import for_network, load_domain
from sdn_exact.formats.input_order import ColumnChoice, names_of
from sdn_exact.formats.load import load
from sdn_exact.formats.state_dict import Activations, parse_activations
from sdn_exact.model.activations import Activation, Door
from sdn_exact.model.domain import Domain
from sdn_exact.model.names import Selection, folded
from sdn_exact.model.network import Network
from sdn_exact.runtime.files import PathLike
from sdn_exact.runtime.settings import whole
from sdn_exact.training.dataset import Dataset
from sdn_exact.training.results import Epoch, Training, score
from sdn_exact.training.settings import Settings
from sdn_exact.training.sources import DataSource, load_data

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from sdn_exact.pytorch.layers import SDN

HIDDEN = (12, 12)
_READING = ("label", "columns", "pool", "samples", "noise", "header", "decimal", "total_row")


class TrainingOptions(TypedDict, total=False):
    """The further keywords of `train`: those of `load_data`, then the fields of `Settings`."""

    label: int | str | None
    columns: ColumnChoice | None
    pool: int | None
    samples: int | None
    noise: float
    header: bool | None
    decimal: str | None
    total_row: bool | None
    epochs: int | None
    batch_size: int
    learning_rate: float
    weight_decay: float
    penalty: float
    door_reach: float
    jitter: float
    loss: str
    validation: float
    seed: int


def train(
    data: DataSource,
    labels: ArrayLike | None = None,
    *,
    hidden: Sequence[int] | int | None = None,
    activations: Activations | None = None,
    start: Network | SDN | PathLike | None = None,
    domain: Domain | PathLike | None = None,
    integer: Selection = (),
    marks: bool = True,
    callback: Callable[[Epoch], object] | None = None,
    progress: bool = True,
    **options: Unpack[TrainingOptions],
) -> Training:
    """Train a classifier. The same data, options and seed give the same weights on one machine.

    Parameters
    ----------
    data, labels
        Whatever `load_data` takes: a file, a DataFrame, arrays, or the name of built-in data.
    hidden : int or list of int, optional
        The neurons of each hidden layer. Default: (12, 12).
    activations : str, activation or a sequence of them, optional
        One activation, or one for each layer: `Door(2)` by default, `Relu()`, or text such as `"door:3:2"`.
    start : Network, SDN or path, optional
        A network whose shape and weights are used instead.
    domain : Domain or path, optional
        The domain to store. Default: the data's range. It keeps the data's marks, each kind unless it has its own.
    integer : list or str, optional
        The inputs that the domain marks as whole numbers.
    marks : bool
        False stores no `integer` and `one_hot` marks.
    callback : callable, optional
        Gets each `Epoch`, and ends the training by returning True. Ctrl-C ends it too, and keeps the last whole epoch.
    progress : bool
        Whether to show a progress bar.
    **options
        The keyword arguments of `load_data`, and the fields of `Settings`, such as `epochs` and `seed`.

    Returns
    -------
    Training
        The network with its domain, and its scores.

    Examples
    --------
    >>> training = sx.train("disc", hidden=4, samples=100, epochs=1, progress=False)
    >>> print(training.network.domain)
    [0, 1]^2
    """
    given: dict[str, Any] = {**options}
    reading = {key: given.pop(key) for key in _READING if key in given}
    if unknown := given.keys() - (known := [field.name for field in fields(Settings)]):
        raise OptionError(f"train has no option {min(unknown)!r}. Its settings are {', '.join(known)}.")
    settings = Settings(**given)
    dataset = load_data(data, labels, seed=settings.seed, **reading)
    if start is not None and (hidden is not None or activations is not None):
        raise OptionError("A start brings its own layers and activations. Leave yours out.")
    first = _fresh(dataset, hidden, activations, settings.seed) if start is None else _given(start)
    dataset = dataset if start is None else _matched(dataset, first)
    numbered = dataset.class_names == tuple(map(str, range(first.classes)))
    first = first.replace(input_limits=None)  # What is trained is the layers alone, which clip nothing.
    box = _domain(first, dataset.domain, domain, marks, reading.get("decimal"))
    box = box.with_integer(integer)
    first = first.replace(domain=box, input_names=box.names, class_names=None if numbered else dataset.class_names)
    return _run(first, start is None, dataset, settings, callback, progress)


def _run(
    first: Network, fresh: bool, data: Dataset, settings: Settings, callback: Callable[..., Any] | None, progress: bool
) -> Training:
    require("torch", "torch")
    from sdn_exact.training.fitting import Fitter

    training, validation = data.split(settings.validation, settings.seed)
    settings = replace(settings, epochs=settings.epochs_for(len(training)))
    fitter = Fitter(first, fresh, training, validation, settings)
    last, history, interrupted = None, [], False
    try:
        for last in fitter.epochs(progress):
            history.append(_record(last))
            if callback and isinstance(answer := callback(last), bool | np.bool_) and answer:
                break
    except KeyboardInterrupt:
        interrupted = True
    if last is None:
        raise KeyboardInterrupt
    network, parts = last.network, {"training": training, "validation": validation, "test": data.test}
    scores = {name: score(network, part) for name, part in parts.items() if part}
    return Training(network, data, settings, scores, history, interrupted)


def _domain(
    first: Network, of_data: Domain, given: Domain | PathLike | None, marks: bool, decimal: str | None
) -> Domain:
    """Unless one is given, the domain holds the data, and also the domain of the network to start from."""
    names = of_data.names or first.input_names or (first.domain.names if first.domain else None)
    old = first.domain or of_data
    lower, upper = [*map(min, old.lower, of_data.lower)], [*map(max, old.upper, of_data.upper)]
    whole = Domain(lower, upper, names, old.integer or of_data.integer, old.one_hot or of_data.one_hot)
    network = first.replace(input_names=names, domain=whole)
    if isinstance(given, str | os.PathLike):
        return load_domain(given, network, marks=marks, decimal=decimal)
    box = network.box(given)
    return for_network(box, network, marks, [kind for kind in ("integer", "one_hot") if getattr(box, kind)])


def _record(epoch: Epoch) -> dict[str, Any]:
    held = epoch.validation
    measured = {"validation_accuracy": held.accuracy, "validation_sat_rate": held.sat_rate} if held else {}
    return {"epoch": epoch.number, "loss": epoch.loss, "accuracy": epoch.accuracy, "seconds": epoch.seconds} | measured


def _fresh(data: Dataset, hidden: Any, activations: Any, seed: int) -> Network:
    """Return random weights for standardised inputs, uniform within 1/sqrt(fan-in)."""
    widths = [whole("A hidden layer's width", n, 1) for n in np.ravel(HIDDEN if hidden is None else hidden).tolist()]
    kinds: list[Activation] = parse_activations(Door(2) if activations is None else activations, len(widths))
    reads = [len(data.domain), *(kind.outputs(width) for kind, width in zip(kinds, widths))]
    shapes = list(zip([*widths, len(data.class_names)], reads))
    if (count := sum(rows * columns for rows, columns in shapes)) > limits.WEIGHTS:
        raise OptionError(f"That makes {count:,} weights, above the limit of {limits.WEIGHTS:,}. Use fewer neurons.")
    random = np.random.default_rng([seed, 2])
    layers = [(random.uniform(-1, 1, (rows, n + 1)) / n**0.5).astype(np.float32) for rows, n in shapes]
    name = data.name.partition(".")[0]
    return Network.chain([layer[:, :-1] for layer in layers], [layer[:, -1] for layer in layers], kinds, name=name)


def _given(start: Any) -> Network:
    network = load(start) if isinstance(start, str | os.PathLike) else start
    network = network.to_network() if hasattr(network, "to_network") else network
    if not isinstance(network, Network):
        raise OptionError(f"start is a {type(start).__name__}. Give a network or its file; for a module, from_torch.")
    return network


def _matched(data: Dataset, start: Network) -> Dataset:
    """Return the data with its classes numbered as the network numbers them, if the two fit."""
    theirs = names_of(start)
    data = _with_flags(data, theirs or ())
    ours = data.domain.names
    if len(data.domain) != start.inputs or (ours and theirs and [*map(folded, ours)] != [*map(folded, theirs)]):
        raise OptionError(
            f"The network to start from reads {', '.join(theirs) if theirs else f'{start.inputs} inputs':.200}, but "
            f"{data.name} has {', '.join(ours) if ours else len(data.domain)!s:.200}. Choose them with --columns."
        )
    numerals = tuple(map(str, range(start.classes)))
    if start.class_names or set(data.class_names) <= set(numerals) or len(data.class_names) != start.classes:
        return data.with_classes(start.class_names or numerals)
    return data


def _with_flags(data: Dataset, wanted: Sequence[str]) -> Dataset:
    """Keep only one input of a column of two words, where that is what a network reads."""
    box, read = data.domain, {*map(folded, wanted)}
    is_read = [folded(name) in read for name in box.input_names]
    halved = [group for group in box.one_hot if sorted(is_read[i] for i in group) == [False, True]]
    if not halved:
        return data
    kept = sorted({*range(len(box))} - {i for group in halved for i in group if not is_read[i]})
    lower, upper, names = ([values[i] for i in kept] for values in (box.lower, box.upper, box.input_names))
    flags = [kept.index(i) for group in halved for i in group if is_read[i]]
    groups = [[*map(kept.index, group)] for group in box.one_hot if group not in halved]
    return replace(data, inputs=data.inputs[:, kept], domain=Domain(lower, upper, map(str, names), flags, groups))
