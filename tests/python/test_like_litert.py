"""Each test here runs on LiteRT too, which shows that it asks for LiteRT's behaviour."""

import abc
import inspect

import ai_edge_litert.interpreter as litert
import numpy as np
import pytest
import small_models
from builder import options
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

import neurun


@pytest.fixture(params=[neurun.interpreter, litert], ids=["neurun", "litert"])
def runtime(request):
    return request.param


def ready(runtime, content, **arguments):
    interpreter = runtime.Interpreter(model_content=content, **arguments)
    interpreter.allocate_tensors()
    return interpreter


def infer(interpreter, *arrays):
    for detail, array in zip(interpreter.get_input_details(), arrays, strict=True):
        interpreter.set_tensor(detail["index"], array)
    interpreter.invoke()
    return interpreter.get_tensor(interpreter.get_output_details()[0]["index"])


def details(runtime, path):
    interpreter = runtime.Interpreter(str(path))
    interpreter.allocate_tensors()
    tensors = interpreter.get_input_details() + interpreter.get_output_details()
    return tensors, interpreter.get_signature_list()


def test_details_are_the_same(digits):
    assert repr(details(neurun, digits / "model.tflite")) == repr(
        details(litert, digits / "model.tflite")
    )


def test_details_of_real_models_are_the_same(shared_models):
    paths = sorted(shared_models.glob("*/model.tflite"))
    assert paths
    for path in paths:
        assert_equal(details(neurun, path), details(litert, path), err_msg=str(path))


@pytest.mark.parametrize("name", ["float32", "int8", "uint8", "int16", "int32", "int64", "bool"])
def test_arrays_go_through_in_any_layout(runtime, name):
    interpreter = ready(runtime, small_models.identity(name, [2, 3]))
    wide = np.arange(12).reshape(2, 6).astype(name)
    for array in (wide[:, :3].copy(), wide[:, ::2], np.asfortranarray(wide[:, 3:])):
        assert_array_equal(infer(interpreter, array), array, strict=True)


def test_calibration_can_read_every_tensor_of_any_signature(runtime):
    interpreter = ready(runtime, small_models.memory(), experimental_preserve_all_tensors=True)
    interpreter.get_signature_runner("store")(value=np.float32([3]))
    runner = interpreter.get_signature_runner("apply")
    runner(a=np.float32([7]), b=np.float32([2]))
    graph = runner._subgraph_index
    floats = [each for each in interpreter.get_tensor_details(graph) if each["dtype"] == np.float32]
    assert [interpreter.get_tensor(each["index"], graph).item() for each in floats] == [
        7,
        2,
        3,
        5,
        15,
    ]


def test_a_result_is_a_writable_copy(runtime):
    interpreter = ready(runtime, small_models.adder())
    ones = np.ones((1, 2), "float32")
    first = infer(interpreter, ones, ones)
    first += 1
    assert infer(interpreter, ones * 5, ones).tolist() == [[6, 6]]
    assert first.tolist() == [[3, 3]]
    assert interpreter.get_tensor(0).tolist() == [[5, 5]]


@pytest.mark.parametrize(
    "texts", [np.array([b"a", b"bcd"]), np.array(["a", "bcd"]), np.array([b"a", "bcd"], object)]
)
def test_strings(runtime, texts):
    interpreter = ready(runtime, small_models.identity("string", [2]))
    assert interpreter.get_input_details()[0]["dtype"] is np.bytes_
    assert infer(interpreter, texts).tolist() == [b"a", b"bcd"]


def test_resizing(runtime):
    interpreter = ready(runtime, small_models.adder())
    interpreter.resize_tensor_input(0, [3, 2], strict=True)
    with pytest.raises(RuntimeError):
        interpreter.invoke()
    interpreter.allocate_tensors()
    (output,) = interpreter.get_output_details()
    assert (output["shape"].tolist(), output["shape_signature"].tolist()) == ([3, 2], [-1, 2])
    rows = np.arange(6, dtype="float32").reshape(3, 2)
    assert_array_equal(infer(interpreter, rows, rows[:1]), rows + rows[:1])

    with pytest.raises(RuntimeError):
        interpreter.resize_tensor_input(0, [1, 3], strict=True)
    interpreter.resize_tensor_input(0, np.array([1, 3]))
    with pytest.raises(RuntimeError):
        interpreter.allocate_tensors()


