"""Puts neurun's module in the place of onnxruntime. The original, if installed, serves the rest."""

from neurun.onnxruntime import *  # noqa: F403
from neurun.onnxruntime import _original
from neurun.onnxruntime._fallback import InferenceSession  # noqa: F401

__path__ += _original.stand_behind(__path__[0])  # noqa: F405
__getattr__ = _original.attributes_of(__name__)

from . import capi  # noqa: E402, F401
