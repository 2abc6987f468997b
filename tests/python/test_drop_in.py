"""Unchanged programs, on neurun."""

import pytest
import small_models

import neurun

PROGRAM = """
import multiprocessing, sys
import tflite_runtime.interpreter as old
from ai_edge_litert.interpreter import Interpreter
import tensorflow as tf
import neighbour

def runtime(_):
    assert tf.lite.Interpreter is Interpreter
    return Interpreter.__module__

if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(old.Interpreter.__module__, *pool.map(runtime, [0]), *sys.argv[1:])
    sys.exit(7)
"""


@pytest.mark.parametrize("name", [["app.py"], ["-m", "app"]])
def test_a_program_keeps_its_arguments_neighbours_workers_and_status(python, write, name):
    write("app.py", PROGRAM.encode())
    write("neighbour.py", b"")
    result = python("-m", "neurun", *name, "--help", "-m")
    assert result.stdout == "neurun.interpreter neurun.interpreter --help -m\n", result.stderr
    assert result.returncode == 7


def test_one_call_replaces_litert_even_after_its_import(python):
    result = python(
        "-c",
        "import ai_edge_litert.interpreter, neurun\n"
        "neurun.replace_litert()\n"
        "from ai_edge_litert import interpreter, schema_py_generated\n"
        "print(interpreter.Interpreter is neurun.Interpreter)",
    )
    assert result.stdout == "True\n", result.stderr


@pytest.mark.parametrize(
    "opening",
    [
        "import tensorflow as tf; tf.lite.Interpreter('m')",
        "import tensorflow.compat.v1 as tf; tf.lite.Interpreter('m')",
        "from tensorflow import lite; auto = lite.experimental.OpResolverType.AUTO\n"
        "lite.Interpreter('m', experimental_op_resolver_type=auto)",
        "from tensorflow.lite.python.interpreter import Interpreter; Interpreter('m')",
        "from ai_edge_litert.compiled_model import CompiledModel; CompiledModel.from_file('m')",
        "from ai_edge_litert import compiled_model, hardware_accelerator as h\n"
        "compiled_model.CompiledModel.from_file('m', h.HardwareAccelerator.CPU)",
        "import onnxruntime; onnxruntime.InferenceSession('m')",
    ],
    ids=range(7),
)
def test_each_api_says_that_it_runs_on_neurun(python, write, opening):
    write("m", small_models.adder())
    write("app.py", opening.encode())
    assert (
        python("-m", "neurun", "app.py").stderr
        == f"neurun: m runs on neurun {neurun.__version__}\n"
    )
    assert python("-m", "neurun", "-q", "app.py").stderr == ""


def test_a_program_that_probes_for_tensorflow_finds_none(python, write):
    program = b"""import importlib.util
try: import tensorflow
except ImportError: print(importlib.util.find_spec("tensorflow"))"""
    write("app.py", program)
    result = python("-m", "neurun", "app.py")
    assert (result.stdout, result.stderr) == ("None\n", "neurun: no model ran on neurun\n")


def test_the_rest_of_an_absent_tensorflow_is_an_error_that_says_so(python, write):
    write("app.py", b"import tensorflow as tf; tf.lite.TFLiteConverter")
    assert "TensorFlow is not installed" in python("-m", "neurun", "app.py").stderr


#: TensorFlow's layout, since the real one takes minutes to install.
TENSORFLOW = {
    "__init__.py": "from tensorflow._api.v2 import lite\nkeras = 'theirs'",
    "_api/v2/lite/__init__.py": "from tensorflow.lite.python.interpreter import *",
    "lite/python/interpreter.py": """
import enum
OpResolverType = enum.Enum("OpResolverType", "AUTO BUILTIN_REF")
class Interpreter:
    def __init__(self, model_path, **named): pass
""",
}


@pytest.mark.parametrize(
    "lines",
    [
        ["neurun.replace_litert()", "import tensorflow as tf"],
        ["import tensorflow as tf", "neurun.replace_litert()"],
    ],
)
def test_an_installed_tensorflow_keeps_the_rest_and_what_neurun_refuses(
    python, write, tmp_path, lines
):
    for name, text in TENSORFLOW.items():
        (tmp_path / "tensorflow" / name).parent.mkdir(parents=True, exist_ok=True)
        write(f"tensorflow/{name}", text.encode())
    write("plain", small_models.adder())
    write("flex", small_models.with_operators("FlexErf"))
    uses = """
for name in ("plain", "flex"):
    made = tf.lite.Interpreter(name, experimental_op_resolver_type=tf.lite.OpResolverType.AUTO)
    print(tf.keras, isinstance(made, neurun.Interpreter), isinstance(made, tf.lite.Interpreter))"""
    result = python("-c", "\n".join(["import neurun", *lines, uses]))
    assert result.stdout == "theirs True True\ntheirs False True\n", result.stderr
    assert result.stderr.startswith("neurun: TensorFlow Lite serves a model")


def test_a_missing_program(python):
    result = python("-m", "neurun", "missing.py")
    assert (result.returncode, "no file missing.py" in result.stderr) == (2, True)


def test_the_interpreter_needs_no_module_that_numpy_does_not(python):
    result = python(
        "-c",
        "import sys, numpy; before = set(sys.modules)\n"
        "import neurun; print(*sys.modules.keys() - before)",
    )
    assert {name.partition(".")[0] for name in result.stdout.split()} <= {
        "neurun",
        "atexit",
        "__future__",
    }
    assert "neurun.interpreter" in result.stdout.split()
