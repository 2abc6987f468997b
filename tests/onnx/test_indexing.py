import numpy as np
import pytest
from graphs import check, check_error, compiled_graph, floats, integers, make_model

ANY_SHAPES = ("fixed", "open", "unranked")
# Leaves `t` stored with its axes in another order.
TURNED = "t = Transpose<perm = [2, 0, 1]>(x) "


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("start", ["t = Identity(x) ", TURNED])
def test_gather_elements(axis, start):
    nodes = start + f"y = GatherElements<axis = {axis}>(t, i)"
    check(nodes, x=floats(4, 5, 6), i=integers(-4, 4, 3, 2, 4), shapes=ANY_SHAPES)


@pytest.mark.parametrize(("batch", "width"), [(0, 1), (0, 3), (1, 1), (1, 2), (2, 1)])
def test_gather_nd(batch, width):
    nodes = f"y = GatherND<batch_dims = {batch}>(x, i)"
    check(nodes, x=floats(3, 4, 5), i=integers(-3, 3, 3, 4, 2, width), shapes=ANY_SHAPES)


@pytest.mark.parametrize("reduction", ["none", "add", "mul", "max", "min"])
@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_scatters(reduction, dtype):
    x, u = ((floats(*shape) * 4).astype(dtype) for shape in [(4, 5, 6), (7, 6)])
    check(f'y = ScatterND<reduction = "{reduction}">(x, i, u)', x=x, i=integers(-2, 2, 7, 2), u=u)
    nodes = TURNED + f'y = ScatterElements<axis = 1, reduction = "{reduction}">(t, i, u)'
    check(nodes, x=x, i=integers(-4, 4, 2, 7, 3), u=u.reshape(2, 7, 3))


def test_a_scattered_mean_of_integers_rounds_down_and_cannot_overflow():
    top = np.iinfo(np.int64).max
    check(
        'y = ScatterElements<reduction = "mean">(x, i, u)',
        x=[-1, top, 5],
        i=[0, 1, 1],
        u=[-2, top, top - 1],
        want=[[-2, top - 1, 5]],
    )


def test_an_index_out_of_range_is_an_error():
    x = floats(3)
    check_error("y = GatherElements(x, i)", "index 3 is out of range", x=x, i=[3])
    check_error("y = GatherND(x, i)", "index -4 is out of range", x=x, i=[[-4]])
    check_error("y = ScatterND(x, i, u)", "index 3 is out of range", x=x, i=[[3]], u=x[:1])
    check_error("y = ScatterElements(x, i, u)", "index -4 is out of range", x=x, i=[-4], u=x[:1])


@pytest.mark.parametrize("threshold", [-9, 0.5, 9])
def test_masked_reads_and_writes(threshold):
    nodes = """m = Greater(x, limit) n = NonZero(m) i = Transpose<perm = [1, 0]>(n)
               g = GatherND(x, i) u = Neg(g) y = ScatterND(x, i, u)"""
    check(nodes, outputs="y n g", x=floats(2, 3, 9), constants={"limit": np.float32(threshold)})


@pytest.mark.parametrize("axis", ["", "<axis = 0>", "<axis = -1>"])
def test_compress(axis):
    check(TURNED + f"y = Compress{axis}(t, keep)", x=floats(3, 4, 5), keep=[True, False, True])


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_one_hot(axis):
    constants = {"depth": 4, "values": np.float32([-1, 3])}
    check(f"y = OneHot<axis = {axis}>(i, depth, values)", i=integers(-6, 6, 3, 5), **constants)
    check(f"y = OneHot<axis = {axis}>(i, depth, values)", i=[[0, -1, 9]], constants=constants)


def test_reverse_sequence():
    nodes = TURNED + "y = ReverseSequence<batch_axis = 0, time_axis = 1>(t, lengths)"
    check(nodes, x=floats(5, 2, 3), lengths=[5, 1, 3])


