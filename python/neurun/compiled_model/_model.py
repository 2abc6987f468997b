from __future__ import annotations

import math
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from neurun._details import allows, numpy_dtype
from neurun.compiled_model._buffer import TensorBuffer
from neurun.compiled_model._options import Environment, HardwareAccelerator, Options, backends_for
from neurun.interpreter import Interpreter

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from neurun import _native
    from neurun._session import Session

#: LiteRT's key for the main graph of a model without signatures.
_PLACEHOLDER = "<placeholder signature>"
_HOST_MEMORY = 1


class _Entry(NamedTuple):
    """A signature, with its tensors in the order in which LiteRT numbers them."""

    key: str
    graph: int
    inputs: list[_native.TensorInfo]
    outputs: list[_native.TensorInfo]


def _at(items: Sequence[Any], index: int, what: str) -> Any:  # noqa: ANN401
    if not 0 <= index < len(items):
        raise RuntimeError(f"there is no {what} {index}: the model has {len(items)}")
    return items[index]


def _named(infos: list[_native.TensorInfo], name: str) -> _native.TensorInfo:
    for info in infos:
        if info.alias == name:
            return info
    raise RuntimeError(f"tensor not found: {name!r} is none of {[info.alias for info in infos]}")


def _in_order(
    buffers: Mapping[str, TensorBuffer], infos: list[_native.TensorInfo]
) -> list[TensorBuffer]:
    names = [info.alias for info in infos]
    if missing := [name for name in names if name not in buffers]:
        raise RuntimeError(f"there is no buffer for {missing}, only for {list(buffers)}")
    return [buffers[name] for name in names]


