"""Keyword arguments as options. The names and the checks are those of the C++ table."""

import os
from collections.abc import Mapping, Sequence

from neurun import _native

OptionValue = str | int | os.PathLike[str] | Sequence[str] | Mapping[str | int, str] | None


def _as_text(value: OptionValue) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, Mapping):
        return ",".join(f"{key}={item}" for key, item in value.items())
    if isinstance(value, Sequence) and not isinstance(value, str):
        return ",".join(map(str, value))
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def make_options(keywords: Mapping[str, OptionValue]) -> _native.Options:
    """None leaves an option unset."""
    options = _native.Options()
    for name, value in keywords.items():
        if value is not None:
            options.set(name, os.fsencode(_as_text(value)))
    return options
