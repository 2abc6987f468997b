"""Convolutions, matrix products, pools, normalizations and resizing."""

import numpy as np
from entries import IMAGE, TOKENS, Case, Entries, Type, layers, options, within

CASES = Entries()
PLANES = [1, 32, 56, 56]
KINDS = "float32 float16 int8 int16 hybrid"


def weighted(c: Case, shape: list[int], weights: list[int], axis: int, settings: object) -> None:
    """A .tflite layer. A transposed convolution doubles the height and the width."""
    layer = layers.Layer(c.g, "float32" if c.dtype == "float16" else c.dtype)
    if c.dtype == "float16":
        kernel, bias = (c.const(c.weights(*each), c.type) for each in (weights, [weights[axis]]))
        x, result = c.input(shape), c.type
        c.models.check = within(0.05)  # LiteRT may sum in float16.
    else:
        x, kernel = c.input(shape, type_=layer.input_type), layer.weights(weights, axis)
        bias, result = layer.bias(), layer.output()
    if "hybrid" in c.dtype:  # LiteRT's delegate rounds the input in a way of its own.
        c.models.check = within(0.04 * layer.depth**0.5)
    if c.op == "TRANSPOSE_CONV":
        size = c.const([1, 2 * shape[1], 2 * shape[2], weights[0]])
        c.tflite([size, kernel, x, bias], result, settings)
    else:
        c.tflite([x, kernel, bias], result, settings)


def conv(c: Case, shape: list[int], weights: list[int], stride: int = 1, dilation: int = 1) -> None:
    is_depthwise = c.op == "DEPTHWISE_CONV_2D"
    steps = {"strideH": stride, "strideW": stride}
    steps |= {"dilationHFactor": dilation, "dilationWFactor": dilation}
    if is_depthwise:
        steps["depthMultiplier"] = weights[3] // shape[3]
    settings = options("DepthwiseConv2D" if is_depthwise else "Conv2D", **steps)
    weighted(c, shape, weights, 3 if is_depthwise else 0, settings)


@CASES.add("CONV_2D", KINDS)
def three_by_three(c: Case) -> None:
    conv(c, [1, 28, 28, 32], [32, 3, 3, 32])


@CASES.add("CONV_2D", "float32 float16 int8")
def pointwise(c: Case) -> None:
    conv(c, [1, 28, 28, 64], [64, 1, 1, 64])


@CASES.add("CONV_2D", "float32 int8")
def stem(c: Case) -> None:
    conv(c, [1, 112, 112, 3], [16, 3, 3, 3], 2)


@CASES.add("CONV_2D", "float32 int8")
def to_one_channel(c: Case) -> None:
    conv(c, IMAGE, [1, 3, 3, 32])


@CASES.add("CONV_2D", "float32 int8")
def grouped(c: Case) -> None:
    conv(c, [1, 28, 28, 64], [64, 3, 3, 8])


@CASES.add("DEPTHWISE_CONV_2D", KINDS)
def depthwise(c: Case) -> None:
    conv(c, IMAGE, [1, 3, 3, 32])


@CASES.add("DEPTHWISE_CONV_2D", "float32 int8")
def dilated(c: Case) -> None:
    conv(c, IMAGE, [1, 5, 5, 32], 1, 2)


@CASES.add("DEPTHWISE_CONV_2D", "float32 int8")
def one_to_eight(c: Case) -> None:
    conv(c, [1, 98, 80, 1], [1, 10, 8, 8], 2)


@CASES.add("DEPTHWISE_CONV_2D", "float32 int8")
def three_to_many(c: Case) -> None:
    conv(c, [1, 112, 112, 3], [1, 7, 7, 24], 2)


@CASES.add("DEPTHWISE_CONV_2D", "float32 int8")
def doubling(c: Case) -> None:
    conv(c, IMAGE, [1, 3, 3, 64])


@CASES.add("DEPTHWISE_CONV_2D")
def blur(c: Case) -> None:
    conv(c, [1, 112, 112, 1], [1, 5, 5, 1])


@CASES.add("TRANSPOSE_CONV", "float32 int8 int16")
def doubles(c: Case) -> None:
    settings = options("TransposeConv", strideH=2, strideW=2)
    weighted(c, [1, 20, 20, 32], [32, 3, 3, 32], 0, settings)


@CASES.add("FULLY_CONNECTED", f"{KINDS} uint8 int4 hybrid4")
def dense(c: Case) -> None:
    weighted(c, [32, 256], [256, 256], 0, options("FullyConnected"))


