"""The real onnxruntime, behind the stand-in that has taken its name.

It is imported under another name, when it is first needed. Its tools, such as
onnxruntime.quantization, are imported as parts of the stand-in.
"""

from __future__ import annotations

import builtins
import importlib
import importlib.util
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from neurun import _notices

_NAME = "onnxruntime"
_ALIAS = "_original_onnxruntime"

#: Its folder, if it is installed.
folders: list[str] = []


def tell(what: str, topic: str) -> None:
    _notices.tell(f"ONNX Runtime serves {what}", topic)


def _aliased(name: str) -> str:
    return _ALIAS + name.removeprefix(_NAME) if name.partition(".")[0] == _NAME else name


def _import_aliased(
    name: str,
    globals: Mapping[str, object] | None = None,
    locals: Mapping[str, object] | None = None,
    fromlist: Sequence[str] = (),
    level: int = 0,
) -> ModuleType:
    return __import__(name if level else _aliased(name), globals, locals, fromlist, level)


class _AliasLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        # Its modules import each other by their full names, which would lead to the stand-in.
        vars(module)["__builtins__"] = {**vars(builtins), "__import__": _import_aliased}
        super().exec_module(module)


class _Finder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None, /
    ) -> ModuleSpec | None:
        package, _, part = name.partition(".")
        if package == _NAME and part and part != "capi" and _has_package(part):
            tell(name, topic="modules")
        if package != _ALIAS:
            return None
        if part:
            spec = PathFinder.find_spec(name, path)
        else:
            spec = importlib.util.spec_from_file_location(name, Path(folders[0], "__init__.py"))
        if spec is not None and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _AliasLoader(name, spec.loader.path)
        return spec


def _has_package(part: str) -> bool:
    return any(Path(folder, part).is_dir() for folder in folders)


def stand_behind(stand_in: str) -> list[str]:
    """Find it, without importing it. Give `folders`."""
    others = [entry for entry in sys.path if Path(entry, _NAME) != Path(stand_in)]
    spec = PathFinder.find_spec(_NAME, others)
    if spec is not None and spec.origin is not None and spec.submodule_search_locations:
        folders[:] = spec.submodule_search_locations
        if _Finder not in sys.meta_path:
            sys.meta_path.insert(0, _Finder)
    return folders


def set_aside() -> None:
    """Rename one that the program has imported already. Its library cannot be loaded twice."""
    for name in [name for name in sys.modules if _aliased(name) != name]:
        sys.modules[_aliased(name)] = sys.modules.pop(name)


def load(name: str = _NAME) -> Any:  # noqa: ANN401
    """Its module of that name."""
    # It reports its use over the network, which a user of neurun would not expect.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    return importlib.import_module(_aliased(name))


def attributes_of(module: str) -> Callable[[str], object]:
    """A `__getattr__` for that module of the stand-in."""

    def get(name: str) -> object:
        fault = f"module {module!r} has no attribute {name!r}"
        if not folders:
            raise AttributeError(f"{fault}: it is neurun's, and ONNX Runtime is not installed")
        if name.startswith("__") or _has_package(name) or not hasattr(load(module), name):
            raise AttributeError(fault)
        tell(f"{module}.{name}", topic="modules")
        return getattr(load(module), name)

    return get
