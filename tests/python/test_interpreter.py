"""What neurun.Interpreter does beyond LiteRT's, its messages included."""

from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import numpy as np
import pytest
import small_models

import neurun


def ready(content, **options):
    interpreter = neurun.Interpreter(model_content=content, **options)
    interpreter.allocate_tensors()
    return interpreter


@pytest.mark.parametrize("name", small_models.BAD_FILES)
def test_a_bad_file_is_named_with_its_fault(write, name):
    content, complaint = small_models.BAD_FILES[name]
    with pytest.raises(ValueError, match=complaint) as raised:
        neurun.Interpreter(write("bad.tflite", content))
    assert "bad.tflite" in str(raised.value)
    with pytest.raises(ValueError, match=complaint):
        neurun.Interpreter(model_content=content)


def test_a_path_need_not_be_utf8(write):
    interpreter = neurun.Interpreter(write("caf\udce9.tflite", small_models.adder()))
    assert len(interpreter.get_input_details()) == 2
    with pytest.raises(ValueError, match="No such file"):
        neurun.Interpreter(Path("caf\udce9.tflite"))


@pytest.mark.parametrize(
    ("index", "value", "complaint"),
    [
        (0, np.zeros((1, 2)), "expected float32 elements, not float64"),
        (0, [[1, 2]], "not int64"),
        (0, "text", "expected float32"),
        (0, None, "expected float32"),
        (0, np.zeros(2, "float32"), r"expected the shape \[1,2\], not \[2\]"),
        (0, np.zeros((3, 2), "float32"), r"not \[3,2\]"),
        (2, np.zeros((1, 2), "float32"), "tensor 2: it is not an input"),
        (-1, np.zeros((1, 2), "float32"), "tensor -1: it is not an input"),
    ],
)
def test_a_wrong_input_is_refused(index, value, complaint):
    with pytest.raises(ValueError, match=complaint):
        ready(small_models.adder()).set_tensor(index, value)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("float32", np.float32(2)),
        ("float32", np.array([1, 2], ">f4")),
        ("float32", np.frombuffer(b"\0\0\0\x80\x3f", "float32", offset=1)),
        ("float32", np.zeros((2, 0), "float32")),
        ("float16", np.float16([1, 2])),
        ("complex64", np.complex64([1 + 2j])),
        ("string", b"ends in zero\0"),
    ],
)
def test_odd_values_go_through(name, value):
    interpreter = ready(small_models.identity(name, np.shape(value)))
    interpreter.set_tensor(np.int64(0), value)
    interpreter.invoke()
    result = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
    assert result.tolist() == np.asarray(value, object).tolist()


def test_placeholder_extents_that_do_not_fit_fail_the_run():
    interpreter = ready(small_models.pool_and_stretch())
    assert interpreter.get_output_details()[0]["shape_signature"].tolist() == [1, -1, -1, 1]
    assert interpreter.get_tensor_details()[0]["shape"].tolist() == [1, 1, 1, 1]
    with pytest.raises(RuntimeError, match=r"float32\[1,0,0,1\]"):
        interpreter.invoke()
    interpreter.resize_tensor_input(0, [1, 1, 4, 1])
    with pytest.raises(RuntimeError, match=r"float32\[1,0,2,1\]"):
        interpreter.allocate_tensors()


def test_a_failed_run_leaves_the_state_as_it_was():
    interpreter = ready(small_models.counter())
    count = interpreter.get_output_details()[0]["index"]
    for expected in (1, 2, 3):
        interpreter.set_tensor(0, [True])
        with pytest.raises(TimeoutError):
            interpreter.invoke(timeout=0.01)
        interpreter.set_tensor(0, [False])
        interpreter.invoke()
        assert interpreter.get_tensor(count).tolist() == [expected]


