import pytest
from graphs import check, floats


@pytest.mark.parametrize(("groups", "outputs"), [(1, 5), (2, 3), (6, 1), (6, 2)])
@pytest.mark.parametrize(
    "attributes",
    [
        "strides = [2], pads = [1, 1], output_padding = [1]",
        "strides = [3]",
        "strides = [7], pads = [0, 2]",
        "dilations = [3], pads = [2, 1]",
        "strides = [2], dilations = [2], pads = [9, 0]",
    ],
)
def test_transposed_convolution_of_a_line(groups, outputs, attributes):
    node = f"y = ConvTranspose<group = {groups}, {attributes}>(x, w, b)"
    operands = {"w": floats(6, outputs, 4), "b": floats(groups * outputs)}
    check(node, x=floats(2, 6, 9), constants=operands)
    check(node, x=floats(2, 6, 9), **operands)


@pytest.mark.parametrize("groups", [2, 4])
def test_transposed_convolution_of_an_image_in_groups(groups):
    node = f"y = ConvTranspose<group = {groups}, strides = [2, 3], pads = [1, 0, 1, 2]>(x, w)"
    check(node, x=floats(1, 4, 5, 6), constants={"w": floats(4, 2, 4, 5)})
