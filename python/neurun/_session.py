"""What an Interpreter and its signature runners share."""

from __future__ import annotations

from typing import TYPE_CHECKING

from neurun import _native
from neurun._details import describe_tensor
from neurun._options import make_options

if TYPE_CHECKING:
    from neurun._types import TensorDetails


def _keeping_all_tensors(model: _native.Model) -> _native.Model:
    outputs = {info.index for info in model.main_signature().outputs}
    computed = [tensor.info.index for tensor in model.tensors(0) if tensor.is_computed]
    return model.with_outputs([index for index in computed if index not in outputs])


class Session:
    """A model, its runner, and the descriptions of its tensors at their present shapes."""

    def __init__(
        self,
        model: _native.Model,
        options: _native.Options,
        keeps_all: bool,
        compresses_zero_points: bool,
    ) -> None:
        self.model = model
        main = model.main_signature()
        self.inputs, self.outputs, self.states = main.inputs, main.outputs, main.states
        self.signatures = {signature.name: signature for signature in model.signatures()}
        self.compresses_zero_points = compresses_zero_points
        self.runner = _native.Runner(
            _keeping_all_tensors(model) if keeps_all else model, options, keeps_all
        )
        self._keeps_all = keeps_all
        self._described: dict[tuple[int, int], _native.Tensor] = {}

    def describe(self, index: int, graph: int) -> TensorDetails:
        shape = self.runner.shape(index, graph)
        if index < 0:
            raise ValueError(f"Invalid tensor index {index}")
        if (index, graph) not in self._described:
            self._described[index, graph] = self.model.tensor(index, graph)
        return describe_tensor(self._described[index, graph], shape, self.compresses_zero_points)

    def describe_all(self, graph: int) -> list[TensorDetails]:
        if not 0 <= graph < self.model.graph_count():
            raise ValueError(f"subgraph_index is out of range: {graph}")
        inner = self._knowing_inner_shapes() if graph == 0 else self.runner
        return [
            describe_tensor(
                tensor,
                self.runner.shape(index, graph) or inner.shape(index, graph),
                self.compresses_zero_points,
            )
            for index, tensor in enumerate(self.model.tensors(graph))
        ]

    def _knowing_inner_shapes(self) -> _native.Runner:
        """Fusion loses inner tensors, so a twin that keeps them is planned, and never run."""
        if self._keeps_all or not self.runner.is_allocated(0):
            return self.runner
        options = make_options({"backends": "reference", "threads": 1})
        twin = _native.Runner(_keeping_all_tensors(self.model), options, False)
        for info in self.inputs + self.states:
            twin.resize(info.index, self.runner.shape(info.index, 0) or [], 0)
        twin.allocate(0)
        return twin
