"""Quantized operators against ONNX Runtime, and that their graphs run in 8 bits."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx.reference
import pytest
from graphs import (
    assert_same,
    check,
    check_error,
    floats,
    integers,
    make_model,
    run,
    run_oracle,
)

BYTES = [np.uint8, np.int8]
f32 = np.float32


def steps(dtype, *shape, seed=0):
    """Of 7 bits, with which ONNX Runtime's products saturate on no CPU."""
    middle = 128 if dtype is np.uint8 else 0
    return integers(middle - 64, middle + 64, *shape, dtype=dtype, seed=seed)


def zero(dtype, offset=0):
    return dtype((128 if dtype is np.uint8 else 0) + offset)


def kernels_of(model):
    """The plan's kernels, but for those that only move bytes. All must be the cpu backend's."""
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        Path(file.name).write_bytes(model)
        program = Path(os.environ["NEURUN_TEST_BUILD"], "bin", "neurun")
        report = subprocess.check_output([program, "inspect", "--json", file.name])
    plan = json.loads(report)["steps"]
    assert {step["backend"] for step in plan} == {"cpu"}
    names = [
        step["kernel"].removeprefix("dot ").removeprefix("Cast+").removesuffix("+Cast")
        for step in plan
    ]
    return [name for name in names if name not in ("copy", "Cast")]


def check_plan(nodes, kernels, constants, **inputs):
    """The results are ONNX Runtime's, but for a few steps that lie near a half. The plan has just
    these `kernels`, besides those that move bytes."""
    for shapes in ("open", "fixed"):
        model = make_model(nodes, inputs, "y", constants, 21, shapes)
        (got,), (want,) = run(model, inputs), run_oracle(model, inputs)
        if got.dtype.kind == "f":
            assert_same([got], [want], 1e-4)
        else:
            assert (got.dtype, got.shape) == (want.dtype, want.shape)
            difference = np.abs(got.astype(int) - want)
            assert difference.max() <= 1
            assert difference.mean() <= 0.02
            assert np.unique(want).size > 8
    assert kernels_of(model) == kernels


def requantized(name, source, scaling):
    return f"""
        {name}_q = QuantizeLinear({source}, {scaling})
        {name} = DequantizeLinear({name}_q, {scaling})
    """


def layer_constants(dtype, weights, axis, *, per_channel=True):
    """x and y are scaled by (sx, zx) and (sy, zy). There is a weight w and a bias b."""
    channels = weights.shape[axis]
    scales = np.linspace(0.002, 0.004, channels, dtype=f32) if per_channel else f32(0.003)
    return {
        "sx": f32(0.03),
        "zx": zero(dtype, 5),
        "sy": f32(0.02137),
        "zy": zero(dtype, -7),
        "w": weights,
        "sw": scales,
        "zw": np.full(scales.shape, zero(weights.dtype.type, 3 * (not per_channel))),
        "b": integers(-3000, 3000, channels, dtype=np.int32),
        "sb": scales * f32(0.03),
    }


def dequantized_operands(axis):
    return f"""
        xf = DequantizeLinear(x, sx, zx)
        wf = DequantizeLinear<axis = {axis}>(w, sw, zw)
        bf = DequantizeLinear<axis = 0>(b, sb)
    """


@pytest.mark.parametrize("dtype", [*BYTES, np.uint16, np.int16])
@pytest.mark.parametrize("is_constant", [True, False])
@pytest.mark.parametrize(
    ("attributes", "shape"),
    [("", ()), ("<axis = 1>", (6,)), ("<axis = -1>", (5,)), ("<block_size = 4>", (2, 2, 5))],
)
def test_conversions(dtype, is_constant, attributes, shape):
    scaling = {
        "s": np.exp2(integers(-6, 0, *shape)).astype(f32),
        "z": integers(0, 100, *shape, dtype=dtype),
    }
    nodes = f"q = QuantizeLinear{attributes}(x, s, z) y = DequantizeLinear{attributes}(q, s, z)"
    x = np.round(floats(2, 6, 5) * 512) / 128
    given = {"constants": scaling} if is_constant else scaling
    check(nodes, outputs="q y", opset=21, tolerance=0, x=x, **given)
    check(nodes, outputs="q y", opset=21, tolerance=0, constants={"x": x, **scaling})