def test_signatures_share_variables(runtime):
    interpreter = runtime.Interpreter(model_content=small_models.memory())
    assert interpreter.get_signature_list() == {
        "apply": {"inputs": ["a", "b"], "outputs": ["product"]},
        "store": {"inputs": ["value"], "outputs": ["negative"]},
    }
    store, apply = map(interpreter.get_signature_runner, ("store", "apply"))
    assert store(value=np.float32([3]))["negative"].tolist() == [-3]
    assert apply(a=np.float32([5, 7]), b=np.float32([1]))["product"].tolist() == [12, 18]
    assert apply.get_input_details()["a"]["shape"].tolist() == [2]
    for mistake in (
        interpreter.get_signature_runner,
        lambda: interpreter.get_signature_runner("other"),
        store,
        lambda: store(other=np.float32([3])),
    ):
        with pytest.raises(ValueError):
            mistake()


def test_nothing_works_before_allocation(runtime):
    interpreter = runtime.Interpreter(model_content=small_models.adder())
    with pytest.raises(ValueError, match="allocate_tensors"):
        interpreter.set_tensor(0, np.zeros((1, 2), "float32"))
    with pytest.raises(ValueError, match="allocate_tensors"):
        interpreter.get_tensor(2)
    with pytest.raises(RuntimeError, match="not ready"):
        interpreter.invoke()


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"model_path": "missing.tflite"},
        {"model_content": b"not a model at all"},
        {"model_path": "model.tflite", "model_content": small_models.adder()},
        {"model_content": small_models.adder(), "num_threads": 0},
        {"model_content": small_models.adder(), "num_threads": 1.5},
    ],
)
def test_bad_construction(runtime, arguments):
    with pytest.raises(ValueError):
        runtime.Interpreter(**arguments)


@pytest.mark.parametrize(
    "name", ["Interpreter", "InterpreterWithCustomOps", "SignatureRunner", "OpResolverType"]
)
def test_every_public_name_exists(runtime, name):
    public = {member for member in dir(getattr(litert, name)) if not member.startswith("_")}
    assert public <= set(dir(getattr(runtime, name)))


def test_the_constructor_takes_the_same_arguments_in_order(runtime):
    expected = list(inspect.signature(litert.Interpreter.__init__).parameters)
    assert (
        list(inspect.signature(runtime.Interpreter.__init__).parameters)[: len(expected)]
        == expected
    )


def plain(runtime, **arguments):
    """LiteRT's delegate would add tensors and operations of its own."""
    resolver = runtime.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = runtime.Interpreter(experimental_op_resolver_type=resolver, **arguments)
    interpreter.allocate_tensors()
    return interpreter


@pytest.mark.parametrize(
    "name",
    [
        "basic_pitch_float",
        "deepfilternet2_int16x8",
        "face_detection_full_range_sparse",
        "mnist_lstm_int8",
        "movenet_lightning_int8",
    ],
)
def test_every_tensor_and_operation_is_described_the_same(shared_models, name):
    path = shared_models / name / "model.tflite"
    ours, theirs = plain(neurun, model_path=path), plain(litert, model_path=path)
    # LiteRT's kernels add scratch tensors after the file's, and one renames its result.
    for tensor, expected in zip(
        ours.get_tensor_details(), theirs.get_tensor_details(), strict=False
    ):
        if expected["name"] == "Densify_output":
            expected["name"] = tensor["name"]
        assert repr(tensor) == repr(expected)
    assert_equal(ours._get_ops_details(), theirs._get_ops_details())
    assert ours.num_subgraphs() == theirs.num_subgraphs()