@CASES.add("Convolution2DTransposeBias:")
def mediapipe(c: Case) -> None:
    constants = [c.const(c.weights(*shape), c.type) for shape in ([16, 2, 2, 16], [16])]
    result = c.g.tensor(c.type, [1, 112, 112, 16])
    c.tflite([c.input([1, 56, 56, 16]), *constants], result, np.array([1, 2, 2], "int32").tobytes())


@CASES.add("CONV_2D DEPTHWISE_CONV_2D Conv ConvTranspose")
def computed_weights(c: Case) -> None:
    if c.op:
        is_depthwise = c.op != "CONV_2D"
        weights = c.input([1 if is_depthwise else 32, 3, 3, 32], -0.1, 0.1)
        settings = options("DepthwiseConv2D" if is_depthwise else "Conv2D", strideH=1, strideW=1)
        bias = c.const(c.weights(32), c.type)
        c.tflite([c.input([1, 28, 28, 32]), weights, bias], None, settings)
    else:
        c.onnx([c.input([1, 32, 28, 28]), c.input([32, 32, 3, 3], -0.1, 0.1)])


@CASES.add("Conv")
def correlation(c: Case) -> None:
    """As trackers compare a template with an image."""
    c.onnx([c.input([1, 128, 29, 29]), c.input([128, 1, 5, 5])], "group = 128")


@CASES.add("Conv", "float32 float16")
@CASES.add("ConvTranspose")
def planes(c: Case) -> None:
    inputs = [c.input([1, 32, 28, 28]), c.weights(32, 32, 3, 3), c.weights(32)]
    c.onnx(inputs, "pads = [1, 1, 1, 1]")


@CASES.add("Conv ConvTranspose")
def line(c: Case) -> None:
    c.onnx([c.input([1, 64, 400]), c.weights(64, 64, 8)], "strides = [4]")


@CASES.add("CONV_3D CONV_3D_TRANSPOSE Conv ConvTranspose")
def volume(c: Case) -> None:
    if not c.op:
        inputs = [c.input([1, 16, 8, 16, 16]), c.weights(16, 16, 3, 3, 3)]
        return c.onnx(inputs, "pads = [1, 1, 1, 1, 1, 1]")
    x, weights = c.input([1, 8, 16, 16, 16]), c.const(c.weights(3, 3, 3, 16, 16), c.type)
    inputs = [x, weights] if c.op == "CONV_3D" else [c.const(x.shape), weights, x]
    return c.tflite(inputs, None, options("Conv3D", strideD=1, strideH=1, strideW=1))


@CASES.add("ConvTranspose")
def doubles_volume(c: Case) -> None:
    c.onnx([c.input([1, 32, 8, 12, 12]), c.weights(32, 16, 2, 2, 2)], "strides = [2, 2, 2]")


@CASES.add("Conv")
def depthwise_volume(c: Case) -> None:
    inputs = [c.input([1, 32, 8, 16, 16]), c.weights(32, 1, 3, 3, 3)]
    c.onnx(inputs, "group = 32, pads = [1, 1, 1, 1, 1, 1]")


@CASES.add("ConvInteger QLinearConv MatMulInteger QLinearMatMul", "uint8")
def integer_product(c: Case) -> None:
    is_conv = "Conv" in c.onnx_op
    x = c.input([1, 32, 28, 28] if is_conv else [64, 256])
    # With larger weights, ONNX Runtime's sums saturate on a CPU without VNNI.
    weights = c.g.rng.integers(-64, 64, [32, 32, 3, 3] if is_conv else [256, 256], "int8")
    scale, zero = np.float32(0.02), np.uint8(128)
    if "Integer" in c.onnx_op:
        c.onnx([x, weights, zero])
    else:
        c.onnx([x, scale, zero, weights, scale, np.int8(0), np.float32(0.5), zero])


@CASES.add("DeformConv")
def deformed(c: Case) -> None:
    inputs = [c.input([1, 32, 28, 28]), c.weights(32, 32, 3, 3), c.input([1, 18, 28, 28])]
    c.onnx(inputs, "pads = [1, 1, 1, 1]")


@CASES.add("Col2Im")
def fold(c: Case) -> None:
    c.onnx([c.input([1, 16 * 9, 28 * 28]), [28, 28], [3, 3]], "pads = [1, 1, 1, 1]")