@pytest.mark.parametrize("upper", [0, 1])
@pytest.mark.parametrize("k", [-(2**63), -1, 0, 2, 2**63 - 1])
def test_trilu(upper, k):
    x = floats(2, 4, 5)
    want = [(np.triu if upper else np.tril)(x, max(-9, min(k, 9)))]
    check(f"y = Trilu<upper = {upper}>(x, k)", x=x, k=k, want=want, shapes=ANY_SHAPES)


def test_eye_like():
    check("y = EyeLike<k = -1, dtype = 6>(x)", x=floats(4, 3))


def test_tensor_scatter_does_not_write_past_the_cache():
    inputs = {"cache": np.zeros((2, 3, 1), np.float32), "new": np.ones((2, 2, 1), np.float32)}
    check(
        'y = TensorScatter<mode = "circular">(cache, new, at)',
        want=[[[[1], [1], [0]], [[1], [0], [1]]]],
        at=[0, 2],
        **inputs,
    )
    check_error("y = TensorScatter(cache, new, at)", "out of range", at=[0, 2], **inputs)


@pytest.mark.parametrize("dtype", [bool, np.float32, np.int32, np.int64, np.uint8])
@pytest.mark.parametrize("shape", [(70,), (3, 1, 4, 9)])
def test_non_zero(dtype, shape):
    x = integers(-1, 2, *shape).astype(dtype)
    check("y = NonZero(x)", x=x, want=[np.array(x.nonzero())], shapes=ANY_SHAPES)


@pytest.mark.parametrize("dtype", [np.float32, np.int32, np.int64])
def test_ranges_and_fills_that_are_too_long_to_fold(dtype):
    check("y = Range(a, b, c)", a=dtype(70_000), b=dtype(-5), c=dtype(-3))
    check("y = ConstantOfShape<value = int64[1] {-3}>(shape)", shape=[300, 301])


def assignment(rows, columns):
    """x[rows, columns] = u, as PyTorch writes it. `all0` and `all1` count along x's axes."""
    spread = """mask{0} = Equal(grid, minus) shape{0} = Where(mask{0}, ones, grid)
                wide{0} = Expand({0}, shape{0}) part{0} = Unsqueeze(wide{0}, last)"""
    return f"""s = Shape(x) n0 = Gather(s, zero) n1 = Gather(s, one)
        all0 = Range(zero, n0, one) all1 = Range(zero, n1, one)
        back0 = Slice(all0, last, far, first, last)
        r = Reshape({rows}, column) c = Identity({columns}) both = Add(r, c) grid = Shape(both)
        {spread.format("r")} {spread.format("c")} i = Concat<axis = -1>(partr, partc)
        v = Expand(u, grid) y = ScatterND(x, i, v)"""


@pytest.mark.parametrize(
    ("rows", "columns", "is_simple"),
    [
        ("all0", "some", True),
        ("some", "all1", True),
        ("all0", "all1", True),
        ("back0", "all1", True),
        ("back0", "some", False),
        ("all1", "all0", False),
    ],
)
def test_assignments_to_slices(rows, columns, is_simple):
    lists = {"minus": [-1, -1], "ones": [1, 1], "last": [-1], "first": [0], "far": [-99]}
    constants = lists | {"zero": 0, "one": 1, "column": [-1, 1], "some": [3, -4]}
    inputs = {"x": floats(4, 4), "u": floats(2 if columns == "some" else 4)}
    nodes = assignment(rows, columns)
    check(nodes, constants=constants, **inputs)
    model = make_model(nodes, inputs, constants=constants, shapes="open")
    assert ("UpdateElements" in compiled_graph(model, inputs)) == is_simple


def test_a_range_that_leads_away_from_its_limit_is_empty():
    check("y = Range(a, b, c)", a=5, b=0, c=1)
    check("y = Range(a, b, c)", a=0.0, b=2.0, c=-1.0)
