"""Final operators that are not piecewise-affine, and when they can be dropped without changing the class."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from itertools import accumulate
from typing import Any

import numpy as np

from sdn_exact.errors import ModelError
from sdn_exact.formats import limits
from sdn_exact.formats.tracing import algebra
from sdn_exact.formats.tracing.markers import ClassScore, Decision, Ending, Infinity, PredictedClass
from sdn_exact.formats.tracing.pruning import without_unread
from sdn_exact.formats.tracing.trace import Trace, Traced, Value
from sdn_exact.model.network import Network
from sdn_solvers.matrix import Array


def sigmoid(x: Value) -> Traced:
    trace, ids = _traced(x)
    forms, back, lanes = trace.one_sample(ids.reshape(-1, 1))
    scores = [[ClassScore(trace.step, "Sigmoid", form)] for form in _logits(trace, forms.ravel())]
    return Traced(trace, trace.end(scores, back, lanes).reshape(ids.shape))


def softmax(x: Value, axis: int, operator: str = "Softmax") -> Traced:
    trace, ids = _traced(x)
    ids = np.moveaxis(ids, axis, -1)
    forms, back, lanes = trace.one_sample(ids.reshape(-1, ids.shape[-1]))
    if len(forms) > 1 or ids.shape[-1] < 2:
        raise ModelError("it does not run over all the classes at once, so the class depends on it. Check its axis.")
    logits = _logits(trace, forms[0])
    family = object()
    scores = [ClassScore(trace.step, operator, logit, family) for logit in logits]
    return Traced(trace, np.moveaxis(trace.end([scores], back, lanes).reshape(ids.shape), -1, axis))


def subtract(a: Value, b: Value) -> Value:
    """Return a - b, where one minus a sigmoid is still a score."""
    scores = [] if isinstance(a, Traced) or not np.all(a == 1) else _endings(b)
    if not scores or not all(isinstance(s, ClassScore) and s.operator == "Sigmoid" for s in scores):
        return algebra.subtract(a, b)
    flipped = _rewritten(b, [replace(score, complement=not score.complement) for score in scores])
    return algebra.move(lambda ids: np.broadcast_to(ids, algebra.common_shape(a, b)), flipped)


def renormalised(x: Value) -> Traced:
    """Divide softmax scores by a norm of them all, which keeps their order."""
    scores, family = _endings(x), object()
    sources = {(score.operator, score.family) if isinstance(score, ClassScore) else (None, None) for score in scores}
    if len(sources) != 1 or sources.pop()[0] != "Softmax" or not len(scores) == x.shape[-1] > 1:
        raise ModelError("it divides by a norm that depends on the input, which is not affine. Use a fixed scaler.")
    return _rewritten(x, [replace(score, family=family) for score in scores])


def winner(x: Value, axes: Sequence[int], keep: bool, argmin: bool = False) -> Traced:
    """Return the index of the largest entry, or of the smallest; the lowest on a tie."""
    trace, ids = _traced(algebra.grouped(x, axes, keep))
    forms, back, lanes = trace.one_sample(ids.reshape(-1, ids.shape[-1]))
    decision = _decision(trace, forms[0])
    if len(forms) > 1 or ids.shape[-1] < 2 or decision is None or (argmin and len(decision.logits) == 1):
        raise ModelError("it does not pick one class among comparable scores. Check its axis, or export the scores.")
    label = PredictedClass(
        trace.step, Decision(decision.logits, (*decision.dropped, "ArgMin" if argmin else "ArgMax"), argmin)
    )
    return Traced(trace, trace.end([[label]], back, lanes).reshape(ids.shape[:-1]))


def best_and_winner(x: Value, axis: int, keep: bool, argmin: bool) -> list[Value]:
    """Return the largest entry, or the smallest, and its index. A model may use either, and ignore the other."""
    trace, _ = _traced(x)
    shape, first_layer = algebra.grouped(x, [axis], keep).shape[:-1], len(trace.layers)
    best = unusable(trace, shape) if is_score(x) else algebra.extreme(x, [axis], keep, smallest=argmin)
    if algebra.grouped(x, [axis]).size == x.shape[axis] * trace.samples:
        with suppress(ModelError):
            index = winner(x, [axis], keep, argmin)
            made = tuple(range(first_layer, len(trace.layers)))
            return [best, _rewritten(index, [replace(_endings(index)[0], spare_layers=made)])]
    return [best, unusable(trace, shape)]


def above_half(x: Value, threshold: Value) -> Traced:
    """Return the class of a lone sigmoid."""
    trace, ids = _traced(x)
    decision = _decision(trace, _sample_forms(trace, ids))
    if decision is None or ids.size != trace.samples or np.asarray(threshold).ravel().tolist() != [Fraction(1, 2)]:
        raise ModelError("only a final test of one sigmoid > 0.5 is a class. Compare the logits, or export the scores.")
    return _rewritten(x, [PredictedClass(trace.step, Decision(decision.logits, (*decision.dropped, "threshold")))])


def is_score(x: Value) -> bool:
    return isinstance(x, Traced) and x.size > 0 and isinstance(x.trace.ending(x.forms.item(0)), ClassScore)


def is_label(x: Value) -> bool:
    endings = _endings(x)
    return len(endings) == 1 and isinstance(endings[0], PredictedClass)


def look_up(x: Value, names: Iterable[Any]) -> Traced:
    """Replace the index of a class by its name."""
    trace, ids = _traced(x)
    label = _label(trace, _sample_forms(trace, ids))
    if label is None or label.names:
        raise ModelError("an index depends on the input, and is not the class. Make it a constant.")
    texts = label_texts(names)[: max(len(label.decision.logits), 2)]
    if len(set(texts)) < max(len(label.decision.logits), 2):
        raise ModelError("its labels merge classes, or are too few. Give each class a label of its own.")
    return _rewritten(x, [replace(label, names=texts)])


def unusable(trace: Trace, shape: Sequence[int]) -> Traced:
    """Return a result that is not piecewise-affine, and that a model is free to ignore."""
    ids = trace.end([[Ending(trace.step)]], np.zeros(1, dtype=int), np.zeros(1, dtype=int))
    return Traced(trace, np.full(shape, ids.item()))


def label_texts(names: Iterable[Any]) -> tuple[str, ...]:
    return tuple(name.decode() if isinstance(name, bytes) else str(name) for name in names)


def finish(trace: Trace, outputs: Sequence[Value], **details: Any) -> Network:
    """Return the network with these outputs, flattened and joined. `details` are fields of `Network`."""
    parts = [_sample_forms(trace, trace.ids_of(output)) for output in outputs]
    labels = [label for part in parts if (label := _label(trace, part))]
    decision = _final_decision(trace, parts)
    if decision.dropped:
        trace.note(_caveat(decision))
    if trace.samples > 1:
        trace.note(f"The leading dimension of {trace.samples} is a batch: this is the network for one sample.")
    spare = trace.spare_layers.union(*(label.spare_layers for label in labels))
    output = trace.affine(np.array(decision.logits, dtype=int))
    return Network(
        trace.input_count,
        *without_unread(trace.input_count, trace.layers, output, spare),
        argmin=decision.argmin,
        class_names=next((label.names for label in labels if label.names), trace.class_names),
        dropped=_dropped(decision, only_labels=len(labels) == len(parts)),
        caveats=(*trace.caveats, *details.pop("caveats", ())),
        **details,
    )


def meaning(trace: Trace, output: Value) -> str:
    """Say what one output of a model is: "logits", a score's operator, or the "class" of logits or the "best score"."""
    forms = _sample_forms(trace, trace.ids_of(output))
    if label := _label(trace, forms):
        return "best score" if len(label.decision.dropped) > 1 else "class"
    first = trace.ending(forms[0])
    return first.operator if isinstance(first, ClassScore) else "logits"


