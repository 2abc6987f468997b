import numpy as np
import pytest
from graphs import check, check_error, floats, integers

COORDINATES = [
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
]


def scales(*factors):
    return {"s": np.array(factors, np.float32)}


@pytest.mark.parametrize("coordinates", COORDINATES)
@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_a_scale_need_not_be_the_ratio_of_the_extents(mode, coordinates):
    resize = f'y = Resize<mode = "{mode}", coordinate_transformation_mode = "{coordinates}">'
    x = floats(2, 5, 7, 9)
    check(resize + '(x, "", s)', x=x, constants=scales(1, 1, 1.7, 0.7), tolerance=1e-4)
    check(resize + '(x, "", "", n)', x=x, constants={"n": [2, 5, 3, 14]}, tolerance=1e-4)


@pytest.mark.parametrize("rule", ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])
@pytest.mark.parametrize("coordinates", ["asymmetric", "half_pixel"])
@pytest.mark.parametrize("dtype", [np.float32, np.uint8, np.int32])
def test_nearest_rules(rule, coordinates, dtype):
    resize = f'Resize<nearest_mode = "{rule}", coordinate_transformation_mode = "{coordinates}">'
    x = integers(0, 200, 1, 3, 5, 8).astype(dtype)
    check(f'y = {resize}(x, "", s)', x=x, constants=scales(1, 1, 2, 0.5))


@pytest.mark.parametrize(
    "factors", [(1, 1, 2.5), (1, 2, 3, 1), (1, 1, 2, 0.5, 1.5), (2, 1.5), (1, 1, 1 / 3)]
)
@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_any_rank_and_axes(factors, mode):
    x = floats(*[2, 3, 6, 4, 5][: len(factors)])
    nodes = f'y = Resize<mode = "{mode}">(x, "", s)'
    check(nodes, x=x, constants=scales(*factors), shapes=("fixed", "open", "unranked"))
    check(nodes, x=x, **scales(*factors))


@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_antialias(mode):
    nodes = f'y = Resize<mode = "{mode}", antialias = 1>(x, "", "", n)'
    for size in [4, 5], [20, 30]:
        check(nodes, x=floats(1, 3, 13, 17), constants={"n": [1, 3, *size]}, tolerance=1e-4)


def test_sizes_from_another_tensor_between_convolutions():
    check(
        """c = Conv(x, w) a = Shape<end = 2>(c) b = Shape<start = 2>(z) n = Concat<axis = 0>(a, b)
        r = Resize<mode = "linear">(c, "", "", n) y = Add(r, z)""",
        x=floats(1, 3, 4, 5),
        z=floats(1, 8, 9, 7),
        constants={"w": floats(8, 3, 1, 1)},
    )


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_older_opsets(mode):
    x = floats(1, 2, 5, 6)
    check(f'y = Upsample<mode = "{mode}", scales = [1.0, 1.0, 2.0, 1.5]>(x)', x=x, opset=7)
    check(f'y = Upsample<mode = "{mode}">(x, s)', x=x, constants=scales(1, 1, 2, 3), opset=9)
    check(f'y = Resize<mode = "{mode}">(x, s)', x=x, constants=scales(1, 1, 0.6, 1.5), opset=10)


def test_bad_resizes_are_errors():
    x = floats(1, 1, 2, 2)
    check_error('y = Resize(x, "", s)', "not positive", x=x, **scales(1, 1, -1, 1))
    check_error('y = Resize(x, "", s)', "2 scales or sizes for 4 axes", x=x, **scales(2, 2))
    check_error("y = Resize(x)", "either scales or sizes", x=x)


@pytest.mark.parametrize("mode", ["linear", "nearest", "cubic"])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("corners", [0, 1])
def test_grid_sample(mode, padding, corners):
    attributes = f'mode = "{mode}", padding_mode = "{padding}", align_corners = {corners}'
    # Past a border, ONNX Runtime's cubic stops moving, and PyTorch's and ours repeat pixels.
    grid = np.tanh(floats(2, 5, 9, 2)) if mode == "cubic" else floats(2, 5, 9, 2)
    for channels in 3, 20:
        x = floats(2, channels, 6, 7)
        check(f"y = GridSample<{attributes}>(x, g)", x=x, g=grid, tolerance=1e-4)


def test_affine_grid():
    check("y = AffineGrid(t, n)", t=floats(2, 2, 3), constants={"n": [2, 3, 4, 5]})


def test_deform_conv():
    check(
        """y = DeformConv<group = 2, offset_group = 3, strides = [2, 1], dilations = [1, 2],
                          pads = [1, 0, 1, 2]>(x, w, o, b, m)""",
        x=floats(2, 6, 7, 8),
        o=floats(2, 36, 4, 8),
        m=floats(2, 18, 4, 8),
        constants={"w": floats(4, 3, 3, 2), "b": floats(4)},
        tolerance=1e-4,
    )


def test_col2im():
    nodes = "y = Col2Im<strides = [2, 1], pads = [1, 0, 1, 1], dilations = [1, 2]>(x, n, k)"
    check(nodes, x=floats(2, 18, 15), constants={"n": [5, 6], "k": [3, 2]})


@pytest.mark.parametrize("order", [0, 1])
def test_the_indexes_of_maxima(order):
    window = (
        f"kernel_shape = [3, 2], strides = [2, 2], pads = [1, 0, 1, 1], storage_order = {order}"
    )
    check(f"y, i = MaxPool<{window}>(x)", outputs="y i", x=floats(2, 3, 7, 5))


def test_unpooling_overlapping_windows():
    check(
        "m, i = MaxPool<kernel_shape = [3]>(x) y = MaxUnpool<kernel_shape = [3]>(m, i)",
        x=floats(2, 3, 9),
    )


@pytest.mark.parametrize("coordinates", ["half_pixel", "output_half_pixel"])
@pytest.mark.parametrize(("mode", "samples"), [("avg", 0), ("avg", 2), ("max", 2)])
def test_roi_align_reaches_outside(coordinates, mode, samples):
    check(
        f"""y = RoiAlign<mode = "{mode}", sampling_ratio = {samples}, output_height = 3,
        output_width = 2, spatial_scale = 0.5, coordinate_transformation_mode = "{coordinates}">
        (x, r, i)""",
        x=floats(2, 3, 8, 9),
        r=np.array([[1, 2, 9, 13], [-9, -5, 7, 30], [4, 4, 4.5, 4.5], [40, 40, 50, 50]], "f"),
        i=[1, 0, 1, 0],
        opset=16,
    )


def test_max_roi_pool():
    regions = np.array([[1, 1, 2, 9, 13], [0, -9, -5, 7, 30], [0, 40, 40, 50, 50]], "f")
    nodes = "y = MaxRoiPool<pooled_shape = [2, 4], spatial_scale = 0.5>(x, r)"
    check(nodes, x=floats(2, 3, 8, 9), r=regions, opset=16)


@pytest.mark.parametrize("limit", [0, 3, np.iinfo(np.int64).max])
@pytest.mark.parametrize("floor", ["", ", f"])
def test_non_max_suppression(limit, floor):
    check(
        f"y = NonMaxSuppression(b, s, n, o{floor})",
        b=floats(2, 50, 4),
        s=floats(2, 3, 50),
        constants={"n": [limit], "o": np.float32(0.2), "f": np.float32(0.5)},
    )
