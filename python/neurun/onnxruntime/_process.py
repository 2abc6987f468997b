"""What holds for the whole process. neurun keeps no log, and reports its use to nobody."""

import operator

from neurun import _native

#: The release whose API this is. Programs parse it as three numbers.
VERSION = "1.32.0"

#: By the name of their setter, so that the original can be told if it comes to serve a model.
settings: dict[str, int] = {}


def get_version_string() -> str:
    return VERSION


def get_build_info() -> str:
    return f"neurun {_native.version}, with the API of ONNX Runtime {VERSION}"


def set_default_logger_severity(severity: int, /) -> None:
    if not 0 <= severity <= 4:
        raise RuntimeError("Invalid logging severity: it runs from 0, verbose, to 4, fatal")
    settings["set_default_logger_severity"] = severity


def set_default_logger_verbosity(verbosity: int, /) -> None:
    settings["set_default_logger_verbosity"] = verbosity


def set_seed(seed: int, /) -> None:
    """For the sessions that are created from now on."""
    settings["set_seed"] = operator.index(seed)


def enable_telemetry_events() -> None:
    """There is none to enable."""


def disable_telemetry_events() -> None:
    """There is none to disable."""


def preload_dlls(
    cuda: bool = True, cudnn: bool = True, msvc: bool = True, directory: str | None = None
) -> None:
    """The cuda backend finds its own libraries, when it is first used."""
