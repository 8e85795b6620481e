"""The kinds of claim. Each function's keyword-only parameters are its keys in a claims file."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

from sdn_exact.analysis.verify import verify
from sdn_exact.assessment.questions import (
    Evident,
    FindingsQuestion,
    Question,
    RowsQuestion,
    ShareQuestion,
    VerdictQuestion,
    allowed_failures,
)
from sdn_exact.assessment.setting import Setting, called, network_of, setting_of
from sdn_exact.encoding.expressions import all_of
from sdn_exact.encoding.properties import output_name
from sdn_exact.encoding.sigmoid import as_meant
from sdn_exact.errors import OptionError
from sdn_exact.formats.records import Records, Rows
from sdn_exact.model.domain import Domain
from sdn_exact.model.metric import Metric
from sdn_exact.model.names import Selection, folded, index_of, suggestion
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import Number, counted, exact, exact_text, length_or_share, shown
from sdn_exact.model.row_names import is_file
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.runtime.files import PathLike
from sdn_exact.shares.question import Inputs, event_of, share
from sdn_exact.specs import statements
from sdn_exact.specs.comparing import compare, comparison_of
from sdn_exact.specs.distance import Distances, distances
from sdn_exact.specs.nearest.settings import none_inside, read_labels, read_metric, read_up_to
from sdn_exact.specs.proving import prove
from sdn_exact.specs.rows.result import RowVerdicts
from sdn_exact.specs.statements import Specification
from sdn_exact.specs.vnnlib import load_vnnlib

Model = PathLike | Network
Name = int | str


def _monotone(
    setting: Setting,
    *,
    input: Name,
    increasing: bool | None = None,
    decreasing: bool | None = None,
    output: Name | None = None,
    versus: Name | None = None,
) -> Specification:
    if (increasing is None) == (decreasing is None) or False in (increasing, decreasing):
        raise OptionError("Say which way the output moves: increasing = true, or decreasing = true.")
    return statements.Monotone(input, _output(setting, output), bool(increasing), versus)


def _output(setting: Setting, output: Name | None) -> int:
    network = setting.network
    if output is None and network.outputs > 1:
        raise OptionError(f"The network has {network.outputs} outputs. Say which one, with the key output.")
    return index_of(output or 0, network.class_names if network.outputs > 1 else None, network.outputs, "output")


def _fair(
    _: Setting,
    *,
    input: Name | None = None,
    values: Sequence[Number] | None = None,
    one_hot: Sequence[Name] | None = None,
    ties: str = "class",
) -> Specification:
    return statements.Fair(input, values, one_hot, ties)


def _robust(_: Setting, *, delta: Number, epsilon: Number) -> Specification:
    return statements.Robust(delta, epsilon)


def _robust_or_abstain(_: Setting, *, delta: Number, abstain: Name | None = None) -> Specification:
    return statements.RobustOrAbstain(delta, abstain)


def _locally_robust(_: Setting, *, radius: Number, free: Selection | None = None, at: Any = None) -> Specification:
    return statements.LocallyRobust(radius, free, at)


def _lipschitz(_: Setting, *, constant: Number, norm: str = "inf") -> Specification:
    return statements.Lipschitz(constant, norm)


def _vnnlib(
    _: Setting, *, query: PathLike, networks: Mapping[str, Model] | None = None, real: bool = False
) -> Specification:
    return load_vnnlib(query, networks=networks, real=real)


def _nndh(_: Setting, *, in_: Model, sat: Model, lower: Any = None, upper: Any = None) -> Specification:
    inputs = network_of(model=in_)
    return statements.Hyperproperty(setting_of(inputs, lower=lower, upper=upper).box, inputs, network_of(model=sat))


def _bounds(
    setting: Setting,
    *,
    at_least: Number | None = None,
    at_most: Number | None = None,
    output: Name | None = None,
    versus: Name | None = None,
    rows: Rows | None = None,
    may_fail: Number = 0,
    logits: bool = False,
) -> Question:
    _require_a_limit(at_least, at_most)
    limits = [(side, exact(end, "The limit")) for side, end in ((-1, at_least), (1, at_most)) if end is not None]
    own, other = _output(setting, output), None if versus is None else _output(setting, versus)

    def is_within(_: Any, y: Any) -> Any:
        value = y[own] if other is None else y[own] - y[other]
        return all_of([value <= end if side > 0 else value >= end for side, end in limits])

    subject = " less ".join(output_name(setting.network, one) for one in (own, other) if one is not None)
    ends = " and ".join(f"at {'most' if side > 0 else 'least'} {exact_text(end)}" for side, end in limits)
    words = f"{subject} is {'always ' if rows is None else ''}{ends}"
    return _proved(setting, statements.Always(is_within), words, rows=rows, may_fail=may_fail, logits=logits)


def _require_a_limit(at_least: Number | None, at_most: Number | None) -> None:
    if at_least is None and at_most is None:
        raise OptionError("There is nothing to decide without a limit. Add the key at_most, at_least or both.")


_SPECIFICATIONS: dict[str, Callable[..., Specification]] = {
    "fair": _fair,
    "monotone": _monotone,
    "robust": _robust,
    "robust-or-abstain": _robust_or_abstain,
    "locally-robust": _locally_robust,
    "lipschitz": _lipschitz,
    "vnnlib": _vnnlib,
    "nndh": _nndh,
}


def _proved(
    setting: Setting,
    specification: Specification,
    words: str | None = None,
    *,
    rows: Rows | None = None,
    may_fail: Number = 0,
    logits: bool = False,
) -> Question:
    if isinstance(specification, statements.Fair) and statements.is_dropped(setting.network, specification.input):
        reason = f"Fair: the pipeline drops {specification.input} before its model, so there is nothing to prove."
        return Evident(f"Changing {specification.input} never changes the class.", reason)
    domain = None if isinstance(specification, statements.Hyperproperty) else setting.domain
    claim = as_meant(specification.on(setting.network, domain), logits)
    words = str(claim) if words is None else words + claim.outputs_meant
    ask = partial(prove, setting.network, specification, domain, logits=logits)
    if rows is None:
        if may_fail:
            raise OptionError("'may_fail' counts records. Name their table with the key rows.")
        return VerdictQuestion(_sentence(words), partial(ask, data=setting.data))
    records = setting.records(rows)
    return _at_rows(words, partial(ask, rows=records), records, may_fail, _verdict_counts)


def _sentence(words: str) -> str:
    return f"{words[0].upper()}{words[1:]}."


def _at_rows(
    words: str,
    ask: Callable[..., Any],
    records: Records,
    may_fail: Number,
    count: Callable[[Any], tuple[int, int, str]],
) -> Question:
    allowed = allowed_failures(may_fail, len(records))
    which = f"all but at most {allowed:,}" if allowed else "each"
    source = f" in {Path(records.table.title).name}" if is_file(records) else ""
    statement = f"At {which} of the {counted(len(records), 'record')}{source}, {words}."
    return RowsQuestion(statement, ask, len(records), allowed, count)


def _verdict_counts(verdicts: RowVerdicts) -> tuple[int, int, str]:
    return verdicts.counts.holds, verdicts.counts.violated, verdicts.headline


def _verify(setting: Setting, *, radius: Number = "4%", ratio: Number = "0.2", rows: Rows | None = None) -> Question:
    thresholds, records = Thresholds.read(radius, ratio), None if rows is None else setting.records(rows)
    ask = partial(verify, setting.network, setting.box, radius, ratio, data=setting.data, rows=records, proof=True)
    protrusion = " or protrusion (a thin part of a class)" if thresholds.ratio else ""
    return FindingsQuestion(f"The domain has no island (a cut-off speck of a class){protrusion} at {thresholds}.", ask)


def _distance(
    setting: Setting,
    *,
    rows: Rows,
    at_least: Number,
    may_fail: Number = 0,
    free: Selection | None = None,
    up_to: Number | None = None,
    category_cost: Number = 1,
    label: Name | None = None,
) -> Question:
    (least, relative), records = length_or_share(at_least, "'at_least'"), setting.records(rows)
    if least <= 0:
        raise OptionError(f"'at_least' is {at_least}, which every distance meets. Give a positive length.")
    if up_to is not None and length_or_share(up_to, "'up_to'")[0] < least:
        raise OptionError("'up_to' is below at_least, so the claim could not be decided. Raise it, or leave it out.")
    options: dict[str, Any] = {"relative": relative, "up_to": up_to or at_least, "category_cost": category_cost}
    ask = partial(distances, setting.network, records, setting.box, free=free, label=label, proof=True, **options)
    metric = read_metric(setting.box, free, relative, category_cost)
    read_labels(setting.network, records, label)  # These two refuse now what `distances` would.
    read_up_to(up_to, relative)
    if not any(map(setting.box.admits, map(records.point, range(len(records))))):
        raise none_inside(setting.box, records)
    changes = _changes_text(setting.box, metric, least, relative, free is None)
    count = partial(_distance_counts, least, changes)
    return _at_rows(f"the class stays the same while {changes}", ask, records, may_fail, count)


def _changes_text(box: Domain, metric: Metric, least: Fraction, relative: bool, are_all: bool) -> str:
    """Say which changes are smaller than `least`. A free category may cost too much to be among them."""
    free = [column for column in box.columns if any(metric.scales[i] for i in column.inputs)]
    numbers, parts = [column.name for column in free if not column.categories], []
    if numbers:
        among = "each number" if are_all else f"each of {', '.join(numbers)}" if numbers[1:] else numbers[0]
        length = f"{exact_text(100 * least)}% of its range" if relative else exact_text(least)
        parts.append(f"{among} changes by less than {length}")
    for column in (column for column in free if column.categories):
        is_cheap = least * max(metric.scales[i] for i in column.inputs) > 1
        parts.append(
            f"{column.name} {'takes any category' if is_cheap else 'stays, as its change counts for too much'}"
        )
    return ", and ".join(parts) or "nothing changes"


def _distance_counts(least: Fraction, changes: str, found: Distances) -> tuple[int, int, str]:
    inside = [record for record in found if not record.outside]
    far, near = sum(record.lower >= least for record in inside), sum(record.upper < least for record in inside)
    unknown = f", and perhaps for {len(found) - far - near:,} more" if far + near < len(found) else ""
    unknown += f" ({len(found) - len(inside):,} outside the domain)" if len(inside) < len(found) else ""
    lead = "Not robust" if near else "Undecided" if unknown else "Robust"
    records = f"{near:,} of {counted(len(found), 'record')}{unknown}"
    return far, near, f"{lead}: while {changes}, the class can change for {records}."


def _share(
    setting: Setting,
    *,
    class_: Name | None = None,
    fair: Name | None = None,
    values: Sequence[Number] | None = None,
    query: PathLike | None = None,
    at_least: Number | None = None,
    at_most: Number | None = None,
    logits: bool = False,
) -> Question:
    _require_a_limit(at_least, at_most)
    if sum(one is not None for one in (class_, fair, query)) != 1 or (values is not None and fair is None):
        raise OptionError("Name the set one way: class; or fair, perhaps with values; or query.")
    of: Inputs = class_ if class_ is not None else load_vnnlib(query) if query else statements.Fair(fair, values)
    event = event_of(setting.network, of, setting.domain, None, None, logits)
    least, most = (_fraction(end, default) for end, default in ((at_least, 0), (at_most, 1)))
    words = f"at most {shown(100 * most)}%" if not least else f"from {shown(100 * least)}% to {shown(100 * most)}%"
    ask = partial(share, setting.network, of, setting.domain, logits=logits)
    return ShareQuestion(_sentence(f"{event} is {words}"), ask, least, most)


def _fraction(limit: Number | None, default: int) -> Fraction:
    value, _ = length_or_share(default if limit is None else limit, "The limit")
    if not 0 <= value <= 1:
        raise OptionError(f'The limit is {limit}. Give a fraction from 0 to 1, or a percentage such as "5%".')
    return value


def _compare(
    setting: Setting,
    *,
    other: Model,
    epsilon: Number | None = None,
    output: Name | None = None,
    same_class: bool = False,
    margin: Number | None = None,
    by_position: bool = False,
    logits: bool = False,
) -> Question:
    if epsilon is None and not same_class:
        raise OptionError("There is nothing to decide. Add the key epsilon, or same_class = true.")
    first = setting.network
    second = other if isinstance(other, Network) else network_of(model=other, argmin=first.argmin)
    asked: dict[str, Any] = {"epsilon": epsilon, "output": output, "same_class": same_class, "margin": margin}
    asked |= {"by_position": by_position, "logits": logits}
    words = f"{comparison_of(first, second, setting.domain, **asked)} (the second network is {second.name})"
    return VerdictQuestion(_sentence(words), partial(compare, first, second, setting.domain, **asked))


_OTHERS: dict[str, Callable[..., Question]] = {
    "bounds": _bounds,
    "verify": _verify,
    "distance": _distance,
    "share": _share,
    "compare": _compare,
}
_OF_SPECIFICATIONS = ("rows", "may_fail", "logits")
COMMON_KEYS = ("kind", "name", "fix", "range", "timeout")


def question_of(kind: Specification | str, keys: Mapping[str, Any], setting: Setting) -> Question:
    """Refuse now whatever would keep a claim from being decided."""
    if isinstance(kind, Specification):
        return called(_proved, setting, kind, keys=keys, what="A specification", also=COMMON_KEYS)
    name, known = folded(str(kind)).replace("_", "-").replace(" ", "-"), [*_SPECIFICATIONS, *_OTHERS]
    if name not in known:
        raise OptionError(f"There is no kind {kind!r:.60}. {suggestion(name, known)}Give one of {', '.join(known)}.")
    what = f"A claim of the kind {name}"
    if name in _OTHERS:
        return called(_OTHERS[name], setting, keys=keys, what=what, also=COMMON_KEYS)
    own = {key: value for key, value in keys.items() if key not in _OF_SPECIFICATIONS}
    if name == "locally-robust" and ("rows" in keys) == ("at" in keys):
        raise OptionError("Say where it must hold, one way: rows = a table, or at = one input.")
    stated = called(_SPECIFICATIONS[name], setting, keys=own, what=what, also=(*_OF_SPECIFICATIONS, *COMMON_KEYS))
    return _proved(setting, stated, **{key: keys[key] for key in keys.keys() - own.keys()})
