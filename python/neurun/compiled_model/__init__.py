"""LiteRT's CompiledModel API."""

from neurun.compiled_model._buffer import TensorBuffer
from neurun.compiled_model._model import CompiledModel
from neurun.compiled_model._options import (
    CpuKernelMode,
    CpuOptions,
    Environment,
    EnvironmentOptions,
    GpuOptions,
    HardwareAccelerator,
    Options,
)
from neurun.compiled_model._options import __getattr__ as __getattr__

__all__ = [
    "CompiledModel",
    "CpuKernelMode",
    "CpuOptions",
    "Environment",
    "EnvironmentOptions",
    "GpuOptions",
    "HardwareAccelerator",
    "Options",
    "TensorBuffer",
]
