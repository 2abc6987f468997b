"""Keyword arguments as options. The names and the checks are those of the C++ table."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from neurun import _native

if TYPE_CHECKING:
    from neurun._types import OptionValue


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
