"""Branches, loops and sequences, around so little work that they themselves are what is timed."""

import numpy as np
from entries import Case, Entries, graphs, options

CASES = Entries()
TURNS, STATE = 100, [1, 256]


@CASES.add("WHILE")
def counted(c: Case) -> None:
    test, body = c.g.subgraph(), c.g.subgraph()
    count, _ = test.input("int32", []), test.input(c.type, STATE)
    test.op("LESS", [count, test.const("int32", TURNS)], "bool")
    count, state = body.input("int32", []), body.input(c.type, STATE)
    body.op("ADD", [count, body.const("int32", 1)], "int32", options("Add"))
    body.op("TANH", [state], body.tensor(c.type, STATE))
    settings = options("While", condSubgraphIndex=test.index, bodySubgraphIndex=body.index)
    c.tflite([c.g.fed("int32", 0), c.input(STATE)], ["int32", c.type], settings)


@CASES.add("IF:If")
def branch(c: Case) -> None:
    shape = [128, 768]
    sides = [c.g.subgraph(), c.g.subgraph()]
    for side, name in zip(sides, ("NEG", "ABS"), strict=True):
        side.op(name, [side.input(c.type, shape)], side.tensor(c.type, shape))
    settings = options("If", thenSubgraphIndex=sides[0].index, elseSubgraphIndex=sides[1].index)
    holds, x = c.g.fed("bool", [True]), c.input(shape)
    c.tflite([holds, x], None, settings)
    nodes = """y = If<then_branch = a () => (float[128, 768] p) { p = Neg(x) },
                      else_branch = b () => (float[128, 768] q) { q = Abs(x) }>(holds)"""
    written(c, nodes, holds=holds.data, x=x.data)


def written(c: Case, nodes: str, outputs: str = "y", **fed: object) -> None:
    c.models.onnx = graphs.make_model(nodes, fed, outputs), [np.asarray(x) for x in fed.values()]


@CASES.add("Loop")
def turns(c: Case) -> None:
    nodes = """y, z = Loop<body = b (int64 i, bool go, float[1, 256] s)
                      => (bool on, float[1, 256] t, float[1, 256] u) {
                        on = Identity(go)  t = Tanh(s)  u = Neg(t) }>(count, "", x)"""
    written(c, nodes, "y z", count=np.int64(TURNS), x=c.weights(*STATE))


@CASES.add("Scan")
def scan(c: Case) -> None:
    nodes = """y, z = Scan<num_scan_inputs = 1, body = b (float[256] s, float[256] item)
                   => (float[256] t, float[256] u) { t = Add(s, item)  u = Tanh(t) }>(x, items)"""
    written(c, nodes, "y z", x=c.weights(256), items=c.weights(TURNS, 256))


@CASES.add("SplitToSequence")
def and_back(c: Case) -> None:
    nodes = "items = SplitToSequence(x)  y = ConcatFromSequence<axis = 1>(items)"
    written(c, nodes, x=c.weights(32, 16, 256))


@CASES.add("SequenceMap")
def each_item(c: Case) -> None:
    nodes = """items = SplitToSequence(x)
               mapped = SequenceMap<body = b (float[1, 4096] s) => (float[1, 4096] t) {
                 t = Tanh(s) }>(items)
               y = ConcatFromSequence<axis = 0>(mapped)"""
    written(c, nodes, x=c.weights(32, 4096))


@CASES.add("SequenceInsert")
def edited(c: Case) -> None:
    nodes = """pair = SequenceConstruct(a, b)  three = SequenceInsert(pair, a, place)
               two = SequenceErase(three)  y = SequenceAt(two, place)"""
    written(c, nodes, a=c.weights(128, 768), b=c.weights(128, 768), place=np.int64(1))
