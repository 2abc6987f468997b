"""com.microsoft.GroupQueryAttention and the rotary embeddings, against ONNX Runtime."""

import numpy as np
import pytest
from graphs import assert_same, check, check_error, floats, make_model, run, run_oracle

HEADS, SHARED, DEPTH = 6, 2, 16
INPUTS = "q k v a b last total cos sin places bias sinks k_scale v_scale q_norm k_norm counts"


def tables(pairs=DEPTH // 2):
    angles = floats(300, pairs)
    return {"cos": np.cos(angles), "sin": np.sin(angles)}


def case(tokens, lengths, capacity, total=None, attributes="", packed=False, **more):
    """The node and its inputs, for a cache that holds `lengths` tokens with the new ones."""
    batch = len(lengths)
    inputs = {
        "q": floats(batch, tokens, (HEADS + 2 * SHARED * packed) * DEPTH),
        "last": np.array(lengths, np.int32) - 1,
        "total": np.array(total or max(lengths), np.int32),
    }
    for seed, name in enumerate("" if packed else "kv"):
        inputs[name] = floats(batch, tokens, SHARED * DEPTH, seed=seed)
    for seed, name in enumerate("" if capacity is None else "ab"):
        inputs[name] = floats(batch, SHARED, capacity, DEPTH, seed=seed)
        for row, length in enumerate(lengths):
            inputs[name][row, :, max(length - tokens, 0) :] = 0
    inputs |= more
    names = [name if name in inputs else '""' for name in INPUTS.split()]
    while names[-1] == '""':
        names.pop()
    heads = f"num_heads = {HEADS}, kv_num_heads = {SHARED}"
    settings = f"{heads}, {attributes}" if attributes else heads
    return f"y, c, d = com.microsoft.GroupQueryAttention<{settings}>({', '.join(names)})", inputs


def check_case(*arguments, **options):
    nodes, inputs = case(*arguments, **options)
    constants = {name: inputs.pop(name) for name in ("cos", "sin") if name in inputs}
    check(nodes, outputs="y c d", constants=constants, **inputs)


STEPS = [
    pytest.param((5, [5, 5], None), id="no past"),
    pytest.param((5, [5], 0), id="empty past"),
    pytest.param((1, [8], 7), id="growing"),
    pytest.param((1, [150, 3, 77], 200), id="fixed"),
    pytest.param((1, [1], 200, 200), id="first token"),
    pytest.param((40, [130], 200, 200), id="later chunk"),
]


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("packed", [False, True])
def test_steps(step, packed):
    check_case(*step, packed=packed, attributes="do_rotary = 1", **tables())


@pytest.mark.parametrize("step", [(1, [90, 4], 100), (23, [70], 100)])
@pytest.mark.parametrize(
    "attributes",
    ["scale = 0.5", "softcap = 1.5", "local_window_size = 7", "smooth_softmax = 1", "causal = 0"],
)
def test_attributes(step, attributes):
    check_case(*step, attributes=attributes)


@pytest.mark.parametrize("interleaved", [0, 1])
def test_rotary_positions(interleaved):
    attributes = f"do_rotary = 1, rotary_interleaved = {interleaved}"
    places = np.array([[9, 3, 200]])
    check_case(3, [10], 20, attributes=attributes, places=places, **tables())
    check_case(3, [3], 20, attributes=attributes, places=places, **tables())


@pytest.mark.parametrize("tokens", [1, 20])
def test_bias_and_sinks(tokens):
    check_case(tokens, [30], 50, bias=floats(1, HEADS, tokens, 30), attributes="softcap = 2.0")
    check_case(tokens, [30], 50, sinks=floats(HEADS))


def test_padded_tokens():
    """Only the rows before the padding are specified."""
    counts = np.array([2, 4], np.int32)
    for step, more in [((4, [2, 4], 9, 4), {}), ((4, [5, 4], 9, 9), {"counts": counts})]:
        nodes, inputs = case(*step, attributes="do_rotary = 1", **tables(), **more)
        model = make_model(nodes, inputs)
        got, want = run(model, inputs)[0], run_oracle(model, inputs)[0]
        assert_same([got[0, :2], got[1]], [want[0, :2], want[1]])


def test_norms_of_heads():
    scales = {"q_norm": floats(DEPTH), "k_norm": floats(DEPTH, seed=1)}
    nodes, inputs = case(3, [7], 9, **scales)
    plain, normed = case(3, [7], 9)
    for name in "qk":
        heads = normed[name].reshape(1, 3, -1, DEPTH)
        heads = heads / np.sqrt((heads**2).mean(-1, keepdims=True) + 1e-6) * scales[f"{name}_norm"]
        normed[name] = heads.reshape(1, 3, -1)
    check(nodes, want=run_oracle(make_model(plain, normed), normed), **inputs)


@pytest.mark.parametrize("tokens", [1, 20])
def test_the_rest_of_the_cache_has_no_effect(tokens):
    nodes, inputs = case(tokens, [30], 50)
    want = run_oracle(make_model(nodes, inputs), inputs)
    inputs["a"][:, :, 30:] = inputs["b"][:, :, 30:] = np.nan
    check(nodes, want=want, **inputs)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ((1, [11], 10, 10), "1 new tokens after 10 earlier ones do not fit a cache of 10"),
        ((1, [9], 5, 10), "8 tokens are said to be in the past, but it holds 5"),
        ((1, [-3], 10, 10), "-3 keys are said to be in use, but there are 10"),
        ((12, [12], 10, 10), "12 new tokens do not fit a cache of 10"),
    ],
)
def test_lengths_out_of_range(step, message):
    nodes, inputs = case(*step)
    check_error(nodes, message, **inputs)


def test_a_quantized_cache_is_refused():
    nodes, inputs = case(1, [2], 4, attributes='k_quant_type = "PER_TENSOR"')
    check_error(nodes, "quantized cache", **inputs)


def test_a_windowed_cache_serves_until_it_is_full():
    attributes = "local_window_size = 7, sliding_window_cache = 1"
    check_case(1, [30], 30, attributes=attributes)
    check_case(9, [30], 30, attributes=attributes)
    nodes, inputs = case(1, [31], 30, attributes=attributes)
    check_error(nodes, "1 new tokens after 30 earlier ones do not fit a cache of 30", **inputs)


@pytest.mark.parametrize("shape", [(2, 3, 2 * DEPTH), (2, 2, 3, DEPTH)])
@pytest.mark.parametrize("places", [[4], [[5, 0, 7], [299, 1, 2]]])
@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize("width", [6, DEPTH])
def test_rotary_embedding(shape, places, interleaved, width):
    attributes = f"interleaved = {interleaved}, num_heads = 2, rotary_embedding_dim = {width}"
    nodes = f"y = com.microsoft.RotaryEmbedding<{attributes}>(x, p, cos, sin)"
    check(nodes, x=floats(*shape), p=np.array(places), constants=tables(width // 2))
