"""Products and look-ups behind DequantizeLinear keep their weights as they are stored."""

import numpy as np
import onnx
import onnx.reference
import pytest
from graphs import assert_same, compiled_graph, floats, integers, make_model, run, run_oracle
from test_quantized import check_plan

KINDS = {
    "int4": (onnx.TensorProto.INT4, -8, 8),
    "uint4": (onnx.TensorProto.UINT4, 0, 16),
    "int8": (onnx.TensorProto.INT8, -128, 128),
    "uint8": (onnx.TensorProto.UINT8, 0, 256),
}


def quantized(kind, shape, axis, block, has_zero_points):
    """The node that gives `w`, and its constants. Without a block, each channel has a scale."""
    element, low, high = KINDS[kind]
    dtype = onnx.helper.tensor_dtype_to_np_dtype(element)
    counts = [-(-n // block) if i == axis else n for i, n in enumerate(shape)] if block else []
    counts = counts or [shape[1 - axis]]
    constants = {
        "q": integers(low, high, *shape).astype(dtype),
        "s": (np.abs(floats(*counts)) + 0.5) / high,
    }
    if has_zero_points:
        constants["z"] = integers(low, high, *counts, seed=1).astype(dtype)
    where = f"axis = {axis}, block_size = {block}" if block else f"axis = {1 - axis}"
    return f"w = DequantizeLinear<{where}>({', '.join(constants)})", constants


def check_kept(nodes, constants, operation, **inputs):
    model = make_model(nodes, inputs, constants=constants, opset=21)
    assert_same(run(model, inputs), run_oracle(model, inputs), 2e-4)
    assert operation in compiled_graph(model, inputs)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("has_zero_points", [False, True])
@pytest.mark.parametrize(
    ("depth", "columns", "block"), [(64, 40, 32), (144, 18, 128), (37, 41, 16), (258, 256, 0)]
)
class TestStoredForms:
    def test_matmul(self, kind, has_zero_points, depth, columns, block):
        node, constants = quantized(kind, [depth, columns], 0, block, has_zero_points)
        check_kept(f"{node} y = MatMul(x, w)", constants, "BlockMatMul", x=floats(2, 3, depth))

    def test_gemm(self, kind, has_zero_points, depth, columns, block):
        node, constants = quantized(kind, [columns, depth], 1, block, has_zero_points)
        constants["b"] = floats(columns)
        nodes = f"{node} y = Gemm<transB = 1>(x, w, b)"
        check_kept(nodes, constants, "BlockMatMul", x=floats(1, depth))

    def test_gather(self, kind, has_zero_points, depth, columns, block):
        node, constants = quantized(kind, [columns, depth], 1, block, has_zero_points)
        ids = integers(-columns, columns, 2, 5)
        check_kept(f"{node} y = Gather(w, ids)", constants, "BlockGather", ids=ids)


def test_a_tied_table_with_16_bit_scales():
    node, constants = quantized("int4", [48, 64], 1, 32, False)
    constants["s"] = constants["s"].astype(np.float16)
    nodes = f"{node} e = Gather(w, ids) t = Transpose(w) h = MatMul(e, t) y = Cast<to = 1>(h)"
    inputs = {"ids": integers(0, 48, 3)}
    model = make_model(nodes, inputs, constants=constants, opset=21)
    table = constants["q"].astype(float) * np.repeat(constants["s"].astype(float), 32, 1)
    assert_same(run(model, inputs), [np.float32(table[inputs["ids"]] @ table.T)], 1e-2)
    text = compiled_graph(model, inputs)
    assert "BlockGather" in text
    assert "BlockMatMul" in text


def test_blocks_across_the_columns_are_decoded():
    node, constants = quantized("int4", [32, 64], 1, 32, True)
    check_kept(f"{node} y = MatMul(x, w)", constants, "BatchMatMul", x=floats(2, 32))


def test_a_dequantized_input_is_still_multiplied_in_8_bits():
    node, constants = quantized("int8", [256, 256], 0, 0, False)
    nodes = f"{node} d = DequantizeLinear(x, t) f = Flatten(d) y = MatMul(f, w)"
    constants["t"] = np.float32(0.01)
    check_kept(nodes, constants, "FullyConnected", x=integers(0, 99, 2, 4, 64, dtype=np.uint8))


@pytest.mark.parametrize(("name", "size"), [("q4_0", 16), ("q8_0", 32)])
def test_ggml_blocks(name, size):
    scales = floats(40, 1).astype(np.float16).view(np.uint8)
    stored = np.hstack([scales, integers(0, 256, 40, size, dtype=np.uint8)]).ravel()
    nodes = f"""w = DequantizePacked<format = "gguf:{name}", shape = [20, 64]>(q)
        e = Gather(w, ids) y = Gemm<transB = 1>(e, w)"""
    inputs = {"ids": integers(0, 20, 3)}
    model = make_model(nodes, inputs, constants={"q": stored}, opset=onnx.defs.onnx_opset_version())
    (want,) = onnx.reference.ReferenceEvaluator(onnx.load_from_string(model)).run(None, inputs)
    np.testing.assert_allclose(run(model, inputs)[0], want, atol=1e-5 * np.abs(want).max())
    text = compiled_graph(model, inputs)
    assert "BlockGather" in text
    assert "BlockMatMul" in text


def test_rows_of_a_table_are_gathered_however_they_are_named():
    ids = integers(-9, 9, 2, 3, 1)
    check_plan("y = GatherND(table, ids)", ["gather"], {"table": floats(9, 4, 5)}, ids=ids)
