"""The stand-in's InferenceSession: the real ONNX Runtime takes over what neurun refuses."""

from __future__ import annotations

import contextlib
import enum
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from neurun.onnxruntime import _errors, _original, _process, _session
from neurun.onnxruntime._engine import Engine
from neurun.onnxruntime._providers import Choice
from neurun.onnxruntime._settings import RunOptions, SessionOptions, Settings
from neurun.onnxruntime._values import OrtValue


@contextlib.contextmanager
def _raising_ours() -> Iterator[None]:
    """The program catches the stand-in's exception types."""
    try:
        yield
    except Exception as error:
        kind = type(error)
        if kind.__module__.endswith("pybind11_state") and hasattr(_errors, kind.__name__):
            raise getattr(_errors, kind.__name__)(*error.args) from None
        raise


def _converted(value: Any) -> Any:  # noqa: ANN401
    if isinstance(value, OrtValue):
        return _original.load().OrtValue.ortvalue_from_numpy(value._array)
    if isinstance(value, enum.Enum):
        return getattr(_original.load(), type(value).__name__)(value.value)
    return [*map(_converted, value)] if isinstance(value, list) else value


class _Twin:
    """The original's counterpart of some settings, and the values that it refers to."""

    def __init__(self, ours: Settings, kind: str) -> None:
        self.options = getattr(_original.load(), f"{kind}Options")()
        for name, value in vars(ours).items():
            if not name.startswith("_") and hasattr(self.options, name):
                setattr(self.options, name, _converted(value))
        for entry in ours._entries.items():
            getattr(self.options, f"add_{kind.lower()}_config_entry")(*entry)
        self._calls = [(name, _converted(list(given))) for name, given in ours._lacking_calls]
        for name, arguments in self._calls:
            getattr(self.options, name)(*arguments)


class _OriginalEngine:
    def __init__(self, source: str | bytes, options: SessionOptions, request: Choice) -> None:
        original = _original.load()
        for setter, value in _process.settings.items():
            getattr(original, setter)(value)
        with _raising_ours():
            self._twin = _Twin(options, "Session")
            for extent in options._extents.items():
                self._twin.options.add_free_dimension_override_by_name(*extent)
            providers = list(request.items()) or None
            self._session = session = original.InferenceSession(
                source, self._twin.options, providers
            )
        self.inputs_meta, self.outputs_meta = session.get_inputs(), session.get_outputs()
        self.overridable_initializers = session.get_overridable_initializers()
        self.model_meta = session.get_modelmeta()
        given = session.get_provider_options()
        self.provider_options = {name: given.get(name, {}) for name in session.get_providers()}
        self.end_profiling = session.end_profiling

    def run(
        self, names: Sequence[str] | None, feed: Mapping[str, Any], options: RunOptions | None
    ) -> Any:  # noqa: ANN401
        feed = {name: v.numpy() if isinstance(v, OrtValue) else v for name, v in feed.items()}
        with _raising_ours():
            if options is None:
                return self._session.run(names, feed)
            twin = _Twin(options, "Run")
            options._twins.append(twin.options)
            try:
                twin.options.terminate = options.terminate
                return self._session.run(names, feed, twin.options)
            finally:
                options._twins.remove(twin.options)


def _may_pass(error: _errors.StatusError, options: RunOptions | None) -> bool:
    """Whether the original might make a run that neurun has refused."""
    if isinstance(error, _errors.InvalidArgument):
        return error.reason.startswith("Invalid rank") and error.reason.endswith("Expected: 0")
    return options is None or not options.terminate


class EngineWithFallback:
    """Changes to the original only if that succeeds where neurun has failed."""

    def __init__(self, source: str | bytes, options: SessionOptions, request: Choice) -> None:
        self._arguments = source, options, request
        self._spare: _OriginalEngine | None = None
        try:
            self._engine: Engine | _OriginalEngine = Engine(source, options, request)
        except _errors.StatusError as error:
            if not _original.folders or isinstance(error, _errors.NoSuchFile):
                raise
            self._change_to(_OriginalEngine(source, options, request), error)

    def __getattr__(self, name: str) -> Any:  # noqa: ANN401
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._engine, name)

    def _change_to(self, engine: _OriginalEngine, error: _errors.StatusError) -> None:
        self._engine, source = engine, self._arguments[0]
        what = f"{source if isinstance(source, str) else 'a model'}: {error.reason}"
        _original.tell(what, topic=what)

    def run(
        self,
        names: Sequence[str] | None,
        feed: Mapping[str, Any],
        options: RunOptions | None,
        rooms: Mapping[str, Any] | None = None,
    ) -> list[Any]:
        engine = self._engine
        try:
            if isinstance(engine, Engine):
                return engine.run(names, feed, options, rooms)
            return list(engine.run(names, feed, options))
        except _errors.StatusError as error:
            if not (_original.folders and isinstance(engine, Engine) and _may_pass(error, options)):
                raise
            self._spare = self._spare or _OriginalEngine(*self._arguments)
            results: list[Any] = self._spare.run(names, feed, options)
            self._change_to(self._spare, error)
            return results


class InferenceSession(_session.InferenceSession):
    _engine_type = EngineWithFallback
