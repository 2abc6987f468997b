"""IOBinding: inputs and outputs that are named once for many runs."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from neurun.gpu_array import GpuArray
from neurun.onnxruntime import _errors
from neurun.onnxruntime._values import OrtValue, checked_device, to_dtype

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

    from neurun.onnxruntime._descriptions import NodeArg
    from neurun.onnxruntime._session import InferenceSession
    from neurun.onnxruntime._settings import RunOptions


def _gpu_of(device_type: str, device_id: int) -> int | None:
    return device_id if checked_device(device_type) == "cuda" else None


def _value_at(
    address: int, device: int | None, element_type: int | DTypeLike, shape: Sequence[int]
) -> OrtValue:
    dtype, count = to_dtype(element_type), math.prod(shape)
    if dtype.hasobject or min(shape, default=0) < 0 or (count > 0 and not address):
        raise RuntimeError(f"there is no {dtype}{list(shape)} at the address {address}")
    if device is not None:
        return OrtValue(GpuArray(address, shape, dtype, device))
    memory = (ctypes.c_char * (count * dtype.itemsize)).from_address(address)
    return OrtValue(np.ndarray(tuple(shape), dtype, memoryview(memory)))


def _known(name: str, arguments: Sequence[NodeArg]) -> str:
    if all(argument.name != name for argument in arguments):
        raise RuntimeError(f"Failed to find NodeArg with name: {name} in the def list")
    return name


class IOBinding:
    def __init__(self, session: InferenceSession) -> None:
        self._session = session
        self._inputs: dict[str, object] = {}
        #: A value to write to, or the GPU of a new one for each run. None is the host.
        self._outputs: dict[str, OrtValue | int | None] = {}
        self._results: list[OrtValue] = []

    def _bind_input(self, name: str, value: object) -> None:
        session = self._session
        names = [*session._inputs_meta, *session._overridable_initializers]
        self._inputs[_known(name, names)] = value

    def bind_cpu_input(self, name: str, arr_on_cpu: NDArray[Any]) -> None:
        self._bind_input(name, arr_on_cpu)

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._bind_input(name, ortvalue)

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: int | DTypeLike,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        device = _gpu_of(device_type, device_id)
        self._bind_input(name, _value_at(buffer_ptr, device, element_type, shape))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._outputs[_known(name, self._session._outputs_meta)] = ortvalue

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: int | DTypeLike | None = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        device = _gpu_of(device_type, device_id)
        if buffer_ptr is None:
            self._outputs[_known(name, self._session._outputs_meta)] = device
        elif element_type is None or shape is None:
            raise ValueError("memory for an output needs `element_type` and `shape`")
        else:
            self.bind_ortvalue_output(name, _value_at(buffer_ptr, device, element_type, shape))

    def get_outputs(self) -> list[OrtValue]:
        """Those of the last run, in the order of their binding."""
        return self._results.copy()

    def copy_outputs_to_cpu(self) -> list[NDArray[Any]]:
        return [value.numpy().copy() for value in self._results]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._outputs.clear()
        self._results = []

    def synchronize_inputs(self) -> None:
        """No copy is ever under way."""

    def synchronize_outputs(self) -> None:
        """No copy is ever under way."""

    def _run(self, options: RunOptions | None) -> None:
        if not self._outputs:
            raise RuntimeError("Error in execution: At least one output should be requested.")
        rooms = {name: getattr(room, "_array", room) for name, room in self._outputs.items()}
        try:
            arrays = self._session._sess.run(list(self._outputs), self._inputs, options, rooms)
        except (_errors.StatusError, ValueError) as error:
            raise RuntimeError(f"Error in execution: {error}") from None
        pairs = zip(self._outputs.items(), arrays, strict=True)
        self._results = [_stored(name, array, target) for (name, target), array in pairs]


def _stored(name: str, array: NDArray[Any] | GpuArray, target: OrtValue | int | None) -> OrtValue:
    if not isinstance(target, OrtValue):
        return OrtValue(array)
    room = target._array
    if (array.dtype, array.shape) != (room.dtype, room.shape):
        raise RuntimeError(
            f"Error in execution: the output {name} is {array.dtype}{list(array.shape)}, "
            f"but is bound to {room.dtype}{list(room.shape)}"
        )
    if array is not room:
        target.update_inplace(OrtValue(array))
    return target
