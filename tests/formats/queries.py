"""Write VNN-LIB 2.0 queries, and small models for them."""

import numpy as np

from formats.graphs import Graph


def declared(name, *tensors, relation=""):
    """A tensor is written as `input X real [2]`."""
    return f"(declare-network {name} {relation}\n" + "".join(f"  (declare-{one})\n" for one in tensors) + ")\n"


def query(*parts):
    """Every part that is no declaration is asserted."""
    commands = [part if part.startswith("(declare") else f"(assert {part})\n" for part in parts]
    return "(vnnlib-version <2.0>)\n" + "".join(commands)


def within(low, high, *entries):
    return "(and " + " ".join(f"(>= {entry} {low}) (<= {entry} {high})" for entry in entries) + ")"


def saved(graph, path, *outputs):
    path.write_bytes(graph.model(*outputs).SerializeToString())
    return path


def ramp(path, slope=1.0, ending=None, shape=(1, 2)):
    """Save y = (slope · relu(x0 - x1), 0.25). The Relu's value is called v1_0, and the logits v3_0."""
    graph = Graph(x=list(shape))
    hidden = graph.Relu(graph.MatMul("x", [[1.0], [-1.0]]))
    logits = graph.Add(graph.MatMul(hidden, [[slope, 0.0]]), [0.0, 0.25])
    return saved(graph, path, getattr(graph, ending)(logits) if ending else logits)


def perceptron(path, weights):
    graph, value = Graph(x=[1, len(weights[0]) - 1]), "x"
    for number, matrix in enumerate(weights):
        value = graph.Gemm(graph.Relu(value) if number else value, np.array(matrix[:-1]), np.array(matrix[-1]))
    return saved(graph, path, value)
