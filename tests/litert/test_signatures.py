"""A signature that cannot run does not stand in the way of the others."""

import numpy as np
import pytest
from builder import Graph, options, table

import neurun

X = np.float32([1, 2])
ALL_OF_IT = r'variant is not supported.*STABLEHLO_SORT, custom "FlexSave"'


def sign(graph, name):
    ports = [
        [table("TensorMap", name=key, tensorIndex=tensors[0].index)]
        for key, tensors in (("x", graph.inputs), ("y", graph.results()))
    ]
    graph.model.signatures.append(
        table(
            "SignatureDef",
            signatureKey=name,
            inputs=ports[0],
            outputs=ports[1],
            subgraphIndex=graph.index,
        )
    )


def two_ways_in(bad_first, good_op="NEG"):
    first = Graph(np.random.default_rng(0))
    good, bad = (first.subgraph(), first) if bad_first else (first, first.subgraph())
    good.op(good_op, [good.fed("float32", X)], "float32")
    called = first.subgraph()
    called.op("STABLEHLO_SORT", [called.fed("float32", X)], "float32")
    x = bad.op("CALL", [bad.fed("float32", X)], "float32", options("Call", subgraph=called.index))
    bad.op("FlexSave", [bad.op("NEG", [x], "variant")], "float32")
    sign(good, "infer")
    sign(bad, "save")
    return first.model.to_bytes()


@pytest.mark.parametrize("bad_first", [False, True])
def test_interpreter(bad_first):
    interpreter = neurun.Interpreter(model_content=two_ways_in(bad_first))
    assert list(interpreter.get_signature_list()) == ["infer", "save"]
    with pytest.raises(ValueError, match=ALL_OF_IT):
        interpreter.get_signature_runner("save")
    if bad_first:
        with pytest.raises((ValueError, RuntimeError), match=ALL_OF_IT):
            interpreter.allocate_tensors()
    assert interpreter.get_signature_runner("infer")(x=X)["y"].tolist() == [-1, -2]


@pytest.mark.parametrize("bad_first", [False, True])
def test_model(bad_first):
    model = neurun.load(two_ways_in(bad_first))
    with pytest.raises((ValueError, RuntimeError), match=ALL_OF_IT):
        model.run({"x": X}, signature="save")
    assert model.run({"x": X}, signature="infer")["y"].tolist() == [-1, -2]


def test_a_file_with_no_way_in_is_refused_with_all_the_reasons():
    with pytest.raises(ValueError, match=r'SORT, custom "FlexErf", custom "FlexSave"'):
        neurun.load(two_ways_in(bad_first=False, good_op="FlexErf"))
