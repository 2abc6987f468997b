"""Programs that pass a cache in and out. Most tests run on the original too."""

import importlib
import resource

import numpy as np
import pytest
import small_models
from numpy.testing import assert_array_equal
from onnx_text import model

import neurun
import neurun.onnxruntime

ROWS, WIDTH = 64, 1024

GROW = """
grow (float[past, 1024] cache, float[1, 1024] row) => (float[total, 1024] grown) {
  grown = Concat <axis = 0> (cache, row)
}"""
GROW_IF = """
grow (float[past, 1024] cache, float[1, 1024] row, bool go) => (float[total, 1024] grown) {
  grown = If (go) <
    then_branch = yes () => (float[a, 1024] more) { more = Concat <axis = 0> (cache, row) },
    else_branch = no () => (float[b, 1024] less) { less = Neg(row) }>
}"""
NEGATE = "g (float[n] x) => (float[n] y, float[n] z) { y = Neg(x) z = Add(x, x) }"


@pytest.fixture(params=["neurun", "ai_edge_litert.interpreter"])
def interpreter(request):
    content = small_models.cache_writer(ROWS, WIDTH)
    return importlib.import_module(request.param).Interpreter(model_content=content)


@pytest.fixture(params=["neurun.onnxruntime", "onnxruntime"])
def ort(request):
    return importlib.import_module(request.param)


def row(value):
    return np.full((1, WIDTH), value, np.float32)


def filled(*values):
    cache = np.zeros((ROWS, WIDTH), np.float32)
    cache[: len(values)] = np.float32(values)[:, None]
    return cache


def write(runner, cache, position, value):
    return runner(cache=cache, row=row(value), start=np.int32([position, 0]))


def indexes(runner):
    inputs = {name: detail["index"] for name, detail in runner.get_input_details().items()}
    return inputs, {name: detail["index"] for name, detail in runner.get_output_details().items()}


def faults_in(step):
    for _ in range(4):
        step()
    before = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
    for _ in range(8):
        step()
    return resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - before


def test_results_stay_as_they_were(interpreter):
    runner, cache, kept = interpreter.get_signature_runner(), filled(), {}
    for position in range(12):
        results = write(runner, cache, position, position + 1)
        assert_array_equal(cache, filled(*range(1, position + 1)))
        cache = results["cache"]
        assert cache.flags.owndata and cache.flags.writeable
        assert results["sum"] == WIDTH * sum(range(position + 2))
        if position % 3 == 0:
            kept[position] = cache[:]
    del runner, interpreter
    for position, cache in kept.items():
        assert_array_equal(cache, filled(*range(1, position + 2)))


@pytest.mark.parametrize("first", ["get_tensor", "set_tensor", "invoke"])
def test_the_interpreter_has_the_tensors_of_a_call(interpreter, first):
    runner = interpreter.get_signature_runner()
    inputs, outputs = indexes(runner)
    result = write(runner, filled(5), 1, 6)["cache"]
    del runner  # LiteRT refuses to run while one exists.
    result[...] = -1
    if first == "set_tensor":
        interpreter.set_tensor(inputs["row"], row(7))
    if first == "invoke":
        interpreter.invoke()
    assert_array_equal(interpreter.get_tensor(outputs["cache"]), filled(5, 6))
    assert_array_equal(interpreter.get_tensor(inputs["cache"]), filled(5))
    interpreter.set_tensor(inputs["row"], row(8))
    interpreter.invoke()
    assert_array_equal(interpreter.get_tensor(outputs["cache"]), filled(5, 8))
    assert_array_equal(result, np.full_like(result, -1))


def test_a_view_does_not_write_to_the_programs_cache(interpreter):
    runner, cache = interpreter.get_signature_runner(), filled(5)
    inputs, outputs = indexes(runner)
    write(runner, cache, 1, 6)
    del runner
    interpreter.tensor(inputs["cache"])()[0] = 9
    interpreter.invoke()
    assert_array_equal(interpreter.get_tensor(outputs["cache"]), filled(9, 6))
    assert_array_equal(cache, filled(5))