def test_halves_go_to_even_and_the_rest_saturates():
    x = np.tile(f32([0.5, 1.5, 2.5, -0.5, -1.5, 1e9, -np.inf]), 9)
    want = np.tile(np.int8([1, 3, 3, 1, -1, 127, -128]), 9)
    check("y = QuantizeLinear(x, s, z)", constants={"s": f32(1), "z": np.int8(1)}, x=x, want=[want])


def test_four_bits_and_blocks_of_weights():
    nodes = "q = QuantizeLinear<output_dtype = 22>(x, s) y = DequantizeLinear(q, s)"
    check(nodes, constants={"s": f32(2)}, x=f32([-99, 3, 99]), want=[[-16, 4, 14]])
    constants = {"w": steps(np.int8, 64, 9), "s": floats(4, 9), "z": steps(np.int8, 4, 9)}
    nodes = "wf = DequantizeLinear<axis = 0, block_size = 16>(w, s, z) y = MatMul(x, wf)"
    check(nodes, constants=constants, opset=21, tolerance=1e-3, x=floats(3, 64))


def test_bad_conversions():
    x = floats(2, 3)
    check_error("y = QuantizeLinear<output_dtype = 17>(x, s)", "not supported", x=x, s=f32(1))
    check_error("y = QuantizeLinear(x, s)", "do not fit", x=x, constants={"s": f32([1, 2])})
    check_error(
        "y = DequantizeLinear(x, s, z)", "zero point must", x=np.int8([1]), s=f32(1), z=np.uint8(0)
    )
    check_error(
        'y = DequantizePacked<format = "gguf:iq2_s", shape = [256]>(x)',
        "iq2_s.* not supported",
        x=np.zeros(82, np.uint8),
    )


@pytest.mark.parametrize("x", [floats(3, 50), np.abs(floats(7)), -np.abs(floats(2, 40))])
def test_dynamic_quantization(x):
    check("y, s, z = DynamicQuantizeLinear(x)", outputs="y s z", tolerance=0, x=x)


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize(("weights", "per_channel"), [(np.int8, True), (np.uint8, False)])
@pytest.mark.parametrize(
    ("shape", "group", "kernel"),
    [
        ((24, 8, 3, 3), 1, "conv 3x3"),
        ((8, 1, 3, 3), 8, "depthwise 3x3"),
        ((20, 4, 3), 2, "conv 3x1"),
    ],
)
def test_convolution_between_conversions(dtype, weights, per_channel, shape, group, kernel):
    nodes = f"""
        {dequantized_operands(0)}
        c = Conv<group = {group}, pads = {[1, 1] * (len(shape) - 2)}>(xf, wf, bf)
        r = Relu(c)
        y = QuantizeLinear(r, sy, zy)
    """
    constants = layer_constants(dtype, steps(weights, *shape), 0, per_channel=per_channel)
    x = steps(dtype, 2, 8, *[11] * (len(shape) - 2))
    check_plan(nodes, [kernel], constants, x=x)


@pytest.mark.parametrize("dtype", BYTES)
def test_a_network_between_conversions(dtype):
    nodes = f"""
        {dequantized_operands(0)}
        padded = Pad(xf, pads)
        c = Conv(padded, wf, bf)
        p = MaxPool<kernel_shape = [2, 2], pads = [0, 0, 1, 1]>(c)
        {requantized("a", "p", "sy, zy")}
        sum = Add(a, xf)
        {requantized("s", "sum", "sx, zx")}
        both = Concat<axis = 1>(s, xf)
        {requantized("j", "both", "sx, zx")}
        mean = GlobalAveragePool(j)
        flat = Flatten(mean)
        y = QuantizeLinear(flat, sy, zy)
    """
    constants = layer_constants(dtype, steps(np.int8, 16, 16, 3, 3), 0)
    constants["pads"] = np.array([0, 0, 1, 1] * 2)
    kernels = ["conv 3x3", "max 2x2+add", "mean 4x4"]
    check_plan(nodes, kernels, constants, x=steps(dtype, 3, 16, 4, 4))


