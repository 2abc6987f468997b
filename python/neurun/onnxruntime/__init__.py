"""ONNX Runtime's Python API, on neurun: `import neurun.onnxruntime as ort`."""

from neurun.onnxruntime import capi as capi
from neurun.onnxruntime._binding import IOBinding
from neurun.onnxruntime._descriptions import ModelMetadata, NodeArg
from neurun.onnxruntime._process import VERSION as __version__
from neurun.onnxruntime._process import (
    disable_telemetry_events,
    enable_telemetry_events,
    get_build_info,
    get_version_string,
    preload_dlls,
    set_default_logger_severity,
    set_default_logger_verbosity,
    set_seed,
)
from neurun.onnxruntime._providers import get_all_providers, get_available_providers, get_device
from neurun.onnxruntime._session import InferenceSession
from neurun.onnxruntime._settings import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
)
from neurun.onnxruntime._values import OrtDevice, OrtValue, copy_tensors

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtDevice",
    "OrtValue",
    "RunOptions",
    "SessionOptions",
    "__version__",
    "copy_tensors",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_build_info",
    "get_device",
    "get_version_string",
    "preload_dlls",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_seed",
]
