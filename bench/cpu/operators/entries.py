"""How a case of the operator race is written, with the builders of tests/litert and tests/onnx.

    @CASES.add("ADD:Add SUB:Sub", "float32 int8")
    def arithmetic(c: Case) -> None:
        c.both([c.input(IMAGE), c.input(IMAGE)])

An operator is named as in .tflite, as in ONNX, or both ways with a colon between. A name that
looks like the other format's keeps the colon: `:LSTM` is ONNX's. The function is called for each
operator and type.
"""

import importlib
import sys
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

import neurun

TESTS = Path(__file__).resolve().parents[3] / "tests"
sys.path += [str(TESTS / "litert"), str(TESTS / "onnx")]
builder = importlib.import_module("builder")
graphs = importlib.import_module("graphs")
harness = importlib.import_module("harness")
layers = importlib.import_module("cases_layers")
recurrent = importlib.import_module("cases_recurrent")
stablehlo = importlib.import_module("cases_stablehlo")
tasks = importlib.import_module("cases_tasks")
onnxruntime, options, Type = graphs.onnxruntime, builder.options, builder.Type

#: The builders have no annotations.
Tensor = Any
TensorType = Any
Options = Any
Array = NDArray[Any]
Check = Callable[[Array, Array], None]

IMAGE = [1, 56, 56, 32]
TOKENS = [1, 128, 768]


def assert_close(got: Array, want: Array) -> None:
    """Quantized results may differ by a step, since the peers round in several ways."""
    harness.assert_close(got, want, steps=int(want.dtype.name in builder.QUANTIZED))


def within(tolerance: float) -> Check:
    """For where a peer's fast kernel is less exact than that."""
    return lambda got, want: np.testing.assert_allclose(
        got.astype(float), want.astype(float), rtol=0, atol=tolerance
    )


@dataclass
class Models:
    """Each is a file's bytes, and the data of its inputs."""

    tflite: tuple[bytes, list[Array]] | None = None
    onnx: tuple[bytes, list[Array]] | None = None
    check: Check | None = None
    #: How many of the outputs, if not all.
    compared: int | None = None


class Case:
    """The makings of one operator's models in one type. They share their tensors."""

    def __init__(self, name: str, op: str, dtype: str) -> None:
        first, colon, second = op.partition(":")
        is_tflite = bool(colon) or first.isupper() or "_" in first
        self.op = first if is_tflite else ""
        self.onnx_op = second or ("" if is_tflite else first)
        self.dtype = dtype
        rng = np.random.default_rng(zlib.crc32(name.encode()))
        self.g = builder.Graph(rng, builder.Model(constant_operands=True))
        self.type = self.g.type(dtype, 4)
        self.models = Models()

    def input(
        self,
        shape: Sequence[int],
        low: float | None = None,
        high: float | None = None,
        type_: TensorType = None,
    ) -> Tensor:
        return self.g.input(type_ or self.type, shape, low, high)

    def indexes(self, shape: Sequence[int], extent: int, dtype: str = "int64") -> Tensor:
        return self.g.input(dtype, shape, 0, extent - 1)

    def const(self, data: ArrayLike, dtype: TensorType = "int32") -> Tensor:
        return self.g.const(dtype, data)

    def weights(self, *shape: int, bound: float = 0.1) -> Array:
        return np.asarray(self.g.rng.uniform(-bound, bound, shape), self.dtype)

    def tflite(
        self, inputs: Sequence[Tensor], result: TensorType = None, settings: Options = None
    ) -> None:
        if self.op:
            self.g.op(self.op, list(inputs), result or self.type, settings)

    def onnx(
        self,
        inputs: Sequence[Tensor],
        attributes: str = "",
        outputs: str = "y",
        opset: int = graphs.OPSET,
    ) -> None:
        """An input is a tensor, None, or the data of a constant. Beside a .tflite model that is
        quantized there is no ONNX one, whose integers would be plain."""
        if not self.onnx_op or (self.op and self.type.scale is not None):
            return
        fed: dict[str, Array] = {}
        constants: dict[str, Array] = {}
        names = []
        for i, each in enumerate(inputs):
            names.append('""' if each is None else f"x{i}")
            if each is None:
                continue
            is_tensor = isinstance(each, builder.Tensor)
            is_fed = is_tensor and each in self.g.inputs
            (fed if is_fed else constants)[f"x{i}"] = each.data if is_tensor else np.asarray(each)
        attributes = attributes and f"<{attributes}>"
        node = f"{', '.join(outputs.split())} = {self.onnx_op}{attributes}({', '.join(names)})"
        model = graphs.make_model(node, fed, outputs, constants, opset)
        self.models.onnx = model, list(fed.values())

    def both(
        self,
        inputs: Sequence[Tensor],
        result: TensorType = None,
        settings: Options = None,
        attributes: str = "",
    ) -> None:
        self.tflite(inputs, result, settings)
        self.onnx(inputs, attributes)

    def with_result_shapes(self) -> bytes:
        """As a converter writes the file. LiteRT's delegate takes no layer without them."""
        interpreter = neurun.Interpreter(model_content=self.g.model.to_bytes())
        interpreter.allocate_tensors()
        for result, detail in zip(self.g.results(), interpreter.get_output_details(), strict=True):
            result.table.shape = detail["shape"].tolist()
        return bytes(self.g.model.to_bytes())


@dataclass
class Entry:
    build: Callable[[Case], None]
    op: str
    dtype: str

    @property
    def name(self) -> str:
        return f"{self.op.split('.')[-1].strip(':')} {self.dtype} {self.build.__name__}"

    def make(self) -> Models:
        case = Case(self.name, self.op, self.dtype)
        self.build(case)
        if case.g.operators:
            case.models.tflite = case.with_result_shapes(), [x.data for x in case.g.inputs]
        return case.models


class Entries(list[Entry]):
    def add(
        self, ops: str, dtypes: str = "float32"
    ) -> Callable[[Callable[[Case], None]], Callable[[Case], None]]:
        def note(build: Callable[[Case], None]) -> Callable[[Case], None]:
            self.extend(Entry(build, op, dtype) for op in ops.split() for dtype in dtypes.split())
            return build

        return note
