from neurun.compiled_model import TensorBuffer  # noqa: F401
