from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from graphs import make_model, run

from neurun.onnxruntime import InferenceSession

COUNT = 20_000
ZEROS = {"x": np.zeros((4, COUNT // 4), np.float32)}


def draw(node, inputs=ZEROS):
    return run(make_model(f"y = {node}", inputs), inputs)[0]


@pytest.mark.parametrize("operator", ["RandomNormalLike<{}>(x)", "RandomNormal<{}, {}>()"])
def test_normal(operator):
    y = draw(operator.format("mean = 3.0, scale = 2.0, seed = 1.0", "shape = [4, 5000]"))
    assert (y.dtype, y.shape) == (np.float32, (4, 5000))
    assert (y.mean(), y.std()) == pytest.approx((3, 2), abs=0.05)
    assert np.mean(abs(y - 3) < 2) == pytest.approx(0.6827, abs=0.01)


@pytest.mark.parametrize("operator", ["RandomUniformLike<{}>(x)", "RandomUniform<{}, {}>()"])
def test_uniform(operator):
    y = draw(operator.format("low = -1.0, high = 3.0, dtype = 11, seed = 1.0", "shape = [20000]"))
    assert y.dtype == np.float64
    assert np.histogram(y, 4, (-1, 3))[0] / COUNT == pytest.approx([0.25] * 4, abs=0.01)


def test_bernoulli():
    chances = np.float32([0, 0.25, 1])[:, None].repeat(COUNT, 1)
    y = draw("Bernoulli<seed = 1.0, dtype = 9>(x)", {"x": chances})
    assert y.dtype == bool
    assert y.mean(1) == pytest.approx([0, 0.25, 1], abs=0.01)


def test_multinomial():
    logits = np.log(np.float32([[1, 3, 4]]))
    y = draw(f"Multinomial<seed = 1.0, sample_size = {COUNT}>(x)", {"x": logits})
    assert y.dtype == np.int32
    assert np.bincount(y[0]) / COUNT == pytest.approx([1 / 8, 3 / 8, 1 / 2], abs=0.01)


@pytest.mark.parametrize(("seed", "repeats"), [(", seed = 5.0", True), ("", False)])
def test_each_run_is_new_and_only_a_seed_repeats_them(seed, repeats):
    model = make_model(f"y = RandomNormal<shape = [8]{seed}>()", {})
    first, second = (
        [session.run(None, {})[0].tobytes() for _ in range(3)]
        for session in (InferenceSession(model), InferenceSession(model))
    )
    assert len(set(first)) == 3
    assert (first == second) == repeats


def test_equal_nodes_and_turns_of_a_loop_draw_their_own():
    nodes = """a = RandomUniform<shape = [4]>() b = RandomUniform<shape = [4]>()
               c = Loop<body = turn (int64 i, bool go) => (bool on, float[4] r) {
                 on = Identity(go) r = RandomUniform<shape = [4], seed = 1.0>() }>(n, "")"""
    a, b, c = run(make_model(nodes, {}, "a b c", {"n": 3}), {})
    assert len({row.tobytes() for row in [a, b, *c]}) == 5


def test_threads_that_share_a_session_never_get_the_same_numbers():
    session = InferenceSession(make_model("y = RandomNormalLike<seed = 1.0>(x)", ZEROS))
    with ThreadPoolExecutor(4) as pool:
        draws = list(pool.map(lambda _: session.run(None, ZEROS)[0].tobytes(), range(32)))
    assert len(set(draws)) == 32
