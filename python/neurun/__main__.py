"""Run an unchanged program on neurun, in place of ONNX Runtime, LiteRT or TensorFlow Lite."""

import argparse
import atexit
import importlib.util
import os
import runpy
import sys
from pathlib import Path

from neurun import _notices, replace_litert, replace_onnxruntime


def _tell_if_unused() -> None:
    # Once multiprocessing has started a process, the model may have been in that.
    has_workers = any(name.startswith("multiprocessing.popen_") for name in sys.modules)
    if not _notices.has_announced() and not has_workers:
        _notices.tell("no model ran on neurun")


def _replace_runtimes(quiet: bool) -> None:
    replace_litert()
    replace_onnxruntime()
    os.environ[_notices.VARIABLE] = "off" if quiet else "on"
    if not quiet:
        atexit.register(_tell_if_unused)


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m neurun",
        usage="%(prog)s [-q] [-m] PROGRAM [ARGUMENT...]",
        description=__doc__,
        epilog="Variables such as NEURUN_BACKENDS and NEURUN_THREADS set neurun's options.",
    )
    parser.add_argument("-m", action="store_true", help="PROGRAM is the name of a module")
    parser.add_argument("-q", action="store_true", help="do not say which models run on neurun")
    parser.add_argument("words", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if not arguments.words:
        parser.error("name a program to run")
    sys.argv[:] = arguments.words
    program = sys.argv[0]

    if arguments.m:
        if importlib.util.find_spec(program.partition(".")[0]) is None:
            parser.error(f"there is no module {program}")
        _replace_runtimes(arguments.q)
        runpy.run_module(program, run_name="__main__", alter_sys=True)
        return
    if not Path(program).exists():
        parser.error(f"there is no file {program}. The tools are `neurun` and `neurun-chat`")
    # As Python does for a script: its folder is searched, and the working one is not.
    if not getattr(sys.flags, "safe_path", sys.flags.isolated):
        sys.path[0] = str(Path(program).resolve().parent)
    _replace_runtimes(arguments.q)
    runpy.run_path(str(Path(program).absolute()), run_name="__main__")


if __name__ == "__main__":
    main()