class CompiledModel:
    """A model that runs from buffers into buffers. One thread at a time may use it."""

    def __init__(self, session: Session, environment: Environment) -> None:
        self.__open: Session | None = session
        self.environment = environment
        self.__entries = [
            _Entry(each.name or _PLACEHOLDER, each.graph, each.inputs, each.outputs)
            for each in session.signatures.values() or [session.model.main_signature()]
        ]

    @classmethod
    def from_file(
        cls,
        model_path: str | os.PathLike[str],
        hardware_accel: HardwareAccelerator | None = None,
        environment: Environment | None = None,
        options: Options | None = None,
    ) -> CompiledModel:
        return cls.__make(model_path, None, hardware_accel, environment, options)

    @classmethod
    def from_buffer(
        cls,
        model_data: bytes,
        hardware_accel: HardwareAccelerator | None = None,
        environment: Environment | None = None,
        options: Options | None = None,
    ) -> CompiledModel:
        return cls.__make(None, model_data, hardware_accel, environment, options)

    @classmethod
    def __make(
        cls,
        path: str | os.PathLike[str] | None,
        content: bytes | None,
        hardware_accel: HardwareAccelerator | None,
        environment: Environment | None,
        options: Options | None,
    ) -> CompiledModel:
        if options is not None and hardware_accel is not None:
            raise ValueError("Pass either options or hardware_accel, not both.")
        options = options or Options(hardware_accel or HardwareAccelerator.CPU)
        threads = options.cpu_options.num_threads
        try:
            opened = Interpreter(
                path,
                content,
                num_threads=threads if threads > 0 else None,
                backends=backends_for(options),
            )
        except ValueError as error:
            raise RuntimeError(f"Failed to load model: {error}") from None
        return cls(opened._neurun, environment or Environment.create())

    def close(self) -> None:
        self.__open = None

    def __enter__(self) -> CompiledModel:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def is_fully_accelerated(self) -> bool:
        """neurun leaves no operation to another runtime."""
        return True

    def get_num_signatures(self) -> int:
        return len(self.__entries)

    def get_signature_index(self, key: str) -> int:
        """-1 for an unknown key."""
        return next((i for i, entry in enumerate(self.__entries) if entry.key == key), -1)

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        return {
            entry.key: {
                "inputs": [info.alias for info in entry.inputs],
                "outputs": [info.alias for info in entry.outputs],
            }
            for entry in self.__entries
        }

    def get_signature_by_index(self, index: int) -> dict[str, Any]:
        key = self.__entry(index).key
        return {"key": key, **self.get_signature_list()[key]}

    def get_input_tensor_details(self, signature_key: str) -> dict[str, Any]:
        entry = self.__entry(signature_key)
        return {info.alias: self.__details(entry, info) for info in entry.inputs}

    def get_output_tensor_details(self, signature_key: str) -> dict[str, Any]:
        entry = self.__planned(signature_key)
        return {info.alias: self.__details(entry, info) for info in entry.outputs}

    def get_input_buffer_requirements(
        self, input_index: int, signature_index: int = 0
    ) -> dict[str, Any]:
        entry = self.__entry(signature_index)
        return self.__requirements(entry, _at(entry.inputs, input_index, "input"))

    def get_output_buffer_requirements(
        self, output_index: int, signature_index: int = 0
    ) -> dict[str, Any]:
        entry = self.__planned(signature_index)
        return self.__requirements(entry, _at(entry.outputs, output_index, "output"))

    def create_input_buffers(self, signature_index: int) -> list[TensorBuffer]:
        entry = self.__entry(signature_index)
        return [self.__buffer(entry, info) for info in entry.inputs]

    def create_output_buffers(self, signature_index: int) -> list[TensorBuffer]:
        entry = self.__planned(signature_index)
        return [self.__buffer(entry, info) for info in entry.outputs]

    def create_input_buffer_by_name(self, signature_key: str, input_name: str) -> TensorBuffer:
        entry = self.__entry(signature_key)
        return self.__buffer(entry, _named(entry.inputs, input_name))

    def create_output_buffer_by_name(self, signature_key: str, output_name: str) -> TensorBuffer:
        entry = self.__planned(signature_key)
        return self.__buffer(entry, _named(entry.outputs, output_name))

    def resize_input_tensor(
        self, input_index: int, dims: Sequence[int], signature_index: int = 0, strict: bool = True
    ) -> None:
        entry = self.__entry(signature_index)
        self.__resize(entry, _at(entry.inputs, input_index, "input"), dims, strict)

    def resize_input_tensor_by_name(
        self, signature_key: str, input_name: str, dims: Sequence[int], strict: bool = True
    ) -> None:
        try:
            entry = self.__entry(signature_key)
            info = _named(entry.inputs, input_name)
        except RuntimeError as error:
            raise ValueError(*error.args) from None
        self.__resize(entry, info, dims, strict)

    def run_by_name(
        self,
        signature_key: str,
        input_map: Mapping[str, TensorBuffer],
        output_map: Mapping[str, TensorBuffer],
    ) -> None:
        entry = self.__entry(signature_key)
        self.__run(entry, _in_order(input_map, entry.inputs), _in_order(output_map, entry.outputs))

    def run_by_index(
        self,
        signature_index: int,
        input_buffers: Sequence[TensorBuffer],
        output_buffers: Sequence[TensorBuffer],
    ) -> None:
        self.__run(self.__entry(signature_index), input_buffers, output_buffers)

    @property
    def __runner(self) -> _native.Runner:
        if self.__open is None:
            raise ValueError("the CompiledModel has been closed")
        return self.__open.runner

    def __entry(self, which: int | str) -> _Entry:
        if isinstance(which, str):
            if self.get_signature_index(which) < 0:
                raise RuntimeError(f"Signature not found: {which!r}")
            which = self.get_signature_index(which)
        entry: _Entry = _at(self.__entries, which, "signature")
        return entry

    def __planned(self, which: int | str) -> _Entry:
        """Its outputs have the shapes that follow from its inputs'."""
        entry = self.__entry(which)
        self.__runner.allocate(entry.graph)
        return entry

    def __shape(self, entry: _Entry, info: _native.TensorInfo) -> list[int]:
        shape = self.__runner.shape(info.index, entry.graph)
        return info.shape if shape is None else shape

    def __details(self, entry: _Entry, info: _native.TensorInfo) -> dict[str, Any]:
        shape = self.__shape(entry, info)
        return {"name": info.name, "index": info.index, "dtype": info.dtype, "shape": shape}

    def __requirements(self, entry: _Entry, info: _native.TensorInfo) -> dict[str, Any]:
        size = math.prod(self.__shape(entry, info)) * numpy_dtype(info.dtype).itemsize
        return {"buffer_size": size, "supported_types": [_HOST_MEMORY]}

    def __buffer(self, entry: _Entry, info: _native.TensorInfo) -> TensorBuffer:
        if info.dtype == "string":
            raise RuntimeError(f"{info.alias!r} holds strings, which only Interpreter takes")
        return TensorBuffer(np.zeros(self.__shape(entry, info), numpy_dtype(info.dtype)))

    def __resize(
        self, entry: _Entry, info: _native.TensorInfo, dims: Sequence[int], strict: bool
    ) -> None:
        shape = [int(extent) for extent in dims]
        if strict and not allows(info.shape_signature, shape):
            raise RuntimeError(f"{shape} does not fit the signature {info.shape_signature}")
        self.__runner.resize(info.index, shape, entry.graph)

    def __argument(
        self, entry: _Entry, info: _native.TensorInfo, given: NDArray[Any]
    ) -> NDArray[Any]:
        """A buffer whose shape the input allows resizes it. Any other must have its size."""
        if allows(info.shape_signature, given.shape):
            return given
        present = self.__shape(entry, info)
        if given.size != math.prod(present):
            raise RuntimeError(f"{info.alias!r} is {present}, and its buffer {list(given.shape)}")
        return given.reshape(present)

    def __run(
        self, entry: _Entry, inputs: Sequence[TensorBuffer], outputs: Sequence[TensorBuffer]
    ) -> None:
        if (len(inputs), len(outputs)) != (len(entry.inputs), len(entry.outputs)):
            raise RuntimeError(
                f"the signature takes {len(entry.inputs)} and {len(entry.outputs)} buffers, "
                f"not {len(inputs)} and {len(outputs)}"
            )
        pairs = zip(entry.inputs, inputs, strict=True)
        results = self.__runner.call(
            entry.graph,
            [info.index for info in entry.inputs],
            [self.__argument(entry, info, buffer._array) for info, buffer in pairs],
            [info.index for info in entry.outputs],
        )
        for buffer, result in zip(outputs, results, strict=True):
            buffer._take(result)
