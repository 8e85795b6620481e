"""Final operators that are not piecewise-affine, and when they can be dropped without changing the class."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np

from sdn_exact.errors import ModelError
from sdn_exact.formats import limits
from sdn_exact.formats.tracing import algebra
from sdn_exact.formats.tracing.circuit import Circuit, Ending, Traced, Value
from sdn_exact.model.network import Network
from sdn_solvers.matrix import Array


@dataclass(frozen=True)
class Score(Ending):
    """An increasing function of `logit`, or one minus it. Scores of one `operator` and `family` share the function."""

    operator: str
    logit: int
    family: object = None
    complement: bool = False


@dataclass(frozen=True)
class Decision:
    """The forms that decide the class, and the operators left out after them."""

    logits: tuple[int, ...]
    dropped: tuple[str, ...] = ()
    argmin: bool = False


@dataclass(frozen=True)
class Label(Ending):
    decision: Decision
    names: tuple[str, ...] | None = None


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


def above(x: Value, threshold: Value) -> Traced:
    """Return the class of a lone output: logit > 0, or its sigmoid > 1/2."""
    circuit, ids = _traced(x)
    decision = _decision(circuit, _sample_forms(circuit, ids))
    middle = Fraction(1, 2) if decision and decision.dropped else 0
    if decision is None or ids.size != circuit.samples or np.asarray(threshold).ravel().tolist() != [middle]:
        raise ModelError("only a final test of one logit > 0, or its sigmoid > 0.5, is a class. Export the scores.")
    return _rewritten(x, [Label(circuit.step, Decision(decision.logits, (*decision.dropped, "threshold")))])


def is_label(x: Value) -> bool:
    endings = _endings(x)
    return len(endings) == 1 and isinstance(endings[0], Label)


def look_up(x: Value, names: Iterable[Any]) -> Traced:
    """Replace the index of a class by its name."""
    label = _endings(x)[0] if is_label(x) else None
    if not isinstance(label, Label) or label.names:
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
    parts = [_sample_forms(circuit, v.ids if isinstance(v, Traced) else circuit.constant(v)) for v in outputs]
    labels = [label for part in parts if len(part) == 1 and isinstance(label := circuit.ending(part[0]), Label)]
    decision = _decision(circuit, np.concatenate(parts)) or _shared_decision(circuit, parts)
    names = next((label.names for label in labels if label.names), circuit.class_names)
    if decision.dropped:
        circuit.note(_caveat(decision))
    if circuit.samples > 1:
        circuit.note(f"The leading dimension of {circuit.samples} is a batch: this is the network for one sample.")
    return Network(
        circuit.input_count,
        tuple(circuit.layers),
        circuit.affine(np.array(decision.logits, dtype=int)),
        argmin=decision.argmin,
        class_names=names,
        dropped=decision.dropped[0] if decision.dropped else None,
        caveats=tuple(circuit.caveats),
        **details,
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
        scores = scores[1:]  # (1 - p, p) has the class of the one logit
    if any(score.complement for score in scores) or (len(scores) == 1 and first.operator != "Sigmoid"):
        return None
    return Decision(tuple(score.logit for score in scores), (first.operator,))


def _shared_decision(circuit: Circuit, parts: Sequence[Array]) -> Decision:
    """Return the one decision behind outputs such as a label and its probabilities."""
    firsts = [circuit.ending(part[0]) for part in parts]
    labels = [ending.decision for part, ending in zip(parts, firsts) if len(part) == 1 and isinstance(ending, Label)]
    others = [
        _decision(circuit, part) for part, end in zip(parts, firsts) if len(part) > 1 or not isinstance(end, Label)
    ]
    found = [*labels, *filter(None, others)]
    if None in others or len({d.logits for d in found}) > 1 or len({d.argmin for d in labels}) > 1:
        step = next(ending.step for form in np.concatenate(parts) if (ending := circuit.ending(form)))
        raise ModelError(
            f"{step} is not piecewise-affine, and dropping it could change the class among these outputs. "
            "Export the model with its logits as the only output."
        )
    return replace(found[0], dropped=tuple(dict.fromkeys(name for d in found for name in d.dropped)))


def _caveat(decision: Decision) -> str:
    dropped = f"{' and '.join(decision.dropped)} {'was' if len(decision.dropped) == 1 else 'were'} dropped"
    lone = " Class 1 is a probability above 0.5." * (len(decision.logits) == 1 and decision.dropped[0] == "Sigmoid")
    return f"The final {dropped}: the classes are the model's, but the outputs are the logits.{lone}"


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
    if not isinstance(x, Traced) or not x.size or not x.circuit.ending(x.ids.flat[0] // (x.circuit.samples + 1)):
        return []
    return [x.circuit.ending(form) for form in _sample_forms(x.circuit, x.ids)]


def _rewritten(x: Value, endings: Sequence[Ending]) -> Traced:
    circuit, ids = _traced(x)
    _, back, lanes = circuit.one_sample(ids.reshape(-1, 1))
    return Traced(circuit, circuit.end([[ending] for ending in endings], back, lanes).reshape(ids.shape))
