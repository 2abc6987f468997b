"""LiteRT's descriptions of tensors."""

from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from neurun import _native


class QuantizationParameters(TypedDict):
    scales: NDArray[np.float32]
    zero_points: NDArray[np.int32]
    quantized_dimension: int
    block_size: int


class TensorDetails(TypedDict):
    name: str
    index: int
    shape: NDArray[np.int32]
    shape_signature: NDArray[np.int32]
    dtype: type[Any]
    quantization: tuple[float, int]
    quantization_parameters: QuantizationParameters
    sparsity_parameters: dict[str, object]


def describe(runner: _native.Runner, info: _native.TensorInfo) -> TensorDetails:
    shape = runner._shape(info.index)
    scales, zero_points = info.scales, info.zero_points
    return {
        "name": info.name,
        "index": info.index,
        "shape": np.array(shape, np.int32),
        "shape_signature": np.array(
            info.shape_signature if -1 in info.shape_signature else shape, np.int32
        ),
        "dtype": np.bytes_ if info.dtype == "string" else np.dtype(info.dtype).type,
        "quantization": (scales[0], zero_points[0]) if len(scales) == 1 else (0.0, 0),
        "quantization_parameters": {
            "scales": np.array(scales, np.float32),
            "zero_points": np.array(zero_points, np.int32),
            "quantized_dimension": info.axis,
            "block_size": 0,
        },
        "sparsity_parameters": {},
    }
