"""LiteRT's Interpreter API. The calls of an inference are inherited from C++ as they are."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurun import _native
from neurun._details import TensorDetails, describe
from neurun._options import OptionValue, make_options


def _by_alias(infos: list[_native.TensorInfo]) -> dict[str, _native.TensorInfo]:
    return {info.alias: info for info in sorted(infos, key=lambda info: info.alias)}


class SignatureRunner:
    """Runs a signature, on the variables of the interpreter that it came from."""

    def __init__(self, runner: _native.Runner) -> None:
        self._runner = runner
        self._inputs = _by_alias(runner._signature().inputs)
        self._outputs = _by_alias(runner._signature().outputs)

    def __call__(self, /, **inputs: ArrayLike) -> dict[str, NDArray[Any]]:
        """Take every input by name, in any shape that the model can run."""
        if inputs.keys() != self._inputs.keys():
            raise ValueError(f"the signature takes {list(self._inputs)}, not {list(inputs)}")
        runner = self._runner
        for name, value in inputs.items():
            runner._resize(self._inputs[name].index, np.shape(value))
        runner.allocate_tensors()
        for name, value in inputs.items():
            runner.set_tensor(self._inputs[name].index, value)
        runner.invoke()
        return {name: runner.get_tensor(info.index) for name, info in self._outputs.items()}

    def get_input_details(self) -> dict[str, TensorDetails]:
        return {name: describe(self._runner, info) for name, info in self._inputs.items()}

    def get_output_details(self) -> dict[str, TensorDetails]:
        return {name: describe(self._runner, info) for name, info in self._outputs.items()}


class Interpreter(_native.Runner):
    """A model with its tensors. One thread at a time may use it.

    It runs on one thread, unless `num_threads` or NEURUN_THREADS says otherwise. Further keywords
    are neurun's options, such as `backends="reference"` or `memory_limit="512M"`.
    """

    def __init__(
        self,
        model_path: str | os.PathLike[str] | None = None,
        model_content: bytes | bytearray | memoryview | None = None,
        *,
        num_threads: int | None = None,
        **options: OptionValue,
    ) -> None:
        if num_threads is not None:
            options["threads"] = num_threads
        elif options.get("threads") is None and not os.environ.get("NEURUN_THREADS"):
            options["threads"] = 1
        settings = make_options(options)

        if model_path and model_content is None:
            model = _native.Model.from_file(os.fsencode(model_path))
        elif model_content is not None and not model_path:
            model = _native.Model.from_bytes(model_content)
        else:
            raise ValueError("give either `model_path` or `model_content`")
        super().__init__(_native.CompiledModel(model, settings))
        self._signatures = model.signatures()
        self._inputs = self._signature().inputs
        self._outputs = self._signature().outputs

    def get_input_details(self) -> list[TensorDetails]:
        return [describe(self, info) for info in self._inputs]

    def get_output_details(self) -> list[TensorDetails]:
        return [describe(self, info) for info in self._outputs]

    def resize_tensor_input(
        self,
        input_index: int,
        tensor_size: Sequence[int] | NDArray[np.integer[Any]],
        strict: bool = False,
    ) -> None:
        """Change an input's shape. With `strict`, only where its `shape_signature` has -1."""
        shape = [int(extent) for extent in tensor_size]
        for info in self._inputs if strict else ():
            if info.index == input_index and not _allows(info.shape_signature, shape):
                raise RuntimeError(f"{shape} does not fit the signature {info.shape_signature}")
        self._resize(input_index, shape)

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        """The names of each signature's inputs and outputs."""
        return {
            each.name: {
                "inputs": list(_by_alias(each.inputs)),
                "outputs": list(_by_alias(each.outputs)),
            }
            for each in self._signatures
        }

    def get_signature_runner(self, signature_key: str | None = None) -> SignatureRunner:
        """The key may be left out if the model has just one signature."""
        names = [signature.name for signature in self._signatures]
        if signature_key is None and len(names) == 1:
            signature_key = names[0]
        if signature_key is None or signature_key not in names:
            raise ValueError(f"signature_key is {signature_key!r}, but the model has {names}")
        return SignatureRunner(_native.Runner(self, names.index(signature_key)))


def _allows(signature: list[int], shape: list[int]) -> bool:
    return len(signature) == len(shape) and all(
        declared in (-1, extent) for declared, extent in zip(signature, shape, strict=True)
    )
