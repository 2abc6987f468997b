"""The short API: a model is a function from arrays to arrays."""

from __future__ import annotations

import functools
import os
import threading
import weakref
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from neurun import _native, _notices
from neurun._details import numpy_dtype
from neurun._options import make_options
from neurun.gpu_array import GpuArray, NewOnGpu, call_on_gpu, is_on_gpu

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence

    from numpy.typing import ArrayLike, NDArray

    from neurun._types import OptionValue


class TensorSpec(NamedTuple):
    """An input or an output. If it has a scale, it holds real / scale + zero_point."""

    name: str
    dtype: np.dtype[Any]
    #: None stands for an extent that may vary.
    shape: tuple[int | None, ...]
    scale: float | None = None
    zero_point: int = 0


class Signature(NamedTuple):
    """A way into a model."""

    inputs: tuple[TensorSpec, ...]
    outputs: tuple[TensorSpec, ...]


def _specs(
    infos: list[_native.TensorInfo], named: list[_native.TensorInfo]
) -> tuple[TensorSpec, ...]:
    aliases = {info.index: info.alias for info in named}
    specs: dict[str, TensorSpec] = {}
    for position, info in enumerate(infos):
        name = aliases.get(info.index, info.alias)
        while not name or name in specs:
            name += f"_{position}"
        shape = tuple(None if extent < 0 else extent for extent in info.shape_signature)
        quantization = (info.scales[0], info.zero_points[0]) if len(info.scales) == 1 else (None, 0)
        specs[name] = TensorSpec(name, numpy_dtype(info.dtype), shape, *quantization)
    return tuple(specs.values())


