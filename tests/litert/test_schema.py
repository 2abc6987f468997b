"""Every field of every operator's options is known, and one past the last is refused."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from builder import CircleOptions, Graph, Type, options
from flatbuffers import Builder, flexbuffers
from harness import all_cases, run

import neurun

CASES = all_cases()


class OneFieldMore:
    """A builder that sets a field after the last that the schema has."""

    def __init__(self, builder):
        self.builder, self.fields = builder, 0

    def __getattr__(self, name):
        return getattr(self.builder, name)

    def StartObject(self, fields):
        self.fields = fields
        self.builder.StartObject(fields + 1)

    def EndObject(self):
        self.builder.PrependInt32Slot(self.fields, 1, 0)
        return self.builder.EndObject()


class Forced:
    """A table that stores its defaults too, and with `later` one field more."""

    def __init__(self, table, later):
        self.table, self.later = table, later

    def Pack(self, builder):
        builder.ForceDefaults(True)
        offset = self.table.Pack(OneFieldMore(builder) if self.later else builder)
        builder.ForceDefaults(False)
        return offset


def force_options(graph, later=False):
    """Says whether there were any."""
    found = False
    for op in graph.operators:
        for union in ("builtinOptions", "builtinOptions2"):
            table = getattr(op, union)
            if table is not None and not isinstance(table, CircleOptions):
                setattr(op, union, Forced(table, later))
                found = True
    return found


def outputs(graph):
    return run(neurun.Interpreter(model_content=graph.model.to_bytes()), graph)


@pytest.mark.parametrize("op", sorted({made.op for made in CASES}))
def test_reads_every_option_and_refuses_a_later_one(op):
    for made in (made for made in CASES if made.op == op):
        forced, later = made.generate(0), made.generate(0)
        if force_options(forced) and force_options(later, later=True):
            neurun.Interpreter(model_content=forced.model.to_bytes())
            with pytest.raises(ValueError, match=r"\(\w+\): it is of version \d and sets field \d"):
                neurun.Interpreter(model_content=later.model.to_bytes())


def negation(settings=None):
    graph = Graph(np.random.default_rng(0))
    graph.op("NEG", [graph.fed("float32", [1, 2])], "float32", settings)
    return graph


def test_refuses_a_first_option_of_an_operator_that_has_none():
    graph = negation(options("Neg"))
    force_options(graph, later=True)
    with pytest.raises(ValueError, match=r"NEG.*version 1.*field 0"):
        outputs(graph)


def test_leaves_alone_the_options_of_another_operator():
    graph = negation(options("Add", fusedActivationFunction=1))
    assert outputs(graph)[0][0].tolist() == [-1, -2]


def test_a_newer_version_alone_is_no_reason_to_refuse():
    model = schema.ModelT.InitFromPackedBuf(negation().model.to_bytes(), 0)
    model.operatorCodes[0].version = 99
    builder = Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    interpreter = neurun.Interpreter(model_content=bytes(builder.Output()))
    assert run(interpreter, negation())[0][0].tolist() == [-1, -2]


def test_refuses_quant_spec():
    graph = Graph(np.random.default_rng(0))
    inputs = [graph.input("float32", [1, 32]), graph.const(Type("int2", 0.1), np.ones([4, 32]))]
    spec = list(flexbuffers.Dumps({"spec": "cint2_fp32_int4_e8m0_drq"}))
    graph.op("FULLY_CONNECTED", inputs, "float32", options("FullyConnected", quantSpec=spec))
    with pytest.raises(ValueError, match=r"FULLY_CONNECTED.*version 1.*quant_spec"):
        outputs(graph)


@pytest.mark.parametrize("key", ["_output_shapes", "inverse"])
def test_refuses_an_unknown_custom_option_but_not_an_annotation(key):
    graph = Graph(np.random.default_rng(0))
    settings = flexbuffers.Dumps({"hadamard_size": 4, key: 1})
    graph.op("aeq.hadamard_rotation", [graph.fed("float32", [[1, 1, 1, 1]])], "float32", settings)
    if key == "inverse":
        with pytest.raises(ValueError, match='sets the option "inverse"'):
            outputs(graph)
    else:
        assert outputs(graph)[0][0].tolist() == [[2, 0, 0, 0]]


def test_the_options_give_the_type_of_indexes():
    graph = Graph(np.random.default_rng(0))
    inputs = [graph.fed("float32", [1, 3, 2]), graph.const("int32", 0)]
    graph.op("ARG_MAX", inputs, "int32", options("ArgMax", outputType=schema.TensorType.INT64))
    assert outputs(graph)[0][0].dtype == np.int64
