from neurun.compiled_model import GpuOptions  # noqa: F401
