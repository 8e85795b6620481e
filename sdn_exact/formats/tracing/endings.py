"""Final operators that are not piecewise-affine, and when they can be dropped without changing the class."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from sdn_exact.errors import ModelError
from sdn_exact.formats import limits
from sdn_exact.formats.tracing import algebra
from sdn_exact.formats.tracing.circuit import Circuit, Traced, Value
from sdn_exact.formats.tracing.markers import Decision, Ending, Infinity, Label, Score
from sdn_exact.formats.tracing.pruning import without_unread
from sdn_exact.model.network import Network
from sdn_solvers.matrix import Array


def sigmoid(x: Value) -> Traced:
    circuit, ids = _traced(x)
    forms, back, lanes = circuit.one_sample(ids.reshape(-1, 1))
    scores = [[Score(circuit.step, "Sigmoid", form)] for form in _logits(circuit, forms.ravel())]
    return Traced(circuit, circuit.end(scores, back, lanes).reshape(ids.shape))


def softmax(x: Value, axis: int, operator: str = "Softmax") -> Traced:
    circuit, ids = _traced(x)
    ids = np.moveaxis(ids, axis, -1)
    forms, back, lanes = circuit.one_sample(ids.reshape(-1, ids.shape[-1]))
    if len(forms) > 1 or ids.shape[-1] < 2:
        raise ModelError("it does not run over all the classes at once, so the class depends on it. Check its axis.")
    logits = _logits(circuit, forms[0])
    family = object()
    scores = [Score(circuit.step, operator, logit, family) for logit in logits]
    return Traced(circuit, np.moveaxis(circuit.end([scores], back, lanes).reshape(ids.shape), -1, axis))


def subtract(a: Value, b: Value) -> Value:
    """Return a - b, where one minus a sigmoid is still a score."""
    scores = [] if isinstance(a, Traced) or not np.all(a == 1) else _endings(b)
    if not scores or not all(isinstance(s, Score) and s.operator == "Sigmoid" for s in scores):
        return algebra.subtract(a, b)
    flipped = _rewritten(b, [replace(score, complement=not score.complement) for score in scores])
    return algebra.move(lambda ids: np.broadcast_to(ids, algebra.common_shape(a, b)), flipped)


def renormalised(x: Value) -> Traced:
    """Divide softmax scores by a norm of them all, which keeps their order."""
    scores, family = _endings(x), object()
    sources = {(score.operator, score.family) if isinstance(score, Score) else (None, None) for score in scores}
    if len(sources) != 1 or sources.pop()[0] != "Softmax" or not len(scores) == x.shape[-1] > 1:
        raise ModelError("it divides by a norm that depends on the input, which is not affine. Use a fixed scaler.")
    return _rewritten(x, [replace(score, family=family) for score in scores])


def winner(x: Value, axes: Sequence[int], keep: bool, argmin: bool = False) -> Traced:
    """Return the index of the largest entry, or of the smallest; the lowest on a tie."""
    circuit, ids = _traced(algebra.grouped(x, axes, keep))
    forms, back, lanes = circuit.one_sample(ids.reshape(-1, ids.shape[-1]))
    decision = _decision(circuit, forms[0])
    if len(forms) > 1 or ids.shape[-1] < 2 or decision is None or (argmin and len(decision.logits) == 1):
        raise ModelError("it does not pick one class among comparable scores. Check its axis, or export the scores.")
    label = Label(
        circuit.step, Decision(decision.logits, (*decision.dropped, "ArgMin" if argmin else "ArgMax"), argmin)
    )
    return Traced(circuit, circuit.end([[label]], back, lanes).reshape(ids.shape[:-1]))


def best_and_winner(x: Value, axis: int, keep: bool, argmin: bool) -> list[Value]:
    """Return the largest entry, or the smallest, and its index. A model may use either, and ignore the other."""
    circuit, _ = _traced(x)
    shape, first_layer = algebra.grouped(x, [axis], keep).shape[:-1], len(circuit.layers)
    best = unusable(circuit, shape) if is_score(x) else algebra.extreme(x, [axis], keep, smallest=argmin)
    if algebra.grouped(x, [axis]).size == x.shape[axis] * circuit.samples:
        with suppress(ModelError):
            index = winner(x, [axis], keep, argmin)
            made = tuple(range(first_layer, len(circuit.layers)))
            return [best, _rewritten(index, [replace(_endings(index)[0], spare_layers=made)])]
    return [best, unusable(circuit, shape)]


def above_half(x: Value, threshold: Value) -> Traced:
    """Return the class of a lone sigmoid."""
    circuit, ids = _traced(x)
    decision = _decision(circuit, _sample_forms(circuit, ids))
    if decision is None or ids.size != circuit.samples or np.asarray(threshold).ravel().tolist() != [Fraction(1, 2)]:
        raise ModelError("only a final test of one sigmoid > 0.5 is a class. Compare the logits, or export the scores.")
    return _rewritten(x, [Label(circuit.step, Decision(decision.logits, (*decision.dropped, "threshold")))])


def is_score(x: Value) -> bool:
    return isinstance(x, Traced) and x.size > 0 and isinstance(x.circuit.ending(x.forms.item(0)), Score)


def is_label(x: Value) -> bool:
    endings = _endings(x)
    return len(endings) == 1 and isinstance(endings[0], Label)


def look_up(x: Value, names: Iterable[Any]) -> Traced:
    """Replace the index of a class by its name."""
    circuit, ids = _traced(x)
    label = _label(circuit, _sample_forms(circuit, ids))
    if label is None or label.names:
        raise ModelError("an index depends on the input, and is not the class. Make it a constant.")
    texts = label_texts(names)[: max(len(label.decision.logits), 2)]
    if len(set(texts)) < max(len(label.decision.logits), 2):
        raise ModelError("its labels merge classes, or are too few. Give each class a label of its own.")
    return _rewritten(x, [replace(label, names=texts)])


def unusable(circuit: Circuit, shape: Sequence[int]) -> Traced:
    """Return a result that is not piecewise-affine, and that a model is free to ignore."""
    ids = circuit.end([[Ending(circuit.step)]], np.zeros(1, dtype=int), np.zeros(1, dtype=int))
    return Traced(circuit, np.full(shape, ids.item()))


def label_texts(names: Iterable[Any]) -> tuple[str, ...]:
    return tuple(name.decode() if isinstance(name, bytes) else str(name) for name in names)


def finish(circuit: Circuit, outputs: Sequence[Value], **details: Any) -> Network:
    """Return the network with these outputs, flattened and joined. `details` are fields of `Network`."""
    parts = [_sample_forms(circuit, circuit.ids_of(output)) for output in outputs]
    labels = [label for part in parts if (label := _label(circuit, part))]
    decision = _final_decision(circuit, parts)
    if decision.dropped:
        circuit.note(_caveat(decision))
    if circuit.samples > 1:
        circuit.note(f"The leading dimension of {circuit.samples} is a batch: this is the network for one sample.")
    spare = circuit.spare_layers.union(*(label.spare_layers for label in labels))
    output = circuit.affine(np.array(decision.logits, dtype=int))
    return Network(
        circuit.input_count,
        *without_unread(circuit.input_count, circuit.layers, output, spare),
        argmin=decision.argmin,
        class_names=next((label.names for label in labels if label.names), circuit.class_names),
        dropped=_dropped(decision, only_labels=len(labels) == len(parts)),
        caveats=(*circuit.caveats, *details.pop("caveats", ())),
        **details,
    )


def meaning(circuit: Circuit, output: Value) -> str:
    """Say what one output of a model is: "logits", a score's operator, or the "class" of logits or the "best score"."""
    forms = _sample_forms(circuit, circuit.ids_of(output))
    if label := _label(circuit, forms):
        return "best score" if len(label.decision.dropped) > 1 else "class"
    first = circuit.ending(forms[0])
    return first.operator if isinstance(first, Score) else "logits"


