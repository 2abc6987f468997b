"""Operators that compute each element from the elements in the same place."""

import numpy as np
from builder import QUANTIZED, Type, options
from harness import BUILTIN, case

CASTS = "float32 float16 float64 int8 uint8 int16 uint16 int32 uint32 int64 bool complex64"


def broadcasting_shapes(g, count=2):
    full = g.shape(1, 4)
    if g.integer(0, 3) == 0:
        return [full] * count
    return [
        [g.pick(n, n, 1) for n in full][g.pick(0, g.integer(0, len(full))) :] for _ in range(count)
    ]


@case("ABS", "float32 int8 int16 int32")
@case("NEG", "float32 float16 int8 int16 int32 int64")
@case("SIGN", "float32 float64 int32")
@case("COS SIN FLOOR", "float32 float16")
@case("SQUARE", "float32")
@case("CEIL ROUND ELU", "float32", oracle=BUILTIN)
@case("ELU", "int8", oracle=BUILTIN)
@case("EXP", "float32 int8 int16")
@case("HARD_SWISH RELU6 RELU_N1_TO_1 RELU_0_TO_1", "float32 int8 uint8")
@case("RELU", "float32 int8 uint8 int16")
@case("RELU6", "int16")
@case("LOGICAL_NOT", "bool")
def unary(g, op, t):
    bound = 2 if op == "EXP" else 7
    # LiteRT negates stored numbers, whatever their zero point.
    type_ = Type(t) if op == "NEG" else g.type(t, bound)
    x = g.input(type_, g.shape(0, 4, 7), *([-bound, bound] if t == "float32" else []))
    g.op(op, [x], x.type if op == "NEG" else g.type(t, 7))


@case("ROUND", "float32", oracle=BUILTIN, rounds=1)
def halves(g, op, t):
    g.op(op, [g.fed(t, np.arange(-4, 4, 0.5))], t)


@case("LOG SQRT RSQRT", "float32 int8 int16")
def unary_of_positive(g, op, t):
    g.op(op, [g.input(g.type(t, 5), g.shape(), 0.2, 3)], g.type(t))


@case("LOGISTIC TANH", "float32 float16 int8 uint8 int16")
def squashing(g, op, t):
    fixed = {
        ("LOGISTIC", "int8"): (1 / 256, -128),
        ("LOGISTIC", "uint8"): (1 / 256, 0),
        ("TANH", "int8"): (1 / 128, 0),
        ("TANH", "uint8"): (1 / 128, 128),
    }
    result = Type(t, *fixed.get((op, t), (1 / 32768, 0))) if t in QUANTIZED else t
    g.op(op, [g.input(g.type(t, 6), g.shape(most=7), -6, 6)], result)


@case("LOGISTIC TANH", "int16", rounds=1, steps=0)
def every_int16_is_squashed_alike(g, op, t):
    for scale in (1e-8, 3e-4, 2**-12, 2**-11, 0.02, 3):
        g.op(op, [g.fed(Type(t, scale), np.arange(-(2**15), 2**15))], Type(t, 2**-15))


@case("EXP LOG RSQRT GELU", "int16", rounds=2)
def every_int16_follows_the_chords(g, op, t):
    x = g.fed(g.type(t, 4), np.arange(-(2**15) * (op in ("EXP", "GELU")), 2**15))
    g.op(op, [x], g.type(t, 50 if op == "EXP" else 12), options("Gelu") if op == "GELU" else None)


@case("GELU", "float32 float16 int8 uint8 int16")
def gelu(g, op, t):
    g.op(
        op, [g.input(g.type(t, 4), g.shape())], g.type(t, 4), options("Gelu", approximate=g.flip())
    )


@case("LEAKY_RELU", "float32 int8 uint8 int16")
def leaky_relu(g, op, t):
    g.op(
        op,
        [g.input(g.type(t), g.shape())],
        g.type(t),
        options("LeakyRelu", alpha=g.pick(0.1, 0.5, 1.5)),
    )


