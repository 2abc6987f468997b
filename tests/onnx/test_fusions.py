"""What exporters write around layers, and what the passes make of it."""

import numpy as np
import pytest
from graphs import assert_same, check, floats, make_model, run_oracle

from neurun.onnxruntime import InferenceSession

NUMBERS = {"three": 3, "six": 6, "zero": 0, "one": 1, "half": 0.5, "root": 2**0.5}
TERMS = {name: np.float32(value) for name, value in NUMBERS.items()}
TERMS |= {"v": abs(floats(6)) + 0.5, "m": floats(6, seed=1), "c": floats(6, 1, 1)}


@pytest.mark.parametrize(
    ("layer", "weights"),
    [
        ("Conv(x, w, m)", (6, 6, 3, 3)),
        ("Conv<group = 6>(x, w)", (6, 1, 3, 3)),
        ("ConvTranspose<strides = [2, 2]>(x, w)", (6, 6, 3, 3)),
    ],
)
@pytest.mark.parametrize(
    "after",
    [
        "y = BatchNormalization(a, m, v, m, v)",
        "b = Sub(a, c)  d = Div(b, c)  y = Sub(c, d)",
        "b = Mul(a, zero)  y = Add(b, a)",
        "b = Relu(a)  y = Mul(b, c)",
        "b = Add(a, three)  d = Clip(b, zero, six)  e = Mul(a, d)  y = Div(e, six)",
        "b = HardSigmoid<alpha = 0.16666667>(a)  y = Mul(a, b)",
        "b = HardSigmoid(a)  y = Mul(a, b)",
        "b = Div(a, root)  d = Erf(b)  e = Add(d, one)  f = Mul(a, e)  y = Mul(f, half)",
    ],
)
def test_arithmetic_after_a_layer(layer, weights, after):
    constants = TERMS | {"w": floats(*weights) / 3}
    check(f"a = {layer}  {after}", constants=constants, tolerance=1e-4, x=floats(2, 6, 5, 4))


@pytest.mark.parametrize("shape", [(), (6,), (3, 1), (1, 1, 1, 6)])
def test_a_constant_of_any_shape_after_a_product(shape):
    constants = {"w": floats(20, 6), "c": floats(*shape)}
    check("a = MatMul(x, w)  b = Mul(a, c)  y = Add(c, b)", constants=constants, x=floats(3, 20))


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_attention_as_pytorch_writes_it_with_a_query_that_sees_nothing(backend, monkeypatch):
    monkeypatch.setenv("NEURUN_BACKENDS", backend)
    nodes = """
        queries = Transpose<perm = [0, 2, 1, 3]>(q)
        keys = Transpose<perm = [0, 2, 3, 1]>(k)
        a = Mul(queries, half)
        b = Mul(keys, half)
        scores = MatMul(a, b)
        masked = Add(scores, mask)
        weights = Softmax(masked)
        is_nan = IsNaN(weights)
        safe = Where(is_nan, zero, weights)
        y = MatMul(safe, values)"""
    mask = floats(5, 20)
    mask[2] = mask[3, 1:] = -np.inf
    operands = {"q": floats(2, 5, 3, 8), "k": floats(2, 20, 3, 8), "values": floats(2, 3, 20, 8)}
    check(nodes, constants=TERMS, mask=mask, **operands)


DECODER_LAYER = """
    queries = Transpose<perm = [0, 2, 1, 3]>(q)
    low = Slice(queries, start, middle, last)
    high = Slice(queries, middle, end, last)
    negated = Neg(high)
    turned = Concat<axis = -1>(negated, low)
    a = Mul(queries, cos)
    b = Mul(turned, sin)
    rotated = Add(a, b)
    once = Unsqueeze(cache, two)
    copies = Expand(once, sharers)
    repeated = Reshape(copies, by_head)
    keys = Transpose<perm = [0, 1, 3, 2]>(repeated)
    scores = MatMul(rotated, keys)
    scaled = Div(scores, three)
    causal = Where(allowed, scaled, lowest)
    masked = Add(causal, padding)
    weights = Softmax(masked)
    y = MatMul(weights, repeated)"""


def test_a_decoder_layer_as_optimum_writes_it():
    lists = {"start": [0], "middle": [4], "end": [8], "last": [3], "two": [2]}
    constants = TERMS | lists | {"sharers": [1, 1, 3, 1, 1], "by_head": [1, 6, -1, 8]}
    constants["lowest"] = np.finfo(np.float32).min

    def inputs(tokens, keys):
        return {
            "q": floats(1, tokens, 6, 8),
            "cos": floats(1, 1, tokens, 8),
            "sin": floats(1, 1, tokens, 8, seed=1),
            "cache": floats(1, 2, keys, 8),
            "allowed": np.tri(tokens, keys, keys - tokens, bool),
            "padding": np.where(np.arange(keys) < 1, -1e30, 0).astype(np.float32),
        }

    model = make_model(DECODER_LAYER, inputs(5, 9), constants=constants, shapes="open")
    session = InferenceSession(model)
    # Extents that happen to be equal at first must not be mistaken for each other.
    for tokens, keys in [(6, 8), (5, 9), (2, 6), (1, 70), (8, 30)]:
        given = inputs(tokens, keys)
        assert_same(session.run(None, given), run_oracle(model, given))


def test_a_slice_that_keeps_everything_only_at_first():
    nodes = "a = Neg(x)  b = Slice(a, start, end)  y = Abs(b)"
    model = make_model(nodes, {"x": floats(3)}, constants={"start": [0], "end": [4]}, shapes="open")
    session = InferenceSession(model)
    for length in (3, 9, 4, 5, 2):
        assert_same(session.run(None, {"x": floats(length)}), [abs(floats(length)[:4])])
