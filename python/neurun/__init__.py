"""An on-device neural-network runtime, with LiteRT's and ONNX Runtime's APIs and a short one."""

import importlib
from typing import TYPE_CHECKING

from neurun._native import version as __version__
from neurun.interpreter import Interpreter, OpResolverType, SignatureRunner, load_delegate

if TYPE_CHECKING:
    from neurun._drop_in import replace_litert, replace_onnxruntime
    from neurun.decoder import Decoder
    from neurun.gpu_array import GpuArray
    from neurun.model import Model, Signature, TensorSpec, load
else:
    # These modules take longer to import than a small model takes to start.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        other = {"Decoder": ".decoder", "GpuArray": ".gpu_array"}.get(name, ".model")
        module = "._drop_in" if name.startswith("replace_") else other
        return globals().setdefault(name, getattr(importlib.import_module(module, __name__), name))

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__all__ = [
    "Decoder",
    "GpuArray",
    "Interpreter",
    "Model",
    "OpResolverType",
    "Signature",
    "SignatureRunner",
    "TensorSpec",
    "__version__",
    "load",
    "load_delegate",
    "replace_litert",
    "replace_onnxruntime",
]
