"""Runs beside signals, forks and the end of the program, each in a process of its own."""

import subprocess
import sys
import textwrap

import pytest
import small_models

#: `count(True)` never ends, and `count(False)` gives the number of runs that have.
PROLOGUE = """
import os, signal, sys, threading, time
import numpy as np, neurun

path, api = sys.argv[1:]

def start():
    if api == "load":
        model = neurun.load(path, threads=2)
        return lambda flag: model([flag]).item()
    interpreter = neurun.Interpreter(path, num_threads=2)
    interpreter.allocate_tensors()
    def count(flag):
        interpreter.set_tensor(0, [flag])
        interpreter.invoke()
        return interpreter.get_tensor(interpreter.get_output_details()[0]["index"]).item()
    return count

def in_background(work):
    def repeat():
        while True:
            work()
    threading.Thread(target=repeat, daemon=True).start()
    time.sleep(0.05)

count = start()
"""


@pytest.fixture(params=["load", "Interpreter"])
def run(request, write):
    def run_program(text):
        path = write("counter.tflite", small_models.counter())
        command = [sys.executable, "-c", PROLOGUE + textwrap.dedent(text), path, request.param]
        result = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert result.returncode == 0, result.stderr
        return result.stdout.split()

    return run_program


def test_daemon_threads_may_be_anywhere_at_exit(run):
    program = """
        other = start()
        in_background(lambda: count(True))
        in_background(lambda: other(False))
        in_background(start)
        print("done")
        """
    assert run(program) == ["done"]


def test_ctrl_c_ends_a_run_and_undoes_it(run):
    program = """
        signal.signal(signal.SIGINT, signal.default_int_handler)
        print(count(False))
        try:
            threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
            count(True)
        except KeyboardInterrupt:
            print(count(False))
        """
    assert run(program) == ["1.0", "2.0"]


def test_a_programs_own_handler_runs_and_decides(run):
    program = """
        rings = []
        def ring(*_):
            rings.append(1)
            if len(rings) == 2:
                count(False)
            signal.setitimer(signal.ITIMER_REAL, 0.01)
        signal.signal(signal.SIGALRM, ring)
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.2)
            count(True)
        except RuntimeError as error:
            print("signal handler" in str(error), count(False))
        """
    assert run(program) == ["True", "1.0"]


def test_a_child_is_refused_its_parents_gpu(run, write):
    adder = write("adder.tflite", small_models.adder())
    program = f"""
        def on_gpu():
            return neurun.load("{adder}", backends="opencl", cache_dir="off")
        ones = np.ones((1, 2), "float32")
        try:
            model = on_gpu()
        except ValueError:
            sys.exit()
        model(ones, ones)
        if not (child := os.fork()):
            signal.alarm(30)
            for use in (lambda: model(ones, ones), lambda: model(ones, ones.repeat(2, 0)), on_gpu):
                try:
                    use()
                except (RuntimeError, ValueError) as error:
                    print("forked" in str(error), flush=True)
            os._exit(0)
        print(os.waitpid(child, 0)[1])
        """
    if not (printed := run(program)):
        pytest.skip("there is no OpenCL device")
    assert printed == ["True", "True", "True", "0"]


def test_a_child_forked_amid_a_run_has_the_state_from_before_it(run):
    program = """
        count(False)
        in_background(lambda: count(True))
        if not (child := os.fork()):
            signal.alarm(30)
            print(count(False), count(False), flush=True)
            os._exit(0)
        print(os.waitpid(child, 0)[1])
        """
    assert run(program) == ["2.0", "3.0", "0"]
