"""Build ONNX graphs node by node, and compare their import with onnxruntime."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

import sdn_exact as sx


def session(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.enable_mem_reuse = False  # it trusts inferred shapes, which are wrong for some pooling windows
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model, options)


def run_both(path, network, seed=0):
    """Return random inputs as the network takes them, one row a sample, and onnxruntime's outputs for them."""
    runner, random = session(str(path)), np.random.default_rng(seed)
    feed = {
        value.name: random.normal(size=[size if isinstance(size, int) else 1 for size in value.shape]).astype(
            np.float64 if "double" in value.type else np.float32
        )
        for value in runner.get_inputs()
    }
    samples = sum(array.size for array in feed.values()) // network.inputs
    return np.hstack([array.reshape(samples, -1) for array in feed.values()]), runner.run(None, feed)


def assert_agrees(path, network=None, runs=3):
    network = network or sx.load(path)
    for seed in range(runs):
        x, outputs = run_both(path, network, seed)
        expected = np.hstack([output.reshape(len(x), -1) for output in outputs])
        np.testing.assert_allclose(network.evaluate(x), expected, rtol=1e-4, atol=1e-4 * (1 + abs(expected).max()))
    return network


def is_plain_chain(network):
    windows = [(stage.affine.start, stage.affine.stop) for stage in network.stages]
    return windows == list(zip((0, *network.first_signals), network.first_signals))


class Graph:
    """`graph.Relu("x")` adds a node and returns its output's name. Arguments that are no names become constants."""

    def __init__(self, opset=19, **inputs):
        self.opset, self.inputs, self.nodes, self.constants, self.functions = opset, inputs, [], [], []

    def __getattr__(self, operator):
        def add(*inputs, outputs=1, **attributes):
            names = [f"v{len(self.nodes)}_{n}" for n in range(outputs)]
            inputs = [value if isinstance(value, str) else self.constant(value) for value in inputs]
            self.nodes.append(helper.make_node(operator, inputs, names, f"n{len(self.nodes)}", **attributes))
            return names[0] if outputs == 1 else names

        return add

    def constant(self, value):
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def model(self, *outputs):
        inputs = [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, s) for name, s in self.inputs.items()]
        graph = helper.make_graph(
            self.nodes, "g", inputs, [*map(helper.make_empty_tensor_value_info, outputs)], self.constants
        )
        opsets = [helper.make_opsetid(*entry) for entry in (("", self.opset), ("ai.onnx.ml", 2), ("local", 1))]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10, functions=self.functions)

    def save(self, folder, *outputs):
        path = folder / "model.onnx"
        path.write_bytes(self.model(*outputs).SerializeToString())
        return path

    def load(self, folder, *outputs):
        return sx.load(self.save(folder, *outputs))
