"""Operators that make, reshape, rearrange, index or reduce whole tensors."""

from functools import partial

import numpy as np
from builder import options
from harness import BUILTIN, case

NUMBERS = "float32 int8 uint8 int16 int32 int64"
FIXED_SIZE = f"{NUMBERS} float16 uint32 bool complex64"
#: Moving elements changes none of them.
exact = partial(case, steps=0)


def any_input(g, t, min_rank=1, max_rank=4):
    return g.input(g.type(t), g.shape(min_rank, max_rank))


def any_axis(g, rank):
    return g.integer(-rank, rank - 1)


def index_type(g):
    return g.pick("int32", "int64")


@exact("RESHAPE", f"{FIXED_SIZE} string")
def reshape(g, op, t):
    x = any_input(g, t)
    shape = g.rng.permutation([*x.shape, 1]).tolist()
    shape[0] = g.pick(shape[0], -1)
    if g.flip():
        g.op(op, [x], x.type, options("Reshape", newShape=shape))
    else:
        g.op(op, [x, g.operand(shape)], x.type)


@exact("RESHAPE", "float32", rounds=1)
def reshape_to_scalar(g, op, t):
    x = g.input(t, [1, 1])
    g.op(op, [x], t, options("Reshape", newShape=[0]))
    g.op(op, [x, g.const("int32", [])], t)


@exact("SQUEEZE", f"{FIXED_SIZE} string")
def squeeze(g, op, t):
    x = g.input(g.type(t), [1, g.integer(1, 3), 1, 2])
    g.op(op, [x], x.type, options("Squeeze", squeezeDims=g.pick([], [0], [-2], [2, 0])))


@exact("EXPAND_DIMS", f"{FIXED_SIZE} string")
def expand_dims(g, op, t):
    x = any_input(g, t)
    g.op(op, [x, g.operand(any_axis(g, len(x.shape) + 1))], x.type)


@exact("CONCATENATION", f"{NUMBERS} float16 uint32 bool")
def concatenation(g, op, t):
    shape, type_ = g.shape(), g.type(t)
    axis, inputs = any_axis(g, len(shape)), []
    for _ in range(g.integer(1, 4)):
        shape[axis] = g.integer(1, 4)
        inputs.append(g.input(type_, shape))
    g.op(op, inputs, type_, options("Concatenation", axis=axis))


@case("CONCATENATION", "uint8")
def concatenation_rescales(g, op, t):
    g.op(
        op,
        [g.input(g.type(t, bound), [2, 5]) for bound in (1, 2, 3)],
        g.type(t),
        options("Concatenation", axis=1),
    )


@case("MAXIMUM MINIMUM", "int8 uint8")
def extremes_go_by_real_value(g, op, t):
    inputs, result = [g.input(g.type(t, bound), [4, 9]) for bound in (1, 3)], g.type(t, 3)
    g.op(op, inputs, result)
    reals = [(x.data.astype(float) - x.type.zero_point) * x.type.scale for x in inputs]
    g.expected = [[result.store(getattr(np, op.lower())(*reals))]]


@exact("PACK", f"{NUMBERS} uint32")
def pack(g, op, t):
    shape, type_, count = g.shape(0, 3), g.type(t), g.integer(1, 4)
    settings = options("Pack", valuesCount=count, axis=any_axis(g, len(shape) + 1))
    g.op(op, [g.input(type_, shape) for _ in range(count)], type_, settings)


@exact("UNPACK", "float32 float16 int8 uint8 int16 int32 bool")
def unpack(g, op, t):
    x = any_input(g, t)
    axis = any_axis(g, len(x.shape))
    g.op(op, [x], [x.type] * x.shape[axis], options("Unpack", num=x.shape[axis], axis=axis))


@exact("SPLIT SPLIT_V", NUMBERS)
def split(g, op, t):
    shape, count = g.shape(), g.integer(1, 3)
    axis = any_axis(g, len(shape))
    sizes = g.shape(count, count) if op == "SPLIT_V" else [g.integer(1, 3)] * count
    shape[axis] = sum(sizes)
    x = g.input(g.type(t), shape)
    if op == "SPLIT":
        g.op(op, [g.operand(axis), x], [x.type] * count, options("Split", numSplits=count))
    else:
        sizes[0] = g.pick(sizes[0], -1)
        inputs = [x, g.operand(sizes, index_type(g)), g.operand(axis)]
        g.op(op, inputs, [x.type] * count, options("SplitV", numSplits=count))


@exact("PAD PADV2", f"{NUMBERS} float16 bool")
def pad(g, op, t):
    x = any_input(g, t, 1, 5)
    amounts = g.operand(g.rng.integers(0, 3, [len(x.shape), 2]), index_type(g))
    g.op(op, [x, amounts] + ([g.weights(x.type, [1])] if op == "PADV2" else []), x.type)


