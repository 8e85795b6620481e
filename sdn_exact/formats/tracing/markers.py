"""What an entry of a traced tensor can be, other than an affine form."""

from __future__ import annotations

from dataclasses import dataclass

from sdn_exact.errors import ModelError


@dataclass(frozen=True)
class Ending:
    """A value that is not piecewise-affine. It may be moved and returned, but not computed with."""

    step: str

    def misuse(self) -> ModelError:
        return ModelError(
            f"it computes with the result of {self.step}, which is not piecewise-affine and can be dropped only at "
            "the very end. Use ReLU or another piecewise-affine activation there."
        )


@dataclass(frozen=True)
class Infinity(Ending):
    """An entry that a mask takes out of a maximum or a minimum."""

    def misuse(self) -> ModelError:
        return ModelError(
            f"{self.step} brings in an infinite number, which can only take an entry out of a maximum or a minimum. "
            "If it is a weight, training may have diverged: export from a sound checkpoint."
        )


@dataclass(frozen=True)
class ClassScore(Ending):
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
class PredictedClass(Ending):
    """The class. `spare_layers` were made along with it, for the winning value."""

    decision: Decision
    names: tuple[str, ...] | None = None
    spare_layers: tuple[int, ...] = ()
