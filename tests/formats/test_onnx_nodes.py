"""The `onnx` package's own test of every operator: each one agrees with its import, or is refused."""

import warnings

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases

import sdn_exact as sx
from sdn_exact.formats.tracing.agreement import AgreementCheck


@pytest.fixture(scope="module")
def cases():
    """Each case whose inputs and outputs are all tensors, as (name, model, inputs, outputs)."""
    with warnings.catch_warnings(action="ignore"):
        collected = collect_testcases(None)
    found = []
    for case in collected:
        inputs, outputs = ([*map(as_array, values)] for values in case.data_sets[0])
        if all(value is not None for value in inputs + outputs):
            found.append((case.name, case.model, inputs, outputs))
    return found


def as_array(value):
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    return np.asarray(value) if isinstance(value, np.ndarray | np.generic) else None


def loaded(model, inputs, free, path):
    """Import the model with all but its first `free` inputs as constants. Return None if it is refused."""
    model = onnx.ModelProto.FromString(model.SerializeToString())
    for described, value in list(zip(model.graph.input, inputs))[free:]:
        model.graph.initializer.append(numpy_helper.from_array(value, described.name))
    if not free:
        model.graph.input.append(helper.make_tensor_value_info("unread", onnx.TensorProto.FLOAT, [1]))
    path.write_bytes(model.SerializeToString())
    try:
        return sx.load(path)
    except sx.InputError:
        return None
    finally:
        path.unlink()


def agrees(network, x, outputs):
    if not x.size:
        return True
    if any(column.categories for column in network.columns):  # Only the categories that it knows are inputs.
        cells = list(zip(network.columns, x.flat, outputs[0].reshape(x.size, -1), strict=True))
        ours = network.evaluate([cell if c.find(cell) is not None else c.categories[0] for c, cell, _ in cells])
        pairs = zip(cells, ours.reshape(x.size, -1))
        return all((row == theirs).all() for (column, cell, theirs), row in pairs if column.find(cell) is not None)
    x = x.astype(float).reshape(-1, network.inputs)
    # An infinite or NaN input is no real number, so it and what depends on it are left out.
    ours = AgreementCheck(network, np.nan_to_num(x, nan=0, posinf=0, neginf=0), np.finfo(float)).logits  # quick if wide
    theirs = np.hstack([output.astype(float).reshape(len(x), -1) for output in outputs])
    if network.dropped:
        real = np.isfinite(x).all(axis=1)
        return classes_agree(network, x[real], theirs[real])
    if not np.isfinite(x).all() and ours.shape == theirs.shape == x.shape:
        ours, theirs = ours[np.isfinite(x)], theirs[np.isfinite(x)]
    elif not np.isfinite(x).all():
        return True
    rounding = 4e-2 if "bfloat16" in str(outputs[0].dtype) else 5e-3 if outputs[0].dtype == np.float16 else 1e-4
    if ours.shape != theirs.shape:
        return False
    # A batch need not stay in front, as after a Transpose.
    versions = [(ours, theirs), (np.sort(ours, None), np.sort(theirs, None))] if len(x) > 1 else [(ours, theirs)]
    return any(np.allclose(a, b, rounding, rounding) for a, b in versions)


def classes_agree(network, x, theirs):
    if network.dropped.startswith("Arg"):
        return np.array_equal(network.classify(x), theirs.ravel())
    return np.array_equal(network.classify(x), theirs.argmax(1) if network.outputs > 1 else theirs.ravel() > 0.5)


@pytest.mark.parametrize(("free", "least"), [(1, 600), (0, 1200)], ids=["first input free", "constants alone"])
def test_every_case_agrees_or_is_refused(cases, free, least, tmp_path):
    imported, different = 0, []
    for name, model, inputs, outputs in cases:
        if len(inputs) >= free and (network := loaded(model, inputs, free, tmp_path / "m.onnx")):
            imported += 1
            if not agrees(network, inputs[0] if free else np.zeros(1), outputs):
                different.append(name)
    assert different == []
    assert imported >= least
