"""LiteRT's Interpreter API.

Programs subclass these classes, so their attributes have names that no subclass would choose.
"""

from __future__ import annotations

import enum
import os
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from neurun import _native, _notices
from neurun._details import allows, describe_operation
from neurun._options import make_options
from neurun._session import Session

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


def _open(
    path: str | os.PathLike[str] | None, content: bytes | bytearray | memoryview | None
) -> _native.Model:
    if path and not content:
        return _native.Model.from_file(os.fsencode(path))
    if content is not None and not path:
        return _native.Model.from_bytes(content)
    raise ValueError("either `model_path` or `model_content` must be specified, not both")


class SignatureRunner:
    """Runs a signature, on the tensors and variables of the interpreter that it came from."""

    def __init__(
        self, interpreter: Interpreter | None = None, signature_key: str | None = None
    ) -> None:
        if interpreter is None:
            raise ValueError("None interpreter provided.")
        signatures = interpreter._neurun.signatures
        if signature_key is None or signature_key not in signatures:
            raise ValueError(
                f"Invalid signature_key {signature_key!r}: the model has {list(signatures)}"
            )
        signature = signatures[signature_key]
        if signature.unsupported:
            raise ValueError(f"signature {signature_key!r}: {signature.unsupported}")
        self.__session = interpreter._neurun
        self.__graph = signature.graph
        self._subgraph_index = signature.graph  # AI Edge Quantizer reads it.
        self.__inputs = _indexes_by_alias(signature.inputs)
        self.__outputs = _indexes_by_alias(signature.outputs)

    def __call__(self, /, **inputs: ArrayLike) -> dict[str, NDArray[Any]]:
        """Take every input by name, in any shape that the model can run."""
        if inputs.keys() != self.__inputs.keys():
            raise ValueError(f"the signature takes {list(self.__inputs)}, not {list(inputs)}")
        results = self.__session.runner.call(
            self.__graph,
            [self.__inputs[name] for name in inputs],
            [*inputs.values()],
            [*self.__outputs.values()],
        )
        return dict(zip(self.__outputs, results, strict=True))

    def get_input_details(self) -> dict[str, TensorDetails]:
        return self.__describe(self.__inputs)

    def get_output_details(self) -> dict[str, TensorDetails]:
        return self.__describe(self.__outputs)

    def __describe(self, indexes: dict[str, int]) -> dict[str, TensorDetails]:
        return {name: self.__session.describe(i, self.__graph) for name, i in indexes.items()}


class Interpreter:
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

        self._neurun = Session(
            _open(model_path, model_content),
            settings,
            keeps_all=bool(experimental_preserve_all_tensors),
            compresses_zero_points=experimental_compress_quantization_zero_points,
        )
        _notices.announce(model_path or None)

    def allocate_tensors(self) -> None:
        """Needed at first, and after resizing. It then zeroes the variable tensors."""
        self._neurun.runner.allocate(0)

    def set_tensor(self, tensor_index: int, value: ArrayLike) -> None:
        """Copy an array into an input or a variable tensor, whose type and shape it must have."""
        self._neurun.runner.set_tensor(tensor_index, value, 0)

    def invoke(self, timeout: float | None = None) -> None:
        """Run the model, without the GIL. After `timeout` seconds, raise TimeoutError."""
        self._neurun.runner.invoke(timeout, 0)

    def get_tensor(self, tensor_index: int, subgraph_index: int = 0) -> NDArray[Any]:
        """A copy of a tensor. The first read of an inner one repeats the last run."""
        return self._neurun.runner.get_tensor(tensor_index, subgraph_index)

    def reset_all_variables(self) -> None:
        """Zero the variable tensors. Resource variables and tables stay."""
        self._neurun.runner.reset_all_variables()

    def cancel(self) -> None:
        """Make a run on another thread raise RuntimeError."""
        self._neurun.runner.cancel()

    @property
    def experimental_compress_quantization_zero_points(self) -> bool:
        return self._neurun.compresses_zero_points

    def num_subgraphs(self) -> int:
        return self._neurun.model.graph_count()

    def get_input_details(self) -> list[TensorDetails]:
        return [self._neurun.describe(info.index, 0) for info in self._neurun.inputs]

    def get_output_details(self) -> list[TensorDetails]:
        return [self._neurun.describe(info.index, 0) for info in self._neurun.outputs]

    def get_tensor_details(self, subgraph_index: int = 0) -> list[TensorDetails]:
        """Every tensor of the file, whether or not a run keeps it."""
        return self._neurun.describe_all(subgraph_index)

    def tensor(self, tensor_index: int) -> Callable[[], NDArray[Any]]:
        """A function that gives an array over the tensor. No such array may outlive its use."""
        return lambda: self._neurun.runner.view(tensor_index)

    def resize_tensor_input(
        self,
        input_index: int,
        tensor_size: Sequence[int] | NDArray[np.integer[Any]],
        strict: bool = False,
    ) -> None:
        """Reshape an input or a variable tensor. With `strict`, only where its signature has -1."""
        try:
            shape = [int(extent) for extent in tensor_size]
        except TypeError:
            raise ValueError(f"Shape should be 1D, not {tensor_size!r}") from None
        for info in self._neurun.inputs + self._neurun.states if strict else ():
            if info.index == input_index and not allows(info.shape_signature, shape):
                raise RuntimeError(f"{shape} does not fit the signature {info.shape_signature}")
        self._neurun.runner.resize(input_index, shape, 0)

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        """The names of each signature's inputs and outputs."""
        return {
            name: {side: list(indexes) for side, indexes in sides.items()}
            for name, sides in self._get_full_signature_list().items()
        }

    def get_signature_runner(self, signature_key: str | None = None) -> SignatureRunner:
        """The key may be left out if the model has just one signature."""
        if signature_key is None and len(self._neurun.signatures) == 1:
            (signature_key,) = self._neurun.signatures
        return SignatureRunner(self, signature_key)

    # LiteRT keeps the next four private, but programs call them.

    def _get_full_signature_list(self) -> dict[str, dict[str, dict[str, int]]]:
        return {
            name: {
                "inputs": _indexes_by_alias(signature.inputs),
                "outputs": _indexes_by_alias(signature.outputs),
            }
            for name, signature in sorted(self._neurun.signatures.items())
        }

    def _get_tensor_details(self, tensor_index: int, subgraph_index: int = 0) -> TensorDetails:
        return self._neurun.describe(tensor_index, subgraph_index)

    def _native_handle(self) -> NoReturn:
        raise RuntimeError(
            "neurun has no LiteRT interpreter to hand to native code. To calibrate, use "
            "CalibrationMode.CALIBRATION_PRESERVE_ALL_TENSORS"
        )

    def _get_ops_details(self) -> list[OperationDetails]:
        tensors, operations = self._neurun.model.tensors(0), self._neurun.model.operations(0)
        return [describe_operation(index, each, tensors) for index, each in enumerate(operations)]


class InterpreterWithCustomOps(Interpreter):
    """LiteRT's registerers cannot be used here, so the list must be empty."""

    def __init__(
        self,
        custom_op_registerers: Sequence[object] | None = None,
        **arguments: Any,  # noqa: ANN401
    ) -> None:
        if custom_op_registerers:
            raise ValueError("neurun takes custom operators only through its C and C++ APIs")
        super().__init__(**arguments)
