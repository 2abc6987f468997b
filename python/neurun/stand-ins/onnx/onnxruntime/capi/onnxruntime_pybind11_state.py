from neurun.onnxruntime import _original
from neurun.onnxruntime.capi.onnxruntime_pybind11_state import *  # noqa: F403

__getattr__ = _original.attributes_of(__name__)
