"""Arrays that stay on an NVIDIA GPU, and calls of a model on them."""

from __future__ import annotations

import math
import weakref
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from neurun import _cuda, _native

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike, NDArray

#: DLPack's numbers for a device, for the default stream, and for NumPy's kinds of element.
_CUDA, _DEFAULT_STREAM = 2, 1
_CODES = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}


class GpuArray(_native.DeviceTensor):
    """Dense elements on a GPU. PyTorch, CuPy and JAX take it with `from_dlpack`, without a copy."""

    def __init__(
        self,
        address: int,
        shape: Sequence[int],
        dtype: DTypeLike,
        device: int = 0,
        owner: object = None,
    ) -> None:
        """Over memory that exists, and that `owner` keeps alive."""
        self.address, self.shape, self.dtype = address, tuple(shape), np.dtype(dtype)
        self.device, self._owner = device, owner
        if self.dtype.kind not in _CODES or min(self.shape, default=0) < 0:
            raise ValueError(f"a GPU cannot hold {self.dtype}{list(self.shape)}")
        self.nbytes = math.prod(self.shape) * self.dtype.itemsize
        super().__init__(address, self.nbytes, self.shape, self.dtype.name)

    @classmethod
    def empty(cls, shape: Sequence[int], dtype: DTypeLike, device: int = 0) -> GpuArray:
        size = 1 << max(cls(0, shape, dtype).nbytes - 1, 255).bit_length()
        home = _cuda.gpu(device)
        array = cls(home.allocate(size), shape, dtype, device)
        weakref.finalize(array, home.release, size, array.address).atexit = False
        return array

    @classmethod
    def from_numpy(cls, array: ArrayLike, device: int = 0) -> GpuArray:
        source = np.asarray(array)
        copy = cls.empty(source.shape, source.dtype.newbyteorder("="), device)
        copy.fill_from(source)
        return copy

    @classmethod
    def from_dlpack(cls, array: Any) -> GpuArray:  # noqa: ANN401
        """Shares the memory of another library's contiguous array."""
        if isinstance(array, GpuArray):
            return array
        if not is_on_gpu(array):
            raise ValueError("the array is not on an NVIDIA GPU")
        capsule = array.__dlpack__(stream=_DEFAULT_STREAM)
        address, shape, code, bits, loan = _native.read_dlpack(capsule)
        kind = next((kind for kind, number in _CODES.items() if number == code), None)
        if kind is None or bits % 8:
            raise ValueError(f"neurun has no arrays of DLPack's type {code} with {bits} bits")
        return cls(address, shape, f"{kind}{bits // 8}", array.__dlpack_device__()[1], loan)

    def fill_from(self, source: GpuArray | NDArray[Any]) -> None:
        """From an array of the same type and size."""
        if isinstance(source, np.ndarray):
            source = np.asarray(source, source.dtype.newbyteorder("="), order="C")
        if (source.nbytes, source.dtype) != (self.nbytes, self.dtype):
            raise ValueError(f"{self!r} cannot be filled from {source.dtype}{list(source.shape)}")
        address = source.address if isinstance(source, GpuArray) else source.ctypes.data
        if self.nbytes:
            _cuda.gpu(self.device).copy(self.address, address, self.nbytes)

    def numpy(self) -> NDArray[Any]:
        """A copy on the host."""
        array = np.empty(self.shape, self.dtype)
        if self.nbytes:
            _cuda.gpu(self.device).copy(array.ctypes.data, self.address, self.nbytes)
        return array

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __dlpack__(self, *, copy: bool | None = None, **_: object) -> object:
        """Its elements are complete, so no stream has to wait."""
        if copy:
            raise BufferError("a GpuArray is only ever shared")
        code, bits = _CODES[self.dtype.kind], 8 * self.dtype.itemsize
        return _native.write_dlpack(self, code, bits, self.device)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _CUDA, self.device

    def __repr__(self) -> str:
        return f"GpuArray({self.dtype}{list(self.shape)} on GPU {self.device})"


def is_on_gpu(value: object) -> bool:
    locate = getattr(value, "__dlpack_device__", None)
    return locate is not None and locate()[0] == _CUDA


class NewOnGpu:
    """Stands for an output whose array is made once its shape is known."""

    def __init__(self, dtype: np.dtype[Any], device: int) -> None:
        self.dtype, self.device = dtype, device

    def __call__(self, shape: Sequence[int]) -> GpuArray:
        return GpuArray.empty(shape, self.dtype, self.device)


def call_on_gpu(
    caller: _native.Caller,
    signature: int,
    values: list[Any],
    timeout: float | None,
    stop: _native.StopFlag | None,
    rooms: list[Any],
) -> list[Any]:
    """As `Caller.call`. If the model needs one of the arrays on the host, all go through there."""
    on_gpu = [each for each in (*values, *rooms) if isinstance(each, GpuArray | NewOnGpu)]
    for device in {each.device for each in on_gpu}:
        _cuda.gpu(device).wait()
    try:
        return caller.call(signature, values, timeout, stop, rooms)
    except RuntimeError as error:
        if not any(words in str(error) for words in ("device memory", "CUDA device", "overlaps")):
            raise
    values = [each.numpy() if isinstance(each, GpuArray) else each for each in values]
    on_host = [room if isinstance(room, np.ndarray) else None for room in rooms]
    results = caller.call(signature, values, timeout, stop, on_host)
    for place, room in enumerate(rooms):
        result = results[place]
        if isinstance(room, NewOnGpu) and not result.dtype.hasobject:
            results[place] = GpuArray.from_numpy(result, room.device)
        elif isinstance(room, GpuArray) and (room.dtype, room.shape) == (
            result.dtype,
            result.shape,
        ):
            room.fill_from(result)
            results[place] = room
    return results
