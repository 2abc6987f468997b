from neurun.compiled_model import CpuKernelMode  # noqa: F401