@case("ADD SUB MUL", "float32 int8 uint8 int16 int32 int64", rounds=8)
@case("ADD MUL", "float16")
@case("MUL", "uint32 complex64")
def arithmetic(g, op, t):
    settings = options(
        op.title(), fusedActivationFunction=g.integer(0, 3) * (t not in ("uint32", "complex64"))
    )
    g.op(
        op, [g.input(g.type(t), shape) for shape in broadcasting_shapes(g)], g.type(t, 4), settings
    )


@case("ADD SUB MUL", "float32 int8", rounds=1)
def either_side_broadcasts(g, op, t):
    narrow, wide = g.input(g.type(t), [1, 10, 1]), g.input(g.type(t), [1, 10, 3])
    for inputs in ([narrow, wide], [wide, narrow]):
        g.op(op, inputs, g.type(t, 4), options(op.title()))


@case("DIV", "float32 int8 uint8 int16 int32")
@case("FLOOR_DIV", "float32 int8 int16 int32")
@case("FLOOR_MOD", "float32 int8 int16 int32 int64")
def division(g, op, t):
    types = [g.type(t, 4) if op == "DIV" else Type(t) for _ in range(3)]
    left, right = broadcasting_shapes(g)
    divisor = types[1].store(g.rng.uniform(1, 3, right) * g.rng.choice([-1, 1], right))
    settings = options("Div", fusedActivationFunction=g.integer(0, 3)) if op == "DIV" else None
    g.op(op, [g.input(types[0], left), g.fed(types[1], divisor)], types[2], settings)


@case("POW", "float32 int32")
def power(g, op, t):
    left, right = broadcasting_shapes(g)
    g.op(op, [g.input(t, left, 0.1, 4), g.input(t, right, 0 if t == "int32" else -2, 3)], t)


@case("MAXIMUM MINIMUM", "float32 float16 int8 uint8 int16 int32 int64", steps=0)
@case("LOGICAL_AND LOGICAL_OR", "bool")
def binary_of_one_type(g, op, t):
    type_ = g.type(t)
    g.op(op, [g.input(type_, shape) for shape in broadcasting_shapes(g)], type_)


@case("SQUARED_DIFFERENCE", "float32 int8 int32")
@case("PRELU", "float32 int8 uint8 int16")
def binary(g, op, t):
    left, right = broadcasting_shapes(g)
    if op == "PRELU":
        left = np.broadcast_shapes(left, right)
    second = g.type("int8" if t == "int16" else t)
    g.op(op, [g.input(g.type(t), left), g.input(second, right)], g.type(t, 8))


@case("ATAN2", "float32 float16 float64")
def atan2(g, op, t):
    shape = g.shape()
    g.op(op, [g.input(t, shape), g.input(t, shape)], t)


@case("BITWISE_XOR RIGHT_SHIFT", "int8 uint8 int16 uint16 int32 uint32")
def bitwise(g, op, t):
    left, right = broadcasting_shapes(g)
    limits = np.iinfo(t)
    g.op(op, [g.input(t, left, limits.min, limits.max), g.input(t, right, 0, 40)], t)


@case("ADD_N", "float32 int32")
def add_n(g, op, t):
    shape = g.shape()
    g.op(op, [g.input(t, shape) for _ in range(g.integer(2, 5))], t)


@case(
    "EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL",
    "float32 float16 int8 uint8 int16 int32 int64",
)
@case("EQUAL NOT_EQUAL", "bool string")
def comparison(g, op, t):
    # Whole numbers are often equal, and the same in any of these quantizations.
    def whole(shape):
        if t in ("bool", "string"):
            # LiteRT's Python binding pads a scalar string with zero bytes.
            return g.input(t, shape or [1])
        type_ = Type(t, g.pick(0.25, 0.125), g.integer(30, 60)) if "int8" in t else Type(t)
        if t == "int16":
            type_ = Type(t, 0.25)
        return g.fed(type_, type_.store(g.rng.integers(-2, 3, shape)))

    g.op(op, [whole(shape) for shape in broadcasting_shapes(g)], "bool")


