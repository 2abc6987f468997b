from neurun.onnxruntime import IOBinding, OrtDevice, OrtValue, _original  # noqa: F401
from neurun.onnxruntime._fallback import InferenceSession

Session = InferenceSession
__getattr__ = _original.attributes_of(__name__)
