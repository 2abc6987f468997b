"""Quantized matrices reach the operations that read them as they are stored."""

import numpy as np
import pytest
from builder import Graph, Type, options
from cases_models import blockwise_matrix
from harness import BUILTIN, REFERENCE, LiteRt, assert_close, run

import neurun

ROWS, DEPTH = 256, 288


def matrix(g, kind):
    """The weights, and their real values."""
    if kind == "blocks":
        made = blockwise_matrix(g, ROWS, DEPTH // 32, 32)
        scales = g.tensors[made.table.quantization.details.scales].data
        return made, made.data * np.repeat(scales.astype("float32"), 32, 1)
    most = {"int2": 1, "int4": 7, "int8": 127}[kind]
    scales = np.float32(g.rng.uniform(0.5, 1.5, ROWS) / most)
    made = g.const(Type(kind, scales), g.rng.integers(-most - 1, most + 1, [ROWS, DEPTH]))
    return made, made.data * scales[:, None]


def check(g, tmp_path, operation, want):
    path = tmp_path / "graph.dot"
    got = neurun.load(g.model.to_bytes(), dot_file=str(path))(*(x.data for x in g.inputs))
    assert_close(got, want)
    assert operation in path.read_text()


@pytest.mark.parametrize("kind", ["blocks", "int2", "int4"])
@pytest.mark.parametrize("asymmetric", [False, True])
def test_a_layer_rounds_its_input_as_litert_does(tmp_path, kind, asymmetric):
    g = Graph(np.random.default_rng(0))
    settings = options("FullyConnected", asymmetricQuantizeInputs=asymmetric)
    inputs = [g.input("float32", [2, 3, DEPTH]), matrix(g, kind)[0], g.weights("float32", [ROWS])]
    g.op("FULLY_CONNECTED", inputs, "float32", settings)
    oracle = LiteRt(g.model.to_bytes(), BUILTIN if kind == "blocks" else REFERENCE)
    check(g, tmp_path, "BlockMatMul", run(oracle, g)[0][0])


@pytest.mark.parametrize("kind", ["blocks", "int2", "int4", "int8"])
class TestLookUpsAndDequantizedWeights:
    def test_layer(self, tmp_path, kind):
        g = Graph(np.random.default_rng(0))
        weights, reals = matrix(g, kind)
        x, wide = g.input("float32", [3, DEPTH]), g.op("DEQUANTIZE", [weights], "float32")
        g.op("FULLY_CONNECTED", [x, wide, None], "float32", options("FullyConnected"))
        check(g, tmp_path, "BlockMatMul", np.float32(x.data.astype(float) @ reals.T))

    def test_gather(self, tmp_path, kind):
        g = Graph(np.random.default_rng(0))
        weights, reals = matrix(g, kind)
        ids, wide = g.input("int32", [2, 3], 0, ROWS - 1), g.op("DEQUANTIZE", [weights], "float32")
        g.op("GATHER", [wide, ids], "float32", options("Gather"))
        check(g, tmp_path, "BlockGather", reals[ids.data])

    def test_embedding(self, tmp_path, kind):
        g = Graph(np.random.default_rng(0))
        weights, reals = matrix(g, kind)
        ids = g.input("int32", [5], 0, ROWS - 1)
        g.op("EMBEDDING_LOOKUP", [ids, weights], "float32")
        check(g, tmp_path, "BlockGather", reals[ids.data])
