"""Convolutions, matrix products, pools, normalizations and resizing.

Beside element types there are: hybrid, a float input with int8 weights; int4 and hybrid4, as int8
and hybrid with weights of 4 bits.
"""

import numpy as np
from builder import QUANTIZED, CircleOptions, Type, options
from harness import BUILTIN, XNNPACK, LiteRt, case, run

SAME, VALID = 0, 1
INT64 = 4


class Layer:
    """The tensors of a layer that multiplies by weights, in one of the kinds above."""

    def __init__(self, g, kind):
        self.g, self.kind = g, kind
        self.name = {"hybrid": "float32", "hybrid4": "float32", "int4": "int8"}.get(kind, kind)
        self.input_type = g.type(self.name)

    def weights(self, shape, axis, per_channel=True):
        g = self.g
        if self.kind in ("float32", "uint8"):
            made = g.weights(g.type(self.kind, 1), shape, -1, 1)
        else:
            name, most = ("int4", 7) if self.kind.endswith("4") else ("int8", 127)
            scales = g.rng.uniform(0.5, 1.5, shape[axis] if per_channel else 1) / most
            made = g.const(Type(name, scales, 0, axis), g.rng.integers(-most, most + 1, shape))
        self.channels, self.weight_scales = shape[axis], made.type.scale
        self.depth = int(np.prod(shape)) // shape[axis]
        return made

    def bias(self):
        if self.name == "float32":
            return self.g.weights("float32", [self.channels])
        scales = self.input_type.scale * np.float32(self.weight_scales).astype(float)
        stored = self.g.rng.uniform(-1, 1, self.channels) / scales
        return self.g.const(Type("int64" if self.name == "int16" else "int32", scales), stored)

    def output(self):
        return self.g.type(self.name, 1 + 1.5 * self.depth**0.5)


def window(g, kernel, dilated=True, axes="HW"):
    """Random options for a window, and the extents of an input that it fits."""
    fields = {"padding": g.pick(SAME, VALID), "fusedActivationFunction": g.pick(0, 0, 1, 2, 3)}
    extents = []
    for axis, taps in zip(axes, kernel, strict=True):
        fields[f"stride{axis}"] = g.pick(1, 1, 2, 3)
        dilation = g.pick(1, 1, 2) if dilated else 1
        if dilated:
            fields[f"dilation{axis}Factor"] = dilation
        extents.append(
            ((taps - 1) * dilation if fields["padding"] == VALID else 0) + g.integer(1, 7)
        )
    return fields, extents


@case("CONV_2D", "float32 int8 uint8 int16 hybrid int4", rounds=12)
def conv_2d(g, op, t):
    layer, kernel = Layer(g, t), g.shape(2, 2, 3)
    fields, extents = window(g, kernel)
    groups, depth = g.pick(1, 1, 2), g.pick(1, 3, 8, 17)
    x = g.input(layer.input_type, [g.integer(1, 2), *extents, groups * depth])
    weights = layer.weights([groups * g.pick(2, 5, 19), *kernel, depth], 0, g.flip() or groups > 1)
    g.op(op, [x, weights, layer.bias()], layer.output(), options("Conv2D", **fields))


@case("CONV_2D", "float32 int8", rounds=3)
def stride_past_the_kernel(g, op, t):
    layer = Layer(g, t)
    x, weights = g.input(layer.input_type, [1, 17, 18, 2]), layer.weights([3, 3, 3, 2], 0)
    for stride_w in (10, 3):
        settings = options("Conv2D", padding=SAME, strideH=10, strideW=stride_w)
        g.op(op, [x, weights, layer.bias()], layer.output(), settings)


@case("DEPTHWISE_CONV_2D", "float32 int8 uint8 int16 hybrid int4", rounds=12)
def depthwise_conv_2d(g, op, t):
    layer, kernel = Layer(g, t), g.pick([3, 1], [3, 3], g.shape(2, 2))
    fields, extents = window(g, kernel)
    depth, multiplier = g.pick(2, 3, 16, 21), g.pick(1, 1, 2, 3)
    x = g.input(layer.input_type, [g.integer(1, 2), *extents, depth])
    weights = layer.weights([1, *kernel, depth * multiplier], 3)
    settings = options("DepthwiseConv2D", depthMultiplier=g.pick(0, multiplier), **fields)
    g.op(op, [x, weights, layer.bias()], layer.output(), settings)


