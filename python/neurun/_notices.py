"""Lines on stderr that say which runtime has a model."""

import os
import sys

from neurun._native import version

#: The launcher sets it, so that its program's workers speak too.
VARIABLE = "NEURUN_VERBOSE"

_told: set[str] = set()
_announced: set[str] = set()


def tell(text: str, topic: str | None = None) -> None:
    """One line for each topic. What came from a model stays text."""
    if (topic or text) not in _told:
        _told.add(topic or text)
        shown = (c if c.isprintable() else repr(c)[1:-1] for c in " ".join(text.split()))
        print("neurun:", "".join(shown), file=sys.stderr)


def announce(source: object) -> None:
    """Note that neurun has taken a model, from a path or from bytes."""
    if os.environ.get(VARIABLE, "") not in ("", "0", "off"):
        name = os.fsdecode(source) if isinstance(source, str | os.PathLike) else "a model in memory"
        _announced.add(name)
        tell(f"{name} runs on neurun {version}")


def has_announced() -> bool:
    return bool(_announced)
