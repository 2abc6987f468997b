"""Operators that compute each element from the elements in the same place."""

import numpy as np
from entries import IMAGE, Case, Entries, Type, options, within

CASES = Entries()
INTEGERS = "int32 int64"


@CASES.add("ABS:Abs", "float32 float16 int8 int16 int32")
@CASES.add("NEG:Neg", f"float32 float16 {INTEGERS}")
@CASES.add("SIGN:Sign", "float32 int32")
@CASES.add("RELU:Relu", "float32 float16 int8 int16 int32")
@CASES.add("RELU6", "float32 int8 int16")
@CASES.add("EXP:Exp", "float32 float16 int8 int16")
@CASES.add("HARD_SWISH:HardSwish ELU:Elu RELU_N1_TO_1 RELU_0_TO_1", "float32 int8")
@CASES.add("SIN:Sin COS:Cos FLOOR:Floor", "float32 float16")
@CASES.add("CEIL:Ceil ROUND:Round SQUARE")
@CASES.add("LOGICAL_NOT:Not", "bool")
@CASES.add("BitwiseNot", "uint8 int32")
@CASES.add("Atan Asinh Cosh Sinh Erf Celu Selu HardSigmoid Mish Softplus Softsign Shrink")
@CASES.add("ThresholdedRelu com.microsoft.QuickGelu com.microsoft.FastGelu com.microsoft.Gelu")
def unary(c: Case) -> None:
    c.both([c.input(IMAGE)])


@CASES.add("LOG:Log SQRT:Sqrt RSQRT", "float32 int8 int16")
@CASES.add("Reciprocal Acosh")
def of_positive(c: Case) -> None:
    c.both([c.input(IMAGE, 1, 3)])


@CASES.add("Asin Acos Atanh Tan")
def of_small(c: Case) -> None:
    c.both([c.input(IMAGE, -0.95, 0.95)])


@CASES.add("IsNaN IsInf")
def classify(c: Case) -> None:
    c.both([c.input(IMAGE)])


@CASES.add("LOGISTIC:Sigmoid TANH:Tanh", "float32 float16 int8 int16")
def squash(c: Case) -> None:
    int8 = Type("int8", 1 / 256, -128) if c.op == "LOGISTIC" else Type("int8", 1 / 128)
    c.both([c.input(IMAGE)], {"int8": int8, "int16": Type("int16", 2**-15)}.get(c.dtype))


@CASES.add("GELU:Gelu", "float32 float16 int8 int16")
def gelu(c: Case) -> None:
    c.both([c.input(IMAGE)], None, options("Gelu"))
    c.models.check = within(0.005) if c.dtype == "float16" else None  # LiteRT rounds each step.


@CASES.add("LEAKY_RELU:LeakyRelu", "float32 float16 int8 int16")
def leaky(c: Case) -> None:
    c.both([c.input(IMAGE)], None, options("LeakyRelu", alpha=0.1), "alpha = 0.1")


@CASES.add("Clip", f"float32 float16 int8 {INTEGERS}")
def clip(c: Case) -> None:
    c.onnx([c.input(IMAGE), np.array(-1, c.dtype), np.array(1, c.dtype)])


def arithmetic(c: Case, shape: list[int]) -> None:
    has_options = c.op in ("ADD", "SUB", "MUL")
    c.both([c.input(IMAGE), c.input(shape)], None, options(c.op.title()) if has_options else None)


@CASES.add("ADD:Add SUB:Sub MUL:Mul MAXIMUM:Max", f"float32 float16 int8 int16 {INTEGERS}")
@CASES.add("MINIMUM:Min SQUARED_DIFFERENCE", "float32 int8 int32")
@CASES.add("LOGICAL_AND:And LOGICAL_OR:Or Xor", "bool")
@CASES.add("BITWISE_XOR:BitwiseXor BitwiseAnd BitwiseOr", INTEGERS)
@CASES.add("BitwiseAnd Add", "uint8")
@CASES.add("ATAN2 Sum Mean STABLEHLO_ADD STABLEHLO_MULTIPLY STABLEHLO_MAXIMUM STABLEHLO_MINIMUM")
@CASES.add("STABLEHLO_AND", "int32 bool")
def alike(c: Case) -> None:
    arithmetic(c, IMAGE)