def _dropped(decision: Decision, only_labels: bool) -> str | None:
    """Name the operator. "Sigmoid" lets questions be asked of the probabilities, so the model must return them."""
    if only_labels and decision.dropped[:1] == ("Sigmoid",):
        return decision.dropped[-1]
    return decision.dropped[0] if decision.dropped else None


def _label(circuit: Circuit, forms: Array) -> Label | None:
    """Return the class that one sample's forms can stand for."""
    if len(forms) != 1:
        return None
    if forms[0] in circuit.tested_logits:
        return Label(circuit.step, Decision((circuit.tested_logits[forms[0]],), ("threshold",)))
    ending = circuit.ending(forms[0])
    return ending if isinstance(ending, Label) else None


def _final_decision(circuit: Circuit, parts: Sequence[Array]) -> Decision:
    forms = np.concatenate(parts)
    # A final `logit > 0` is the class if the other outputs agree with that, and otherwise one value among them.
    shared = _shared_decision(circuit, parts) if any(_label(circuit, part) for part in parts) else None
    if decision := shared or _decision(circuit, forms) or _shared_decision(circuit, parts):
        return decision
    endings = [ending for form in forms if (ending := circuit.ending(form))]
    if infinite := [ending for ending in endings if isinstance(ending, Infinity)]:
        raise infinite[0].misuse()
    raise ModelError(
        f"{endings[0].step} is not piecewise-affine, and dropping it could change the class among these outputs. "
        "Export the model with its logits as the only output."
    )


