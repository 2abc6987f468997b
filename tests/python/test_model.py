"""neurun.load, the short API."""

import runpy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import small_models
from builder import options
from numpy.testing import assert_array_equal

import neurun

ROWS = np.arange(6, dtype="float32").reshape(3, 2)


def test_inputs_go_in_order_or_by_name(write):
    model = neurun.load(write("m", small_models.adder()), threads=2)
    assert model.inputs[0] == neurun.TensorSpec("t0", np.dtype("float32"), (None, 2))
    assert_array_equal(model(ROWS, ROWS), 2 * ROWS, strict=True)
    assert model([[1, 2]], t1=[[0.5, 0.5]]).tolist() == [[1.5, 2.5]]
    assert_array_equal(model.run({"t1": ROWS[::2], "t0": ROWS[:2]})["t2"], ROWS[::2] + ROWS[:2])


def test_one_example_may_lack_its_batch_axis():
    assert neurun.load(small_models.adder())(ROWS[1], [1, 1]).tolist() == [[3, 4]]
    assert neurun.load(small_models.identity("float32", [1, 3, 2]))(ROWS).shape == (1, 3, 2)
    assert neurun.load(small_models.identity("string", [1]))("text").tolist() == [b"text"]
    with pytest.raises(ValueError, match=r"not float32\[2\]"):
        neurun.load(small_models.identity("float32", [3, 2]))(ROWS[0])


def test_run_takes_its_arguments_in_order_too():
    assert neurun.load(small_models.memory()).run({"a": [3], "b": [1]}, "apply", 60)["product"] == 2


def test_the_example_serves_several_clients_at_once(digits):
    app = runpy.run_path(str(digits.parent / "serve.py"))["create_app"](digits / "model.tflite")

    def post(body):
        answer = app.test_client().post("/classify", data=body)
        return answer.status_code, answer.json.get("class")

    with ThreadPoolExecutor(4) as clients:
        answers = [*clients.map(post, [(digits / "seven.png").read_bytes(), b"text"] * 8)]
    assert answers == [(200, 7), (400, None)] * 8


def test_names_are_the_signatures():
    model = neurun.load(small_models.network("main"))
    assert (model.inputs[0].name, model.outputs[0].name, *model.signatures) == ("x", "y", "main")


def test_results_outlive_later_calls_and_inputs_stay_as_they_are():
    model, x = neurun.load(small_models.identity("float32", [3, 2])), ROWS.copy()
    first = model(x)
    assert not np.shares_memory(first, x)
    first += 1
    model(-x)
    assert_array_equal((x, first), (ROWS, ROWS + 1))


@pytest.mark.parametrize("value", [np.array([True, False]), np.array([b"a", b"bc"], object)])
def test_other_types(value):
    name = "string" if value.dtype == object else "bool"
    assert neurun.load(small_models.identity(name, [2]))(value).tolist() == value.tolist()


def test_a_shape_that_depends_on_data():
    g = small_models.graph()
    g.op("WHERE", [g.input("bool", [3])], g.tensor("int64", [1, 1]), options("Where"))
    model = neurun.load(g.model.to_bytes())
    for flags in ([0, 1, 0], [1, 1, 1], [0, 0, 0], [1, 0, 1]):
        assert_array_equal(model(np.array(flags, bool)), np.argwhere(flags))


@pytest.mark.parametrize(
    ("arrays", "named", "error", "complaint"),
    [
        ([ROWS], {}, TypeError, "t1"),
        ([ROWS] * 3, {}, TypeError, "takes 2 inputs"),
        ([ROWS], {"other": ROWS}, TypeError, "other"),
        ([ROWS, ROWS.astype("uint8")], {}, ValueError, "float32 elements, not uint8"),
        ([ROWS, ROWS.T], {}, ValueError, r"not float32\[2,3\]"),
        ([ROWS, ROWS[:2]], {}, RuntimeError, r"\[2,2\]"),
    ],
)
def test_works_after_a_bad_call(arrays, named, error, complaint):
    model = neurun.load(small_models.adder())
    with pytest.raises(error, match=complaint):
        model(*arrays, **named)
    assert_array_equal(model(ROWS, ROWS), 2 * ROWS)


@pytest.mark.parametrize("name", small_models.BAD_FILES)
def test_bad_models(name):
    content, complaint = small_models.BAD_FILES[name]
    with pytest.raises(ValueError, match=complaint):
        neurun.load(content)


def test_a_clone_has_state_of_its_own():
    def stored(model):
        return model.run({"a": [1], "b": [0]}, signature="apply")["product"].item()

    model = neurun.load(small_models.memory())
    model.run({"value": [3]}, signature="store")
    assert (stored(model), stored(model.clone())) == (3, 1)
    model.reset()
    assert stored(model) == 1


def test_a_timeout():
    model = neurun.load(small_models.loop_while_input())
    with pytest.raises(TimeoutError):
        model.run({"t0": [True]}, timeout=0.01)
    assert model([False]).tolist() == [False]


def test_a_reset_reaches_every_signatures_variable_tensors():
    model = neurun.load(small_models.running_sums())
    for _ in range(2):
        sums = [model.run({"x": [[1]]}, signature="second")["y"].item() for _ in range(2)]
        assert sums == [1, 2]
        model.reset()


def test_new_strings_do_not_pile_up():
    g = small_models.graph()
    settings = options("SkipGram", ngramSize=2, includeAllNgrams=True)
    g.op("SKIP_GRAM", [g.input("string", [1])], "string", settings)
    model = neurun.load(g.model.to_bytes(), memory_limit="64K")
    for count in range(300):
        word = b"%01000d" % count
        assert model([word + b" b"]).tolist() == [word + b" b", word, b"b"]
    with pytest.raises(RuntimeError, match="memory"):
        model([b"x" * 30_000 + b" b"])


@pytest.mark.parametrize("threads", [1, 2])
def test_many_threads_with_changing_shapes(threads):
    rng = np.random.default_rng(0)
    inputs = [rng.standard_normal((count, 8, 8, 16), "float32") for count in range(1, 12)]
    expected = list(map(neurun.load(small_models.network(), threads=1), inputs))
    model = neurun.load(small_models.network(), threads=threads)
    order = rng.integers(len(inputs), size=400)
    with ThreadPoolExecutor(8) as pool:
        for index, result in zip(order, pool.map(model, [inputs[i] for i in order]), strict=True):
            assert_array_equal(result, expected[index])