@exact("MIRROR_PAD", FIXED_SIZE)
def mirror_pad(g, op, t):
    x, symmetric = any_input(g, t), g.flip()
    amounts = [[g.integer(0, n - 1 + symmetric) for _ in range(2)] for n in x.shape]
    g.op(
        op,
        [x, g.operand(amounts, index_type(g))],
        x.type,
        options("MirrorPad", mode=int(symmetric)),
    )


@exact("DILATE", FIXED_SIZE)
def dilate(g, op, t):
    x = any_input(g, t)
    g.op(op, [x, g.operand(g.rng.integers(1, 4, len(x.shape))), g.weights(x.type, [])], x.type)


@exact("TRANSPOSE", FIXED_SIZE)
def transpose(g, op, t):
    x = any_input(g, t, 1, 6)
    g.op(op, [x, g.operand(g.rng.permutation(len(x.shape)) - g.pick(0, len(x.shape)))], x.type)


@exact("REVERSE_V2", f"{NUMBERS} float16 bool")
def reverse(g, op, t):
    x = any_input(g, t)
    first = g.integer(0, len(x.shape) - 1)
    g.op(op, [x, g.const("int32", range(first, g.integer(first + 1, len(x.shape))))], x.type)


@exact("REVERSE_SEQUENCE", "float32 uint8 int16 int32 int64")
def reverse_sequence(g, op, t):
    x = any_input(g, t, 2)
    steps, batches = g.rng.permutation(len(x.shape))[:2]
    lengths = g.input(index_type(g), [x.shape[batches]], 1, x.shape[steps])
    g.op(op, [x, lengths], x.type, options("ReverseSequence", seqDim=steps, batchDim=batches))


@exact("TILE", f"{FIXED_SIZE} string")
def tile(g, op, t):
    x = any_input(g, t)
    g.op(op, [x, g.operand(g.rng.integers(1, 4, len(x.shape)), index_type(g))], x.type)


@exact("BROADCAST_TO", FIXED_SIZE)
def broadcast_to(g, op, t):
    shape = g.shape(1, 6, 3)
    x = g.input(g.type(t), [g.pick(n, 1) for n in shape[g.integer(0, len(shape)) :]])
    g.op(op, [x, g.operand(shape, index_type(g))], x.type)


@exact("BROADCAST_ARGS", "int32 int64")
def broadcast_args(g, op, t):
    shape = g.shape(2)
    g.op(op, [g.operand([g.pick(n, 1) for n in shape[skip:]], t) for skip in (1, 0)], t)


@exact("SPACE_TO_DEPTH DEPTH_TO_SPACE", "float32 int8 uint8 int32 int64")
def depth_blocks(g, op, t):
    block = g.integer(1, 3)
    factors = [1, block, block, 1] if op == "SPACE_TO_DEPTH" else [1, 1, 1, block**2]
    x = g.input(g.type(t), np.multiply(g.shape(4, 4, 3), factors))
    g.op(op, [x], x.type, options(op.title().replace("_", ""), blockSize=block))


@exact("SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND", FIXED_SIZE)
def batch_blocks(g, op, t):
    block = np.array(g.shape(1, 2, 3))
    counts, edges = g.rng.integers(3, 5, len(block)), g.rng.integers(0, 2, [len(block), 2])
    leading = (
        [2, *counts * block - edges.sum(1)]
        if op == "SPACE_TO_BATCH_ND"
        else [2 * block.prod(), *counts]
    )
    x = g.input(g.type(t), [*leading, g.integer(1, 3)])
    g.op(op, [x, g.operand(block), g.operand(edges)], x.type)


@exact("SLICE", f"{FIXED_SIZE} string")
def slice_(g, op, t):
    x, indexes = any_input(g, t, 1, 5), index_type(g)
    begin = [g.integer(0, n - 1) for n in x.shape]
    size = [g.pick(-1, g.integer(1, n - b)) for n, b in zip(x.shape, begin, strict=True)]
    g.op(op, [x, g.operand(begin, indexes), g.operand(size, indexes)], x.type)


@exact("STRIDED_SLICE", "int8 uint8 int16 int32 uint32 int64 bool complex64 string")
@exact("STRIDED_SLICE", "float32", rounds=40)
def strided_slice(g, op, t):
    x = any_input(g, t)
    rank = len(x.shape)
    begin_mask, end_mask = g.rng.integers(0, 2**rank, 2)
    shrink = g.integer(0, 2**rank - 1) & g.integer(0, 2**rank - 1) & ~begin_mask
    strides = [1 if shrink >> i & 1 else g.pick(1, 1, 2, -1, -2) for i in range(rank)]
    begin, end = (
        [g.integer(-n, n - 1) for n in x.shape],
        [g.integer(-n - 1, n + 1) for n in x.shape],
    )
    settings = options(
        "StridedSlice", beginMask=begin_mask, endMask=end_mask, shrinkAxisMask=shrink
    )
    g.op(op, [x, *map(g.operand, (begin, end, strides))], x.type, settings)


