"""The operators of StableHLO that LiteRT runs, and AI Edge Quantizer's rotation."""

import numpy as np
from builder import options
from flatbuffers import flexbuffers
from harness import BUILTIN, case

NUMBERS = "float32 float16 float64 int8 uint8 int16 int32 uint32 int64"


def stablehlo_case(ops, types, **settings):
    names = " ".join(f"STABLEHLO_{op}" for op in ops.split())
    return case(names, types, oracle=BUILTIN, **settings)


def combiner(g, name, t):
    """The index of a subgraph that combines two elements, or without a name gives the second."""
    body = g.subgraph()
    old, new = body.input(t, []), body.input(t, [])
    body.outputs = [body.op(name, [old, new], t) if name else new]
    return body.index


def some_axes(g, rank, least=0):
    """In any order."""
    return g.rng.permutation(rank)[: g.integer(least, rank)].tolist()


@stablehlo_case("ADD MULTIPLY MAXIMUM MINIMUM", f"{NUMBERS} bool", rounds=2)
@stablehlo_case("AND", "int8 int16 int32 bool", rounds=2)
def stablehlo_arithmetic(g, op, t):
    shape = g.shape()
    g.op(op, [g.input(t, shape), g.input(t, shape)], t)


@stablehlo_case("SHIFT_LEFT", "int8 int16 int32", rounds=2)
def shift_left(g, op, t):
    shape = g.shape()
    g.op(op, [g.input(t, shape), g.input(t, shape, 0, 31)], t)


@stablehlo_case("PAD", "float32 int8 int64", rounds=12)
def stablehlo_pad(g, op, t):
    shape = [extent + 4 for extent in g.shape(1, 4, 3)]
    low, high = ([g.pick(0, 0, 1, 3, -1, -2) for _ in shape] for _ in range(2))
    interior = [g.pick(0, 0, 0, 1, 2) for _ in shape]
    settings = options(
        "StablehloPad", edgePaddingLow=low, edgePaddingHigh=high, interiorPadding=interior
    )
    g.op(op, [g.input(t, shape), g.operand(g.random(t, []), t)], t, settings)


def reduce_window(g, x, initial, name, **fields):
    t = x.type.name
    settings = options("StablehloReduceWindow", bodySubgraphIndex=combiner(g, name, t), **fields)
    g.op("STABLEHLO_REDUCE_WINDOW", [x, initial], t, settings)


@stablehlo_case("REDUCE_WINDOW", "float32", rounds=30)
def window_as_pool(g, _, t):
    axes, name = g.integer(1, 3), g.pick("MAXIMUM", "STABLEHLO_MAXIMUM", "ADD")
    sizes = g.shape(axes, axes, 3)
    arrange = g.pick(lambda items, one: [one, one, *items], lambda items, one: [one, *items, one])
    shape = [g.integer(1, 2), *arrange([g.integer(3, 7) for _ in sizes], g.pick(1, 3, 17))[1:]]
    margins = [[g.integer(0, size - 1), g.integer(0, size - 1)] for size in sizes]
    reduce_window(
        g,
        g.input(t, shape),
        g.const(t, 0 if name == "ADD" else g.pick(-np.inf, -np.inf, 0.5)),
        name,
        windowDimensions=arrange(sizes, 1),
        windowStrides=arrange(g.shape(axes, axes, 3), 1),
        padding=np.ravel(arrange(margins, [0, 0])),
    )
    g.later_runs = [[g.random(t, [extent + 1 for extent in shape])]]


@stablehlo_case("REDUCE_WINDOW", "float32 int32", rounds=30)
@stablehlo_case("REDUCE_WINDOW", "float64 int8 uint8 int16 int64 bool")
def any_window(g, _, t):
    shape = [extent + 6 for extent in g.shape(1, 3, 4)]
    if t == "bool":
        name = g.pick("LOGICAL_AND", "LOGICAL_OR")
    else:
        name = g.pick("ADD", "STABLEHLO_ADD", "MAXIMUM", "STABLEHLO_MINIMUM", "MUL")
    neutral = int(name == "MUL")
    reduce_window(
        g,
        g.input(t, shape, *([-1 if t[0] != "u" else 0, 1.5] if name == "MUL" else [])),
        g.operand(g.pick(neutral, neutral, 2), t),
        name,
        windowDimensions=[g.pick(1, 2, 3) for _ in shape],
        windowStrides=[g.pick(1, 1, 2, 11) for _ in shape],
        baseDilations=[g.pick(1, 1, 1, 2) for _ in shape],
        windowDilations=[g.pick(1, 1, 2) for _ in shape],
        padding=[g.pick(0, 0, 0, 1, 2, 13, -1) for _ in shape * 2],
    )


@stablehlo_case("REDUCE_WINDOW", "float32 int32", rounds=8)
def running_total(g, _, t):
    shape = g.shape(1, 4, 9)
    axis, forward = g.integer(0, len(shape) - 1), g.pick(True, True, False)
    sizes, margins = np.ones(len(shape), int), np.zeros([len(shape), 2], int)
    sizes[axis], margins[axis, 0 if forward else 1] = shape[axis], shape[axis] - 1
    name, initial = g.pick(("ADD", 0), ("MAXIMUM", -99))
    x = g.input(t, shape)
    reduce_window(g, x, g.const(t, initial), name, windowDimensions=sizes, padding=margins.ravel())


