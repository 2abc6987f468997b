"""Generated cases, and how one is judged against LiteRT.

A case is a function in a file cases_*.py that builds a random model in the Graph it is given:

    @case("ADD SUB", "float32 int8")
    def arithmetic(g, op, t):
        g.op(op, [g.input(g.type(t), [3]), g.input(g.type(t), [3])], g.type(t, 4))

It is called for each operator and type, with several seeds. NEURUN_TEST_SEED picks other seeds.
"""

import importlib
import os
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from builder import Graph, Model

SEED = int(os.environ.get("NEURUN_TEST_SEED", "0"))
REFERENCE = OpResolverType.BUILTIN_REF
#: For the operators that LiteRT's list of reference kernels leaves out.
BUILTIN = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
#: For MediaPipe's operators, which only this path has.
XNNPACK = OpResolverType.BUILTIN


@dataclass(frozen=True)
class Case:
    build: object
    op: str
    type: str
    rounds: int = 4
    #: By how many steps a quantized output may differ.
    steps: int = 1
    oracle: OpResolverType = REFERENCE

    @property
    def name(self):
        return f"{self.build.__name__}-{self.op}-{self.type}"

    def generate(self, round_, seed=SEED, **settings):
        rng = np.random.default_rng([seed, round_, zlib.crc32(self.name.encode())])
        graph = Graph(rng, Model(**settings))
        self.build(graph, self.op, self.type)
        return graph


def case(ops, types, **settings):
    """Makes a function a case for each of these operators and types. It can be used repeatedly."""

    def attach(build):
        made = [Case(build, op, t, **settings) for op in ops.split() for t in types.split()]
        build.cases = made + getattr(build, "cases", [])
        return build

    return attach


def all_cases():
    modules = map(
        importlib.import_module, sorted(p.stem for p in Path(__file__).parent.glob("cases_*.py"))
    )
    functions = dict.fromkeys(f for module in modules for f in vars(module).values() if callable(f))
    return [made for function in functions for made in getattr(function, "cases", [])]


def run(interpreter, graph):
    """The outputs of each of the graph's runs."""
    results = []
    for feed in [[x.data for x in graph.inputs], *graph.later_runs]:
        details = interpreter.get_input_details()
        resized = [
            (d["index"], x.shape)
            for d, x in zip(details, feed, strict=True)
            if tuple(d["shape"]) != x.shape
        ]
        for index, shape in resized:
            interpreter.resize_tensor_input(index, shape)
        if resized or not results:
            interpreter.allocate_tensors()
        for detail, data in zip(details, feed, strict=True):
            interpreter.set_tensor(detail["index"], data)
        interpreter.invoke()
        results.append([interpreter.get_tensor(x.index) for x in graph.results()])
    return results


class LiteRt(Interpreter):
    def __init__(self, content, oracle=REFERENCE):
        super().__init__(model_content=content, experimental_op_resolver_type=oracle, num_threads=1)

    def get_tensor(self, index):
        """Also of an empty output, for which LiteRT raises."""
        detail = next(d for d in self.get_output_details() if d["index"] == index)
        if 0 in detail["shape"]:
            return np.zeros(detail["shape"], detail["dtype"])
        return super().get_tensor(index)


def expected_outputs(made, graph, content):
    return graph.expected or run(LiteRt(content, made.oracle), graph)


def assert_close(got, want, steps=0):
    assert got.shape == want.shape
    if want.dtype.kind in "SO":
        assert got.tolist() == want.tolist()
        return
    assert got.dtype == want.dtype
    if want.dtype.kind in "fc":
        # A sum that cancels keeps the rounding errors of its terms, hence the floor.
        relative = 2e-3 if want.dtype == np.float16 else 1e-4
        largest = float(np.abs(want[np.isfinite(want)]).max(initial=0))
        np.testing.assert_allclose(
            got, want, rtol=relative, atol=relative * 0.1 * min(largest, 100)
        )
    elif steps:
        np.testing.assert_allclose(got.astype(float), want.astype(float), rtol=0, atol=steps)
    else:
        np.testing.assert_array_equal(got, want)


def assert_runs_match(made, graph, got, want):
    steps = made.steps if graph.steps is None else graph.steps
    for got_run, want_run in zip(got, want, strict=True):
        for tensor, x, y in zip(graph.results(), got_run, want_run, strict=True):
            assert_close(x, y, steps if tensor.type.scale is not None else 0)
