from neurun.compiled_model import CpuKernelMode, CpuOptions  # noqa: F401
