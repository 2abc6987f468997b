import numpy as np
import pytest
from graphs import check, floats, integers


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("largest", [0, 1])
@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_top_k_puts_the_earlier_of_equals_first(axis, largest, dtype):
    x = integers(-3, 3, 5, 6, 70).astype(dtype)
    nodes = f"y, i = TopK<axis = {axis}, largest = {largest}>(x, k)"
    check(nodes, outputs="y i", x=x, constants={"k": [4]})
    check(nodes, outputs="y i", x=x, k=[5])


def test_top_k_of_old_opsets():
    check("y, i = TopK<k = 2, axis = 0>(x)", outputs="y i", x=floats(4, 3), opset=9)


@pytest.mark.parametrize("axis", ["", ", axis = 0", ", axis = -1"])
@pytest.mark.parametrize("is_sorted", [0, 1])
def test_unique(axis, is_sorted):
    nodes = f"y, first, inverse, counts = Unique<sorted = {is_sorted}{axis}>(x)"
    x = np.tile(integers(-1, 2, 5, 1, 3), (2, 1, 2)).astype(np.float32)
    check(nodes, outputs="y first inverse counts", x=x)


@pytest.mark.parametrize("flags", ["", "<exclusive = 1>", "<reverse = 1, exclusive = 1>"])
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_cum_sum(flags, axis):
    nodes = f"t = Transpose<perm = [2, 0, 1]>(x) y = CumSum{flags}(t, axis)"
    check(nodes, x=floats(3, 4, 5), constants={"axis": axis})
    check(nodes, x=integers(-9, 9, 3, 4, 5), axis=axis)


def test_running_products_and_exponentials():
    check("y = CumProd<exclusive = 1>(x, axis)", x=[2, 3, 4], axis=0, want=[[1, 2, 6]])
    x = np.float32([-np.inf, 1000, 1000, np.inf, np.nan])
    check("y = LogCumSumExp(x)", x=x, want=[[-np.inf, 1000, 1000 + np.log(2), np.inf, np.nan]])


def test_det():
    check("y = Det(x)", x=floats(2, 3, 5, 5), shapes=("fixed", "open", "unranked"), tolerance=1e-4)