def output_places(trace: Trace, outputs: Sequence[Value]) -> list[Array] | None:
    """Say where each entry of each output stands among the outputs of `finish`, for one sample after another.

    Return None unless the entries are just those outputs, after the operator that is dropped if there is one.
    """
    spread = [trace.one_sample(trace.ids_of(output).reshape(-1, 1)) for output in outputs]
    parts = [forms.ravel() for forms, _, _ in spread]
    forms = np.concatenate(parts)
    decision = _final_decision(trace, parts)
    if decision != _decision(trace, forms) or len(decision.logits) != len(forms):
        return None
    firsts = accumulate(map(len, parts), initial=0)
    return [(lanes - 1) * len(forms) + first + back for first, (_, back, lanes) in zip(firsts, spread)]


def _dropped(decision: Decision, only_labels: bool) -> str | None:
    """Name the operator. "Sigmoid" lets questions be asked of the probabilities, so the model must return them."""
    if only_labels and decision.dropped[:1] == ("Sigmoid",):
        return decision.dropped[-1]
    return decision.dropped[0] if decision.dropped else None


def _label(trace: Trace, forms: Array) -> PredictedClass | None:
    """Return the class that one sample's forms can stand for."""
    if len(forms) != 1:
        return None
    if forms[0] in trace.thresholded_logits:
        return PredictedClass(trace.step, Decision((trace.thresholded_logits[forms[0]],), ("threshold",)))
    ending = trace.ending(forms[0])
    return ending if isinstance(ending, PredictedClass) else None


