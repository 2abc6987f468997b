"""The operators of com.microsoft that ONNX Runtime's optimizers and quantizers write."""

import numpy as np
from entries import IMAGE, TOKENS, Array, Case, Entries, within

CASES = Entries()
PLANES = [1, 32, 56, 56]
SCALE, ZERO = np.float32(0.02), np.uint8(128)
HEADS, STEPS, HIDDEN = 4, 64, 256


def microsoft(names: str) -> str:
    return " ".join(f"com.microsoft.{name}" for name in names.split())


def small_bytes(c: Case, *shape: int) -> Array:
    """With larger weights, ONNX Runtime's sums saturate on a CPU without VNNI."""
    return np.asarray(c.g.rng.integers(-64, 64, shape, "int8"))


@CASES.add(microsoft("BiasGelu"))
def biased(c: Case) -> None:
    c.onnx([c.input(TOKENS), c.weights(768)])


@CASES.add(microsoft("SkipLayerNormalization SkipSimplifiedLayerNormalization"))
def norm_of_sum(c: Case) -> None:
    c.onnx([c.input(TOKENS), c.input(TOKENS), c.weights(768, bound=1)])


@CASES.add(microsoft("EmbedLayerNormalization"))
def embed(c: Case) -> None:
    ids = [c.indexes([1, 128], count, "int32") for count in (1000, 2)]
    tables = [c.weights(count, 384) for count in (1000, 128, 2)]
    c.onnx([*ids, *tables, c.weights(384), c.weights(384)], outputs="y z")


@CASES.add(microsoft("FusedConv"))
def conv_and_relu(c: Case) -> None:
    inputs = [c.input([1, 32, 28, 28]), c.weights(32, 32, 3, 3), c.weights(32)]
    c.onnx(inputs, 'activation = "Relu"')


@CASES.add(microsoft("FusedGemm"))
def gemm_and_relu(c: Case) -> None:
    c.onnx([c.input([32, 256]), c.weights(256, 256), c.weights(256)], 'activation = "Relu"')


@CASES.add(microsoft("FusedMatMul"))
def scaled_product(c: Case) -> None:
    c.onnx([c.input([4, 64, 64]), c.input([4, 64, 64])], "alpha = 0.125, transB = 1")


@CASES.add(microsoft("DynamicQuantizeMatMul"))
def dynamic_product(c: Case) -> None:
    c.onnx([c.input([64, 256]), small_bytes(c, 256, 256), SCALE])


@CASES.add(microsoft("MatMulIntegerToFloat QGemm"), "uint8")
def byte_product(c: Case) -> None:
    x, weights = c.input([64, 256]), small_bytes(c, 256, 256)
    if c.onnx_op.endswith("QGemm"):
        c.onnx([x, SCALE, ZERO, weights, SCALE, np.int8(0), None, np.float32(0.5), ZERO])
    else:
        c.onnx([x, weights, SCALE, SCALE, ZERO])


@CASES.add(microsoft("MatMulNBits"))
def block_product(c: Case) -> None:
    inputs = [c.input([1, 1024]), c.g.rng.integers(0, 256, [1024, 32, 16], "uint8")]
    c.onnx([*inputs, c.weights(1024, 32, bound=0.01)], "K = 1024, N = 1024, block_size = 32")


@CASES.add(microsoft("GatherBlockQuantized"))
def block_rows(c: Case) -> None:
    table = c.g.rng.integers(0, 256, [2000, 128], "uint8")
    c.onnx([table, c.indexes([256], 2000), c.weights(2000, 8)], "block_size = 32")


@CASES.add(microsoft("DynamicQuantizeLSTM"))
def dynamic_cells(c: Case) -> None:
    matrices = [small_bytes(c, 1, depth, 512) for depth in (64, 128)]
    encoding = [np.array([0.002], "float32"), np.array([0], "int8")]
    inputs = [c.input([20, 1, 64]), *matrices, c.weights(1, 1024), *[None] * 4, *encoding * 2]
    c.onnx(inputs, "hidden_size = 128")
    c.models.check = within(0.05)  # It rounds each state to 8 bits.


@CASES.add(microsoft("Attention"))
def projected_heads(c: Case) -> None:
    inputs = [c.input([1, STEPS, HIDDEN]), c.weights(HIDDEN, 3 * HIDDEN), c.weights(3 * HIDDEN)]
    c.onnx(inputs, f"num_heads = {HEADS}")


@CASES.add(microsoft("QAttention"), "uint8")
def quantized_heads(c: Case) -> None:
    bias = c.g.rng.uniform(-0.1, 0.1, 3 * HIDDEN).astype("float32")
    inputs = [c.input([1, STEPS, HIDDEN]), small_bytes(c, HIDDEN, 3 * HIDDEN), bias]
    c.onnx([*inputs, SCALE, np.float32(0.001), None, ZERO, np.int8(0)], f"num_heads = {HEADS}")


@CASES.add(microsoft("MultiHeadAttention"))
def given_heads(c: Case) -> None:
    c.onnx([c.input([1, STEPS, HIDDEN], -1, 1) for _ in range(3)], f"num_heads = {HEADS}")


@CASES.add(microsoft("GroupQueryAttention"))
def prompt(c: Case) -> None:
    inputs = [c.input([1, STEPS, width], -1, 1) for width in (HIDDEN, HIDDEN // 2, HIDDEN // 2)]
    inputs += [None, None, c.g.fed("int32", [STEPS - 1]), np.int32(STEPS)]
    c.onnx(inputs, f"num_heads = {HEADS}, kv_num_heads = {HEADS // 2}", "y keys values")


@CASES.add(microsoft("RotaryEmbedding"))
def rotary_by_position(c: Case) -> None:
    tables = [c.weights(256, 32, bound=1) for _ in range(2)]
    c.onnx([c.input([1, 12, 128, 64]), c.indexes([1, 128], 256), *tables])


@CASES.add(microsoft("QLinearAveragePool QLinearGlobalAveragePool"), "uint8")
def quantized_pool(c: Case) -> None:
    window = "kernel_shape = [3, 3], strides = [2, 2]" * ("Global" not in c.onnx_op)
    c.onnx([c.input(PLANES), SCALE, ZERO, SCALE, ZERO], window)


@CASES.add(microsoft("QLinearSoftmax"), "uint8")
def quantized_softmax(c: Case) -> None:
    c.onnx([c.input(TOKENS), SCALE, ZERO, np.float32(1 / 256), np.uint8(0)], "opset = 13")


@CASES.add(microsoft("QLinearConcat"), "uint8")
def quantized_join(c: Case) -> None:
    parts = [c.input(PLANES), np.float32(0.013), ZERO, c.input(PLANES), SCALE, ZERO]
    c.onnx([SCALE, ZERO, *parts], "axis = 1")


@CASES.add(microsoft("QLinearWhere"), "uint8")
def quantized_select(c: Case) -> None:
    sides = [c.input(IMAGE), np.float32(0.013), ZERO, c.input(IMAGE), SCALE, ZERO]
    c.onnx([c.input(IMAGE, type_="bool"), *sides, SCALE, ZERO])
