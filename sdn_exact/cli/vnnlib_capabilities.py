"""What `sdn-exact-vnnlib supports` declares."""

_OPERATORS = """Abs Add And AveragePool BatchNormalization Clip Concat Constant ConstantOfShape Conv CumSum DepthToSpace
    Equal Expand Flatten Gather GatherElements GatherND Gemm GlobalAveragePool GlobalMaxPool Greater GreaterOrEqual
    HardSigmoid Identity LeakyRelu Less LessOrEqual MatMul Max MaxPool Mean Min Neg Not Or PRelu Pad ReduceL1 ReduceMax
    ReduceMean ReduceMin ReduceSum Relu Reshape Shape Shrink Sign Size Slice SpaceToDepth Split Squeeze Sub Sum
    ThresholdedRelu Tile Transpose Trilu Unsqueeze Where Xor"""
"""Those that may stand anywhere in a graph, given constant weights and indices.

The standard cannot declare part of an operator, so Mul by a constant and a final Sigmoid are read but not listed.
"""

CAPABILITIES = {
    "onnx-opset-versions": ["7", "27"],
    "onnx-element-types": ["real"],
    "onnx-operators": _OPERATORS.split(),
    "vnnlib-versions": ["1.0", "2.0"],
    "hidden-node-theories": ["NH", "H"],
    "multiple-input-output-theories": ["SIO", "MIO"],
    "multiple-network-theories": ["SNET", "MENET", "MINET", "MNET"],
    "multiple-node-comparison-theories": ["SNC", "MNC"],
    "arithmetic-complexity-theories": ["BND", "OUTC", "LIN"],
    "optimised-disjunctive-reasoning": ["true"],
    "serialise-assignments": ["true"],
    "unsat-proofs": ["false"],  # That asks for the standard's own proof format.
}
