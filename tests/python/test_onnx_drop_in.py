"""What neurun.onnxruntime refuses, and how the original serves that behind the stand-in."""

import os
from pathlib import Path

import numpy as np
import pytest
from onnx_text import BINARIZER, SCALE, model

import neurun.onnxruntime as ort
from neurun.onnxruntime.capi import onnxruntime_pybind11_state as errors

FEED = {"x": [[1, 0, -1]], "k": [1], "gain": np.float32(2)}
PRELUDE = """
import importlib.metadata, importlib.util, multiprocessing, sys
import numpy as np
import onnxruntime as ort
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument, NotImplemented
FEED = {"x": [[1, 0, -1]], "k": [1], "gain": np.array(2, "f")}
"""


@pytest.mark.parametrize(
    ("change", "name"),
    [
        (lambda o: setattr(o, "optimized_model_filepath", "a.onnx"), "optimized_model_filepath"),
        (lambda o: setattr(o, "enable_profiling", True), "enable_profiling"),
        (lambda o: o.register_custom_ops_library("a.so"), "register_custom_ops_library"),
        (lambda o: o.add_external_initializers([], []), "add_external_initializers"),
        (lambda o: o.add_session_config_entry("ep.context_enable", "1"), "ep.context_enable"),
    ],
)
def test_an_option_that_cannot_be_honoured_is_refused(change, name):
    options = ort.SessionOptions()
    change(options)
    with pytest.raises(errors.NotImplemented, match=name):
        ort.InferenceSession(model(SCALE), options)


def test_the_module_itself_never_falls_back():
    with pytest.raises(errors.NotImplemented, match="Binarizer"):
        ort.InferenceSession(model(BINARIZER))
    with pytest.raises(errors.NotImplemented, match="bias"):
        ort.InferenceSession(model(SCALE)).run(None, FEED | {"bias": [0, 0, 0]})


@pytest.fixture
def app(python, write, build, tmp_path):
    """Runs a program on neurun, and gives the lines of its output and of its notes."""
    write("scale.onnx", model(SCALE))
    write("binarizer.onnx", model(BINARIZER))

    def run(text, has_original=True):
        write("app.py", (PRELUDE + text).encode())
        if has_original:
            result = python("-m", "neurun", "-q", "app.py")
        else:
            (tmp_path / "site").mkdir()
            for folder in Path(np.__file__).parents[1].glob("numpy*"):
                (tmp_path / "site" / folder.name).symlink_to(folder)
            path = f"{build.resolve() / 'python'}{os.pathsep}{tmp_path / 'site'}"
            result = python("-S", "-m", "neurun", "-q", "app.py", PYTHONPATH=path)
        assert result.returncode == 0, result.stderr
        notes = [line for line in result.stderr.splitlines() if line.startswith("neurun")]
        return result.stdout.splitlines(), notes

    return run


@pytest.mark.parametrize("has_original", [True, False])
def test_a_program_and_its_workers_run_on_neurun(app, has_original):
    program = """
def work(_):
    y = ort.InferenceSession("scale.onnx").run(["y"], FEED)[0]
    return y.tolist(), any(name.startswith("_original") for name in sys.modules)

if __name__ == "__main__":
    print(ort.get_build_info().split()[0], importlib.util.find_spec("onnxruntime").name)
    print(importlib.metadata.version("onnxruntime") == ort.__version__)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(*pool.map(work, [0])[0])
"""
    lines = ["neurun onnxruntime", "True", "[[3.0, 2.0, 1.0]] False"]
    assert app(program, has_original) == (lines, [])


def test_without_the_original_a_refusal_stands(app):
    program = """
print(hasattr(ort, "OrtArenaCfg"), importlib.util.find_spec("onnxruntime.quantization"))
try:
    ort.InferenceSession("binarizer.onnx")
except NotImplemented as error:
    print("Binarizer" in str(error))
"""
    assert app(program, has_original=False) == (["False None", "True"], [])


def test_the_original_serves_a_refused_model(app):
    lines, [note] = app("""
session, another = [ort.InferenceSession("binarizer.onnx") for _ in range(2)]
print(session.run(None, {"x": [0, 2]}, ort.RunOptions())[0], session.get_inputs()[0].shape)
binding = session.io_binding()
binding.bind_ortvalue_input("x", ort.OrtValue.ortvalue_from_numpy(np.array([3, 0], "f")))
binding.bind_output("y")
session.run_with_iobinding(binding)
print(binding.copy_outputs_to_cpu()[0])
try:
    session.run(None, {"x": np.zeros(2)})
except InvalidArgument:
    print("caught")
""")
    assert lines == ["[0. 1.] ['n']", "[1. 0.]", "caught"]
    assert "binarizer.onnx" in note and "Binarizer" in note


def test_the_original_serves_a_refused_run(app):
    lines, [note] = app("""
session = ort.InferenceSession("scale.onnx")
print(session.run(None, FEED)[0], session.run(None, FEED | {"bias": np.zeros(3, "f")})[0])
""")
    assert lines == ["[[3. 2. 1.]] [[ 2.  0. -2.]]"]
    assert "bias" in note


def test_the_original_serves_a_refused_option(app, tmp_path):
    _, [note] = app("""
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
options.optimized_model_filepath = "saved.onnx"
ort.InferenceSession("scale.onnx", options)
""")
    assert "optimized_model_filepath" in note
    assert (tmp_path / "saved.onnx").exists()


def test_the_original_serves_its_tools_and_other_attributes(app, write):
    layer = "g (float[1,2] x) => (float[1,1] y) <float[2,1] w = {1, 2}> { y = MatMul(x, w) }"
    write("layer.onnx", model(layer))
    lines, [note] = app("""
from onnxruntime.quantization import quantize_dynamic
quantize_dynamic("layer.onnx", "int8.onnx")
print(b"MatMulInteger" in open("int8.onnx", "rb").read(), ort.OrtMemType.DEFAULT.value)
print(hasattr(ort, "no_such_thing"), ort.get_build_info().split()[0])
""")
    assert lines == ["True 0", "False neurun"]
    assert "onnxruntime.quantization" in note


def test_one_call_replaces_it_even_after_its_import(python, write):
    write("binarizer.onnx", model(BINARIZER))
    result = python(
        "-c",
        "import onnxruntime, neurun\n"
        "neurun.replace_onnxruntime()\n"
        "import onnxruntime as ort\n"
        "y = ort.InferenceSession('binarizer.onnx').run(None, {'x': [2]})[0]\n"
        "print(ort.get_build_info().split()[0], y)",
    )
    assert result.stdout == "neurun [1.]\n", result.stderr


def test_replacing_litert_leaves_it_alone(python):
    result = python(
        "-c", "import neurun; neurun.replace_litert(); import onnxruntime as o; print(o.__file__)"
    )
    assert "stand-ins" not in result.stdout and result.returncode == 0