@case("SELECT SELECT_V2", "float32 float16 int8 uint8 int16 int32 uint32 int64 bool", steps=0)
def select(g, op, t):
    shape = g.shape()
    shapes = (
        broadcasting_shapes(g, 3)
        if op == "SELECT_V2"
        else [g.pick(shape, shape[:1], []), shape, shape]
    )
    type_ = g.type(t)
    inputs = [g.input("bool", shapes[0]), g.input(type_, shapes[1]), g.input(type_, shapes[2])]
    # LiteRT keeps the declared shape of a result of one element.
    g.op(op, inputs, g.tensor(type_, shape if op == "SELECT" else np.broadcast_shapes(*shapes)))


@case("CAST", CASTS, rounds=1)
def cast(g, op, t):
    x = g.input(t, [3, 7], 0, 100)
    for result in CASTS.split():
        g.op(op, [x], result)
    g.op(op, [g.input(t, [9])], "int32")


@case("CAST", CASTS, rounds=1)
def cast_alone(g, op, t):
    g.op(op, [g.input(t, [5, 67], 0, 100)], "int32" if t == "float32" else "float32")


@case("BITCAST", "float32 int8 uint8 int16 int32 uint32 int64")
def bitcast(g, op, t):
    result = g.pick("uint8", "int16", "uint32", "int64")
    ratio = np.dtype(result).itemsize // np.dtype(t).itemsize
    g.op(op, [g.input(t, g.shape() + [ratio] * (ratio > 1))], result)


@case("QUANTIZE", "float32 int8 uint8 int16", rounds=2)
def quantize(g, op, t):
    x = g.input(g.type(t), g.shape(most=7))
    for result in {"int16": ("int8", "int16"), "float32": QUANTIZED}.get(t, ("int8", "uint8")):
        g.op(op, [x], g.type(result))
    if t == "int16":
        g.op(op, [x], Type("int32", x.type.scale * 2))


@case("ADD MUL", "int32", rounds=1, steps=0)
def stray_scales_are_ignored(g, op, t):
    g.op(
        op,
        [g.fed(Type(t, scale), g.random(t, [5])) for scale in (0.5, 3)],
        Type(t, 7),
        options(op.title()),
    )


@case("DEQUANTIZE", "float16 int8 uint8 int16")
def dequantize(g, op, t):
    g.op(op, [g.input(g.type(t), g.shape(0, 4))], "float32")


@case("QUANTIZE DEQUANTIZE", "int8 uint8")
def per_axis(g, op, t):
    shape = [n + 1 for n in g.shape()]
    axis = g.integer(0, len(shape) - 1)
    type_ = Type(
        t, g.rng.uniform(0.01, 0.03, shape[axis]), g.rng.integers(0, 100, shape[axis]), axis
    )
    if op == "QUANTIZE":
        g.op(op, [g.input("float32", shape)], g.tensor(type_, shape))
    else:
        g.op(op, [g.fed(type_, g.random(t, shape))], "float32")


@case("FAKE_QUANT", "float32")
def fake_quant(g, op, t):
    settings = options(
        "FakeQuant", min=g.pick(-1.1, 0), max=g.pick(0.7, 1.5), numBits=g.pick(4, 8, 16)
    )
    g.op(op, [g.input(t, g.shape())], t, settings)


@case("REAL IMAG COMPLEX_ABS", "complex64")
def complex_part(g, op, t):
    g.op(op, [g.input(t, g.shape())], "float32")


@case("BUCKETIZE", "float32 float64 int32 int64")
def bucketize(g, op, t):
    boundaries = sorted(g.rng.integers(-3, 4, g.integer(1, 5)).astype(float))
    g.op(op, [g.input(t, g.shape())], "int32", options("Bucketize", boundaries=boundaries))