@pytest.mark.parametrize(
    ("product", "axis"),
    [("Gemm<transB = 1>(xf, wf, bf)", 0), ("MatMul(xf, wf) p = Add(m, bf)", 1)],
)
@pytest.mark.parametrize(
    ("ending", "kernel"),
    [("QuantizeLinear({}, sy, zy)", "conv 1x1"), ("Relu({})", "int8 conv 1x1")],
)
def test_dense_layers(product, axis, ending, kernel):
    nodes = f"{dequantized_operands(axis)} m = {product} y = {ending.format('mp'[axis])}"
    constants = layer_constants(np.uint8, steps(np.int8, 40, 40), axis)
    check_plan(nodes, [kernel], constants, x=steps(np.uint8, 9, 40))


def test_a_bias_that_no_sum_can_hold_stays_float():
    constants = layer_constants(np.uint8, steps(np.int8, 8, 40), 1)
    constants |= {"sw": f32(1e-12), "zw": np.int8(0), "bias": floats(40)}
    nodes = f"{dequantized_operands(1)} m = Gemm(xf, wf, bias) y = QuantizeLinear(m, sy, zy)"
    check_plan(nodes, ["int8 conv 1x1", "Quantize"], constants, x=steps(np.uint8, 9, 8))


def test_an_empty_channel_may_have_the_largest_bias():
    constants = layer_constants(np.uint8, steps(np.int8, 40, 300), 0)
    constants["w"][0] //= 64
    constants["sw"][0] = 1e-8
    constants["b"][0] = 2**31 * 0.9999
    constants["sb"] = constants["sw"] * constants["sx"]
    nodes = (
        f"{dequantized_operands(0)} m = Gemm<transB = 1>(xf, wf, bf) y = QuantizeLinear(m, sy, zy)"
    )
    check_plan(nodes, ["conv 1x1"], constants, x=steps(np.uint8, 9, 300))


def test_attention_between_conversions():
    nodes = f"""
        xf = DequantizeLinear(x, s, z)
        keys = Transpose<perm = [0, 2, 1]>(xf)
        scores = MatMul(xf, keys)
        {requantized("q", "scores", "ss, z")}
        weights = Softmax(q)
        {requantized("p", "weights", "sp, zp")}
        y = MatMul(p, xf)
    """
    constants = {"s": f32(2**-6), "z": np.uint8(120), "ss": f32(2**-4)}
    constants |= {"sp": f32(1 / 255), "zp": np.uint8(0)}
    check_plan(nodes, ["matmul", "softmax", "matmul"], constants, x=steps(np.uint8, 2, 10, 6))


@pytest.mark.parametrize("dtype", BYTES)
def test_a_network_of_qlinear_operators(dtype):
    nodes = """
        c = QLinearConv<pads = [1, 1, 1, 1]>(x, sx, zx, w, sw, zw, sy, zy, b)
        p = MaxPool<kernel_shape = [2, 2], pads = [0, 0, 1, 1]>(c)
        a = com.microsoft.QLinearAdd(p, sy, zy, x, sx, zx, sx, zx)
        m = com.microsoft.QLinearGlobalAveragePool(a, sx, zx, sy, zy)
        f = Flatten(m)
        y = com.microsoft.QGemm<transB = 1>(f, sy, zy, v, sw, zw, b, sy, zy)
    """
    constants = layer_constants(dtype, steps(np.int8, 16, 16, 3, 3), 0)
    constants["v"] = steps(np.int8, 16, 16)
    kernels = ["conv 3x3", "max 2x2+add", "mean 3x3", "conv 1x1"]
    check_plan(nodes, kernels, constants, x=steps(dtype, 5, 16, 3, 3))


