"""Run an unchanged program on neurun, in place of onnxruntime, ai_edge_litert or tflite_runtime."""

import argparse
import importlib.util
import runpy
import sys
from pathlib import Path

from neurun import replace_litert, replace_onnxruntime


def _replace_runtimes() -> None:
    replace_litert()
    replace_onnxruntime()


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m neurun",
        usage="%(prog)s [-m] PROGRAM [ARGUMENT...]",
        description=__doc__,
        epilog="Variables such as NEURUN_BACKENDS and NEURUN_THREADS set neurun's options.",
    )
    parser.add_argument("-m", action="store_true", help="PROGRAM is the name of a module")
    parser.add_argument("words", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if not arguments.words:
        parser.error("name a program to run")
    sys.argv[:] = arguments.words
    program = sys.argv[0]

    if arguments.m:
        if importlib.util.find_spec(program.partition(".")[0]) is None:
            parser.error(f"there is no module {program}")
        _replace_runtimes()
        runpy.run_module(program, run_name="__main__", alter_sys=True)
        return
    if not Path(program).exists():
        parser.error(f"there is no file {program}. The tools are `neurun` and `neurun-chat`")
    # As Python does for a script: its folder is searched, and the working one is not.
    if not getattr(sys.flags, "safe_path", sys.flags.isolated):
        sys.path[0] = str(Path(program).resolve().parent)
    _replace_runtimes()
    runpy.run_path(str(Path(program).absolute()), run_name="__main__")


if __name__ == "__main__":
    main()
