"""A model and its inputs and outputs, in ONNX Runtime's words."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from neurun import _native

#: By ONNX's code, NumPy's names for the element types.
ELEMENT_TYPES = {
    1: "float32",
    2: "uint8",
    3: "int8",
    4: "uint16",
    5: "int16",
    6: "int32",
    7: "int64",
    8: "string",
    9: "bool",
    10: "float16",
    11: "float64",
    12: "uint32",
    13: "uint64",
    14: "complex64",
    16: "bfloat16",
}
_NO_VERSION = 2**63 - 1

Extent = int | str | None


def element_name(dtype: np.dtype[Any]) -> str:
    return "string" if dtype.kind in "OSUT" else dtype.name


def tensor_type(element: str) -> str:
    name = {"float32": "float", "float64": "double"}.get(element, element)
    return f"tensor({name})"


class NodeArg:
    """An input or an output. An open extent is its name in the file, or None."""

    def __init__(self, name: str, type: str, shape: list[Extent]) -> None:
        self.name = name
        self.type = type
        self._shape = shape

    @property
    def shape(self) -> list[Extent]:
        # Programs fill in the open extents of what they get.
        return self._shape.copy()

    def __repr__(self) -> str:
        return f"NodeArg(name={self.name!r}, type={self.type!r}, shape={self._shape})"


def describe(
    info: _native.TensorInfo,
    declared: list[_native.DeclaredExtent] | None,
    sizes: Mapping[str, int],
) -> NodeArg:
    """What the file declares, with what neurun has inferred. `sizes` fixes named extents."""
    shape: list[Extent] = [None if size < 0 else size for size in info.shape_signature]
    if declared is not None:
        inferred = shape if len(shape) == len(declared) else [None] * len(declared)
        shape = []
        for extent, known in zip(declared, inferred, strict=True):
            if extent.size >= 0:
                shape.append(extent.size)
            else:
                shape.append(
                    sizes.get(extent.name, extent.name or None) if known is None else known
                )
    return NodeArg(info.name, tensor_type(info.dtype), shape)


class ModelMetadata:
    def __init__(self, about: _native.Metadata) -> None:
        self.producer_name = about.producer
        self.graph_name = about.name
        self.domain = about.domain
        self.description = about.description
        self.graph_description = about.graph_description
        self.version = int(about.version) if about.version.lstrip("-").isdigit() else _NO_VERSION
        self.custom_metadata_map = about.properties