def test_options_are_keywords_and_variables(tmp_path, monkeypatch):
    drawing = tmp_path / "graph.dot"
    ready(
        small_models.adder(),
        backends=["cpu"],
        op_backends={0: "reference"},
        optimize=False,
        dot_file=drawing,
    )
    assert drawing.read_text().startswith("digraph")
    with pytest.raises(ValueError, match=r'unknown option "backend".*backends, threads'):
        ready(small_models.adder(), backend="cpu")
    monkeypatch.setenv("NEURUN_THREADS", "many")
    with pytest.raises(ValueError, match="NEURUN_THREADS"):
        ready(small_models.adder())
    ready(small_models.adder(), num_threads=2)


def test_works_after_running_out_of_memory():
    interpreter = ready(small_models.adder(), memory_limit="1M")
    interpreter.resize_tensor_input(0, [1 << 20, 2])
    with pytest.raises(RuntimeError, match="memory"):
        interpreter.allocate_tensors()
        interpreter.invoke()
    interpreter.resize_tensor_input(0, [1, 2])
    interpreter.allocate_tensors()
    interpreter.set_tensor(0, np.float32([[1, 2]]))
    interpreter.invoke()
    assert interpreter.get_tensor(2).tolist() == [[1, 2]]


@pytest.fixture
def endless():
    """An interpreter whose run does not end, and which must work after the test has ended one."""
    interpreter = ready(small_models.loop_while_input())
    interpreter.set_tensor(0, [True])
    yield interpreter
    interpreter.set_tensor(0, [False])
    interpreter.invoke()
    assert interpreter.get_tensor(1).tolist() == [False]


def test_a_timeout_ends_a_loop(endless):
    with pytest.raises(TimeoutError):
        endless.invoke(timeout=0.01)
    with pytest.raises(ValueError, match="positive"):
        endless.invoke(timeout=float("nan"))


def test_another_thread_can_only_cancel(endless):
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(endless.invoke)
        with pytest.raises(RuntimeError, match="another thread"):
            while not wait([running], 0.001).done:
                endless.set_tensor(0, [True])
        endless.cancel()
        with pytest.raises(RuntimeError, match="cancelled"):
            running.result()


def test_an_inner_tensor_is_right_without_being_preserved():
    preserving = ready(small_models.network(), experimental_preserve_all_tensors=True)
    fusing = ready(small_models.network())
    rng = np.random.default_rng(0)
    for count, inner in ((2, 3), (1, 3), (3, 4)):
        x = rng.standard_normal((count, 8, 8, 16), "float32")
        for interpreter in (preserving, fusing):
            interpreter.resize_tensor_input(0, x.shape)
            interpreter.allocate_tensors()
            interpreter.set_tensor(0, x)
            interpreter.invoke()
        for index in (inner, 7):
            np.testing.assert_allclose(
                fusing.get_tensor(index), preserving.get_tensor(index), atol=1e-4
            )
    assert len(fusing.get_output_details()) == 1


def test_an_inner_tensor_that_is_lost_names_the_option():
    def assert_lost(interpreter, index):
        with pytest.raises(ValueError, match="experimental_preserve_all_tensors=True"):
            interpreter.get_tensor(index)

    interpreter = ready(small_models.network())
    assert_lost(interpreter, 3)
    interpreter.invoke()
    interpreter.set_tensor(0, np.ones((1, 8, 8, 16), "float32"))
    assert_lost(interpreter, 3)
    interpreter.invoke()
    interpreter.tensor(0)().fill(2)
    assert_lost(interpreter, 3)


def test_a_stateful_model_is_not_run_again_for_an_inner_tensor(shared_models):
    interpreter = ready((shared_models / "mnist_lstm_float/model.tflite").read_bytes())
    interpreter.invoke()
    with pytest.raises(ValueError, match="experimental_preserve_all_tensors=True"):
        interpreter.get_tensor(interpreter.get_output_details()[0]["index"] - 1)


def test_a_delegate_is_refused_in_the_way_that_programs_catch():
    with pytest.raises(ValueError, match=r"Failed to load delegate from libedgetpu\.so"):
        neurun.load_delegate("libedgetpu.so")