@CASES.add("BATCH_MATMUL:MatMul", "float32 float16 int8 int16 int32")
def activations(c: Case) -> None:
    inputs = [c.input([4, 64, 64]), c.input([4, 64, 64])]
    c.both(inputs, c.g.type(c.dtype, 200), options("BatchMatMul"))
    c.models.check = within(0.25) if c.dtype == "float16" else None


@CASES.add("Gemm", "float32 float16")
def gemm(c: Case) -> None:
    c.onnx([c.input([32, 256]), c.weights(256, 256), c.weights(256)], "transB = 1")


@CASES.add("Einsum")
def einsum(c: Case) -> None:
    c.onnx([c.input([1, 64, 4, 64]), c.input([1, 64, 4, 64])], 'equation = "bqhd,bkhd->bhqk"')


@CASES.add("Det")
def determinants(c: Case) -> None:
    c.onnx([c.input([500, 3, 3])])


@CASES.add("AVERAGE_POOL_2D MAX_POOL_2D", "float32 int8 int16")
@CASES.add("AVERAGE_POOL_2D", "float16")
@CASES.add("L2_POOL_2D")
def pool(c: Case) -> None:
    settings = options("Pool2D", filterHeight=3, filterWidth=3, strideH=2, strideW=2)
    c.tflite([c.input(IMAGE)], None, settings)
    c.models.check = within(0.01) if c.dtype == "float16" else None


@CASES.add("AveragePool MaxPool LpPool")
@CASES.add("MaxPool", "uint8 float16")
def pool_planes(c: Case) -> None:
    c.onnx([c.input(PLANES)], "kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]")


@CASES.add("AveragePool MaxPool")
def pool_line(c: Case) -> None:
    c.onnx([c.input([1, 64, 2000])], "kernel_shape = [4], strides = [4]")


@CASES.add("AveragePool MaxPool")
def pool_volume(c: Case) -> None:
    c.onnx([c.input([1, 16, 8, 28, 28])], "kernel_shape = [2, 2, 2], strides = [2, 2, 2]")


@CASES.add("MaxPool")
def with_indexes(c: Case) -> None:
    c.onnx([c.input(PLANES)], "kernel_shape = [2, 2], strides = [2, 2]", "y z")


@CASES.add("MaxUnpool")
def unpool(c: Case) -> None:
    places = np.arange(32 * 56 * 56).reshape(PLANES)[..., ::2, ::2].copy()
    inputs = [c.input(places.shape), c.g.fed("int64", places)]
    c.onnx(inputs, "kernel_shape = [2, 2], strides = [2, 2]")


@CASES.add("MaxPoolingWithArgmax2D: MaxUnpooling2D:")
def mediapipe_pool(c: Case) -> None:
    unpools = c.op == "MaxUnpooling2D"
    settings, pooled = np.array([2, 2, 2, 2, 2, 0, 0, 0, 0, 0], "int32").tobytes(), [1, 28, 28, 32]
    results = [c.g.tensor(c.type, pooled) for _ in range(2)]
    c.g.op("MaxPoolingWithArgmax2D", [c.input(IMAGE)], results, settings)
    if unpools:
        c.tflite(results, c.g.tensor(c.type, IMAGE), settings)
    else:  # LiteRT's positions are integers in the bytes of floats.
        c.models.compared = 1


@CASES.add("GlobalAveragePool GlobalMaxPool MeanVarianceNormalization Hardmax")
def whole_planes(c: Case) -> None:
    c.onnx([c.input(PLANES)])


@CASES.add("GlobalLpPool")
def length_of_planes(c: Case) -> None:
    c.onnx([c.input(PLANES)], opset=21)


def softmax(c: Case, shape: list[int], axis: int = -1) -> None:
    int8 = Type("int8", 1 / 256, -128) if c.op == "SOFTMAX" else Type("int8", 1 / 16, 127)
    result = {"int8": int8, "int16": Type("int16", 2**-15)}.get(c.dtype)
    settings = options("Softmax", beta=1) if c.op == "SOFTMAX" else None
    c.both([c.input(shape)], result, settings, f"axis = {axis}")
    c.models.check = within(1e-4) if c.dtype == "float16" else None  # LiteRT rounds each step.


@CASES.add("SOFTMAX:Softmax", "float32 float16 int8 int16")
@CASES.add("LOG_SOFTMAX:LogSoftmax", "float32 int8")
def long_rows(c: Case) -> None:
    softmax(c, TOKENS)


