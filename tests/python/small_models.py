"""The bytes of models that each do one simple thing."""

import numpy as np
from builder import Graph, options, table


def graph():
    return Graph(np.random.default_rng(0))


def identity(type_, shape, **fields):
    g = graph()
    x = g.input(type_, shape, **fields)
    g.op("RESHAPE", [x, g.op("SHAPE", [x], "int32", options("Shape", outType=2))], type_)
    return g.model.to_bytes()


def adder():
    """The sum of two inputs of the shape [?, 2]."""
    g = graph()
    inputs = [g.input("float32", [1, 2], shapeSignature=[-1, 2]) for _ in range(2)]
    g.op("ADD", inputs, g.tensor("float32", [1, 2], shapeSignature=[-1, 2]), options("Add"))
    return g.model.to_bytes()


def with_operators(*names):
    g = graph()
    x = g.input("float32", [2])
    for name in names:
        x = g.op(name, [x], "float32")
    return g.model.to_bytes()


def loop_while_input():
    """Never ends if its input is true."""
    g = graph()
    step = g.subgraph()
    step.op("LOGICAL_AND", [step.input("bool", [1])] * 2, "bool")
    g.op(
        "WHILE",
        [g.input("bool", [1])],
        "bool",
        options("While", condSubgraphIndex=1, bodySubgraphIndex=1),
    )
    return g.model.to_bytes()


def _sign(g, key, inputs, outputs):
    def named(tensors):
        return [table("TensorMap", name=name, tensorIndex=x.index) for name, x in tensors.items()]

    fields = {"signatureKey": key, "subgraphIndex": g.index}
    g.model.signatures.append(
        table("SignatureDef", inputs=named(inputs), outputs=named(outputs), **fields)
    )


def memory():
    """`store(value)` gives the value's negative; `apply(a, b)` gives (a - b) times the value."""

    def variable(g):
        g.op("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=2))
        return g.op("VAR_HANDLE", [], "resource", options("VarHandle", sharedName="value"))

    store = graph()
    apply, start = store.subgraph(), store.subgraph()
    handle = start.op("VAR_HANDLE", [], "resource", options("VarHandle", sharedName="value"))
    start.op("ASSIGN_VARIABLE", [handle, start.const("float32", [1])], [])

    value = store.input("float32", [1])
    store.op("ASSIGN_VARIABLE", [variable(store), value], [])
    _sign(store, "store", {"value": value}, {"negative": store.op("NEG", [value], "float32")})

    a, b = apply.input("float32", [1]), apply.input("float32", [1])
    stored = apply.op("READ_VARIABLE", [variable(apply)], apply.tensor("float32", [1]))
    difference = apply.op("SUB", [a, b], "float32", options("Sub"))
    product = apply.op("MUL", [difference, stored], "float32", options("Mul"))
    _sign(apply, "apply", {"b": b, "a": a}, {"product": product})
    return store.model.to_bytes()


#: Files that are no models, with a word of the complaint about each.
BAD_FILES = {
    "empty": (b"", "empty"),
    "foreign": (b"\x89PNG\r\n\x1a\n" + bytes(100), "not a"),
    "truncated": (adder()[:150], "truncated"),
    "unsupported": (with_operators("NoSuchOp", "FlexErf"), "(?s)(?=.*NoSuchOp)(?=.*FlexErf)"),
}
