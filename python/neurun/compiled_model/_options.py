"""The settings of a CompiledModel. Only the accelerators, the threads and the kernel mode count."""

from __future__ import annotations

import dataclasses
import enum
import importlib
import os
from types import SimpleNamespace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from neurun._types import OptionValue

__all__ = ["CpuKernelMode", "CpuOptions", "GpuOptions", "HardwareAccelerator", "Options"]


def __getattr__(name: str) -> object:
    """The vendors' options are LiteRT's own, if it is installed."""
    for prefix, module in (("Qualcomm", "qualcomm"), ("IntelOpenVino", "intel_openvino")):
        if name.startswith(prefix):
            return getattr(importlib.import_module(f"ai_edge_litert.{module}_options"), name)
    raise AttributeError(f"neurun's CompiledModel API has no {name!r}")


class HardwareAccelerator(enum.IntFlag):
    CPU = 1
    GPU = 2
    NPU = 4


class CpuKernelMode(enum.IntEnum):
    DELEGATE = 0
    XNNPACK = 0
    REFERENCE = 1
    BUILTIN = 2


@dataclasses.dataclass
class CpuOptions:
    num_threads: int = 0
    kernel_mode: CpuKernelMode | None = None
    enable_ynnpack: bool = False
    xnnpack_flags: int | None = None
    xnnpack_weight_cache_path: str = ""


@dataclasses.dataclass
class GpuOptions:
    enforce_f32: bool = False
    constant_tensor_sharing: bool = False
    infinite_float_capping: bool = False
    benchmark_mode: bool = False
    allow_src_quantized_fc_conv_ops: bool = False
    hint_waiting_for_completion: bool = False


class Options:
    def __init__(
        self,
        hardware_accelerators: HardwareAccelerator = HardwareAccelerator.CPU,
        cpu_options: CpuOptions | None = None,
        gpu_options: GpuOptions | None = None,
        qualcomm_options: object = None,
        intel_openvino_options: object = None,
    ) -> None:
        self.hardware_accelerators = hardware_accelerators
        self.cpu_options = cpu_options or CpuOptions()
        self.gpu_options = gpu_options or GpuOptions()
        # Programs fill these in without having made them.
        self.qualcomm_options = qualcomm_options or SimpleNamespace()
        self.intel_openvino_options = intel_openvino_options or SimpleNamespace()

    @classmethod
    def create(cls) -> Options:
        return cls()


def backends_for(options: Options) -> OptionValue:
    """None leaves the choice to NEURUN_BACKENDS."""
    asked = options.hardware_accelerators
    if asked == HardwareAccelerator.NPU:
        raise RuntimeError("neurun runs on no NPU: add HardwareAccelerator.CPU")
    if options.cpu_options.kernel_mode == CpuKernelMode.REFERENCE:
        return "reference"
    wants_gpu = asked & HardwareAccelerator.GPU and not os.environ.get("NEURUN_BACKENDS")
    return "auto" if wants_gpu else None


@dataclasses.dataclass(frozen=True)
class EnvironmentOptions:
    runtime_path: str | None = None
    compiler_plugin_path: str = ""
    dispatch_library_path: str = ""
    compiler_cache_dir: str = ""


@dataclasses.dataclass
class Environment:
    """LiteRT's says where its plug-ins are. neurun has none."""

    options: EnvironmentOptions

    @classmethod
    def create(cls, options: EnvironmentOptions | str | None = None, **paths: str) -> Environment:
        if isinstance(options, str):
            return cls(EnvironmentOptions(options, **paths))
        return cls(options or EnvironmentOptions(**paths))

    def close(self) -> None:
        pass

    def __enter__(self) -> Environment:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
