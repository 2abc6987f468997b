"""OrtValue, on the host or on a GPU."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from neurun._details import numpy_dtype
from neurun.gpu_array import GpuArray, is_on_gpu
from neurun.onnxruntime._descriptions import ELEMENT_TYPES, element_name, tensor_type
from neurun.onnxruntime._providers import has_cuda

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

_CODES = {name: code for code, name in ELEMENT_TYPES.items()}


def checked_device(device_type: str) -> str:
    if device_type != "cpu" and (device_type != "cuda" or not has_cuda()):
        raise RuntimeError(f"Can't allocate memory on the device '{device_type}': there is none")
    return device_type


def to_dtype(element_type: int | DTypeLike) -> np.dtype[Any]:
    """From ONNX's code for a type, or from any of NumPy's names for it."""
    if not isinstance(element_type, int):
        return np.dtype(element_type)
    if ELEMENT_TYPES.get(element_type, "string") == "string":
        raise RuntimeError(f"neurun has no buffers of ONNX's element type {element_type}")
    return numpy_dtype(ELEMENT_TYPES[element_type])


class OrtDevice:
    def __init__(self, device_type: str, device_id: int) -> None:
        self._is_gpu = checked_device(device_type) == "cuda"
        self._id = device_id

    @staticmethod
    def make(ort_device_name: str, device_id: int, vendor_id: int = -1) -> OrtDevice:
        return OrtDevice(ort_device_name, device_id)

    def device_id(self) -> int:
        return self._id

    def device_type(self) -> int:
        return int(self._is_gpu)


class OrtValue:
    """A tensor. One on the CPU shares its memory with the array that it was made from."""

    def __init__(self, array: NDArray[Any] | GpuArray) -> None:
        if not isinstance(array, np.ndarray | GpuArray):
            raise ValueError("an OrtValue is made from a NumPy array")
        self._array = array

    @classmethod
    def ortvalue_from_numpy(
        cls,
        numpy_obj: NDArray[Any],
        /,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> OrtValue:
        if checked_device(device_type) == "cuda":
            return cls(GpuArray.from_numpy(numpy_obj, device_id))
        return cls(np.asarray(numpy_obj, order="C"))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(
        cls, data: NDArray[Any], /, onnx_element_type: int
    ) -> OrtValue:
        dtype = to_dtype(onnx_element_type)
        if dtype.itemsize != data.itemsize:
            raise RuntimeError(f"elements of {data.dtype} cannot be read as {dtype}")
        return cls(np.asarray(data, order="C").view(dtype))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: int | DTypeLike,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> OrtValue:
        return cls.ortvalue_from_numpy(
            np.zeros(shape, to_dtype(element_type)), device_type, device_id
        )

    @classmethod
    def from_dlpack(cls, data: Any, /) -> OrtValue:  # noqa: ANN401
        if is_on_gpu(data):
            return cls(GpuArray.from_dlpack(data))
        return cls.ortvalue_from_numpy(np.from_dlpack(data))

    def __dlpack__(self, **keywords: Any) -> Any:  # noqa: ANN401
        return self._array.__dlpack__(**keywords)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._array.__dlpack_device__()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.numpy(), dtype) if copy else np.asarray(self.numpy(), dtype)

    def numpy(self) -> NDArray[Any]:
        return self._array.numpy() if isinstance(self._array, GpuArray) else self._array.view()

    def data_ptr(self) -> int:
        return self._array.address if isinstance(self._array, GpuArray) else self._array.ctypes.data

    def device_name(self) -> str:
        return "cuda" if isinstance(self._array, GpuArray) else "cpu"

    def shape(self) -> list[int]:
        return list(self._array.shape)

    def data_type(self) -> str:
        return tensor_type(element_name(self._array.dtype))

    def element_type(self) -> int:
        return _CODES[element_name(self._array.dtype)]

    def tensor_size_in_bytes(self) -> int:
        return self._array.nbytes

    def has_value(self) -> bool:
        return True

    def is_tensor(self) -> bool:
        return True

    def is_sparse_tensor(self) -> bool:
        return False

    def is_tensor_sequence(self) -> bool:
        return False

    def update_inplace(self, data: OrtValue | NDArray[Any]) -> None:
        source = data._array if isinstance(data, OrtValue) else data
        if not isinstance(source, np.ndarray | GpuArray):
            raise TypeError("data must be a numpy.ndarray or an OrtValue.")
        if (source.nbytes, source.dtype) != (self._array.nbytes, self._array.dtype):
            raise RuntimeError("The size or the type of the data does not match the OrtValue's.")
        if isinstance(self._array, GpuArray):
            self._array.fill_from(source)
        else:
            self._array[...] = OrtValue(source).numpy().reshape(self._array.shape)


def copy_tensors(src: Sequence[OrtValue], dst: Sequence[OrtValue], stream: None = None) -> None:
    for source, destination in zip(src, dst, strict=True):
        destination.update_inplace(source)
