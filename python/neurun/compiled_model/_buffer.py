from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray


def _bytes_of(array: NDArray[Any]) -> NDArray[np.uint8]:
    return array.reshape(-1).view(np.uint8)


def _require_numbers(array: object) -> None:
    if not isinstance(array, np.ndarray):
        raise ValueError("data_array must be a NumPy array")
    # Its bytes would pass for twice as many float32s.
    if array.dtype == np.float64 or array.dtype.kind in "OSU":
        raise ValueError(f"Unsupported dtype: {array.dtype}")


class TensorBuffer:
    """The bytes of an input or an output. As in LiteRT, any type can write and read them."""

    def __init__(self, array: NDArray[Any], is_borrowed: bool = False) -> None:
        self.__array: NDArray[Any] | None = array
        self.__is_borrowed = is_borrowed

    @classmethod
    def create_from_host_memory(cls, data_array: NDArray[Any]) -> TensorBuffer:
        """A buffer over the array's own memory."""
        _require_numbers(data_array)
        if not data_array.flags.c_contiguous:
            raise ValueError("data_array must be C-contiguous for zero-copy host-memory binding")
        return cls(data_array.reshape(-1), is_borrowed=True)

    def write(self, data_array: NDArray[Any]) -> None:
        _require_numbers(data_array)
        given = _bytes_of(np.ascontiguousarray(data_array))
        self.__first_bytes(given.size)[:] = given

    def read(self, num_elements: int, output_dtype: DTypeLike) -> NDArray[Any]:
        result = np.empty(num_elements, output_dtype)
        _require_numbers(result)
        _bytes_of(result)[:] = self.__first_bytes(result.nbytes)
        return result

    def get_tensor_details(self) -> dict[str, Any]:
        return {"dtype": self._array.dtype.name, "shape": list(self._array.shape)}

    def destroy(self) -> None:
        self.__array = None

    @property
    def _array(self) -> NDArray[Any]:
        if self.__array is None:
            raise ValueError("TensorBuffer has been destroyed")
        return self.__array

    def _take(self, result: NDArray[Any]) -> None:
        """A result that nobody else holds becomes the buffer, and is not copied."""
        if not self.__is_borrowed and result.nbytes == self._array.nbytes:
            self.__array = result
        else:
            self.__first_bytes(result.nbytes)[:] = _bytes_of(result)

    def __first_bytes(self, count: int) -> NDArray[np.uint8]:
        if count > self._array.nbytes:
            raise RuntimeError(f"{count} bytes do not fit a tensor buffer of {self._array.nbytes}")
        return _bytes_of(self._array)[:count]
