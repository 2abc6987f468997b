"""Behind an InferenceSession: a compiled model, with ONNX Runtime's checks and errors."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from neurun import _native, _notices
from neurun._details import numpy_dtype
from neurun._options import make_options
from neurun.gpu_array import GpuArray, NewOnGpu, call_on_gpu
from neurun.onnxruntime import _errors, _process, _providers
from neurun.onnxruntime._descriptions import (
    ModelMetadata,
    NodeArg,
    describe,
    element_name,
    tensor_type,
)
from neurun.onnxruntime._values import OrtValue

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from neurun.onnxruntime._settings import RunOptions, SessionOptions

_MOST_THREADS = 256
_TERMINATED = "Exiting due to terminate flag being set to true."


def _is_unsupported(error: Exception) -> bool:
    return getattr(error, "is_unsupported", False)


def _load_error(source: str | bytes, error: Exception) -> _errors.StatusError:
    if _is_unsupported(error):
        return _errors.NotImplemented.because(error)
    if isinstance(source, str) and not os.path.exists(source):  # noqa: PTH110
        return _errors.NoSuchFile.because(f"Load model {source} failed. File doesn't exist")
    if not source:
        return _errors.InvalidArgument.because("No graph was found in the protobuf.")
    if any(words in str(error) for words in ("this is not a", "protobuf", "the file is")):
        return _errors.InvalidProtobuf.because(f"Protobuf parsing failed: {error}")
    return (_errors.InvalidGraph if isinstance(error, ValueError) else _errors.Fail).because(error)


def _load(source: str | bytes) -> tuple[_native.Model, _native.Metadata]:
    try:
        if isinstance(source, str):
            model = _native.Model.from_file(os.fsencode(source))
        else:
            model = _native.Model.from_bytes(source)
        about = model.metadata()
    except (ValueError, RuntimeError) as error:
        raise _load_error(source, error) from None
    if lacking := model.main_signature().unsupported:
        raise _errors.NotImplemented.because(lacking)
    return model, about


def _failure(error: Exception) -> _errors.StatusError:
    return (_errors.NotImplemented if _is_unsupported(error) else _errors.Fail).because(error)


def _stop_flag(options: RunOptions) -> _native.StopFlag:
    if options.terminate:
        raise _errors.Fail.because(_TERMINATED)
    if options._lacking_calls:
        raise _errors.NotImplemented.because(f"neurun lacks {options._lacking_calls[0][0]}")
    return options._stop


def _misfit(argument: NodeArg, rank: int | None, array: NDArray[Any]) -> str:
    """Empty if the array suits the input."""
    name, expected = argument.name, argument.shape
    if (given := tensor_type(element_name(array.dtype))) != argument.type:
        types = f"Actual: ({given}) , expected: ({argument.type})"
        return f"Unexpected input data type. {types} for input: {name}"
    if rank is None:
        return ""
    if array.ndim != rank:
        return f"Invalid rank for input: {name} Got: {array.ndim} Expected: {rank}"
    extents = "".join(
        f"\n index: {axis} Got: {got} Expected: {size}"
        for axis, (got, size) in enumerate(zip(array.shape, expected, strict=True))
        if isinstance(size, int) and got != size
    )
    return (
        extents and f"Got invalid dimensions for input: {name} for the following indices{extents}"
    )


def _as_array(value: object, info: _native.TensorInfo) -> NDArray[Any] | GpuArray:
    """A list takes the input's type."""
    if isinstance(value, OrtValue):
        if isinstance(value._array, GpuArray):
            return value._array
        value = value.numpy()
    elif isinstance(value, list):
        try:
            value = np.array(value, object if info.dtype == "string" else numpy_dtype(info.dtype))
        except (ValueError, TypeError, OverflowError) as error:
            raise RuntimeError(f"Could not create tensor from given input list: {error}") from None
    if not isinstance(value, np.ndarray | np.generic):
        raise RuntimeError(f"Unable to handle object of type {type(value)} for input '{info.name}'")
    return np.asarray(value)


def _decoded(array: NDArray[Any]) -> NDArray[Any]:
    texts = [text.decode(errors="replace") for text in array.flat]
    return np.array(texts, object).reshape(array.shape)


