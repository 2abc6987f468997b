"""Each test runs on neurun.onnxruntime and on the original, so it states what both do."""

import importlib
import queue
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from onnx_text import ADD, SCALE, model

FOREVER = """
forever (float[1] x, int64 count) => (float[1] y) {
  y = Loop (count, , x) <body = step (int64 i, bool go, float[1] a) => (bool on, float[1] b) {
    on = Identity(go)
    b = Neg(a)
  }>
}"""


@pytest.fixture(params=["neurun.onnxruntime", "onnxruntime"])
def ort(request):
    return importlib.import_module(request.param)


@pytest.fixture
def errors(ort):
    return ort.capi.onnxruntime_pybind11_state


@pytest.fixture
def session(ort):
    return ort.InferenceSession(model(SCALE))


def floats(values):
    return np.array(values, np.float32)


FEED = {"x": floats([[1, 0, -1]]), "k": np.array([4, 5]), "gain": floats(2)}
Y, NEGATED = floats([[3, 2, 1]]), np.array([-4, -5])


def assert_same(got, expected):
    assert isinstance(got, list)
    for each, wanted in zip(got, expected, strict=True):
        assert_array_equal(each, wanted, strict=True)


def test_a_model_comes_from_a_name_a_path_or_bytes(ort, write):
    path = write("model.onnx", model(SCALE))
    for source in (str(path), path, path.read_bytes()):
        assert_same(ort.InferenceSession(source).run(None, FEED), [Y, NEGATED])
    with pytest.raises(TypeError):
        ort.InferenceSession(bytearray(model(SCALE)))


def test_descriptions(session):
    def described(arguments):
        return [(each.name, each.type, each.shape) for each in arguments]

    assert described(session.get_inputs()) == [
        ("x", "tensor(float)", ["batch", 3]),
        ("k", "tensor(int64)", [None]),
        ("gain", "tensor(float)", []),
    ]
    assert described(session.get_outputs()) == [
        ("y", "tensor(float)", ["batch", 3]),
        ("negated", "tensor(int64)", ["count"]),
    ]
    assert described(session.get_overridable_initializers()) == [("bias", "tensor(float)", [3])]
    session.get_inputs()[0].shape[0] = 1
    assert str(session.get_inputs()[0]) == (
        "NodeArg(name='x', type='tensor(float)', shape=['batch', 3])"
    )


def test_metadata(session):
    about = session.get_modelmeta()
    assert (about.producer_name, about.graph_name, about.domain) == (
        "maker",
        "scale",
        "org.example",
    )
    assert (about.description, about.graph_description, about.version) == ("About it", "", 3)
    assert sorted(about.custom_metadata_map) == ["labels", "stride"]
    assert about.custom_metadata_map["labels"].startswith("é")


def test_outputs_come_as_they_are_asked_for(session):
    assert_same(session.run(["negated", "y", "negated"], FEED), [NEGATED, Y, NEGATED])
    assert_same(session.run(("y",), FEED), [Y])
    assert_same(session.run([], FEED), [Y, NEGATED])


def test_results_are_the_callers_own(session):
    first = session.run(["y"], FEED)[0]
    session.run(None, FEED | {"gain": floats(7)})
    assert_array_equal(first, Y)
    assert first.flags.writeable


@pytest.mark.parametrize(
    "change",
    [
        {"x": [[1, 0, -1]]},
        {"x": [floats([1, 0, -1])]},
        {"x": floats([[1, 9, 0, 9, -1]])[:, ::2]},
        {"k": [4, 5]},
        {"gain": floats([2])},
    ],
)
def test_other_forms_of_inputs(session, change):
    assert_same(session.run(None, FEED | change), [Y, NEGATED])


def test_strings_are_text(ort):
    session = ort.InferenceSession(model("g (string[n] a) => (string[n] b) { b = Identity(a) }"))
    for given in (["é", ""], np.array(["é", ""]), np.array(["é", ""], object)):
        assert_same(session.run(None, {"a": given}), [np.array(["é", ""], object)])


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"x": np.zeros((1, 3))}, r"Actual: \(tensor\(double\)\) , expected: \(tensor\(float\)\)"),
        ({"x": floats([1, 2, 3])}, "Invalid rank for input: x Got: 1 Expected: 2"),
        ({"x": floats([[1, 2]])}, "index: 1 Got: 2 Expected: 3"),
        ({"other": floats(1)}, "INVALID_ARGUMENT : Invalid input name: other"),
    ],
)
def test_a_wrong_input(session, errors, change, words):
    with pytest.raises(errors.InvalidArgument, match=words):
        session.run(None, FEED | change)
    assert_same(session.run(None, FEED), [Y, NEGATED])