def _decision(circuit: Circuit, forms: Array) -> Decision | None:
    """Return what orders these values as they are ordered, or None if nothing piecewise-affine is known to."""
    endings = [circuit.ending(form) for form in forms]
    if not any(endings):
        return Decision(tuple(forms.tolist()))
    scores = [ending for ending in endings if isinstance(ending, Score)]
    if len(scores) < len(endings) or len({(score.operator, score.family) for score in scores}) > 1:
        return None
    first = scores[0]
    if len(scores) == 2 and first.complement and not scores[1].complement and first.logit == scores[1].logit:
        # (1 - p, p) has the class of the one logit. Its first output is not p, so it is no lone Sigmoid.
        return Decision((first.logit,), (first.operator, "its complement"))
    if any(score.complement for score in scores) or (len(scores) == 1 and first.operator != "Sigmoid"):
        return None
    return Decision(tuple(score.logit for score in scores), (first.operator,))


def _shared_decision(circuit: Circuit, parts: Sequence[Array]) -> Decision | None:
    """Return the one decision behind outputs such as a label and its probabilities, if there is one."""
    labels = [label.decision for part in parts if (label := _label(circuit, part))]
    others = [_decision(circuit, part) for part in parts if not _label(circuit, part)]
    found = [*labels, *filter(None, others)]
    lone = {decision.logits for decision in found if len(decision.logits) == 1}
    found = [replace(d, logits=d.logits[1:]) if d.logits[1:] in lone and _is_mirrored(circuit, d) else d for d in found]
    if None in others or len({d.logits for d in found}) > 1 or len({d.argmin for d in labels}) > 1:
        return None
    return replace(found[0], dropped=tuple(dict.fromkeys(name for d in found for name in d.dropped)))


def _is_mirrored(circuit: Circuit, decision: Decision) -> bool:
    """Tell whether the class is the larger of (-z, z), which is the class of z alone."""
    if decision.dropped != ("ArgMax",):
        return False
    rows = circuit.rows(np.array(decision.logits))
    (columns, weights), (others, opposite) = rows.row(0), rows.row(1)
    return np.array_equal(columns, others) and not (weights + opposite).any()


def _caveat(decision: Decision) -> str:
    dropped = f"{' and '.join(decision.dropped)} {'was' if len(decision.dropped) == 1 else 'were'} dropped"
    caveat = f"The final {dropped}: the classes are the model's, but the outputs are the logits."
    if len(decision.logits) == 1 and decision.dropped[0] == "Sigmoid":
        return f"{caveat} Class 1 is a probability above 0.5."
    return caveat


def _traced(x: Value) -> tuple[Circuit, Array]:
    if not isinstance(x, Traced):
        raise ModelError("it is applied to a constant, and has no exact result. Fold it into the weights.")
    return x.circuit, x.ids


def _sample_forms(circuit: Circuit, ids: Array) -> Array:
    return circuit.one_sample(ids.reshape(-1, 1))[0].ravel()


def _logits(circuit: Circuit, forms: Array) -> list[int]:
    limits.within(len(forms), limits.SIGNALS, "classes")
    for form in forms:
        if ending := circuit.ending(form):
            raise ending.misuse()
    return list(forms.tolist())


def _endings(x: Value) -> list[Any]:
    """Return the ending of each entry of one sample, or nothing if the first entry is none."""
    if not isinstance(x, Traced) or not x.size or not x.circuit.ending(x.forms.item(0)):
        return []
    return [x.circuit.ending(form) for form in _sample_forms(x.circuit, x.ids)]


def _rewritten(x: Value, endings: Sequence[Ending]) -> Traced:
    circuit, ids = _traced(x)
    _, back, lanes = circuit.one_sample(ids.reshape(-1, 1))
    return Traced(circuit, circuit.end([[ending] for ending in endings], back, lanes).reshape(ids.shape))
