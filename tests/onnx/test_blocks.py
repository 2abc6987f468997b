import ml_dtypes
import numpy as np
import pytest
from graphs import check, check_error, floats, integers, make_model, run_oracle


def code_bytes(*shape, seed=0):
    return integers(0, 256, *shape, dtype=np.uint8, seed=seed)


def weights(rows, depth, bits, block, zero_points=None, seed=0):
    blocks = -(-depth // block)
    constants = {
        "w": code_bytes(rows, blocks, block * bits // 8, seed=seed),
        "s": floats(rows, blocks, seed=seed) / 2**bits,
    }
    if zero_points == "packed":
        constants["z"] = code_bytes(rows, -(-blocks * bits // 8), seed=seed + 1)
    elif zero_points == "float":
        constants["z"] = floats(rows, blocks, seed=seed + 1) + 2 ** (bits - 1)
    return constants


def product(rows, depth, bits, block, inputs, level=0):
    sizes = f"N = {rows}, K = {depth}, bits = {bits}, block_size = {block}"
    return f"y = com.microsoft.MatMulNBits<{sizes}, accuracy_level = {level}>({inputs})"


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize(("depth", "block"), [(96, 32), (40, 16), (200, 128), (20, 64)])
@pytest.mark.parametrize("zero_points", [None, "packed"])
@pytest.mark.parametrize("batch", [(1,), (2, 7)])
def test_matmul_n_bits(bits, depth, block, zero_points, batch):
    nodes = product(37, depth, bits, block, "x, w, s, z" if zero_points else "x, w, s")
    check(nodes, x=floats(*batch, depth), constants=weights(37, depth, bits, block, zero_points))


def test_float_zero_points_and_a_bias():
    constants = {**weights(20, 64, 4, 32, "float"), "b": floats(20)}
    nodes = product(20, 64, 4, 32, 'x, w, s, z, "", b')
    check(nodes, x=floats(3, 64), constants=constants, shapes=("fixed", "open", "unranked"))


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("zero_points", [None, "packed"])
@pytest.mark.parametrize("rows", [1, 9])
def test_accuracy_level_4_rounds_each_block_of_the_input(bits, zero_points, rows):
    # Whole steps of each block's own scale, which any rounding keeps, and then a little more.
    steps = integers(-126, 127, rows, 3, 32) + 0.25
    steps[..., 0] = 127
    scales = np.array([[2.0**-7], [2.0**-12], [2.0**-5]])
    constants = weights(24, 96, bits, 32, zero_points)
    inputs = "x, w, s, z" if zero_points else "x, w, s"
    rounded = (np.round(steps) * scales).reshape(rows, 96).astype(np.float32)
    want = run_oracle(
        make_model(product(24, 96, bits, 32, inputs), {"x": rounded}, "y", constants),
        {"x": rounded},
    )
    x = (steps * scales).reshape(rows, 96).astype(np.float32)
    check(product(24, 96, bits, 32, inputs, 4), x=x, constants=constants, want=want)


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_group_indexes(is_shuffled):
    groups = np.arange(64, dtype=np.int32) // 16
    if is_shuffled:
        np.random.default_rng(0).shuffle(groups)
    constants = {**weights(6, 64, 4, 16, "packed"), "g": groups}
    codes, zeros = (
        np.stack([constants[name] & 15, constants[name] >> 4], -1).reshape(6, -1) for name in "wz"
    )
    matrix = (codes.astype(np.float32) - zeros[:, groups]) * constants["s"][:, groups]
    x = floats(2, 64)
    check(product(6, 64, 4, 16, "x, w, s, z, g"), x=x, constants=constants, want=[x @ matrix.T])


def test_weights_that_are_inputs():
    check(product(6, 64, 4, 16, "x, w, s, z"), x=floats(2, 64), **weights(6, 64, 4, 16, "packed"))


def test_float16():
    constants = weights(18, 64, 4, 32)
    constants["s"] = constants["s"].astype(np.float16)
    x = floats(2, 64).astype(np.float16)
    check(product(18, 64, 4, 32, "x, w, s"), x=x, constants=constants, tolerance=2e-3)


def test_bad_products():
    constants = weights(6, 64, 4, 32)
    for nodes, depth, message in [
        (product(6, 64, 3, 32, "x, w, s"), 64, "codes of 3 bits"),
        (product(6, 64, 4, 0, "x, w, s"), 64, "its block_size is 0"),
        (product(7, 64, 4, 32, "x, w, s"), 64, r"\[7,32\]"),
        (product(6, 64, 4, 32, "x, w, s"), 60, "rows of 64 weights do not fit"),
    ]:
        check_error(nodes, message, x=floats(2, depth), constants=constants)


def gathering(inputs, bits=4, block=16, axes=(0, 1)):
    where = f"gather_axis = {axes[0]}, quantize_axis = {axes[1]}"
    attributes = f"bits = {bits}, block_size = {block}, {where}"
    return f"y = com.microsoft.GatherBlockQuantized<{attributes}>({inputs})"


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("outer", [(21,), (5, 3)])
@pytest.mark.parametrize("zero_points", ["", ", z"])
def test_gather_from_bytes(bits, outer, zero_points):
    constants = {"w": code_bytes(*outer, 40 * bits // 8), "s": floats(*outer, 3)}
    if zero_points:
        constants["z"] = code_bytes(*outer, -(-3 * bits // 8), seed=1)
    nodes = gathering("w, i, s" + zero_points, bits, axes=(0, -1))
    check(nodes, i=integers(-outer[0], outer[0], 2, 4), constants=constants)


@pytest.mark.parametrize(("dtype", "lowest"), [(ml_dtypes.int4, -8), (ml_dtypes.uint4, 0)])
@pytest.mark.parametrize(
    ("shape", "axes"), [((30, 48), (0, 1)), ((30, 33), (0, 1)), ((32, 20), (1, 0))]
)
@pytest.mark.parametrize("zero_points", ["", ", z"])
def test_gather_from_four_bits(dtype, lowest, shape, axes, zero_points):
    blocks = [-(-extent // 16) if axis == axes[1] else extent for axis, extent in enumerate(shape)]
    constants = {"w": integers(lowest, lowest + 16, *shape).astype(dtype), "s": floats(*blocks)}
    if zero_points:
        constants["z"] = integers(lowest, lowest + 16, *blocks).astype(dtype)
    nodes = gathering("w, i, s" + zero_points, axes=axes)
    check(nodes, i=integers(0, 20, 5, dtype=np.int32), constants=constants)


def test_gather_out_of_range():
    constants = {"w": code_bytes(5, 16), "s": floats(5, 2)}
    check_error(gathering("w, i, s"), "index 5 is out of range", i=[5], constants=constants)
