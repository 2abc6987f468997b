from neurun.onnxruntime import _original

from . import _pybind_state, onnxruntime_inference_collection, onnxruntime_pybind11_state

__all__ = ["_pybind_state", "onnxruntime_inference_collection", "onnxruntime_pybind11_state"]
__path__ += [f"{folder}/capi" for folder in _original.folders]