def test_a_call_that_fails_leaves_the_runner_usable(interpreter):
    runner = interpreter.get_signature_runner()
    cache = write(runner, filled(), 0, 1)["cache"]
    with pytest.raises(ValueError):
        write(runner, cache.astype(np.float64), 1, 2)
    assert_array_equal(write(runner, cache, 1, 2)["cache"], filled(1, 2))
    assert_array_equal(write(runner, np.asfortranarray(cache), 1, 3)["cache"], filled(1, 3))
    assert_array_equal(write(runner, cache[:40], 1, 4)["cache"], filled(1, 4)[:40])


def test_a_result_can_be_resized():
    content = small_models.cache_writer(ROWS, WIDTH)
    runner = neurun.Interpreter(model_content=content).get_signature_runner()
    cache = write(runner, filled(), 0, 1)["cache"]
    del runner
    cache.resize((4 * ROWS, WIDTH), refcheck=False)
    assert_array_equal(cache, np.concatenate([filled(1), filled(), filled(), filled()]))


def test_a_token_gets_no_fresh_pages():
    rows = 10_000  # Any allocator goes to the system for so much.
    runner = neurun.Interpreter(
        model_content=small_models.cache_writer(rows, WIDTH)
    ).get_signature_runner()
    state = {"cache": np.zeros((rows, WIDTH), np.float32)}
    assert faults_in(lambda: state.update(write(runner, state["cache"], 0, 1))) < 100


@pytest.mark.parametrize("graph", [GROW, GROW_IF], ids=["plain", "in a branch"])
def test_a_growing_cache_gets_pages_only_for_its_growth(graph):
    session = neurun.onnxruntime.InferenceSession(model(graph))
    feed = {"cache": np.zeros((10_000, WIDTH), np.float32), "row": row(1)}
    feed |= {"go": np.array(True)} if graph == GROW_IF else {}
    assert faults_in(lambda: feed.update(cache=session.run(None, feed)[0])) < 100
    assert feed["cache"].sum() == 12 * WIDTH


def test_a_branchs_results_may_have_any_size(ort):
    session, kept = ort.InferenceSession(model(GROW_IF)), []
    for rows, go in [(20, True), (21, True), (90, True), (90, False), (8, True), (9, True)]:
        cache = np.full((rows, WIDTH), rows, np.float32)
        (grown,) = session.run(None, {"cache": cache, "row": row(1), "go": np.array(go)})
        kept.append((grown, np.concatenate([cache, row(1)]) if go else row(-1)))
    for grown, expected in kept:
        assert_array_equal(grown, expected, strict=True)


def test_bound_outputs_are_written_in_place():
    session = neurun.onnxruntime.InferenceSession(model(NEGATE))
    x, y, z = (np.ones(10_000_000, np.float32) for _ in range(3))
    binding = session.io_binding()
    binding.bind_cpu_input("x", x)
    for name, array in {"y": y, "z": z}.items():
        binding.bind_ortvalue_output(name, neurun.onnxruntime.OrtValue.ortvalue_from_numpy(array))
    before = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
    session.run_with_iobinding(binding)
    assert resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - before < 1000
    assert (y == -1).all() and (z == 2).all()


def test_an_output_may_be_bound_to_its_input():
    session = neurun.onnxruntime.InferenceSession(model(NEGATE))
    value = neurun.onnxruntime.OrtValue.ortvalue_from_numpy(np.float32([1, 2]))
    binding = session.io_binding()
    binding.bind_ortvalue_input("x", value)
    binding.bind_ortvalue_output("y", value)
    binding.bind_output("z")
    session.run_with_iobinding(binding)
    assert_array_equal(binding.copy_outputs_to_cpu(), [[-1, -2], [2, 4]])
