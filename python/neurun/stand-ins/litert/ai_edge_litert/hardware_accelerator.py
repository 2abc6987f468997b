from neurun.compiled_model import HardwareAccelerator  # noqa: F401