def test_other_faults_of_a_call(ort, session, errors):
    with pytest.raises(ValueError, match=r"Required inputs \(\['k', 'gain'\]\) are missing"):
        session.run(None, {"x": FEED["x"]})
    with pytest.raises(errors.InvalidArgument, match="Invalid output name:z"):
        session.run(["z"], FEED)
    with pytest.raises(TypeError):
        session.run("y", FEED)
    for value in ("text", [[1], [1, 2]]):
        with pytest.raises(RuntimeError):
            session.run(None, FEED | {"x": value})
    with pytest.raises(errors.Fail):
        ort.InferenceSession(model(ADD)).run(None, {"a": floats([1, 2]), "b": floats([1, 2, 3])})


def test_bad_models(ort, errors, tmp_path):
    for source, kind in [
        (tmp_path / "missing.onnx", errors.NoSuchFile),
        (b"", errors.InvalidArgument),
        (b"this is no model at all", errors.InvalidProtobuf),
        (model(SCALE)[:90], errors.InvalidProtobuf),
        (model("g (float[1] x) => (float[1] y) { y = Add(x) }"), errors.InvalidGraph),
    ]:
        with pytest.raises(kind, match=r"^\[ONNXRuntimeError\] : "):
            ort.InferenceSession(source)


def test_a_subclass_reads_private_attributes(ort, write):
    class Session(ort.InferenceSession):
        def __init__(self, path, **keywords):
            super().__init__(path, **keywords)
            self.name = self._model_path

    options = ort.SessionOptions()
    options.intra_op_num_threads = 2
    path = write("model.onnx", model(SCALE))
    session = Session(path, sess_options=options, providers=["CPUExecutionProvider"])
    options.intra_op_num_threads = 1
    assert (session.name, session._model_bytes) == (str(path), None)
    assert session._sess_options.intra_op_num_threads == 2
    assert session._providers == session.get_providers() == ["CPUExecutionProvider"]


def test_session_options(ort):
    options = ort.SessionOptions()
    assert options.graph_optimization_level == ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.graph_optimization_level = ort.GraphOptimizationLevel(0)
    options.execution_mode = ort.ExecutionMode.ORT_PARALLEL
    options.enable_cpu_mem_arena = False
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    assert options.get_session_config_entry("session.intra_op.allow_spinning") == "0"
    assert_same(ort.InferenceSession(model(SCALE), options).run(["y"], FEED), [Y])
    with pytest.raises(RuntimeError):
        options.get_session_config_entry("other")
    with pytest.raises(AttributeError):
        options.threads = 1
    with pytest.raises(TypeError):
        options.intra_op_num_threads = "1"


def test_a_named_extent_can_be_fixed(ort, errors):
    options = ort.SessionOptions()
    options.add_free_dimension_override_by_name("batch", 1)
    session = ort.InferenceSession(model(SCALE), options)
    assert session.get_inputs()[0].shape == [1, 3]
    assert_same(session.run(["y"], FEED), [Y])
    with pytest.raises(errors.InvalidArgument, match="index: 0 Got: 2 Expected: 1"):
        session.run(None, FEED | {"x": np.zeros((2, 3), np.float32)})


def test_providers(ort):
    assert ort.get_available_providers()[-1] == "CPUExecutionProvider"
    with pytest.warns(UserWarning, match="'CoreMLExecutionProvider' is not in available"):
        session = ort.InferenceSession(model(SCALE), providers=[("CoreMLExecutionProvider", {})])
    assert session.get_provider_options() == {"CPUExecutionProvider": {}}
    session.set_providers(["CPUExecutionProvider"], [{}])
    assert_same(session.run(["y"], FEED), [Y])
    with pytest.raises(ValueError):
        session.set_providers(["CPUExecutionProvider"], [{}, {}])


