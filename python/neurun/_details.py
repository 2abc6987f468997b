"""LiteRT's descriptions of tensors and operations."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from collections.abc import Sequence

    from neurun import _native
    from neurun._types import OperationDetails, TensorDetails


def numpy_dtype(name: str) -> np.dtype[Any]:
    if name == "bfloat16":
        importlib.import_module("ml_dtypes")  # This teaches NumPy the name.
    return np.dtype(np.bytes_ if name == "string" else name)


def allows(signature: Sequence[int], shape: Sequence[int]) -> bool:
    """In a signature, -1 stands for any extent."""
    return len(signature) == len(shape) and all(
        declared in (-1, extent) for declared, extent in zip(signature, shape, strict=True)
    )


def _element_type(tensor: _native.Tensor) -> type[Any]:
    element: type[Any] = numpy_dtype(tensor.info.dtype).type
    return np.object_ if tensor.is_resource else element


def _describe_level(level: _native.SparseLevel) -> dict[str, object]:
    if not level.is_sparse:
        return {"format": 0, "dense_size": level.dense_size}
    return {
        "format": 1,
        "array_segments": np.array(level.segments, np.int32),
        "array_indices": np.array(level.indexes, np.int32),
    }


def _describe_sparsity(sparsity: _native.Sparsity) -> dict[str, object]:
    if not sparsity.levels:
        return {}
    described: dict[str, object] = {"traversal_order": np.array(sparsity.traversal_order, np.int32)}
    if sparsity.block_map:
        described["block_map"] = np.array(sparsity.block_map, np.int32)
    return described | {"dim_metadata": [_describe_level(level) for level in sparsity.levels]}


def describe_tensor(
    tensor: _native.Tensor, shape: list[int] | None, compress_zero_points: bool
) -> TensorDetails:
    """Without a `shape`, the tensor has the one that the model declares."""
    info = tensor.info
    shape = info.shape if shape is None else shape
    signature, scales, zero_points = info.shape_signature, info.scales, info.zero_points
    if compress_zero_points and len(set(zero_points)) == 1:
        zero_points = zero_points[:1]
    return {
        "name": info.name,
        "index": info.index,
        "shape": np.array(shape, np.int32),
        "shape_signature": np.array(signature if -1 in signature else shape, np.int32),
        "dtype": _element_type(tensor),
        "quantization": (scales[0], zero_points[0]) if len(scales) == 1 else (0.0, 0),
        "quantization_parameters": {
            "scales": np.array(scales, np.float32),
            "zero_points": np.array(zero_points, np.int32),
            "quantized_dimension": info.axis,
            "block_size": tensor.block_size,
        },
        "sparsity_parameters": _describe_sparsity(tensor.sparsity),
    }


def describe_operation(
    index: int, operation: _native.Operation, tensors: list[_native.Tensor]
) -> OperationDetails:
    return {
        "index": index,
        "op_name": operation.name,
        "inputs": np.array(operation.inputs, np.int32),
        "outputs": np.array(operation.outputs, np.int32),
        "operand_types": [_element_type(tensors[i]) for i in operation.inputs if i >= 0],
        "result_types": [_element_type(tensors[i]) for i in operation.outputs if i >= 0],
    }
