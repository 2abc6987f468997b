"""Stands in for LiteRT's packages and for ONNX Runtime's."""

import sys
from pathlib import Path

# They are real packages on sys.path, because multiprocessing hands that on to its workers.
_STAND_INS = Path(__file__).with_name("stand-ins")


def _search_first(folder: Path) -> None:
    sys.path[:] = [str(folder), *(entry for entry in sys.path if entry != str(folder))]


def replace_litert() -> None:
    """Make later imports of `ai_edge_litert.interpreter` and `tflite_runtime.interpreter` neurun's.

    The other modules of those packages stay the originals, if they are installed.
    """
    folder = _STAND_INS / "litert"
    _search_first(folder)
    for package in ("ai_edge_litert", "tflite_runtime"):
        imported = sys.modules.get(package)
        if imported is not None and str(folder / package) not in imported.__path__:
            imported.__path__ = [str(folder / package), *imported.__path__]
            if sys.modules.pop(f"{package}.interpreter", None):
                __import__(f"{package}.interpreter")


def replace_onnxruntime() -> None:
    """Make later imports of `onnxruntime` neurun's.

    If the original is installed, it serves what neurun lacks, with a line on stderr.
    """
    folder = _STAND_INS / "onnx"
    _search_first(folder)
    imported = sys.modules.get("onnxruntime")
    if imported is not None and str(folder / "onnxruntime") not in imported.__path__:
        from neurun.onnxruntime import _original

        _original.set_aside()