def test_views_read_and_write_in_place(runtime):
    interpreter = ready(runtime, small_models.adder())
    a, b, total = map(interpreter.tensor, range(3))
    for value in (1, 5):
        a()[0] = value, 2
        b().fill(10)
        interpreter.invoke()
        assert total().tolist() == [[10 + value, 12]]
    held = total()[0]
    for call in (interpreter.invoke, interpreter.allocate_tensors):
        with pytest.raises(RuntimeError, match="reference to internal data"):
            call()
    del interpreter, a, b, total, call
    assert held.tolist() == [15, 12]


def test_all_tensors_can_be_preserved(runtime):
    interpreter = plain(
        runtime, model_content=small_models.network(), experimental_preserve_all_tensors=True
    )
    x = np.zeros((1, 8, 8, 16), "float32")
    x[0, 3, 3, 0] = 1
    infer(interpreter, x)
    weights, bias, before, after = map(interpreter.get_tensor, range(1, 5))
    assert_allclose(before[0, 3, 3], weights[:, 1, 1, 0] + bias, atol=1e-5)
    assert before.min() < 0
    assert_array_equal(after, before.clip(0))


def test_resizing_before_every_call(runtime):
    interpreter = ready(runtime, small_models.adder())
    for count in (1, 3, 3, 1, 4):
        rows = np.arange(2 * count, dtype="float32").reshape(count, 2)
        for index in (0, 1):
            interpreter.resize_tensor_input(index, rows.shape)
        interpreter.allocate_tensors()
        assert_array_equal(infer(interpreter, rows, rows), 2 * rows)


def test_variables_are_reset(runtime, shared_models):
    interpreter = ready(runtime, (shared_models / "mnist_lstm_float/model.tflite").read_bytes())
    x = np.load(shared_models / "mnist_lstm_float/case.npz")["input_0"]
    first = infer(interpreter, x)
    assert not np.allclose(infer(interpreter, x), first)
    interpreter.reset_all_variables()
    assert_array_equal(infer(interpreter, x), first)


def test_resetting_and_reallocating_leave_resource_variables(runtime):
    interpreter = runtime.Interpreter(model_content=small_models.memory())
    store, apply = map(interpreter.get_signature_runner, ("store", "apply"))
    store(value=np.float32([3]))
    interpreter.reset_all_variables()
    assert apply(a=np.float32([5]), b=np.float32([1]))["product"].tolist() == [12]
    assert apply(a=np.float32([5, 2]), b=np.float32([1]))["product"].tolist() == [12, 3]


def test_only_a_real_reallocation_zeroes_variable_tensors(runtime):
    interpreter, one = ready(runtime, small_models.running_sums()), np.float32([[1]])
    sums = []
    for shapes in ([], [], [[1, 1]], [[2, 1], [1, 1]], []):
        for shape in shapes:
            interpreter.resize_tensor_input(0, shape)
        interpreter.allocate_tensors()
        sums.append(infer(interpreter, one).item())
    assert sums == [1, 2, 3, 1, 2]


def test_each_signature_has_variable_tensors_of_its_own(runtime):
    interpreter = runtime.Interpreter(model_content=small_models.running_sums())
    first, second, with_text = map(
        interpreter.get_signature_runner, ("first", "second", "with_text")
    )
    one = np.float32([[1]])

    def step():
        results = first(x=one), second(x=one), with_text(x=one, text=np.array([b"a"]))
        return [result["y"].item() for result in results]

    assert [step(), step()] == [[1, 1, 1], [2, 2, 1]]
    assert interpreter.get_tensor(1, 1).tolist() == [[2]]
    interpreter.reset_all_variables()
    assert step() == [1, 1, 1]


