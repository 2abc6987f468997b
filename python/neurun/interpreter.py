"""LiteRT's Interpreter API. The calls of an inference are inherited from C++ as they are."""

from __future__ import annotations

import enum
import os
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from neurun import _native
from neurun._details import describe_operation, describe_tensor
from neurun._options import make_options

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence

    from numpy.typing import ArrayLike, NDArray

    from neurun._types import OperationDetails, OptionValue, TensorDetails

__all__ = [
    "Delegate",
    "Interpreter",
    "InterpreterWithCustomOps",
    "OpResolverType",
    "SignatureRunner",
    "load_delegate",
]


@enum.unique
class OpResolverType(enum.Enum):
    """BUILTIN_REF runs everything on the reference backend. The others are all the default."""

    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


class _DelegateError(ValueError, OSError):
    """Programs catch one or the other, by the version of LiteRT that they were written for."""


class Delegate:
    """Cannot be made: neurun has backends, not delegates."""

    def __init__(self, library: str, options: Mapping[str, object] | None = None) -> None:
        load_delegate(library, options)


def load_delegate(library: str, options: Mapping[str, object] | None = None) -> NoReturn:
    """Raise ValueError, which makes programs go on without their accelerator's delegate."""
    raise _DelegateError(
        f"Failed to load delegate from {library}\n"
        "neurun loads no delegates. For a GPU, set NEURUN_BACKENDS=auto."
    )


def _indexes_by_alias(infos: list[_native.TensorInfo]) -> dict[str, int]:
    return dict(sorted((info.alias, info.index) for info in infos))


def _allows(signature: list[int], shape: list[int]) -> bool:
    return len(signature) == len(shape) and all(
        declared in (-1, extent) for declared, extent in zip(signature, shape, strict=True)
    )


def _open(
    path: str | os.PathLike[str] | None, content: bytes | bytearray | memoryview | None
) -> _native.Model:
    if path and not content:
        return _native.Model.from_file(os.fsencode(path))
    if content is not None and not path:
        return _native.Model.from_bytes(content)
    raise ValueError("either `model_path` or `model_content` must be specified, not both")


def _keeping_all_tensors(model: _native.Model) -> _native.Model:
    outputs = {info.index for info in model.main_signature().outputs}
    computed = [tensor.info.index for tensor in model.tensors(0) if tensor.is_computed]
    return model.with_outputs([index for index in computed if index not in outputs])


class SignatureRunner:
    """Runs a signature, on the tensors and variables of the interpreter that it came from."""

    def __init__(
        self, interpreter: Interpreter | None = None, signature_key: str | None = None
    ) -> None:
        if interpreter is None:
            raise ValueError("None interpreter provided.")
        signatures = interpreter._signatures
        if signature_key is None or signature_key not in signatures:
            raise ValueError(
                f"Invalid signature_key {signature_key!r}: the model has {list(signatures)}"
            )
        signature = signatures[signature_key]
        self._interpreter = interpreter
        self._graph = signature.graph
        self._inputs = _indexes_by_alias(signature.inputs)
        self._outputs = _indexes_by_alias(signature.outputs)

    def __call__(self, /, **inputs: ArrayLike) -> dict[str, NDArray[Any]]:
        """Take every input by name, in any shape that the model can run."""
        if inputs.keys() != self._inputs.keys():
            raise ValueError(f"the signature takes {list(self._inputs)}, not {list(inputs)}")
        interpreter, graph = self._interpreter, self._graph
        for name, value in inputs.items():
            interpreter._resize(self._inputs[name], np.shape(value), graph)
        interpreter._allocate(graph)
        for name, value in inputs.items():
            interpreter._set_tensor(self._inputs[name], value, graph)
        interpreter._invoke(None, graph)
        return {name: interpreter.get_tensor(i, graph) for name, i in self._outputs.items()}

    def get_input_details(self) -> dict[str, TensorDetails]:
        return self._describe(self._inputs)

    def get_output_details(self) -> dict[str, TensorDetails]:
        return self._describe(self._outputs)

    def _describe(self, indexes: dict[str, int]) -> dict[str, TensorDetails]:
        describe = self._interpreter._get_tensor_details
        return {name: describe(index, self._graph) for name, index in indexes.items()}


