"""Small ONNX models from text, run on neurun and compared with ONNX Runtime or with given values.

    check("y = Relu(x)", x=floats(2, 3))
    check("a, b = Split<num_outputs = 2>(x)", outputs="a b", want=[[1], [2]], x=np.array([1, 2]))

The nodes are in onnx.parser's form, and each keyword that is not an option is an input.
"""

import os
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest

import neurun.onnxruntime

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

OPSET = 23
IR_VERSION = 10

onnxruntime.set_default_logger_severity(3)


def floats(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def integers(low, high, *shape, dtype=np.int64, seed=0):
    return np.random.default_rng([seed, *shape]).integers(low, high, shape, dtype)


def make_model(nodes, inputs, outputs="y", constants=None, opset=OPSET, shapes="fixed"):
    """The bytes of a model whose inputs are like the arrays in `inputs`.

    `shapes` is what the file says of theirs: "fixed", "open" for only the rank, or "unranked".
    """
    graph = onnx.parser.parse_graph(f"test () => () {{ {nodes} }}")
    for name, value in inputs.items():
        array = np.asarray(value)
        shape = {"fixed": array.shape, "open": [None] * array.ndim, "unranked": None}[shapes]
        element = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
        graph.input.append(onnx.helper.make_tensor_value_info(name, element, shape))
    for name, value in (constants or {}).items():
        graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs.split())
    opsets = [onnx.helper.make_opsetid("", opset), onnx.helper.make_opsetid("com.microsoft", 1)]
    model = onnx.helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
    return model.SerializeToString()


def run(model, inputs):
    feeds = {name: np.asarray(value) for name, value in inputs.items()}
    return neurun.onnxruntime.InferenceSession(model).run(None, feeds)


def compiled_graph(model, inputs):
    """What neurun runs for these inputs, in Graphviz's text."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "graph.dot"
        neurun.load(model, dot_file=str(path))(**inputs)
        return path.read_text()


def run_oracle(model, inputs):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    feeds = {name: np.asarray(value) for name, value in inputs.items()}
    return onnxruntime.InferenceSession(model, options).run(None, feeds)


def assert_same(results, wanted, tolerance=1e-5):
    """A wanted value that is a plain list or number says nothing of the element type."""
    for got, want in zip(results, wanted, strict=True):
        expected = want if isinstance(want, np.ndarray | np.generic) else np.array(want, got.dtype)
        assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
        if got.dtype.kind == "f":
            np.testing.assert_allclose(got, expected, rtol=tolerance, atol=tolerance)
        else:
            np.testing.assert_array_equal(got, expected)


def check(
    nodes,
    *,
    outputs="y",
    want=None,
    constants=None,
    opset=OPSET,
    shapes=("fixed", "open"),
    tolerance=1e-5,
    **inputs,
):
    """Runs the nodes once for each kind of `shapes`. `want` lists a value for each output; without
    it, ONNX Runtime gives them."""
    models = [make_model(nodes, inputs, outputs, constants, opset, kind) for kind in shapes]
    wanted = run_oracle(models[0], inputs) if want is None else want
    for model in models:
        assert_same(run(model, inputs), wanted, tolerance)


def check_error(nodes, message, *, outputs="y", constants=None, opset=OPSET, **inputs):
    """Loading or running must fail, with words that match `message`."""
    model = make_model(nodes, inputs, outputs, constants, opset)
    with pytest.raises(Exception, match=message):
        run(model, inputs)
