"""ONNX's own cases for its operators, and what neurun makes of them."""

import functools
import pickle
import re
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx

import neurun
from neurun.onnxruntime import InferenceSession
from neurun.onnxruntime._errors import StatusError

# Making the cases takes far longer than running them.
CACHE = Path(neurun.__file__).resolve().parents[2] / f"onnx-{onnx.__version__}-cases.pickle"

# What models in use do not need. These may be refused, but never be wrong.
OUTSIDE_THE_CORE = re.compile(
    r"training|test_(sce|nllloss)|ai\.onnx\.(ml|preview)|ImageDecoder|STRING|TfIdf"
    r"|(sequence|optional)_type|FLOAT[468]|INT[24]\b|BFLOAT16"
)
# The expected values are one draw of NumPy's, so only their types and shapes can be checked.
DRAWS = re.compile(r" (Random\w+|Bernoulli|Multinomial)\b")


class Verdict(NamedTuple):
    case: str
    operators: frozenset[str]
    is_core: bool
    is_wrong: bool
    refusal: str


@functools.cache
def load_cases():
    if not CACHE.exists():
        from onnx.backend.test.case.node import collect_testcases

        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            CACHE.with_suffix(".part").write_bytes(pickle.dumps(collect_testcases(None)))
        CACHE.with_suffix(".part").replace(CACHE)
    return pickle.loads(CACHE.read_bytes())


def words_of(graph):
    type_name = onnx.TensorProto.DataType.Name
    for value in [*graph.input, *graph.output]:
        yield f"{value.type.WhichOneof('value')} {type_name(value.type.tensor_type.elem_type)}"
    yield from (type_name(tensor.data_type) for tensor in graph.initializer)
    for node in graph.node:
        yield f"{node.domain} {node.op_type}"
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from words_of(attribute.g)


def as_array(value):
    if isinstance(value, list):  # A sequence, which the session will refuse.
        return value
    if isinstance(value, onnx.TensorProto):
        return onnx.numpy_helper.to_array(value)
    return np.asarray(value)


def is_same(got, want, case, is_drawn):
    if want.dtype.kind in "OUS":
        return np.array_equal(got.astype(str), want.astype(str))
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return False
    if want.dtype.kind in "iub" or is_drawn:
        return is_drawn or np.array_equal(got, want)
    rtol = case.rtol
    if want.dtype.itemsize == 2:  # Sums in float32 may land two steps from sums in 16 bits.
        rtol = max(rtol, 2**-9 if want.dtype == np.float16 else 2**-6)
    atol = max(case.atol, 1e-6)
    return np.allclose(got.astype(complex), want.astype(complex), rtol, atol, equal_nan=True)


def in_form(model, feeds, form):
    """The cases fix all extents, and feed even what a real file stores. The forms undo that."""
    changed = onnx.ModelProto()
    changed.CopyFrom(model)
    graph = changed.graph
    if form == "open":
        for info in graph.input:
            for extent in info.type.tensor_type.shape.dim:
                extent.Clear()
    if form == "stored":
        for info in graph.input[1:]:
            graph.initializer.append(onnx.numpy_helper.from_array(feeds.pop(info.name), info.name))
        del graph.input[1:]
    return changed.SerializeToString()


def judge(case, form):
    graph = case.model.graph
    words = " ".join([case.name, *words_of(graph)])
    is_wrong, refusal = False, ""
    try:
        for inputs, outputs in case.data_sets:
            feeds = {info.name: as_array(x) for info, x in zip(graph.input, inputs, strict=True)}
            session = InferenceSession(in_form(case.model, feeds, form))
            for got, want in zip(session.run(None, feeds), outputs, strict=True):
                is_wrong |= not is_same(got, as_array(want), case, bool(DRAWS.search(words)))
    except StatusError as why:
        refusal = " ".join(str(why).split())
    operators = frozenset(node.op_type for node in graph.node)
    return Verdict(case.name, operators, not OUTSIDE_THE_CORE.search(words), is_wrong, refusal)


@functools.cache
def verdicts(form="given"):
    cases = load_cases()
    if form != "given":
        cases = [case for case, given in zip(cases, verdicts(), strict=True) if not given.refusal]
    with np.errstate(all="ignore"):
        return [judge(case, form) for case in cases]