@CASES.add("SOFTMAX:Softmax", "float32 int8")
@CASES.add("LOG_SOFTMAX:LogSoftmax")
def two_classes(c: Case) -> None:
    softmax(c, [16000, 2])


@CASES.add("Softmax LogSoftmax")
def across_planes(c: Case) -> None:
    softmax(c, PLANES, 1)


@CASES.add("L2_NORMALIZATION:LpNormalization", "float32 int8")
def unit_length(c: Case) -> None:
    result = Type("int8", 1 / 128) if c.dtype == "int8" else None
    c.both([c.input(TOKENS)], result, options("L2Norm"))


@CASES.add("LOCAL_RESPONSE_NORMALIZATION :LRN")
def local_response(c: Case) -> None:
    settings = options("LocalResponseNormalization", radius=2, bias=1, alpha=0.02, beta=0.75)
    c.both([c.input([1, 28, 28, 64] if c.op else [1, 64, 28, 28])], None, settings, "size = 5")


@CASES.add("LayerNormalization RMSNormalization", "float32 float16")
def norm(c: Case) -> None:
    c.onnx([c.input(TOKENS), c.weights(768, bound=1)])


@CASES.add("BatchNormalization InstanceNormalization GroupNormalization")
def norm_planes(c: Case) -> None:
    terms = [abs(c.weights(32, bound=1)) for _ in range(4 if "Batch" in c.onnx_op else 2)]
    c.onnx([c.input(PLANES), *terms], "num_groups = 8" * ("Group" in c.onnx_op))


@CASES.add("RotaryEmbedding")
def rotary(c: Case) -> None:
    c.onnx([c.input([1, 12, 128, 64]), c.input([1, 128, 32]), c.input([1, 128, 32])])


@CASES.add("Attention")
def attention(c: Case) -> None:
    c.onnx([c.input([1, 4, 128, 64], -1, 1) for _ in range(3)])


def resize(c: Case, shape: list[int], size: list[int]) -> None:
    settings = options(c.op.title().replace("_", ""), halfPixelCenters=True)
    c.tflite([c.input(shape), c.const(size)], None, settings)


@CASES.add("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", "float32 int8 int16")
@CASES.add("RESIZE_NEAREST_NEIGHBOR", "float16")
def features(c: Case) -> None:
    resize(c, [1, 28, 28, 32], [56, 56])


@CASES.add("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", "float32 uint8")
def picture(c: Case) -> None:
    resize(c, [1, 240, 320, 3], [160, 160])


def resample(c: Case, shape: list[int], sizes: list[int], attributes: str) -> None:
    c.onnx([c.input(shape), None, None, shape[:2] + sizes], attributes)


@CASES.add("Resize", "float32 uint8")
def nearest(c: Case) -> None:
    resample(c, [1, 32, 28, 28], [56, 56], 'mode = "nearest"')


@CASES.add("Resize")
def linear(c: Case) -> None:
    resample(c, [1, 32, 28, 28], [56, 56], 'mode = "linear"')


@CASES.add("Resize")
def cubic(c: Case) -> None:
    resample(c, [1, 32, 28, 28], [56, 56], 'mode = "cubic"')


@CASES.add("Resize")
def antialiased(c: Case) -> None:
    resample(c, [1, 3, 240, 320], [112, 112], 'mode = "linear", antialias = 1')


@CASES.add("Resize")
def linear_line(c: Case) -> None:
    resample(c, [1, 64, 400], [1600], 'mode = "linear"')


@CASES.add("Resize")
def nearest_line(c: Case) -> None:
    resample(c, [1, 64, 400], [1600], 'mode = "nearest"')


@CASES.add("Resize")
def linear_volume(c: Case) -> None:
    resample(c, [1, 8, 8, 14, 14], [16, 28, 28], 'mode = "linear"')


@CASES.add("Upsample")
def upsample(c: Case) -> None:
    c.onnx([c.input([1, 32, 28, 28]), np.array([1, 1, 2, 2], "float32")], opset=9)


def sample(c: Case, mode: str) -> None:
    c.onnx([c.input(PLANES), c.input([1, 40, 40, 2], -1.1, 1.1)], f'mode = "{mode}"')


@CASES.add("GridSample")
def linear_samples(c: Case) -> None:
    sample(c, "linear")


@CASES.add("GridSample")
def nearest_samples(c: Case) -> None:
    sample(c, "nearest")


@CASES.add("AffineGrid")
def grid(c: Case) -> None:
    c.onnx([c.input([1, 2, 3]), [1, 3, 160, 160]])