@pytest.mark.parametrize(
    ("node", "kernels"),
    [
        ("QLinearMul(x, s, z, x, s, z, sy, z)", ["mul"]),
        ("QLinearSigmoid(x, s, z, sp, zp)", ["logistic"]),
        ("QLinearLeakyRelu<alpha = 0.3>(x, s, z, sy, z)", ["leaky_relu"]),
        ("QLinearSoftmax<opset = 13>(x, s, z, sp, zp)", ["softmax"]),
        ("QLinearConcat<axis = 1>(sy, z, x, s, z, x, sy, z)", ["Dequantize+Quantize"]),
        ("QLinearAveragePool<kernel_shape = [3, 3]>(x, s, z, sy, z)", ["mean 3x3"]),
        (
            "QLinearAveragePool<kernel_shape = [3, 3], channels_last = 1>(x, s, z, sy, z)",
            ["mean 3x3"],
        ),
    ],
)
def test_qlinear_operators(node, kernels):
    constants = {"s": f32(0.03), "z": np.uint8(125), "sy": f32(0.0213)}
    constants |= {"sp": f32(1 / 256), "zp": np.uint8(0)}
    check_plan(f"y = com.microsoft.{node}", kernels, constants, x=steps(np.uint8, 2, 5, 6, 7))


def test_rare_qlinear_operators():
    scalings = {"s": f32(0.5), "z": np.uint8(10), "t": f32(0.25), "u": np.uint8(1)}
    x = np.uint8([[12, 14], [20, 30]])
    nodes = "y = com.microsoft.QLinearReduceMean<axes = [1], keepdims = 0>(x, s, z, t, u)"
    check(nodes, constants=scalings, x=x, want=[np.uint8([7, 31])])
    nodes = "y = com.microsoft.QLinearWhere(c, x, s, z, x, t, u, t, u)"
    check(nodes, constants=scalings, x=x, c=x % 4 == 0, want=[np.uint8([[5, 14], [21, 30]])])
    nodes = "y = com.microsoft.QLinearConvTranspose<strides = [2]>(x, s, z, w, s, u, t, u)"
    scalings["w"] = np.uint8([[[2, 3]]])
    check(nodes, constants=scalings, x=x[None, :1], want=[np.uint8([[[3, 5, 5, 9]]])])


@pytest.mark.parametrize(
    "zero_point", [np.int8(0), np.uint8(140), steps(np.uint8, 24)], ids=["int8", "uint8", "list"]
)
def test_dynamic_dense_layers_share_their_quantization(zero_point):
    layer = """
        sums{0} = MatMulInteger(q, w{0}, z, zw)
        real{0} = Cast<to = 1>(sums{0})
        scales{0} = Mul(s, sw)
        scaled{0} = Mul(real{0}, scales{0})
        y{0} = Add(b, scaled{0})
    """
    nodes = (
        f"q, s, z = DynamicQuantizeLinear(x) {layer.format(0)} {layer.format(1)} y = Add(y0, y1)"
    )
    constants = {f"w{i}": steps(zero_point.dtype.type, 300, 24, seed=i) for i in range(2)}
    constants |= {"zw": zero_point, "sw": np.abs(floats(24)) / 99, "b": floats(24)}
    kernels = ["dynamic quantize", "mul", "mul", "int8 conv 1x1", "int8 conv 1x1+add"]
    check_plan(nodes, kernels, constants, x=floats(2, 5, 300))


