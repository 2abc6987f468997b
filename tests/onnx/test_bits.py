import numpy as np
import pytest
from graphs import check, check_error, floats, integers

TOP = 2**64 - 1


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.int64])
@pytest.mark.parametrize("fmod", [0, 1])
def test_mod(dtype, fmod):
    a, b = np.array([7, -7, 7, -7, 6], dtype), np.array([3, 3, -3, -3, -1], dtype)
    check(f"y = Mod<fmod = {fmod}>(a, b)", a=a, b=b, want=[(np.fmod if fmod else np.mod)(a, b)])
    check_error(f"y = Mod<fmod = {fmod}>(a, b)", "divided by zero", a=a, b=b * 0)


def test_mod_of_floats():
    check("y = Mod<fmod = 1>(a, b)", a=floats(3, 20) * 9, b=floats(20))


@pytest.mark.parametrize(
    ("dtype", "x", "right"),
    [(np.int8, -128, [-128, -64, -1, -1]), (np.uint8, 128, [128, 64, 0, 0])],
)
def test_shifts_by_too_much_leave_the_sign(dtype, x, right):
    inputs = {"x": dtype(x), "n": np.array([0, 1, 8, -1]).astype(dtype)}
    check('y = BitShift<direction = "RIGHT">(x, n)', want=[right], **inputs)
    check('y = BitShift<direction = "LEFT">(x, n)', want=[[x, 0, 0, 0]], **inputs)


@pytest.mark.parametrize(
    ("node", "want"),
    [
        ("Add(a, b)", [1, 2**63 + 1]),
        ("Div(a, b)", [TOP // 2, 0]),
        ("Mod(a, b)", [1, 1]),
        ("Max(a, b)", [TOP, 2**63]),
        ("Greater(a, b)", [True, False]),
        ("BitwiseNot(a)", [0, TOP - 1]),
        ("BitwiseOr(a, b)", [TOP, 2**63 + 1]),
        ('BitShift<direction = "RIGHT">(a, b)', [TOP >> 2, 0]),
        ("Abs(a)", [TOP, 1]),
        ("Sign(a)", [1, 1]),
        ("ReduceMin(a)", [1]),
        ("ArgMax(b)", [1]),
    ],
)
def test_uint64_is_unsigned(node, want):
    check(f"y = {node}", a=np.uint64([TOP, 1]), b=np.uint64([2, 2**63]), want=[want])


def test_bit_cast_sees_the_files_own_types():
    halves = np.float16([1.5, -2, 6e-8])
    check("y = BitCast<to = 4>(x)", x=halves, want=[halves.view(np.uint16)])
    check("y = BitCast<to = 10>(x)", x=halves.view(np.int16), want=[halves])
    check_error("y = BitCast<to = 6>(x)", "differ in width", x=halves)


@pytest.mark.parametrize("codes", ["bits = 3", "radix = 3, group_size = 39"])
@pytest.mark.parametrize("word", [2, 12])
def test_unpack_undoes_pack(codes, word):
    nodes = f"""p = Pack<{codes}, axis = 0, output_type = {word}>(x)
                y = Unpack<{codes}, axis = 0>(p, count)"""
    x = integers(0, 3, 50, 2, dtype=np.uint8)
    check(nodes, x=x, count=50, want=[x])


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.uint32, np.uint64])
def test_products_of_integers_are_exact(dtype):
    a, b = (integers(0, np.iinfo(dtype).max, *s, dtype=dtype) for s in [(2, 3, 4), (4, 5)])
    check("y = MatMul(a, b)", a=a, b=b, want=[a @ b])
    check("y = MatMul(a, b)", a=a, constants={"b": b}, want=[a @ b])
    small = {"a": np.array([[3, 4]], dtype), "c": np.array([1], dtype)}
    check("y = Gemm<alpha = 0.5, beta = 2.0, transB = 1>(a, a, c)", want=[[[14]]], **small)


@pytest.mark.parametrize("shape", [(3,), (2, 3), (70, 3), (3, 1)])
def test_short_rows_are_divided_by_a_constant(shape):
    x = integers(-99, 99, *shape)
    nodes = "y = Div(x, seven) z = Mod(x, seven)"
    check(nodes, outputs="y z", x=x, constants={"seven": 7})
