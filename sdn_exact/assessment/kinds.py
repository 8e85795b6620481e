"""The kinds of claim. Each function's keyword-only parameters are its keys in a claims file."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from functools import partial
from typing import Any

from sdn_exact.analysis.verify import verify
from sdn_exact.assessment.distance_kind import distance_question
from sdn_exact.assessment.questions import (
    Evident,
    FindingsQuestion,
    Question,
    ShareQuestion,
    VerdictQuestion,
    rows_question,
)
from sdn_exact.assessment.setting import Setting, called, network_of
from sdn_exact.assessment.specification_kinds import SPECIFICATIONS, Model, Name, output_index
from sdn_exact.encoding.expressions import all_of
from sdn_exact.encoding.properties import output_name
from sdn_exact.encoding.sigmoid import as_meant
from sdn_exact.errors import OptionError
from sdn_exact.formats.records import Rows
from sdn_exact.model.names import folded, suggestion
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import Number, exact, exact_text, length_or_share, shown
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.runtime.files import PathLike
from sdn_exact.shares.question import Inputs, event_of, share
from sdn_exact.specs import statements
from sdn_exact.specs.comparing import compare, comparison_of
from sdn_exact.specs.proving import prove
from sdn_exact.specs.rows.result import RowVerdicts
from sdn_exact.specs.statements import Specification
from sdn_exact.specs.vnnlib import load_vnnlib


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
    own, other = output_index(setting, output), None if versus is None else output_index(setting, versus)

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
    return rows_question(words, partial(ask, rows=records), records, may_fail, _verdict_counts)


def _sentence(words: str) -> str:
    return f"{words[0].upper()}{words[1:]}."


def _verdict_counts(verdicts: RowVerdicts) -> tuple[int, int, str]:
    return verdicts.counts.holds, verdicts.counts.violated, verdicts.headline


def _verify(setting: Setting, *, radius: Number = "4%", ratio: Number = "0.2", rows: Rows | None = None) -> Question:
    thresholds, records = Thresholds.read(radius, ratio), None if rows is None else setting.records(rows)
    ask = partial(verify, setting.network, setting.box, radius, ratio, data=setting.data, rows=records, proof=True)
    protrusion = " or protrusion (a thin part of a class)" if thresholds.ratio else ""
    return FindingsQuestion(f"The domain has no island (a cut-off speck of a class){protrusion} at {thresholds}.", ask)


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
    "distance": distance_question,
    "share": _share,
    "compare": _compare,
}
_OF_SPECIFICATIONS = ("rows", "may_fail", "logits")
COMMON_KEYS = ("kind", "name", "fix", "range", "timeout")


def question_of(kind: Specification | str, keys: Mapping[str, Any], setting: Setting) -> Question:
    """Refuse now whatever would keep a claim from being decided."""
    if isinstance(kind, Specification):
        return called(_proved, setting, kind, keys=keys, what="A specification", also=COMMON_KEYS)
    name, known = folded(str(kind)).replace("_", "-").replace(" ", "-"), [*SPECIFICATIONS, *_OTHERS]
    if name not in known:
        raise OptionError(f"There is no kind {kind!r:.60}. {suggestion(name, known)}Give one of {', '.join(known)}.")
    what = f"A claim of the kind {name}"
    if name in _OTHERS:
        return called(_OTHERS[name], setting, keys=keys, what=what, also=COMMON_KEYS)
    own = {key: value for key, value in keys.items() if key not in _OF_SPECIFICATIONS}
    if name == "locally-robust" and ("rows" in keys) == ("at" in keys):
        raise OptionError("Say where it must hold, one way: rows = a table, or at = one input.")
    stated = called(SPECIFICATIONS[name], setting, keys=own, what=what, also=(*_OF_SPECIFICATIONS, *COMMON_KEYS))
    return _proved(setting, stated, **{key: keys[key] for key in keys.keys() - own.keys()})
