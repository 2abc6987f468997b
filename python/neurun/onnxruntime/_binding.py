"""IOBinding: inputs and outputs that are named once for many runs."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from neurun.onnxruntime import _errors
from neurun.onnxruntime._values import OrtValue, checked_device, to_dtype

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

    from neurun.onnxruntime._descriptions import NodeArg
    from neurun.onnxruntime._session import InferenceSession
    from neurun.onnxruntime._settings import RunOptions


def _value_at(
    address: int, device_type: str, element_type: int | DTypeLike, shape: Sequence[int]
) -> OrtValue:
    if device_type != "cpu":
        raise RuntimeError(f"neurun cannot bind an address on '{device_type}'; bind an OrtValue")
    dtype, count = to_dtype(element_type), math.prod(shape)
    if dtype.hasobject or min(shape, default=0) < 0 or (count > 0 and not address):
        raise RuntimeError(f"there is no {dtype}{list(shape)} at the address {address}")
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
        #: A value to write to, or the device of a new one for each run.
        self._outputs: dict[str, OrtValue | str] = {}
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
        self._bind_input(name, _value_at(buffer_ptr, device_type, element_type, shape))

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
        if buffer_ptr is None:
            self._outputs[_known(name, self._session._outputs_meta)] = checked_device(device_type)
        elif element_type is None or shape is None:
            raise ValueError("memory for an output needs `element_type` and `shape`")
        else:
            self.bind_ortvalue_output(name, _value_at(buffer_ptr, device_type, element_type, shape))

    def get_outputs(self) -> list[OrtValue]:
        """Those of the last run, in the order of their binding."""
        return self._results.copy()

    def copy_outputs_to_cpu(self) -> list[NDArray[Any]]:
        return [value._array.copy() for value in self._results]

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
        rooms = {name: v._array for name, v in self._outputs.items() if isinstance(v, OrtValue)}
        try:
            arrays = self._session._sess.run(list(self._outputs), self._inputs, options, rooms)
        except (_errors.StatusError, ValueError) as error:
            raise RuntimeError(f"Error in execution: {error}") from None
        pairs = zip(self._outputs.items(), arrays, strict=True)
        self._results = [_stored(name, array, target) for (name, target), array in pairs]


def _stored(name: str, array: NDArray[Any], target: OrtValue | str) -> OrtValue:
    if isinstance(target, str):
        return OrtValue(array, target)
    room = target._array
    if (array.dtype, array.shape) != (room.dtype, room.shape):
        raise RuntimeError(
            f"Error in execution: the output {name} is {array.dtype}{list(array.shape)}, "
            f"but is bound to {room.dtype}{list(room.shape)}"
        )
    if array is not room:
        room[...] = array
    return target