class Interpreter(_native.Runner):
    """A model with its tensors. One thread at a time may use it.

    It runs on one thread, unless `num_threads` or NEURUN_THREADS says otherwise. The arguments that
    tune LiteRT's delegates have no effect. Further keywords are neurun's options, such as
    `backends="auto"` or `memory_limit="512M"`.
    """

    def __init__(
        self,
        model_path: str | os.PathLike[str] | None = None,
        model_content: bytes | bytearray | memoryview | None = None,
        experimental_delegates: Sequence[Delegate] | None = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: OpResolverType = OpResolverType.AUTO,
        experimental_preserve_all_tensors: bool = False,
        experimental_disable_delegate_clustering: bool = False,
        experimental_default_delegate_latest_features: bool = False,
        experimental_compress_quantization_zero_points: bool = False,
        experimental_disable_delegate_node_fusion: bool = False,
        experimental_force_delegate_node_profiling: bool = False,
        **options: OptionValue,
    ) -> None:
        if experimental_delegates:
            raise ValueError("neurun takes no delegates; its `backends` option chooses devices")
        if not isinstance(experimental_op_resolver_type, OpResolverType):
            raise ValueError(f"Unrecognized op resolver type: {experimental_op_resolver_type!r}")
        if experimental_op_resolver_type is OpResolverType.BUILTIN_REF:
            options.setdefault("backends", "reference")
        if num_threads is not None:
            if not isinstance(num_threads, int | np.integer) or num_threads < 1:
                raise ValueError(f"num_threads should be an int >= 1, not {num_threads!r}")
            options["threads"] = min(int(num_threads), 256)
        elif options.get("threads") is None and not os.environ.get("NEURUN_THREADS"):
            options["threads"] = 1
        settings = make_options(options)

        self._model = model = _open(model_path, model_content)
        self._keeps_all = bool(experimental_preserve_all_tensors)
        self._compress_zero_points = experimental_compress_quantization_zero_points
        self._signatures = {signature.name: signature for signature in model.signatures()}
        main = model.main_signature()
        self._inputs, self._outputs = main.inputs, main.outputs
        self._described: dict[tuple[int, int], _native.Tensor] = {}
        run = _keeping_all_tensors(model) if self._keeps_all else model
        super().__init__(run, settings)

    @property
    def experimental_compress_quantization_zero_points(self) -> bool:
        return self._compress_zero_points

    def num_subgraphs(self) -> int:
        return self._model.graph_count()

    def get_input_details(self) -> list[TensorDetails]:
        return [self._get_tensor_details(info.index) for info in self._inputs]

    def get_output_details(self) -> list[TensorDetails]:
        return [self._get_tensor_details(info.index) for info in self._outputs]

    def get_tensor_details(self, subgraph_index: int = 0) -> list[TensorDetails]:
        """Every tensor of the file, whether or not a run keeps it."""
        if not 0 <= subgraph_index < self.num_subgraphs():
            raise ValueError(f"subgraph_index is out of range: {subgraph_index}")
        tensors = self._model.tensors(subgraph_index)
        shapes = self._knowing_inner_shapes() if subgraph_index == 0 else self
        return [
            describe_tensor(
                tensor,
                self._shape(index, subgraph_index) or shapes._shape(index, subgraph_index),
                self._compress_zero_points,
            )
            for index, tensor in enumerate(tensors)
        ]

    def tensor(self, tensor_index: int) -> Callable[[], NDArray[Any]]:
        """A function that gives an array over the tensor. No such array may outlive its use."""
        return lambda: self._view(tensor_index)

    def resize_tensor_input(
        self,
        input_index: int,
        tensor_size: Sequence[int] | NDArray[np.integer[Any]],
        strict: bool = False,
    ) -> None:
        """Change an input's shape. With `strict`, only where its `shape_signature` has -1."""
        try:
            shape = [int(extent) for extent in tensor_size]
        except TypeError:
            raise ValueError(f"Shape should be 1D, not {tensor_size!r}") from None
        for info in self._inputs if strict else ():
            if info.index == input_index and not _allows(info.shape_signature, shape):
                raise RuntimeError(f"{shape} does not fit the signature {info.shape_signature}")
        self._resize(input_index, shape, 0)

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        """The names of each signature's inputs and outputs."""
        return {
            name: {side: list(indexes) for side, indexes in sides.items()}
            for name, sides in self._get_full_signature_list().items()
        }

    def get_signature_runner(self, signature_key: str | None = None) -> SignatureRunner:
        """The key may be left out if the model has just one signature."""
        if signature_key is None and len(self._signatures) == 1:
            (signature_key,) = self._signatures
        return SignatureRunner(self, signature_key)

    # LiteRT keeps the next three private, but programs call them.

    def _get_full_signature_list(self) -> dict[str, dict[str, dict[str, int]]]:
        return {
            name: {
                "inputs": _indexes_by_alias(signature.inputs),
                "outputs": _indexes_by_alias(signature.outputs),
            }
            for name, signature in sorted(self._signatures.items())
        }

    def _get_tensor_details(self, tensor_index: int, subgraph_index: int = 0) -> TensorDetails:
        shape = self._shape(tensor_index, subgraph_index)
        if tensor_index < 0:
            raise ValueError(f"Invalid tensor index {tensor_index}")
        if (key := (tensor_index, subgraph_index)) not in self._described:
            self._described[key] = self._model.tensor(*key)
        return describe_tensor(self._described[key], shape, self._compress_zero_points)

    def _get_ops_details(self) -> list[OperationDetails]:
        tensors, operations = self._model.tensors(0), self._model.operations(0)
        return [describe_operation(index, each, tensors) for index, each in enumerate(operations)]

    def _knowing_inner_shapes(self) -> _native.Runner:
        """Fusion loses inner tensors, so a twin that keeps them is planned, and never run."""
        if self._keeps_all or not self._is_allocated(0):
            return self
        options = make_options({"backends": "reference", "threads": 1})
        twin = _native.Runner(_keeping_all_tensors(self._model), options)
        for info in self._inputs:
            twin._resize(info.index, self._shape(info.index, 0) or [], 0)
        twin.allocate_tensors()
        return twin


class InterpreterWithCustomOps(Interpreter):
    """LiteRT's registerers cannot be used here, so the list must be empty."""

    def __init__(
        self,
        custom_op_registerers: Sequence[object] | None = None,
        **arguments: Any,  # noqa: ANN401
    ) -> None:
        if custom_op_registerers:
            raise ValueError("neurun takes custom operators only through its C++ API")
        super().__init__(**arguments)