@exact("STRIDED_SLICE", "float32", rounds=1)
def strided_slice_forms(g, op, t):
    def add(x, begin, end, **masks):
        vectors = [g.const("int32", v) for v in (begin, end, [1] * len(begin))]
        g.op(op, [x, *vectors], t, options("StridedSlice", **masks))

    x = g.input(t, [3, 4, 5])
    add(g.fed(t, [0, 1, 2]), [-1], [0], shrinkAxisMask=1)
    add(x, [0, 1], [0, 3], ellipsisMask=1)
    add(x, [1, 0, 0], [3, 0, 2], newAxisMask=2)
    add(x, [0, 0, 2], [0, 0, 3], newAxisMask=1, ellipsisMask=2, shrinkAxisMask=4)
    add(x, [1], [2])
    add(x, [1, 2, 1], [2, 1, 3], offset=True)


@exact("DYNAMIC_UPDATE_SLICE", FIXED_SIZE)
def dynamic_update_slice(g, op, t):
    x = any_input(g, t)
    update = g.input(x.type, [g.integer(1, n) for n in x.shape])
    g.op(op, [x, update, g.input(index_type(g), [len(x.shape)], -2, 5)], x.type)


@exact("GATHER", f"{NUMBERS} float16 bool")
def gather(g, op, t):
    x = any_input(g, t)
    axis = any_axis(g, len(x.shape))
    batch_dims = g.integer(0, axis % len(x.shape))
    indexes = g.input(
        g.pick("int16", "int32", "int64"),
        x.shape[:batch_dims] + g.shape(0, 2),
        0,
        x.shape[axis] - 1,
    )
    g.op(op, [x, indexes], x.type, options("Gather", axis=axis, batchDims=batch_dims))


@exact("GATHER", "string")
def gather_strings(g, op, t):
    g.op(
        op,
        [g.pick(g.input, g.weights)(t, [6]), g.input("int32", g.shape(), 0, 5)],
        t,
        options("Gather"),
    )


def coordinates(g, shape):
    """Indexes into the leading axes of `shape`, and the shape of what they name."""
    depth, leading = g.integer(1, len(shape)), g.shape(1, 2)
    return g.rng.integers(0, shape[:depth], [*leading, depth]), leading + shape[depth:]


@exact("GATHER_ND", f"{NUMBERS} float16 bool string")
def gather_nd(g, op, t):
    x = any_input(g, t)
    g.op(op, [x, g.operand(coordinates(g, x.shape)[0], index_type(g))], x.type)


@exact("SCATTER_ND", "float32 int8 uint8 int32 int64 bool")
def scatter_nd(g, op, t):
    shape = g.shape()
    indexes, updates = coordinates(g, shape)
    g.op(op, [g.operand(indexes), g.input(t, updates), g.operand(shape)], t)


@exact("SPARSE_TO_DENSE", "float32 int8 uint8 int32 int64")
def sparse_to_dense(g, op, t):
    shape, indexes = g.shape(), index_type(g)
    places = np.unique(g.rng.integers(0, shape, [4, len(shape)]), axis=0)
    inputs = [
        g.fed(indexes, places),
        g.operand(shape, indexes),
        g.input(t, g.pick([], [len(places)])),
        g.input(t, []),
    ]
    g.op(op, inputs, t, options("SparseToDense"))


@exact("MATRIX_DIAG MATRIX_SET_DIAG", "float32 int8 uint8 int32 int64")
def diagonal(g, op, t):
    x = g.input(t, g.shape(2))
    g.op(op, [x] if op == "MATRIX_DIAG" else [x, g.input(t, [*x.shape[:-2], min(x.shape[-2:])])], t)


@exact("SHAPE RANK", f"{FIXED_SIZE} string", rounds=1)
def shape_of(g, op, t):
    result = index_type(g) if op == "SHAPE" else "int32"
    settings = options("Shape", outType=2 if result == "int32" else 4) if op == "SHAPE" else None
    g.op(op, [any_input(g, t)], result, settings)


@exact("ZEROS_LIKE", "float32 int32 int64")
def zeros_like(g, op, t):
    g.op(op, [any_input(g, t)], t)


@exact("FILL", f"{FIXED_SIZE} string")
def fill(g, op, t):
    # LiteRT's Python binding pads a scalar string with zero bytes.
    value = (g.weights if t == "string" else g.input)(g.type(t), [])
    g.op(op, [g.operand(g.shape(), index_type(g)), value], value.type)


