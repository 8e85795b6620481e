"""Which changes of number type an import may pass over, and in which float type its results are replayed."""

from __future__ import annotations

from collections.abc import Collection

from sdn_exact.errors import ModelError
from sdn_exact.model.network import FLOAT_TYPES

COMPUTED_WEIGHTS = "The model computes some of its weights as it runs. They are taken as its float type rounds them."


def require_wide_cast(source: str, target: str, input_types: Collection[str]) -> None:
    """Refuse a cast of a value that depends on the input to a float type that is narrow, and not the model's own."""
    holds_source = source in (target, "bool") or (target == "float16" and source in ("int8", "uint8"))
    if not (holds_source or target in ("float32", "float64") or target in {"float16", "bfloat16"} & {*input_types}):
        raise ModelError(
            f"a cast from {source} to {target} rounds to a coarse grid, which is not piecewise-affine. "
            "Remove the cast, or convert the whole model and its input to one float type."
        )


def replay_type(types: Collection[str]) -> tuple[str, tuple[str, ...]]:
    """Return the type to replay a model in, which is the narrowest that it computes in, and the caveats of that."""
    if others := sorted({*types} - {*FLOAT_TYPES}):
        return "float32", (f"The model runs in {others[0]}, but results are replayed in float32, which rounds less.",)
    return min(types, key=FLOAT_TYPES.index, default="float32"), ()


def integer_arithmetic(name: str) -> ModelError:
    return ModelError(
        f"it makes or computes with {name} values that depend on the input, and integers truncate and overflow. "
        "Keep such values as floats."
    )