class Slices:
    """Random axes for a gather or a scatter, with starts that may lie outside."""

    def __init__(self, g, whole):
        rank, positions = len(whole), g.shape(0, 2, 3)
        self.indexed, self.dropped = some_axes(g, rank, 1), sorted(some_axes(g, rank))
        if not positions and len(self.dropped) == rank:
            positions = [4]
        self.extents = [
            1 if axis in self.dropped else g.pick(extent, g.integer(1, extent))
            for axis, extent in enumerate(whole)
        ]
        kept = [extent for axis, extent in enumerate(self.extents) if axis not in self.dropped]
        self.within = sorted(g.rng.permutation(len(positions + kept))[: len(kept)].tolist())
        self.stack = list(positions)
        for axis, extent in zip(self.within, kept, strict=True):
            self.stack.insert(axis, extent)
        self.vector_axis = g.integer(0, len(positions))
        positions.insert(self.vector_axis, len(self.indexed))
        self.indexes = g.input(g.pick("int32", "int64"), positions, -1, max(whole) - 1)


@stablehlo_case("GATHER", "float32", rounds=30)
@stablehlo_case("GATHER", "float16 int8 int64")
def stablehlo_gather(g, op, t):
    x = g.input(t, g.shape(1, 4, 6))
    slices = Slices(g, x.shape)
    settings = options(
        "StablehloGather",
        offsetDims=slices.within,
        collapsedSliceDims=slices.dropped,
        startIndexMap=slices.indexed,
        indexVectorDim=slices.vector_axis,
        sliceSizes=slices.extents,
    )
    g.op(op, [x, slices.indexes], g.tensor(t, slices.stack), settings)


def scatter(g, inputs, name, **fields):
    t = inputs[0].type.name
    body = combiner(g, name and f"STABLEHLO_{name}", t)
    settings = options("StablehloScatter", updateComputationSubgraphIndex=body, **fields)
    g.op("STABLEHLO_SCATTER", inputs, t, settings)


@stablehlo_case("SCATTER", "float32", rounds=30)
@stablehlo_case("SCATTER", "float64 int8 uint8 int16 int32 int64 bool")
def stablehlo_scatter(g, _, t):
    x = g.input(t, g.shape(1, 4, 6))
    slices = Slices(g, x.shape)
    # Where slices overlap in part, the format leaves it open which one is written last.
    name = g.pick("ADD", "MULTIPLY", "MAXIMUM", "MINIMUM")
    if all(slices.extents[axis] == 1 for axis in slices.indexed):
        name = g.pick(name, None, None)
    scatter(
        g,
        [x, slices.indexes, g.input(t, slices.stack)],
        name,
        updateWindowDims=slices.within,
        insertedWindowDims=slices.dropped,
        scatterDimsToOperandDims=slices.indexed,
        indexVectorDim=slices.vector_axis,
    )


@stablehlo_case("SCATTER", "float32 float16")
def index_copy(g, _, t):
    inputs = [g.input(t, [1, 2, 8, 5]), g.input("int32", [3, 1], 0, 8), g.input(t, [1, 2, 3, 5])]
    fields = {"insertedWindowDims": [2], "scatterDimsToOperandDims": [2], "indexVectorDim": 1}
    scatter(g, inputs, g.pick(None, "ADD"), updateWindowDims=[0, 1, 3], **fields)


@stablehlo_case("RNG_BIT_GENERATOR", "int32 uint32 int64 uint64", rounds=6)
def random_bits(g, op, t):
    algorithm = g.integer(0, 2)
    state = g.rng.integers(0, 2**64, 2 if algorithm == 2 else g.integer(2, 3), "uint64")
    state[1] |= g.pick(np.uint64(0), np.uint64(2**32 - 1))
    outputs = [g.tensor("uint64", state.shape), g.tensor(t, g.shape())]
    g.op(
        op,
        [g.fed("uint64", state)],
        outputs,
        options("StablehloRngBitGenerator", algorithm=algorithm),
    )


@stablehlo_case("CASE", "float32")
def stablehlo_branches(g, op, t):
    branches = [g.subgraph() for _ in range(g.integer(1, 4))]
    for branch, name in zip(branches, ("NEG", "ABS", "SQUARE", "SIN"), strict=False):
        branch.op(name, [branch.input(t, [3])], branch.tensor(t, [3]))
    index, x = g.fed("int32", [0]), g.input(t, [3])
    settings = options("StablehloCase", branchSubgraphIndices=[each.index for each in branches])
    g.op(op, [index, x], t, settings)
    functions = (np.negative, np.abs, np.square, np.sin)[: len(branches)]
    chosen = [1, 2, 3, -1, 0]
    g.later_runs = [[np.int32([each]), x.data] for each in chosen]
    # LiteRT's kernel reads past its list of branches, so the answers are worked out here.
    g.expected = [[functions[min(each, len(branches) - 1)](x.data)] for each in [0, *chosen]]


@case("aeq.hadamard_rotation", "float32", rounds=16, oracle=BUILTIN)
def hadamard_rotation(g, op, t):
    size = 2 ** g.pick(0, 1, 3, 5, 6, 7, 9, 12, 13)
    shape = [*g.shape(1, 2, 3), size * g.integer(1, 3)]
    signs = [g.pick(1, -1) for _ in range(min(size, 8))]
    settings = flexbuffers.Dumps({"hadamard_size": size, "random_binary_vector": signs})
    g.op(op, [g.input(t, shape)], g.tensor(t, shape), settings)
