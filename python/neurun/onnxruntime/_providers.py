"""Execution providers, as neurun's backends."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from neurun import _native

CPU = "CPUExecutionProvider"
CUDA = "CUDAExecutionProvider"

Providers = Sequence[str | tuple[str, Mapping[Any, Any]]]
ProviderOptions = Sequence[Mapping[Any, Any]]
#: Each provider's options, in order of preference.
Choice = dict[str, dict[str, str]]


@functools.cache
def has_cuda() -> bool:
    return _native.has_device("cuda")


def get_all_providers() -> list[str]:
    return [CUDA, CPU]


def get_available_providers() -> list[str]:
    return [CUDA, CPU] if has_cuda() else [CPU]


def get_device() -> str:
    return "GPU" if has_cuda() else "CPU"


def requested(providers: Providers | None, options: ProviderOptions | None) -> Choice:
    """Both ways of writing a request, as one."""
    if providers is None:
        return {}
    if not isinstance(providers, Sequence):
        raise ValueError("'providers' should be a sequence.")
    if options is None:
        pairs: list[Any] = [(each, {}) if isinstance(each, str) else each for each in providers]
    elif isinstance(options, Sequence) and len(options) == len(providers):
        pairs = list(zip(providers, options, strict=True))
    else:
        raise ValueError("'provider_options' should be a sequence as long as 'providers'.")
    choice: Choice = {}
    for pair in pairs:
        match pair:
            case (str(name), Mapping() as given):
                choice.setdefault(name, {str(key): str(value) for key, value in given.items()})
            case _:
                raise ValueError("a provider is a name, or a name and a dict of options.")
    return choice


def granted(request: Choice) -> Choice:
    """Those that will be used. The CPU takes every operation, so it ends the list."""
    choice: Choice = {}
    for name, options in request.items():
        if name != CPU and name not in get_available_providers():
            warnings.warn(
                f"Specified provider '{name}' is not in available provider names. "
                f"Available providers: '{', '.join(get_available_providers())}'",
                stacklevel=2,
            )
        elif CPU not in choice:
            choice[name] = options
    return choice | {CPU: {}}


def backend_options(choice: Choice) -> dict[str, str | None]:
    """The CPU alone sets nothing, so that NEURUN_BACKENDS can move any program to a GPU."""
    if CUDA not in choice:
        return {}
    return {"backends": "cuda,cpu", "device": choice[CUDA].get("device_id")}
