"""ONNX files. An operator is a function of its inputs, whose keyword arguments are all the attributes that we know."""
