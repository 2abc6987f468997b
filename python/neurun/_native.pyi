from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

version: str

def has_device(backend: str, /) -> bool: ...

class TensorInfo:
    name: str
    alias: str
    index: int
    dtype: str
    shape: list[int]
    shape_signature: list[int]
    scales: list[float]
    zero_points: list[int]
    axis: int

class Signature:
    name: str
    graph: int
    unsupported: str
    inputs: list[TensorInfo]
    outputs: list[TensorInfo]
    states: list[TensorInfo]

class SparseLevel:
    is_sparse: bool
    dense_size: int
    segments: list[int]
    indexes: list[int]

class Sparsity:
    traversal_order: list[int]
    block_map: list[int]
    levels: list[SparseLevel]

class Tensor:
    info: TensorInfo
    sparsity: Sparsity
    block_size: int
    is_computed: bool
    is_resource: bool

class Operation:
    name: str
    inputs: list[int]
    outputs: list[int]

class DeclaredExtent:
    size: int
    name: str

class TensorMetadata:
    shape: list[DeclaredExtent] | None

class Metadata:
    name: str
    description: str
    version: str
    producer: str
    domain: str
    graph_description: str
    properties: dict[str, str]
    files: list[str]
    defaults: list[TensorInfo]
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]

class Options:
    def set(self, name: str, value: bytes, /) -> None: ...

class Model:
    @staticmethod
    def from_file(path: bytes, /) -> Model: ...
    @staticmethod
    def from_bytes(content: bytes | bytearray | memoryview, /) -> Model: ...
    def main_signature(self) -> Signature: ...
    def signatures(self) -> list[Signature]: ...
    def metadata(self) -> Metadata: ...
    def attached_file(self, name: str, /) -> bytes: ...
    def with_seed(self, seed: int, /) -> Model: ...
    def is_stateful(self) -> bool: ...
    def graph_count(self) -> int: ...
    def tensor(self, index: int, graph: int, /) -> Tensor: ...
    def tensors(self, graph: int, /) -> list[Tensor]: ...
    def operations(self, graph: int, /) -> list[Operation]: ...
    def with_outputs(self, tensors: Sequence[int], /) -> Model: ...

class CompiledModel:
    def __init__(self, model: Model, options: Options, /) -> None: ...

class Runner:
    def __init__(self, model: Model, options: Options, watches_subgraphs: bool, /) -> None: ...
    def allocate(self, graph: int, /) -> None: ...
    def is_allocated(self, graph: int, /) -> bool: ...
    def resize(self, index: int, shape: Sequence[int], graph: int, /) -> None: ...
    def set_tensor(self, index: int, value: ArrayLike, graph: int) -> None: ...
    def invoke(self, timeout: float | None, graph: int) -> None: ...
    def get_tensor(self, index: int, graph: int, /) -> NDArray[Any]: ...
    def call(
        self, graph: int, inputs: list[int], values: list[ArrayLike], outputs: list[int], /
    ) -> list[NDArray[Any]]: ...
    def reset_all_variables(self) -> None: ...
    def cancel(self) -> None: ...
    def shape(self, index: int, graph: int, /) -> list[int] | None: ...
    def view(self, index: int, /) -> NDArray[Any]: ...

class DeviceTensor:
    def __init__(self, address: int, size: int, shape: Sequence[int], dtype: str, /) -> None: ...

class Loan: ...

def read_dlpack(capsule: object, /) -> tuple[int, list[int], int, int, Loan]: ...
def write_dlpack(tensor: DeviceTensor, code: int, bits: int, device: int, /) -> object: ...

class StopFlag:
    is_set: bool

class Caller:
    def __init__(self, model: CompiledModel, /) -> None: ...
    def call(
        self,
        signature: int,
        values: list[Any],
        timeout: float | None,
        stop: StopFlag | None,
        rooms: list[Any] = ...,
    ) -> list[Any]: ...
    def reset(self) -> None: ...

class Decoder:
    def __init__(self, path: bytes, max_tokens: int | None, options: Options) -> None: ...
    def clone(self) -> Decoder: ...
    def feed(self, tokens: list[int], timeout: float | None) -> NDArray[np.float32]: ...
    def rewind(self, length: int) -> None: ...
    def tokens(self) -> list[int]: ...
    def max_tokens(self) -> int: ...
    def vocabulary_size(self) -> int: ...