def forward_extents(fields, extents, kernel, axes="HW"):
    """What a convolution makes of these extents: the input of the one that undoes it."""
    reach = [
        (k - 1) * fields.get(f"dilation{a}Factor", 1) * (fields["padding"] == VALID)
        for k, a in zip(kernel, axes, strict=True)
    ]
    return [
        -((r - n) // fields[f"stride{a}"]) for n, r, a in zip(extents, reach, axes, strict=True)
    ]


@case("TRANSPOSE_CONV", "float32 int8 uint8 int16 hybrid", rounds=8)
def transpose_conv(g, op, t):
    layer, kernel = Layer(g, t), g.pick([2, 4], g.shape(2, 2, 4))
    fields, extents = window(g, kernel, dilated=False)
    batch, depth, channels = g.integer(1, 2), g.integer(1, 5), g.integer(2, 5)
    x = g.input(layer.input_type, [batch, *forward_extents(fields, extents, kernel), depth])
    inputs = [
        g.operand([batch, *extents, channels]),
        layer.weights([channels, *kernel, depth], 0),
        x,
    ]
    g.op(op, inputs + [layer.bias()] * g.flip(), layer.output(), options("TransposeConv", **fields))


@case("CONV_3D CONV_3D_TRANSPOSE", "float32", rounds=6)
def conv_3d(g, op, t):
    kernel, (batch, depth, channels) = g.shape(3, 3, 3), g.shape(3, 3, 3)
    fields, extents = window(g, kernel, axes="DHW")
    weights = g.weights(t, [*kernel, depth, channels])
    if op == "CONV_3D":
        inputs = [g.input(t, [batch, *extents, depth]), weights, g.weights(t, [channels])]
    else:
        x = g.input(t, [batch, *forward_extents(fields, extents, kernel, "DHW"), channels])
        inputs = [g.operand([batch, *extents, depth]), weights, x, g.weights(t, [depth])]
    g.op(op, inputs[: len(inputs) - g.flip()], t, options("Conv3D", **fields))


@case("FULLY_CONNECTED", "float32 int8 uint8 int16 hybrid int4 hybrid4", rounds=10)
def fully_connected(g, op, t):
    layer, depth = Layer(g, t), g.pick(2, 8, 34, 70) if t.endswith("4") else g.pick(1, 7, 32, 67)
    x = g.input(layer.input_type, [*g.shape(1, 3, 3), depth])
    weights = layer.weights([g.pick(2, 5, 18), depth], 0, g.flip())
    settings = options(
        "FullyConnected",
        fusedActivationFunction=g.integer(0, 3),
        keepNumDims=g.flip(),
        asymmetricQuantizeInputs=g.flip(),
    )
    g.op(op, [x, weights, g.pick(layer.bias(), None)], layer.output(), settings)


@case("FULLY_CONNECTED", "16x16", rounds=6)
def int16_weights(g, op, _):
    x = g.input(g.type("int16"), [*g.shape(1, 2, 3), depth := g.pick(1, 7, 67)])
    channels = g.pick(2, 18)
    scales = g.rng.uniform(0.5, 1.5, g.pick(1, channels)) / 32767
    weights = g.const(Type("int16", scales), g.rng.integers(-32767, 32768, [channels, depth]))
    bias = g.const(Type("int64", x.type.scale * scales), g.rng.integers(-(2**28), 2**28, channels))
    settings = options(
        "FullyConnected", fusedActivationFunction=g.integer(0, 3), quantizedBiasType=INT64
    )
    g.op(op, [x, weights, g.pick(bias, None)], g.type("int16", 1 + 1.5 * depth**0.5), settings)


@case("FULLY_CONNECTED", "widening", rounds=6)
def uint8_to_int16(g, op, _):
    layer, depth = Layer(g, "uint8"), g.pick(1, 7, 67)
    inputs = [g.input(layer.input_type, [3, depth]), layer.weights([g.pick(2, 18), depth], 0)]
    settings = options("FullyConnected", fusedActivationFunction=g.integer(0, 3))
    g.op(op, [*inputs, layer.bias()], g.type("int16", 4 + 1.5 * depth**0.5), settings)


@case("BATCH_MATMUL", "float32 int8 int16 hybrid", rounds=8)
def batch_matmul(g, op, t):
    # Along any batch axis but the last, LiteRT takes the wrong rows' scales for a hybrid input.
    batch = g.shape(0, 1 if t == "hybrid" else 3, 3)
    layer, (rows, depth, columns) = Layer(g, t), g.shape(3, 3, 19)
    adj_x, adj_y = g.flip(), g.flip()
    a = [g.pick(n, 1) for n in batch] + [rows, depth][:: -1 if adj_x else 1]
    b = [g.pick(n, 1) for n in batch[g.integer(0, 1) :]] + [depth, columns][:: -1 if adj_y else 1]
    right = (
        layer.weights(b, 0, False) if t == "hybrid" else g.pick(g.input, g.weights)(g.type(t, 1), b)
    )
    settings = options("BatchMatMul", adjX=adj_x, adjY=adj_y, asymmetricQuantizeInputs=g.flip())
    g.op(
        op,
        [g.input(layer.input_type, a), right],
        g.type(layer.name, 1 + 1.5 * depth**0.5),
        settings,
    )


@case("AVERAGE_POOL_2D MAX_POOL_2D", "float32 int8 uint8 int16", rounds=8)
@case("L2_POOL_2D", "float32")
def pool(g, op, t):
    kernel, type_ = g.shape(2, 2, 4), g.type(t)
    fields, extents = window(g, kernel, dilated=False)
    x = g.input(type_, [g.integer(1, 2), *extents, g.pick(1, 3, 19)])
    g.op(op, [x], type_, options("Pool2D", filterHeight=kernel[0], filterWidth=kernel[1], **fields))


@case("AVERAGE_POOL_2D", "uint8", rounds=1, steps=0)
def large_average(g, op, t):
    x = g.fed(g.type(t), np.full([1, 17, 17, 3], 255))
    g.op(
        op,
        [x],
        x.type,
        options("Pool2D", padding=VALID, strideH=1, strideW=1, filterHeight=17, filterWidth=17),
    )


@case("SOFTMAX LOG_SOFTMAX", "float32 int8 uint8")
@case("SOFTMAX", "float16 int16")
def softmax(g, op, t):
    lowest = -128 if t == "int8" else 0
    fixed = Type(t, 1 / 256, lowest) if op == "SOFTMAX" else Type(t, 1 / 16, lowest + 255)
    if t == "int16":
        fixed = Type(t, 1 / 32768)
    settings = options("Softmax", beta=g.pick(1, 0.5, 2)) if op == "SOFTMAX" else None
    g.op(
        op,
        [g.input(g.type(t, 4), [*g.shape(0, 3), g.pick(1, 5, 37)])],
        fixed if t in QUANTIZED else t,
        settings,
    )


@case("L2_NORMALIZATION", "float32 int8 uint8")
def l2_normalization(g, op, t):
    result = Type(t, 1 / 128, 128 * (t == "uint8")) if t in QUANTIZED else t
    g.op(op, [g.input(g.type(t), g.shape())], result, options("L2Norm"))


# The window of LiteRT's reference kernel lacks its last channel.
@case("LOCAL_RESPONSE_NORMALIZATION", "float32", oracle=BUILTIN)
def local_response_normalization(g, op, t):
    settings = options(
        "LocalResponseNormalization",
        radius=g.integer(0, 4),
        bias=1.5,
        alpha=0.3,
        beta=g.pick(0.5, 0.75),
    )
    g.op(op, [g.input(t, g.shape(4, 4))], t, settings)


@case("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", "float32 int8 uint8 int16", rounds=10)
def resize(g, op, t):
    mode = g.pick({}, {"alignCorners": True}, {"halfPixelCenters": True})
    x = g.input(g.type(t), g.shape(4, 4, 6))
    g.op(
        op, [x, g.operand(g.shape(2, 2, 13))], x.type, options(op.title().replace("_", ""), **mode)
    )


@case("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", "float32")
def resize_with_both_flags(g, op, t):
    settings = options(op.title().replace("_", ""), alignCorners=True, halfPixelCenters=True)
    g.op(op, [g.input(t, g.shape(4, 4, 6)), g.const("int32", g.shape(2, 2, 13))], t, settings)
    if op == "RESIZE_BILINEAR":  # Only LiteRT's delegate takes both, and it means align_corners.
        settings.halfPixelCenters = False
        g.expected = run(LiteRt(g.model.to_bytes()), g)
        settings.halfPixelCenters = True


@case("RESIZE_BILINEAR", "float32", rounds=1)
def half_pixel_edges(g, op, t):
    x = g.fed(t, np.reshape([5, 1, 1, 5], [1, 2, 2, 1]))
    g.op(op, [x, g.const("int32", [10, 10])], t, options("ResizeBilinear", halfPixelCenters=True))


@case("Convolution2DTransposeBias", "float32", oracle=XNNPACK)
def mediapipe_transpose_conv(g, op, t):
    (height, width, depth, channels), strides = g.shape(4, 4), g.shape(2, 2, 2)
    kernel, same = [stride + g.integer(0, 2) for stride in strides], g.flip()
    extents = [
        n * s + (0 if same else k - s)
        for n, s, k in zip([height, width], strides, kernel, strict=True)
    ]
    inputs = [
        g.input(t, [1, height, width, depth]),
        g.weights(t, [channels, *kernel, depth]),
        g.weights(t, [channels]),
    ]
    settings = np.int32([1 if same else 2, strides[1], strides[0]]).tobytes()
    g.op(op, inputs, g.tensor(t, [1, *extents, channels]), settings)


@case("MaxPoolingWithArgmax2D MaxUnpooling2D", "float32")
def mediapipe_pooling(g, op, t):
    (height, width, depth), (rows, columns) = g.shape(3, 3), g.shape(2, 2, 3)
    x = g.input(t, [1, height * rows, width * columns, depth])
    settings = np.int32([g.pick(1, 2), columns, rows, columns, rows, 0, 0, 0, 0, 0]).tobytes()
    pooled = g.op("MaxPoolingWithArgmax2D", [x], [t, t], settings)
    blocks = x.data.reshape(1, height, rows, width, columns, depth)
    if op == "MaxUnpooling2D":
        g.op(op, pooled, t, settings)
        g.expected = [[(blocks * (blocks == blocks.max((2, 4), keepdims=True))).reshape(x.shape)]]
    else:
        windows = blocks.transpose(0, 1, 3, 5, 2, 4).reshape(1, height, width, depth, -1)
        g.expected = [[windows.max(-1), windows.argmax(-1).astype(t)]]


@case("INSTANCE_NORM", "float32")
def instance_norm(g, op, t):
    x, relu = g.input(t, g.shape(4, 4)), g.flip()
    gamma, beta = g.weights(t, x.shape[-1:]), g.weights(t, x.shape[-1:])
    g.op(op, [x, gamma, beta], t, CircleOptions(254, [np.float32(0.1), np.uint8(relu)]))
    centred = x.data - x.data.mean((1, 2), keepdims=True)
    result = centred / np.sqrt(x.data.var((1, 2), keepdims=True) + 0.1) * gamma.data + beta.data
    g.expected = [[result.clip(0) if relu else result]]


@case("RMS_NORM", "float32")
def rms_norm(g, op, t):
    x = g.input(t, g.shape(3, 4))
    gamma, beta = g.weights(t, g.pick([1], x.shape[-1:])), g.pick(None, g.weights(t, x.shape[-1:]))
    g.op(op, [x, gamma] + [beta] * bool(beta), t, CircleOptions(250, [np.float32(0.1)]))
    result = x.data / np.sqrt((x.data**2).mean(-1, keepdims=True) + 0.1) * gamma.data
    g.expected = [[result + beta.data if beta else result]]


@case("ROPE", "float32")
def rope(g, op, t):
    x = g.input(t, [*g.shape(3, 3), 2 * g.integer(1, 4)])
    sines, cosines = (g.weights(t, [1, 1, 1, x.shape[-1]]) for _ in range(2))
    g.op(op, [x, sines, cosines], t, CircleOptions(249, [np.int32(0)]))
    first, second = np.split(x.data, 2, -1)
    g.expected = [[x.data * cosines.data + np.concatenate([-second, first], -1) * sines.data]]
