"""The little of NVIDIA's driver that arrays on a GPU need."""

from __future__ import annotations

import collections
import contextlib
import ctypes
import functools
import os
from collections.abc import Iterator
from ctypes import byref, c_int, c_size_t, c_void_p

#: Freeing waits for the whole GPU, so this much is kept for the next arrays.
_MOST_IDLE_BYTES = 256 << 20


@functools.cache
def _driver() -> ctypes.CDLL:
    try:
        return ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        raise RuntimeError(f"an array on a GPU needs NVIDIA's driver: {error}") from None


def _call(name: str, *arguments: object) -> None:
    if status := getattr(_driver(), name)(*arguments):
        text = ctypes.c_char_p()
        _driver().cuGetErrorString(status, byref(text))
        raise RuntimeError(f"{name} failed: {(text.value or b'unknown').decode()} (error {status})")


class Gpu:
    """A device's primary context, which neurun's kernels and other libraries use too."""

    def __init__(self, ordinal: int) -> None:
        device, self._context = c_int(), c_void_p()
        _call("cuInit", 0)
        _call("cuDeviceGet", byref(device), ordinal)
        _call("cuDevicePrimaryCtxRetain", byref(self._context), device)
        self._process = os.getpid()
        #: Sizes and addresses, oldest first. Finalizers add to it, so it takes no lock.
        self._idle: collections.deque[tuple[int, int]] = collections.deque()

    @contextlib.contextmanager
    def _current(self) -> Iterator[None]:
        if os.getpid() != self._process:
            raise RuntimeError("the GPU's driver was started before this process was forked")
        _call("cuCtxPushCurrent_v2", self._context)
        try:
            yield
        finally:
            _call("cuCtxPopCurrent_v2", byref(c_void_p()))

    def wait(self) -> None:
        """For all that any library has started on it."""
        with self._current():
            _call("cuCtxSynchronize")

    def copy(self, to: int, source: int, size: int) -> None:
        """Either address may be the host's."""
        with self._current():
            _call("cuCtxSynchronize")
            _call("cuMemcpy", c_void_p(to), c_void_p(source), c_size_t(size))
            _call("cuCtxSynchronize")

    def allocate(self, size: int) -> int:
        """Kernels of the last owner may still be using it, until `wait`."""
        blocks = list(self._idle.copy())
        kept = 0
        for block in reversed(blocks):
            kept += block[0]
            if block[0] != size and kept <= _MOST_IDLE_BYTES:
                continue
            try:
                self._idle.remove(block)
            except (ValueError, IndexError):  # Another thread was quicker.
                continue
            if block[0] == size:
                return block[1]
            with self._current():
                _call("cuMemFree_v2", c_void_p(block[1]))
        address = c_void_p()
        with self._current():
            _call("cuMemAlloc_v2", byref(address), c_size_t(size))
        return address.value or 0

    def release(self, size: int, address: int) -> None:
        self._idle.append((size, address))


@functools.cache
def gpu(ordinal: int) -> Gpu:
    return Gpu(ordinal)