def _final_decision(trace: Trace, parts: Sequence[Array]) -> Decision:
    forms = np.concatenate(parts)
    # A final `logit > 0` is the class if the other outputs agree with that, and otherwise one value among them.
    shared = _shared_decision(trace, parts) if any(_label(trace, part) for part in parts) else None
    if decision := shared or _decision(trace, forms) or _shared_decision(trace, parts):
        return decision
    endings = [ending for form in forms if (ending := trace.ending(form))]
    if infinite := [ending for ending in endings if isinstance(ending, Infinity)]:
        raise infinite[0].misuse()
    raise ModelError(
        f"{endings[0].step} is not piecewise-affine, and dropping it could change the class among these outputs. "
        "Export the model with its logits as the only output."
    )


def _decision(trace: Trace, forms: Array) -> Decision | None:
    """Return what orders these values as they are ordered, or None if nothing piecewise-affine is known to."""
    endings = [trace.ending(form) for form in forms]
    if not any(endings):
        return Decision(tuple(forms.tolist()))
    scores = [ending for ending in endings if isinstance(ending, ClassScore)]
    if len(scores) < len(endings) or len({(score.operator, score.family) for score in scores}) > 1:
        return None
    first = scores[0]
    if len(scores) == 2 and first.complement and not scores[1].complement and first.logit == scores[1].logit:
        # (1 - p, p) has the class of the one logit. Its first output is not p, so it is no lone Sigmoid.
        return Decision((first.logit,), (first.operator, "its complement"))
    if any(score.complement for score in scores) or (len(scores) == 1 and first.operator != "Sigmoid"):
        return None
    return Decision(tuple(score.logit for score in scores), (first.operator,))


def _shared_decision(trace: Trace, parts: Sequence[Array]) -> Decision | None:
    """Return the one decision behind outputs such as a label and its probabilities, if there is one."""
    labels = [label.decision for part in parts if (label := _label(trace, part))]
    others = [_decision(trace, part) for part in parts if not _label(trace, part)]
    found = [*labels, *filter(None, others)]
    lone = {decision.logits for decision in found if len(decision.logits) == 1}
    found = [replace(d, logits=d.logits[1:]) if d.logits[1:] in lone and _is_mirrored(trace, d) else d for d in found]
    if None in others or len({d.logits for d in found}) > 1 or len({d.argmin for d in labels}) > 1:
        return None
    return replace(found[0], dropped=tuple(dict.fromkeys(name for d in found for name in d.dropped)))


def _is_mirrored(trace: Trace, decision: Decision) -> bool:
    """Tell whether the class is the larger of (-z, z), which is the class of z alone."""
    if decision.dropped != ("ArgMax",):
        return False
    rows = trace.rows(np.array(decision.logits))
    (columns, weights), (others, opposite) = rows.row(0), rows.row(1)
    return np.array_equal(columns, others) and not (weights + opposite).any()


def _caveat(decision: Decision) -> str:
    """`encoding.query.ends_in_sigmoid` reads the words "Sigmoid and " here, and saved networks hold them."""
    dropped = f"{' and '.join(decision.dropped)} {'was' if len(decision.dropped) == 1 else 'were'} dropped"
    caveat = f"The final {dropped}: the classes are the model's, but the outputs are the logits."
    if len(decision.logits) == 1 and decision.dropped[0] == "Sigmoid":
        return f"{caveat} Class 1 is a probability above 0.5."
    return caveat


def _traced(x: Value) -> tuple[Trace, Array]:
    if not isinstance(x, Traced):
        raise ModelError("it is applied to a constant, and has no exact result. Fold it into the weights.")
    return x.trace, x.ids


def _sample_forms(trace: Trace, ids: Array) -> Array:
    return trace.one_sample(ids.reshape(-1, 1))[0].ravel()


def _logits(trace: Trace, forms: Array) -> list[int]:
    limits.within(len(forms), limits.SIGNALS, "classes")
    for form in forms:
        if ending := trace.ending(form):
            raise ending.misuse()
    return list(forms.tolist())


def _endings(x: Value) -> list[Any]:
    """Return the ending of each entry of one sample, or nothing if the first entry is none."""
    if not isinstance(x, Traced) or not x.size or not x.trace.ending(x.forms.item(0)):
        return []
    return [x.trace.ending(form) for form in _sample_forms(x.trace, x.ids)]


def _rewritten(x: Value, endings: Sequence[Ending]) -> Traced:
    trace, ids = _traced(x)
    _, back, lanes = trace.one_sample(ids.reshape(-1, 1))
    return Traced(trace, trace.end([[ending] for ending in endings], back, lanes).reshape(ids.shape))