def _narrowed(value: ArrayLike, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Python's own numbers become the input's type. Any other mismatch is likely a mistake."""
    if dtype.kind == "S":
        return np.asarray(value, None if isinstance(value, np.ndarray) else object)
    array = np.asarray(value)
    if dtype.kind == "f":
        is_python_number = array.dtype.kind == "i" and not hasattr(value, "dtype")
        return array.astype(dtype) if array.dtype == np.float64 or is_python_number else array
    if dtype.kind in "iu" and array.dtype == np.int64:
        return narrow if np.array_equal(narrow := array.astype(dtype), array) else array
    return array


def _fitted(value: ArrayLike, spec: TensorSpec) -> NDArray[Any] | GpuArray:
    """One example may come without its batch axis."""
    if not isinstance(value, np.ndarray) or value.dtype != spec.dtype:
        if is_on_gpu(value):
            return GpuArray.from_dlpack(value)
        value = _narrowed(value, spec.dtype)
    lacks_batch = value.ndim + 1 == len(spec.shape) and spec.shape[0] in (1, None)
    return value[np.newaxis] if lacks_batch else value


class _StateLock:
    """Makes calls take turns. A forked child gets a new lock, since the holder may be gone."""

    _all: ClassVar[weakref.WeakSet[_StateLock]] = weakref.WeakSet()

    def __init__(self) -> None:
        # A signal handler that calls the running model gets an error from it, not a deadlock.
        self.lock = threading.RLock()
        self._all.add(self)

    @classmethod
    def renew_all(cls) -> None:
        for each in cls._all:
            each.lock = threading.RLock()


os.register_at_fork(after_in_child=_StateLock.renew_all)


class Model:
    """A model that is ready to run, from `neurun.load`. Any number of threads may call it at once.

    A model with state, such as a streaming one, runs one call at a time. Give each stream a
    `clone()`.
    """

    def __init__(self, model: _native.Model, options: _native.Options) -> None:
        self.__source = model
        self.__compiled = _native.CompiledModel(model, options)
        main, named = model.main_signature(), model.signatures()
        # Converters keep the author's names only in a signature.
        names = next((each for each in named if each.graph == 0), main)
        self.__main = Signature(
            _specs(main.inputs, names.inputs), _specs(main.outputs, names.outputs)
        )
        self.__named = [Signature(_specs(s.inputs, []), _specs(s.outputs, [])) for s in named]
        self.__positions = {signature.name: position for position, signature in enumerate(named)}
        self.__is_stateful = model.is_stateful()
        self.__start_afresh()

    def __start_afresh(self) -> None:
        self.__idle = [_native.Caller(self.__compiled)]
        self.__state_lock = _StateLock()

    @property
    def inputs(self) -> tuple[TensorSpec, ...]:
        return self.__main.inputs

    @property
    def outputs(self) -> tuple[TensorSpec, ...]:
        return self.__main.outputs

    @property
    def signatures(self) -> dict[str, Signature]:
        return {name: self.__named[position] for name, position in self.__positions.items()}

    @property
    def attached_files(self) -> list[str]:
        """The names of the files that it carries, such as labels or a tokenizer."""
        return self.__source.metadata().files

    def attached_file(self, name: str) -> bytes:
        return self.__source.attached_file(name)

    def __call__(self, /, *arrays: ArrayLike, **named: ArrayLike) -> Any:  # noqa: ANN401
        """Take the inputs in order or by name. Give the only output, or a tuple of them all.

        If an input is on a GPU, the outputs are `GpuArray`s.
        """
        specs = self.__main.inputs
        values = list(arrays)
        if len(values) > len(specs):
            raise TypeError(f"the model takes {len(specs)} inputs, not {len(values)}")
        if named or len(values) < len(specs):
            values += _in_order(named, specs[len(values) :])
        results = self.__call(0, self.__main, values, None)
        return results[0] if len(results) == 1 else tuple(results)

    def run(
        self,
        inputs: Mapping[str, ArrayLike],
        signature: str | None = None,
        timeout: float | None = None,
    ) -> dict[str, NDArray[Any]]:
        """Names in, names out. After `timeout` seconds, raise TimeoutError."""
        if signature is None:
            index, chosen = 0, self.__main
        elif signature in self.__positions:
            index, chosen = (
                self.__positions[signature] + 1,
                self.__named[self.__positions[signature]],
            )
        else:
            raise ValueError(f"the model has no signature {signature!r}: {list(self.__positions)}")
        results = self.__call(index, chosen, _in_order(inputs, chosen.inputs), timeout)
        return {spec.name: result for spec, result in zip(chosen.outputs, results, strict=True)}

    def reset(self) -> None:
        """Put the model's state back as it was before the first call."""
        if self.__is_stateful:
            with self.__state_lock.lock:
                self.__idle[0].reset()

    def clone(self) -> Model:
        """A model on the same weights and threads, with a fresh state of its own."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        twin.__start_afresh()
        return twin

    def __call(
        self,
        signature: int,
        specs: Signature,
        given: list[ArrayLike],
        timeout: float | None,
    ) -> list[NDArray[Any]]:
        values = [_fitted(x, spec) for x, spec in zip(given, specs.inputs, strict=True)]
        call: Callable[..., list[Any]] = _native.Caller.call
        for value in values:
            if type(value) is GpuArray:
                rooms = [NewOnGpu(spec.dtype, value.device) for spec in specs.outputs]
                call = functools.partial(call_on_gpu, rooms=rooms)
                break
        if self.__is_stateful:
            with self.__state_lock.lock:
                return call(self.__idle[0], signature, values, timeout, None)
        try:
            caller = self.__idle.pop()
        except IndexError:
            caller = _native.Caller(self.__compiled)
        try:
            return call(caller, signature, values, timeout, None)
        finally:
            self.__idle.append(caller)


def _in_order(named: Mapping[str, ArrayLike], specs: Sequence[TensorSpec]) -> list[ArrayLike]:
    names = [spec.name for spec in specs]
    if named.keys() != set(names):
        raise TypeError(f"the model needs {names}, not {list(named)}")
    return [named[name] for name in names]


def load(
    source: str | os.PathLike[str] | bytes | bytearray | memoryview, **options: OptionValue
) -> Model:
    """Open an .onnx, .tflite, .circle or .litertlm file, an nnpackage, or the bytes of one.

    The keywords are neurun's options, such as `threads=4` or `backends="auto"`.
    """
    settings = make_options(options)
    if isinstance(source, str | os.PathLike):
        model = Model(_native.Model.from_file(os.fsencode(source)), settings)
    else:
        model = Model(_native.Model.from_bytes(source), settings)
    _notices.announce(source)
    return model
