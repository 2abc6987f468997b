"""`tf.lite.Interpreter`, whether or not TensorFlow is installed."""

from __future__ import annotations

import abc
import enum
import importlib.util
import inspect
import sys
from collections.abc import Iterator
from importlib.machinery import FileFinder, ModuleSpec, PathFinder
from types import CodeType, ModuleType
from typing import Any

from neurun import _notices, interpreter

_NAME = "tensorflow"
_LITE = (f"{_NAME}.lite", f"{_NAME}.compat.v1.lite", f"{_NAME}.compat.v2.lite")
_DEFINING = f"{_NAME}.lite.python.interpreter"


def _converted(value: object) -> object:
    is_resolver = isinstance(value, enum.Enum) and type(value).__name__ == "OpResolverType"
    return interpreter.OpResolverType[value.name] if is_resolver else value  # type: ignore[attr-defined]


def _interpreter_before(original: type[Any]) -> type[Any]:
    """TensorFlow keeps what neurun refuses: Flex operators, for one, need its runtime."""

    # ABCMeta, so that a subclass may be abstract too.
    class Choosing(abc.ABCMeta):
        def __call__(cls, *arguments: object, **named: object) -> object:
            try:
                return super().__call__(*arguments, **named)
            except ValueError as error:
                # A subclass has been built on neurun's, and cannot change sides.
                if cls is not Interpreter:
                    raise
                refusal = str(error)
            made = original(*arguments, **named)
            _notices.tell(f"TensorFlow Lite serves a model, since {refusal}")
            return made

        def __instancecheck__(cls, instance: object) -> bool:
            is_original = cls is Interpreter and isinstance(instance, original)
            return is_original or super().__instancecheck__(instance)

    class Interpreter(interpreter.Interpreter, metaclass=Choosing):
        def __init__(self, *arguments: Any, **named: Any) -> None:  # noqa: ANN401
            given: dict[str, Any] = {name: _converted(value) for name, value in named.items()}
            first: list[Any] = [*map(_converted, arguments)]
            super().__init__(*first, **given)

    Interpreter.__qualname__ = Interpreter.__name__
    return Interpreter


def replace_interpreter() -> None:
    """In a TensorFlow that has been imported. Its own modules keep the class that they hold."""
    defining = sys.modules.get(_DEFINING)
    if defining is None or issubclass(defining.Interpreter, interpreter.Interpreter):
        return
    original = defining.Interpreter
    ours = _interpreter_before(original)
    for name, module in list(sys.modules.items()):
        is_public = name.startswith(f"{_NAME}.") and name.endswith(".lite")
        if (is_public or module is defining) and getattr(module, "Interpreter", None) is original:
            module.Interpreter = ours  # type: ignore[attr-defined]


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _importer_uses_lite(folder: str) -> bool:
    """Libraries look for TensorFlow to learn whether it is there, and must still learn that."""
    frame = inspect.currentframe()
    while frame is not None and (
        frame.f_globals.get("__name__", "").partition(".")[0] == "importlib"
        or frame.f_code.co_filename.startswith((__file__, folder, "<frozen importlib"))
    ):
        frame = frame.f_back
    return frame is not None and any("lite" in name.split(".") for name in _names_in(frame.f_code))


def _find_original(folder: str) -> ModuleSpec | None:
    spec = PathFinder.find_spec(_NAME, [entry for entry in sys.path if entry != folder])
    return spec if spec is not None and spec.origin is not None else None


class StandInFinder(FileFinder):
    """Hides the stand-in from those whom it would refuse, since some only ask for its spec."""

    def find_spec(self, name: str, target: ModuleType | None = None) -> ModuleSpec | None:
        if name == _NAME and not (_find_original(self.path) or _importer_uses_lite(self.path)):
            return None
        return super().find_spec(name, target)


def _add_module(name: str, **members: object) -> None:
    def refuse(attribute: str) -> object:
        raise AttributeError(
            f"module {name!r} has no attribute {attribute!r}: TensorFlow is not installed, and "
            "neurun stands in only for tf.lite.Interpreter"
        )

    if name not in sys.modules:
        sys.modules[name] = ModuleType(name)
        vars(sys.modules[name])["__path__"] = []
        parent, _, child = name.rpartition(".")
        _add_module(parent, **{child: sys.modules[name]})
    vars(sys.modules[name]).update(members, __getattr__=refuse)


def _make_lite_alone() -> None:
    _add_module(_NAME, __version__="2.22.0+neurun")
    for lite in _LITE:
        _add_module(lite, Interpreter=interpreter.Interpreter)
        _add_module(
            f"{lite}.experimental",
            OpResolverType=interpreter.OpResolverType,
            load_delegate=interpreter.load_delegate,
        )
    _add_module(_DEFINING, **{name: getattr(interpreter, name) for name in interpreter.__all__})


def stand_in(folder: str) -> None:
    """Runs while the package of that name in `folder` is being imported."""
    spec = _find_original(folder)
    if spec is not None and spec.loader is not None:
        sys.modules[_NAME] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[_NAME])
        replace_interpreter()
    elif _importer_uses_lite(folder):
        _make_lite_alone()
    else:
        raise ModuleNotFoundError(
            f"No module named {_NAME!r}: neurun stands in only where tf.lite is used", name=_NAME
        )