@pytest.mark.parametrize(
    ("shape", "group"), [((20, 6, 3, 3), 1), ((6, 1, 3, 3), 6), ((4, 3, 3), 2)]
)
def test_dynamic_convolution_with_a_bias_in_steps(shape, group):
    nodes = f"""
        q, s, z = DynamicQuantizeLinear(x)
        scale = Mul(s, sw)
        quotient = Div(b, scale)
        whole = Cast<to = 6>(quotient)
        sums = ConvInteger<group = {group}, pads = {[1, 1] * (len(shape) - 2)}>(q, w, z, zw)
        biased = Add(sums, whole)
        real = Cast<to = 1>(biased)
        y = Mul(real, scale)
    """
    constants = {"w": steps(np.uint8, *shape), "zw": np.uint8(121), "sw": f32(0.01)}
    constants["b"] = floats(shape[0], *[1] * (len(shape) - 2))
    inputs = {"x": floats(2, 6, *[9] * (len(shape) - 2))}
    check(nodes, constants=constants, **inputs)
    kernels = kernels_of(make_model(nodes, inputs, "y", constants))
    assert kernels[-1].startswith("depthwise" if group == 6 else "int8 conv")
    assert group == 6 or "+" not in kernels[-1]


@pytest.mark.parametrize("depth", [20, 2000])
def test_sums_of_operands_that_only_a_run_gives_are_exact(depth):
    a, b = integers(200, 256, 2, 3, depth, dtype=np.uint8), steps(np.uint8, depth, 4) | 128
    points = {"za": np.uint8([1, 2, 3]), "zb": np.uint8(3)}
    want = (a.astype(np.int32) - points["za"][:, None]) @ (b.astype(np.int32) - 3)
    check("y = MatMulInteger(a, b, za, zb)", a=a, b=b, **points, want=[want])
    x, w = a.reshape(1, depth, 2, 3), b.reshape(2, depth, 2, 1)
    check("y = ConvInteger(x, w, z, z)", x=x, w=w, z=np.uint8(3))


def test_fused_dynamic_products():
    constants = {"w": steps(np.int8, 40, 24), "sw": np.abs(floats(24)) / 99, "b": floats(24)}
    constants["zw"] = np.zeros(24, np.int8)
    kernels = ["dynamic quantize", "mul", "int8 conv 1x1"]
    nodes = "y = com.microsoft.DynamicQuantizeMatMul(x, w, sw, zw, b)"
    check_plan(nodes, kernels, constants, x=floats(2, 5, 40))
    nodes = """
        q, s, z = DynamicQuantizeLinear(x)
        y = com.microsoft.MatMulIntegerToFloat(q, w, s, sw, z, zw, b)
    """
    check_plan(nodes, kernels, constants, x=floats(2, 5, 40))


def test_attention_of_dynamically_quantized_operands():
    nodes = """
        q, s, z = DynamicQuantizeLinear(x)
        y = com.microsoft.QAttention<num_heads = 2>(q, w, b, s, sw, mask, z, zw)
    """
    constants = {"w": steps(np.int8, 16, 48), "sw": np.abs(floats(48)) / 99, "b": floats(48)}
    constants["zw"] = np.zeros(48, np.int8)
    check(nodes, constants=constants, tolerance=1e-4, x=floats(2, 5, 16), mask=np.int32([5, 3]))


BLOCK_BYTES = {"q4_0": 18, "q4_1": 20, "q5_0": 22, "q5_1": 24, "q8_0": 34, "q8_1": 36}
BLOCK_BYTES |= {"iq4_nl": 18, "mxfp4": 17, "q2_k": 84, "q4_k": 144, "q5_k": 176, "q6_k": 210}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("name", "size"), BLOCK_BYTES.items())
def test_packed_blocks(name, size):
    nodes = (
        f'y = DequantizePacked<format = "gguf:{name}", shape = [3, {256 if size > 36 else 32}]>(x)'
    )
    inputs = {"x": integers(0, 256, 3 * size, dtype=np.uint8)}
    model = make_model(nodes, inputs, opset=onnx.defs.onnx_opset_version())
    want = onnx.reference.ReferenceEvaluator(onnx.load_from_string(model)).run(None, inputs)
    assert_same(run(model, inputs), want, 0)