class Engine:
    """Any number of threads may run it at once."""

    def __init__(
        self, source: str | bytes, options: SessionOptions, request: _providers.Choice
    ) -> None:
        if lacking := options._lacking_features():
            raise _errors.NotImplemented.because(f"neurun lacks {', '.join(lacking)}")
        model, about = _load(source)
        if (seed := _process.settings.get("set_seed")) is not None:
            model = model.with_seed(seed % 2**64)
        self.provider_options = _providers.granted(request)
        threads = min(options.intra_op_num_threads, _MOST_THREADS)
        settings = {
            "threads": threads if threads > 0 else None,
            **_providers.backend_options(self.provider_options),
        }
        try:
            self._compiled = _native.CompiledModel(model, make_options(settings))
            self._idle = [_native.Caller(self._compiled)]
        except (ValueError, RuntimeError) as error:
            raise _failure(error) from None
        _notices.announce(source)

        main = model.main_signature()
        inputs, outputs = main.inputs, main.outputs
        self._sizes = options._extents
        # A file may leave an input's rank open, which then looks like a scalar's.
        self._ports = [
            (info.name, len(info.shape) if info.shape or said.shape is not None else None, info)
            for info, said in zip(inputs, about.inputs, strict=True)
        ]
        self._output_places = {info.name: place for place, info in enumerate(outputs)}
        self._output_types = [(info.name, info.dtype) for info in outputs]
        self._texts = [place for place, info in enumerate(outputs) if info.dtype == "string"]
        self.inputs_meta = self._describe(inputs, about.inputs)
        self.outputs_meta = self._describe(outputs, about.outputs)
        self.overridable_initializers = [describe(info, None, {}) for info in about.defaults]
        self.model_meta = ModelMetadata(about)

    def _describe(
        self, infos: list[_native.TensorInfo], about: list[_native.TensorMetadata]
    ) -> list[NodeArg]:
        pairs = zip(infos, about, strict=True)
        return [describe(info, said.shape, self._sizes) for info, said in pairs]

    def end_profiling(self) -> str:
        return ""

    def run(
        self,
        names: Sequence[str] | None,
        feed: Mapping[str, Any],
        options: RunOptions | None,
        rooms: Mapping[str, object] | None = None,
    ) -> list[Any]:
        """A result that could be written to its array in `rooms` is that array.

        A number there names the GPU for a new one.
        """
        stop = None if options is None else _stop_flag(options)
        places = self._places(names) if names else None
        values, uses_gpu = self._values(feed)
        targets = self._targets(rooms) if rooms else []
        if rooms and any(isinstance(target, GpuArray | NewOnGpu) for target in targets):
            uses_gpu = True
        try:
            caller = self._idle.pop()
        except IndexError:
            caller = _native.Caller(self._compiled)
        try:
            call = call_on_gpu if uses_gpu else _native.Caller.call
            results = call(caller, 0, values, None, stop, targets)
        except (ValueError, RuntimeError) as error:
            if not hasattr(error, "is_unsupported"):  # A signal handler's.
                raise
            if stop is not None and stop.is_set:
                raise _errors.Fail.because(_TERMINATED) from None
            self._check(values)
            raise _failure(error) from None
        finally:
            self._idle.append(caller)
        for place in self._texts:
            results[place] = _decoded(results[place])
        return results if places is None else [results[place] for place in places]

    def _targets(self, rooms: Mapping[str, object]) -> list[Any]:
        targets = [rooms.get(name) for name, _ in self._output_types]
        return [
            NewOnGpu(numpy_dtype(dtype), room) if isinstance(room, int) else room
            for room, (_, dtype) in zip(targets, self._output_types, strict=True)
        ]

    def _places(self, names: Sequence[str]) -> list[int]:
        if isinstance(names, str):
            raise TypeError("output_names is a list of names, or None")
        try:
            return [self._output_places[name] for name in names]
        except KeyError as error:
            raise _errors.InvalidArgument.because(f"Invalid output name:{error.args[0]}") from None

    def _values(self, feed: Mapping[str, Any]) -> tuple[list[Any], bool]:
        """Also tells whether any is on a GPU. The native call checks types and extents."""
        values, uses_gpu = [], False
        for name, rank, info in self._ports:
            value = feed.get(name)
            if type(value) is not np.ndarray or value.ndim != rank:
                if name not in feed:
                    self._refuse_names(feed)
                value = _as_array(value, info)
                if isinstance(value, GpuArray):
                    uses_gpu = True
                elif rank == 0 and value.size == 1:
                    value = value.reshape(())
            values.append(value)
        if len(values) != len(feed):
            self._refuse_names(feed)
        if self._sizes:
            self._check(values)
        return values, uses_gpu

    def _check(self, values: list[Any]) -> None:
        for (_, rank, _), argument, value in zip(
            self._ports, self.inputs_meta, values, strict=True
        ):
            if misfit := _misfit(argument, rank, value):
                raise _errors.InvalidArgument.because(misfit) from None

    def _refuse_names(self, feed: Mapping[str, Any]) -> NoReturn:
        names = [name for name, _, _ in self._ports]
        if missing := [name for name in names if name not in feed]:
            raise ValueError(
                f"Required inputs ({missing}) are missing from input feed ({list(feed)})."
            )
        others = [name for name in feed if name not in names]
        constants = {argument.name for argument in self.overridable_initializers}
        for name in others:
            if name not in constants:
                raise _errors.InvalidArgument.because(f"Invalid input name: {name}")
        raise _errors.NotImplemented.because(f"neurun cannot override the initializers {others}")