def test_variable_tensors_are_resized_set_and_read(runtime):
    interpreter, x = ready(runtime, small_models.running_sums()), np.float32([[1], [2]])
    infer(interpreter, x[:1])
    interpreter.resize_tensor_input(0, x.shape)
    with pytest.raises(RuntimeError):
        interpreter.allocate_tensors()
    interpreter.resize_tensor_input(1, x.shape)
    interpreter.allocate_tensors()
    assert interpreter.get_tensor_details()[1]["shape"].tolist() == [2, 1]
    assert interpreter.get_tensor(1).tolist() == [[0], [0]]
    interpreter.set_tensor(1, 10 * x)
    assert infer(interpreter, x).tolist() == interpreter.get_tensor(1).tolist() == [[11], [22]]
    interpreter.tensor(1)()[0] = 5
    assert infer(interpreter, x).tolist() == [[6], [24]]
    with pytest.raises(ValueError):
        interpreter.set_tensor(1, x[:1])


def test_a_variable_tensor_may_be_an_input(runtime):
    g = small_models.graph()
    x, state = g.input("float32", [1, 1]), g.input("float32", [1, 1], isVariable=True)
    y = small_models.add_to_state(g, x, state)
    interpreter, one = ready(runtime, g.model.to_bytes()), np.float32([[1]])
    assert infer(interpreter, one, 10 * one).item() == 11
    interpreter.invoke()
    assert interpreter.get_tensor(y.index).item() == 12
    interpreter.reset_all_variables()
    assert interpreter.get_tensor(state.index).item() == 0


def test_a_loop_starts_its_variable_tensors_afresh(runtime):
    g = small_models.graph()
    condition, body = g.subgraph(), g.subgraph()
    flat = [condition.input("float32", [1, 1]), condition.const("int32", [1])]
    limit = condition.const("float32", [3])
    condition.op("LESS", [condition.op("RESHAPE", flat, "float32"), limit], "bool")
    x = body.input("float32", [1, 1])
    small_models.add_to_state(body, x, body.variable("float32", [1, 1]))
    loop = options("While", condSubgraphIndex=1, bodySubgraphIndex=2)
    g.op("WHILE", [g.input("float32", [1, 1])], g.tensor("float32", [1, 1]), loop)
    interpreter = ready(runtime, g.model.to_bytes())
    assert [infer(interpreter, np.float32([[1]])).item() for _ in range(2)] == [4, 4]


def test_allocating_for_placeholder_extents_before_the_resize(runtime):
    interpreter = ready(runtime, small_models.pool_and_stretch())
    interpreter.resize_tensor_input(0, [1, 2, 2, 1])
    interpreter.allocate_tensors()
    x = np.arange(4, dtype="float32").reshape(1, 2, 2, 1)
    assert_array_equal(infer(interpreter, x), np.full_like(x, 3))


def test_a_subclass_may_have_any_names_and_bases(runtime):
    class Task(abc.ABC):
        @abc.abstractmethod
        def solve(self): ...

    class Adder(runtime.Interpreter, Task):
        def __init__(self):
            super().__init__(model_content=small_models.adder())
            for name in ("model", "inputs", "outputs", "signatures", "shape", "resize", "session"):
                vars(self).update({name: None, f"_{name}": None})

        def solve(self):
            self.resize_tensor_input(0, [2, 2], strict=True)
            self.allocate_tensors()
            return infer(self, np.ones((2, 2), "float32"), np.ones((1, 2), "float32"))

    adder = Adder()
    assert adder.solve().tolist() == [[2, 2], [2, 2]]
    assert (len(adder.get_tensor_details()), adder.get_signature_list()) == (3, {})


def test_mistakes_raise_value_error(runtime):
    interpreter = ready(runtime, small_models.adder())
    for mistake in (
        lambda: interpreter.set_tensor(0, np.zeros((1, 2))),
        lambda: interpreter.set_tensor(0, np.zeros((2, 2), "float32")),
        lambda: interpreter.set_tensor(99, np.zeros((1, 2), "float32")),
        lambda: interpreter.get_tensor(99),
        lambda: interpreter.get_tensor(0, 5),
        lambda: interpreter.get_tensor_details(5),
        lambda: interpreter.resize_tensor_input(0, [[1, 2]]),
        lambda: ready(runtime, small_models.adder(), experimental_op_resolver_type=7),
    ):
        with pytest.raises(ValueError):
            mistake()