def test_terminate_ends_a_run_and_refuses_the_next(ort, errors):
    session, options = ort.InferenceSession(model(FOREVER)), ort.RunOptions()
    feed = {"x": floats([1]), "count": np.array(2**62)}
    threading.Timer(0.05, setattr, (options, "terminate", True)).start()
    for _ in range(2):
        with pytest.raises(errors.Fail, match="terminate flag"):
            session.run(None, feed, options)
    options.terminate = False
    assert_same(session.run(None, feed | {"count": np.array(3)}, options), [floats([-1])])


def test_threads_share_a_session(ort):
    session = ort.InferenceSession(model(ADD))

    def is_right(n):
        a = np.arange(1000 * (n % 7 + 1), dtype=np.float32)
        return np.array_equal(session.run(None, {"a": a, "b": floats([n])})[0], a + n)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(is_right, range(400)))


def test_run_async(ort):
    options, answers = ort.SessionOptions(), queue.Queue()
    options.intra_op_num_threads = 2
    session = ort.InferenceSession(model(ADD), options)

    def answer(b):
        feed = {"a": floats([1, 2]), "b": floats(b)}
        session.run_async(None, feed, lambda *given: answers.put(given), "mine")
        return answers.get(timeout=60)

    results, data, fault = answer([1])
    assert_same(results, [floats([2, 3])])
    assert (data, fault) == ("mine", "")
    results, _, fault = answer([1, 2, 3])
    assert results == [] and fault


def test_values(ort, session):
    array = floats([[0, 0, 0]])
    value = ort.OrtValue.ortvalue_from_numpy(array)
    assert (value.shape(), value.data_type(), value.element_type()) == ([1, 3], "tensor(float)", 1)
    assert (value.device_name(), value.data_ptr()) == ("cpu", array.ctypes.data)
    value.update_inplace(FEED["x"])
    assert_array_equal(array, FEED["x"])
    with pytest.raises(RuntimeError):
        value.update_inplace(floats([1]))
    assert_same(session.run(["y"], FEED | {"x": value}), [Y])
    feed = {name: ort.OrtValue.ortvalue_from_numpy(each) for name, each in FEED.items()}
    assert_same([each.numpy() for each in session.run_with_ort_values(None, feed)], [Y, NEGATED])


def test_binding(ort, session):
    x, y = FEED["x"].copy(), np.zeros((1, 3), np.float32)
    binding = session.io_binding()
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_cpu_input("k", FEED["k"])
    binding.bind_ortvalue_input("gain", ort.OrtValue.ortvalue_from_numpy(FEED["gain"]))
    with pytest.raises(RuntimeError, match="At least one output"):
        session.run_with_iobinding(binding)
    binding.bind_output("negated")
    binding.bind_output("y", "cpu", 0, 1, y.shape, y.ctypes.data)
    session.run_with_iobinding(binding)
    assert_same(binding.copy_outputs_to_cpu(), [NEGATED, Y])
    x[...] = 0
    session.run_with_iobinding(binding)
    assert_array_equal(y, [[1, 2, 3]])
    assert binding.get_outputs()[1].data_ptr() == y.ctypes.data

    with pytest.raises(RuntimeError, match="Failed to find NodeArg with name: z"):
        binding.bind_cpu_input("z", x)
    binding.bind_ortvalue_output("y", ort.OrtValue.ortvalue_from_shape_and_type([3], np.float32))
    with pytest.raises(RuntimeError, match="Error in execution"):
        session.run_with_iobinding(binding)


def test_a_seed_makes_random_numbers_repeat(ort):
    def draws(seed):
        ort.set_seed(seed)
        session = ort.InferenceSession(
            model("g (float[8] x) => (float[8] y) { y = RandomNormalLike(x) }")
        )
        return [session.run(None, {"x": floats([0] * 8)})[0].tolist() for _ in range(2)]

    first = draws(5)
    assert first == draws(5) != draws(6)
    assert first[0] != first[1]


def test_calls_for_the_whole_process(ort):
    assert ort.__version__ == ort.get_version_string() == "1.32.0"
    ort.disable_telemetry_events()
    ort.set_default_logger_severity(3)
    with pytest.raises(RuntimeError, match="Invalid logging severity"):
        ort.set_default_logger_severity(5)