@exact("RANGE", "float32 int32 int64")
def range_(g, op, t):
    start, delta = g.integer(-5, 5), g.pick(1, 3, -2) * (0.3 if t == "float32" else 1)
    g.op(op, [g.operand(x, t) for x in (start, start + np.sign(delta) * g.integer(0, 7), delta)], t)


@exact("ONE_HOT", "float32 int8 uint8 int32 int64 bool")
def one_hot(g, op, t):
    indexes = g.input(index_type(g), g.shape(0, 3), -1, 4)
    inputs = [indexes, g.operand(g.integer(1, 4)), g.input(t, []), g.input(t, [])]
    g.op(op, inputs, t, options("OneHot", axis=g.integer(-1, len(indexes.shape))))


@exact("WHERE", "float32 int8 uint8 int32 uint32 int64 bool")
def where(g, op, t):
    shape = g.shape()
    g.op(op, [g.fed(t, g.rng.integers(0, 2, shape))], "int64")
    g.later_runs.append([np.ones(shape, t)])


@exact("UNIQUE", NUMBERS)
def unique(g, op, t):
    indexes = index_type(g)
    settings = options("Unique", idxOutType=2 if indexes == "int32" else 4)
    g.op(op, [g.fed(t, g.rng.integers(0, 6, g.integer(1, 12)))], [t, indexes], settings)


@exact("TOPK_V2", NUMBERS)
def top_k(g, op, t):
    x = g.input(g.type(t), [*g.shape(0, 2), g.integer(1, 20)])
    g.op(op, [x, g.operand(g.integer(1, x.shape[-1]))], [x.type, "int32"])


@exact("ARG_MAX ARG_MIN", "float32 int8 uint8 int32 bool")
def arg_reduce(g, op, t):
    x, result = any_input(g, t), index_type(g)
    settings = options(op.title().replace("_", ""), outputType=2 if result == "int32" else 4)
    g.op(op, [x, g.operand([any_axis(g, len(x.shape))], index_type(g))], result, settings)


@case("MEAN SUM", NUMBERS, rounds=8)
@exact("REDUCE_MAX REDUCE_MIN", f"{NUMBERS} bool")
@case("REDUCE_PROD", "float32 int8 int16 int32 int64")
@case("REDUCE_ANY REDUCE_ALL", "bool")
def reduction(g, op, t):
    x = g.input(
        g.type(t),
        g.shape(most=2 if op == "REDUCE_PROD" else 5),
        *([-2, 2] if op == "REDUCE_PROD" else []),
    )
    axes = g.operand([any_axis(g, len(x.shape)) for _ in range(g.integer(1, 3))])
    result = g.type(t, 8 if op == "SUM" else 2) if op in ("MEAN", "SUM") else x.type
    g.op(op, [x, axes], result, options("Reducer", keepDims=g.flip()))


@case("MEAN", "float32 int8 uint8", rounds=2)
def mean_of_images(g, op, t):
    x = g.input(g.type(t), [2, 5, 7, 19])
    for axes in ([1, 2], [3], [0, 3]):
        g.op(op, [x, g.const("int32", axes)], g.type(t, 1), options("Reducer", keepDims=g.flip()))


@case("CUMSUM", "float32 int32 int64")
def cumsum(g, op, t):
    x = any_input(g, t)
    g.op(
        op,
        [x, g.operand(any_axis(g, len(x.shape)))],
        t,
        options("Cumsum", exclusive=g.flip(), reverse=g.flip()),
    )


@case("SEGMENT_SUM", "float32 int32", oracle=BUILTIN)
def segment_sum(g, op, t):
    x = any_input(g, t)
    g.op(op, [x, g.operand(np.cumsum([0, *g.rng.integers(0, 2, x.shape[0] - 1)]))], t)


@case(
    "UNSORTED_SEGMENT_SUM UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN",
    "float32 int32",
)
def unsorted_segments(g, op, t):
    x = any_input(g, t)
    g.op(op, [x, g.input("int32", x.shape[:1], -1, 3), g.operand([4])], t)


@case("REDUCE_WINDOW", f"{NUMBERS} bool")
def reduce_window(g, op, t):
    x = g.input(t, [n + 2 for n in g.shape(1, 3)], -2 * (t != "uint8"), 2)
    vectors = [g.const("int64", g.rng.integers(1, 3, len(x.shape))) for _ in range(3)]
    settings = options(
        "ReduceWindow", reduceFunction=g.integer(5, 6) if t == "bool" else g.integer(1, 4)
    )
    g.op(op, [x, g.input(t, [1]), *vectors], t, settings)
