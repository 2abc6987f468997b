"""Stands in for LiteRT's packages and for ONNX Runtime's."""

import sys
from importlib.machinery import SOURCE_SUFFIXES, SourceFileLoader
from pathlib import Path

from neurun import _tensorflow

# They are real packages on sys.path, because multiprocessing hands that on to its workers.
_STAND_INS = Path(__file__).with_name("stand-ins")


def _search_first(folder: Path) -> None:
    sys.path[:] = [str(folder), *(entry for entry in sys.path if entry != str(folder))]


def replace_litert() -> None:
    """Make later imports of LiteRT's `Interpreter` and `CompiledModel` neurun's.

    That holds in `ai_edge_litert`, `tflite_runtime` and `tensorflow.lite`. The rest of those
    packages stays the original, if it is installed.
    """
    folder = _STAND_INS / "litert"
    _search_first(folder)
    for package in ("ai_edge_litert", "tflite_runtime"):
        imported = sys.modules.get(package)
        if imported is not None and str(folder / package) not in imported.__path__:
            imported.__path__ = [str(folder / package), *imported.__path__]
            for path in (folder / package).glob("[a-z]*.py"):
                if sys.modules.pop(f"{package}.{path.stem}", None):
                    __import__(f"{package}.{path.stem}")
    finder = _tensorflow.StandInFinder(str(folder), (SourceFileLoader, SOURCE_SUFFIXES))
    sys.path_importer_cache[str(folder)] = finder
    _tensorflow.replace_interpreter()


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
