"""Random graphs of every supported operator compute what onnxruntime computes."""

import numpy as np
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import Fail

import sdn_exact as sx
from formats.graphs import Graph, assert_agrees, session


class Grower:
    """Each `step_` method applies one kind of operator to the value x of the given shape."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        shape = [self.pick(1, 1, 2), *self.random.integers(2, 6, self.pick(1, 2, 3, 3)).tolist()]
        self.g, self.shapes = Graph(x=shape), {"x": shape}
        self.feed = {"x": np.zeros(shape, np.float32)}

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def weights(self, *shape):
        return self.random.normal(size=shape)

    def broadcastable(self, shape):
        return self.weights(*[self.pick(1, size) for size in shape[self.random.integers(len(shape) + 1) :]])

    def axis(self, shape):
        return int(self.random.integers(-len(shape), len(shape)))

    def twin(self, shape):
        return self.pick(*(name for name, other in self.shapes.items() if other == shape))

    def grow(self, step):
        x, count = list(self.shapes)[-1], len(self.g.nodes)
        name = getattr(self, step)(x, self.shapes[x])
        try:
            result = name and session(self.g.model(name).SerializeToString()).run(None, self.feed)[0]
        except Fail:  # its shape inference and its kernels disagree on some pooling windows
            name = None
        if name and result.ndim and 0 < result.size < 400:
            self.shapes[name] = list(result.shape)
        else:
            del self.g.nodes[count:]

    def step_gemm(self, x, shape):
        flat = self.g.Flatten(x, axis=1)
        turn_a, turn_b, size = self.pick(0, 0, 1), self.pick(0, 1), self.pick(2, 4)
        weights = self.weights(shape[0] if turn_a else int(np.prod(shape[1:])), size)
        settings = {"alpha": self.pick(1.0, 0.3), "beta": self.pick(1.0, -2.5), "transA": turn_a, "transB": turn_b}
        return self.g.Gemm(flat, weights.T if turn_b else weights, *self.pick([], [self.weights(size)]), **settings)

    def step_matmul(self, x, shape):
        if self.pick(0, 1):
            return self.g.MatMul(x, self.weights(*self.pick([shape[-1]], [shape[-1], 3], [*shape[:-2], shape[-1], 2])))
        reads = shape[-2:][0]
        return self.g.MatMul(self.weights(*self.pick([reads], [3, reads], [*shape[:-2], 2, reads])), x)

    def step_einsum(self, x, shape):
        return self.g.Einsum(
            x, self.weights(3, shape[-1]), equation=self.pick("...i,ji->...j", "...i,ji->j...", "...i,ji")
        )

    def step_arithmetic(self, x, shape):
        constant = self.broadcastable(shape)
        constant = self.pick(constant, self.g.Mul(self.g.Add(constant, 0.5), constant))
        return self.pick(
            lambda: self.g.Add(constant, x),
            lambda: self.g.Sub(constant, x),
            lambda: self.g.Mul(x, constant),
            lambda: self.g.Div(x, self.g.Add(self.g.Abs(constant), 1.0)),
            lambda: self.g.Neg(x),
        )()

    def step_join(self, x, shape):
        operator = self.pick("Add", "Sub", "Sum", "Mean", "Max", "Min")
        more = [] if operator in ("Add", "Sub") else self.pick([], [self.broadcastable(shape)])
        return getattr(self.g, operator)(x, self.twin(shape), *more)

    def step_activation(self, x, shape):
        return self.pick(
            lambda: self.g.Relu(x),
            lambda: self.g.Abs(x),
            lambda: self.g.LeakyRelu(x, **self.pick({}, {"alpha": 0.3})),
            lambda: self.g.PRelu(x, self.broadcastable(shape)),
            lambda: self.g.HardSigmoid(x),
            lambda: self.g.Clip(x, self.pick("", -0.5), self.pick("", 0.25, -1.0)),
        )()

    def step_jump(self, x, shape):
        g, other = self.g, self.pick(self.twin(shape), self.broadcastable(shape), 0.0)
        truth = getattr(g, self.pick("Greater", "GreaterOrEqual", "Less", "LessOrEqual"))(x, other)
        truth = self.pick(truth, truth, g.Not(truth), getattr(g, self.pick("And", "Or", "Xor"))(truth, g.Less(x, 0.3)))
        return self.pick(
            lambda: g.Where(truth, x, self.pick(other, g.Mul(x, self.broadcastable(shape)))),
            lambda: g.Mul(g.Sub(g.Cast(truth, to=1), self.pick(0.0, 0.25)), self.twin(shape)),
            lambda: g.Mul(g.Sign(g.Add(x, 0.01)), self.twin(shape)),
            lambda: g.ThresholdedRelu(x, alpha=0.3),
            lambda: g.Shrink(x, lambd=0.4, bias=self.pick(0.0, 0.4)),
        )()

    def step_reduce(self, x, shape):
        operator = getattr(self.g, self.pick("ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceL1"))
        return operator(x, [self.axis(shape)], keepdims=self.pick(0, 1))

    def step_cumsum(self, x, shape):
        return self.g.CumSum(x, self.axis(shape), exclusive=self.pick(0, 1), reverse=self.pick(0, 1))

    def step_batch_norm(self, x, shape):
        if len(shape) > 1:
            return self.g.BatchNormalization(x, *self.weights(3, shape[1]), abs(self.weights(shape[1])) + 0.1)

    def window(self, shape, dilated):
        rank = len(shape) - 2
        kernel = [self.pick(1, 2, min(3, size)) if size > 1 else 1 for size in shape[2:]]
        settings = {"kernel_shape": kernel, "strides": [self.pick(1, min(2, size)) for size in kernel]}
        if self.pick(0, 0, 1):
            return settings | {"auto_pad": self.pick("SAME_UPPER", "SAME_LOWER", "VALID")}
        dilations = [self.pick(1, 2) if dilated and size > 4 else 1 for size in shape[2:]]
        return settings | {
            "pads": [self.pick(0, kernel[n % rank] // 2) for n in range(2 * rank)],
            "dilations": dilations,
        }

    def step_conv(self, x, shape):
        if len(shape) in (3, 4):
            window, groups = self.window(shape, True), self.pick(1, shape[1])
            bias = self.pick([], [self.weights(2 * groups)])
            if "auto_pad" in window or self.pick(0, 1):
                weights = self.weights(2 * groups, shape[1] // groups, *window["kernel_shape"])
                return self.g.Conv(x, weights, *bias, group=groups, **window)
            extra = [self.pick(0, stride - 1) for stride in window["strides"]]
            weights = self.weights(shape[1], 2, *window["kernel_shape"])
            return self.g.ConvTranspose(x, weights, *bias, group=groups, output_padding=extra, **window)

    def step_pool(self, x, shape):
        if len(shape) in (3, 4):
            window = self.window(shape, True)
            window |= {"ceil_mode": self.pick(0, 1)} if "pads" in window else {}
            return self.pick(
                lambda: self.g.MaxPool(x, **window),
                lambda: self.g.AveragePool(x, count_include_pad=self.pick(0, 1), **window),
                lambda: getattr(self.g, self.pick("GlobalMaxPool", "GlobalAveragePool"))(x),
            )()

    def step_reshape(self, x, shape):
        axis = self.axis(shape)
        return self.pick(
            lambda: self.g.Transpose(x, perm=self.random.permutation(len(shape)).tolist()),
            lambda: self.g.Reshape(x, [0, -1]),
            lambda: self.g.Reshape(x, self.g.Concat(self.g.Shape(x, end=1), [1, -1], axis=0)),
            lambda: self.g.Squeeze(self.g.Unsqueeze(self.g.Dropout(x), [axis])),
        )()

    def step_select(self, x, shape):
        axis = self.axis(shape)
        size, ends = shape[axis], self.random.integers(-7, 7, 2).tolist()
        return self.pick(
            lambda: self.g.Gather(x, self.random.integers(-size, size, self.pick((), 3, (2, 2))), axis=axis),
            lambda: self.g.GatherElements(x, self.random.integers(0, size, shape), axis=axis),
            lambda: self.g.GatherND(x, self.random.integers(0, shape[0], (2, 1))),
            lambda: self.g.Slice(x, ends[:1], ends[1:], [axis], [self.pick(1, 2, -1)]),
            lambda: self.g.Split(x, axis=axis, num_outputs=2, outputs=2)[self.pick(0, 1)] if size > 1 else None,
            lambda: self.g.Where(self.broadcastable(shape) > 0, x, self.pick(self.twin(shape), 0.5)),
            lambda: self.g.ScatterND(x, [[0]], self.weights(1, *shape[1:])),
            lambda: self.g.Trilu(x, self.pick(0, 1), upper=self.pick(0, 1)) if len(shape) > 1 else None,
        )()

    def step_enlarge(self, x, shape):
        pads = [self.pick(0, 1) * (size > 1) for size in shape * 2]
        return self.pick(
            lambda: self.g.Concat(x, self.pick(self.twin(shape), self.weights(*shape)), axis=self.axis(shape)),
            lambda: self.g.Tile(x, [self.pick(1, 2) for _ in shape]),
            lambda: self.g.Expand(x, [2, *shape]),
            lambda: self.g.Pad(x, pads, mode=self.pick("constant", "reflect", "edge")),
            lambda: self.g.Pad(x, [*pads[:-1], -1], 0.5),
            lambda: self.g.Resize(x, "", [self.pick(1.0, 2.0, 3.0) for _ in shape]),
        )()

    def step_blocks(self, x, shape):
        if len(shape) == 4:
            spread = self.g.DepthToSpace(
                self.g.Concat(x, self.g.Neg(x), self.weights(*shape), x, axis=1),
                blocksize=2,
                mode=self.pick("DCR", "CRD"),
            )
            return self.pick(spread, self.g.SpaceToDepth(spread, blocksize=2))


STEPS = [name for name in vars(Grower) if name.startswith("step_")]


@pytest.mark.parametrize("seed", range(200))
def test_a_random_graph_agrees_with_onnxruntime_and_survives_saving(seed, tmp_path):
    grower = Grower(seed)
    for step in [STEPS[seed % len(STEPS)], *grower.random.choice(STEPS, 4), "step_activation"]:
        grower.grow(step)
    *_, before, last = grower.shapes
    outputs = [last, before] if before != "x" and seed % 4 == 0 else [last]
    # With the batch in front, joining the outputs of one sample is the same as joining them row by row.
    first = grower.shapes["x"][0]
    outputs = [grower.g.Flatten(name, axis=int(grower.shapes[name][0] == first)) for name in outputs]
    if any(grower.shapes[name][0] != first for name in grower.shapes) or any(
        n.op_type in ("Transpose", "Einsum", "Expand", "Gemm", "Gather") for n in grower.g.nodes
    ):
        outputs.append(grower.g.ReduceSum("x"))  # mixes the rows, so that they are data
    network = assert_agrees(grower.g.save(tmp_path, *outputs))
    sx.save(network, tmp_path / "saved.safetensors")
    assert sx.load(tmp_path / "saved.safetensors") == network
