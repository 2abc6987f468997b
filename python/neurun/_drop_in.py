"""Stands in for LiteRT's packages."""

import sys
from pathlib import Path

# They are real packages on sys.path, because multiprocessing hands that on to its workers.
_STAND_INS = Path(__file__).with_name("stand-ins")


def replace_litert() -> None:
    """Make later imports of `ai_edge_litert.interpreter` and `tflite_runtime.interpreter` neurun's.

    The other modules of those packages stay the originals, if they are installed.
    """
    folder = str(_STAND_INS)
    sys.path[:] = [folder, *(entry for entry in sys.path if entry != folder)]
    for package in ("ai_edge_litert", "tflite_runtime"):
        imported = sys.modules.get(package)
        if imported is not None and str(_STAND_INS / package) not in imported.__path__:
            imported.__path__ = [str(_STAND_INS / package), *imported.__path__]
            if sys.modules.pop(f"{package}.interpreter", None):
                __import__(f"{package}.interpreter")