@CASES.add("ADD:Add MUL:Mul", "float32 float16 int8 int16 int32")
@CASES.add("PRELU:PRelu", "float32 int8")
@CASES.add("LOGICAL_AND:And", "bool")
def by_channel(c: Case) -> None:
    arithmetic(c, IMAGE[-1:])


@CASES.add("MUL:Mul", "float32 int8 int64")
def by_pixel(c: Case) -> None:
    arithmetic(c, [*IMAGE[:-1], 1])


@CASES.add("SUB:Sub", "float32 int32")
def all_pairs(c: Case) -> None:
    c.both([c.input([160, 1, 4]), c.input([1, 160, 4])], None, options("Sub"))


@CASES.add("DIV:Div", f"float32 float16 int8 {INTEGERS}")
@CASES.add("FLOOR_DIV", "float32 int32")
@CASES.add("FLOOR_MOD:Mod", INTEGERS)
@CASES.add("FLOOR_MOD")
def divide(c: Case) -> None:
    c.both([c.input(IMAGE), c.input(IMAGE, 1, 3)])


@CASES.add("DIV:Div FLOOR_DIV FLOOR_MOD:Mod", "int32")
@CASES.add("DIV:Div FLOOR_MOD:Mod", "int64")
def by_a_number(c: Case) -> None:
    c.both([c.input(IMAGE, -9999, 9999), c.const(80, c.dtype)])


@CASES.add("Mod")
def fmod(c: Case) -> None:
    c.onnx([c.input(IMAGE), c.input(IMAGE, 1, 3)], "fmod = 1")


@CASES.add("POW:Pow", "float32 int32")
def power(c: Case) -> None:
    c.both([c.input(IMAGE, 0.1, 4), c.input(IMAGE, 0, 3)])


@CASES.add("POW:Pow", "float32 float16 int32")
def squared(c: Case) -> None:
    c.both([c.input(IMAGE), c.const(2, c.dtype)])


@CASES.add("RIGHT_SHIFT:BitShift", "uint32")
@CASES.add("RIGHT_SHIFT STABLEHLO_SHIFT_LEFT", "int32")
def shift(c: Case) -> None:
    inputs = [c.input(IMAGE, 0, 9999), c.input(IMAGE, 0, 9)]
    c.both(inputs, attributes='direction = "RIGHT"')


@CASES.add("ADD_N:Sum", "float32 int32")
def of_four(c: Case) -> None:
    c.both([c.input(IMAGE) for _ in range(4)])


@CASES.add("EQUAL:Equal GREATER:Greater", f"float32 float16 int8 {INTEGERS}")
@CASES.add("NOT_EQUAL LESS:Less LESS_EQUAL:LessOrEqual GREATER_EQUAL:GreaterOrEqual")
@CASES.add("EQUAL:Equal", "bool")
@CASES.add("Equal", "uint8")
def compare(c: Case) -> None:
    c.both([c.input(IMAGE), c.input(IMAGE)], "bool")


@CASES.add("LESS:Less", f"float32 int8 {INTEGERS}")
def with_a_number(c: Case) -> None:
    c.both([c.input(IMAGE), c.const(1, c.type)], "bool")


@CASES.add("SELECT_V2:Where", f"float32 float16 int8 int16 {INTEGERS} bool")
@CASES.add("SELECT")
def select(c: Case) -> None:
    c.both([c.input(IMAGE, type_="bool"), c.input(IMAGE), c.input(IMAGE)])


@CASES.add("SELECT_V2:Where")
def mask(c: Case) -> None:
    mask = c.input([1, 1, 128, 128], type_="bool")
    c.both([mask, c.input([1, 8, 128, 128]), c.const(-1e4, c.dtype)])


def cast(c: Case, dtype: str) -> None:
    c.type = Type(c.dtype)
    code = {"float32": 1, "uint8": 2, "int32": 6, "int64": 7, "bool": 9, "float16": 10}[dtype]
    c.both([c.input(IMAGE, 0, 100)], dtype, None, f"to = {code}")


