"""Unchanged programs, on neurun."""

import pytest

PROGRAM = """
import multiprocessing, sys
import tflite_runtime.interpreter as old
from ai_edge_litert.interpreter import Interpreter
import neighbour

def runtime(_):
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
