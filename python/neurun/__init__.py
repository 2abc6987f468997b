"""An on-device neural-network runtime, with LiteRT's Interpreter API and a short one of its own."""

from neurun._drop_in import replace_litert
from neurun._native import version as __version__
from neurun.interpreter import Interpreter, OpResolverType, SignatureRunner, load_delegate
from neurun.model import Model, Signature, TensorSpec, load

__all__ = [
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
]