@CASES.add("CAST:Cast", f"float16 float64 uint8 int8 int16 {INTEGERS} bool")
def to_float32(c: Case) -> None:
    cast(c, "float32")


@CASES.add("CAST:Cast", f"float32 {INTEGERS} bool")
def to_float16(c: Case) -> None:
    cast(c, "float16")


@CASES.add("CAST:Cast", "float32 float16 uint8 int64 bool")
def to_int32(c: Case) -> None:
    cast(c, "int32")


@CASES.add("CAST:Cast", "float32 int32 bool")
def to_int64(c: Case) -> None:
    cast(c, "int64")


@CASES.add("CAST:Cast", "float32 int32")
def to_uint8(c: Case) -> None:
    cast(c, "uint8")


@CASES.add("CAST:Cast", f"float32 {INTEGERS}")
def to_bool(c: Case) -> None:
    cast(c, "bool")


@CASES.add("CastLike", "int32")
def to_the_type_of(c: Case) -> None:
    c.onnx([c.input(IMAGE), np.float32(0)])


@CASES.add("BITCAST:BitCast")
def bitcast(c: Case) -> None:
    x = c.input(IMAGE)
    c.tflite([x], "int32")
    c.onnx([x], "to = 6", opset=26)


@CASES.add("Swish")
def swish(c: Case) -> None:
    c.onnx([c.input(IMAGE)], opset=24)


@CASES.add("QUANTIZE", "int8 uint8 int16")
def from_floats(c: Case) -> None:
    c.tflite([c.input(IMAGE, type_="float32")])


@CASES.add("QUANTIZE", "int8 uint8 int16")
def to_int8(c: Case) -> None:
    c.tflite([c.input(IMAGE)], c.g.type("int8", 3))


@CASES.add("QUANTIZE", "int8")
def to_int16(c: Case) -> None:
    c.tflite([c.input(IMAGE)], c.g.type("int16", 3))


@CASES.add("DEQUANTIZE", "int8 uint8 int16 float16")
def to_floats(c: Case) -> None:
    c.tflite([c.input(IMAGE)], "float32")


def convert(c: Case, shape: list[int]) -> None:
    x = c.input(IMAGE, type_="float32" if c.onnx_op == "QuantizeLinear" else None)
    scales = c.g.rng.uniform(0.01, 0.03, shape).astype("float32")
    c.onnx([x, scales, np.full(shape, 3, c.dtype)])


@CASES.add("QuantizeLinear DequantizeLinear", "uint8 int16")
def per_tensor(c: Case) -> None:
    convert(c, [])


@CASES.add("QuantizeLinear DequantizeLinear", "int8")
def per_axis(c: Case) -> None:
    convert(c, IMAGE[1:2])


@CASES.add("DynamicQuantizeLinear")
def dynamic(c: Case) -> None:
    c.onnx([c.input(IMAGE)], outputs="y scale zero")


@CASES.add("com.microsoft.QLinearAdd com.microsoft.QLinearMul", "uint8")
def quantized_pair(c: Case) -> None:
    encoding = [np.float32(0.03), np.uint8(128)]
    c.onnx([c.input(IMAGE), *encoding, c.input(IMAGE), *encoding, np.float32(0.07), np.uint8(120)])


@CASES.add("com.microsoft.QLinearSigmoid com.microsoft.QLinearLeakyRelu", "uint8")
def quantized(c: Case) -> None:
    c.onnx([c.input(IMAGE), np.float32(0.03), np.uint8(128), np.float32(0.01), np.uint8(20)])


@CASES.add("FAKE_QUANT")
def fake_quant(c: Case) -> None:
    c.tflite([c.input(IMAGE)], None, options("FakeQuant", min=-1.1, max=1.5, numBits=8))
    c.models.check = within(2.7 / 255)


@CASES.add("REAL IMAG COMPLEX_ABS", "complex64")
def complex_part(c: Case) -> None:
    c.tflite([c.input([200, 257])], "float32")


@CASES.add("BUCKETIZE")
def bucketize(c: Case) -> None:
    boundaries = np.linspace(-2, 2, 15).tolist()
    c.tflite([c.input([10000])], "int32", options("Bucketize", boundaries=boundaries))
