"""Operators that make, rearrange, index or reduce whole tensors."""

import numpy as np
from entries import IMAGE, TOKENS, Case, Entries, options, stablehlo, tasks, within

CASES = Entries()
#: One of each size.
STORED = "float32 float16 int8 int64"


@CASES.add("RESHAPE:Reshape", "float32 int8")
def reshape(c: Case) -> None:
    x = c.input(IMAGE)
    c.tflite([x, c.const([-1, 32])])
    c.onnx([x, [-1, 32]])


@CASES.add("SQUEEZE:Squeeze Flatten Identity Dropout")
def same_bytes(c: Case) -> None:
    c.both([c.input(IMAGE)], None, options("Squeeze"))


@CASES.add("EXPAND_DIMS:Unsqueeze")
def new_axis(c: Case) -> None:
    x = c.input(IMAGE)
    c.tflite([x, c.const([0])])
    c.onnx([x, [0]])


@CASES.add("CONCATENATION:Concat", f"{STORED} bool")
def channels(c: Case) -> None:
    c.both([c.input(IMAGE), c.input(IMAGE)], None, options("Concatenation", axis=3), "axis = 3")


@CASES.add("CONCATENATION:Concat")
def coordinates(c: Case) -> None:
    inputs = [c.input([8400, 1]) for _ in range(4)]
    c.both(inputs, None, options("Concatenation", axis=1), "axis = 1")


@CASES.add("PACK", "float32 int8")
def pack(c: Case) -> None:
    c.tflite([c.input(IMAGE), c.input(IMAGE)], None, options("Pack", valuesCount=2, axis=4))


@CASES.add("UNPACK", "float32 int8")
def unpack(c: Case) -> None:
    c.tflite([c.input([20000, 4])], [c.type] * 4, options("Unpack", num=4, axis=1))


@CASES.add("SPLIT:Split", "float32 int8")
def split(c: Case) -> None:
    x = c.input(IMAGE)
    c.tflite([c.const(3), x], [c.type] * 2, options("Split", numSplits=2))
    c.onnx([x], "axis = 3, num_outputs = 2", "y z")


@CASES.add("SPLIT_V:Split")
def unequal(c: Case) -> None:
    x, sizes = c.input([1, 2100, 85]), [4, 1, 80]
    c.tflite([x, c.const(sizes), c.const(2)], [c.type] * 3, options("SplitV", numSplits=3))
    c.onnx([x, sizes], "axis = 2", "y z w")


@CASES.add("PADV2 STABLEHLO_PAD")
def with_a_value(c: Case) -> None:
    x, amounts, value = c.input(IMAGE), [0, 2, 2, 0], c.const(1, c.type)
    if c.op == "PADV2":
        return c.tflite([x, c.const(np.transpose([amounts] * 2)), value])
    ends = {"edgePaddingLow": amounts, "edgePaddingHigh": amounts, "interiorPadding": [0] * 4}
    return c.tflite([x, value], None, options("StablehloPad", **ends))


@CASES.add("CenterCropPad")
def centre(c: Case) -> None:
    c.onnx([c.input([240, 200, 3]), [224, 224, 3]])


@CASES.add("PAD:Pad MIRROR_PAD:Pad", STORED)
def pad(c: Case) -> None:
    x, amounts, mirrors = c.input(IMAGE), np.array([[0, 0], [2, 2], [2, 2], [0, 0]]), c.op != "PAD"
    c.tflite([x, c.const(amounts)], None, options("MirrorPad") if mirrors else None)
    c.onnx([x, amounts.T.ravel()], 'mode = "reflect"' * mirrors)


def pad_planes(c: Case, mode: str) -> None:
    c.onnx([c.input([1, 32, 56, 56]), [0, 0, 1, 1, 0, 0, 1, 1]], f'mode = "{mode}"')


@CASES.add("Pad")
def edge(c: Case) -> None:
    pad_planes(c, "edge")


@CASES.add("Pad")
def reflect(c: Case) -> None:
    pad_planes(c, "reflect")


@CASES.add("Pad")
def wrap(c: Case) -> None:
    pad_planes(c, "wrap")


@CASES.add("DILATE")
def dilate(c: Case) -> None:
    c.tflite([c.input([1, 28, 28, 32]), c.const([1, 2, 2, 1]), c.const(0, c.type)])


def transpose(c: Case, shape: list[int], order: list[int]) -> None:
    x = c.input(shape)
    c.tflite([x, c.const(order)])
    c.onnx([x], f"perm = {order}")


@CASES.add("TRANSPOSE:Transpose", STORED)
def to_planes(c: Case) -> None:
    transpose(c, IMAGE, [0, 3, 1, 2])


@CASES.add("TRANSPOSE:Transpose", "float32 uint8")
def colours_first(c: Case) -> None:
    transpose(c, [1, 224, 224, 3], [0, 3, 1, 2])


@CASES.add("TRANSPOSE:Transpose", "float32 uint8")
def colours_last(c: Case) -> None:
    transpose(c, [1, 3, 224, 224], [0, 2, 3, 1])


@CASES.add("TRANSPOSE:Transpose", "float32 int8")
def heads(c: Case) -> None:
    transpose(c, [1, 128, 12, 64], [0, 2, 1, 3])


@CASES.add("REVERSE_V2", "float32 uint8")
def colours(c: Case) -> None:
    c.tflite([c.input([1, 224, 224, 3]), c.const([3])])


@CASES.add("REVERSE_SEQUENCE:ReverseSequence")
def sequences(c: Case) -> None:
    inputs = [c.input([8, 100, 128]), c.input([8], 1, 100, "int64")]
    settings = options("ReverseSequence", seqDim=1, batchDim=0)
    c.both(inputs, None, settings, "time_axis = 1, batch_axis = 0")


@CASES.add("TILE:Tile", "float32 int8 int64 bool")
def tile(c: Case) -> None:
    c.both([c.input([1, 28, 28, 32]), c.const([1, 2, 1, 2], "int64")])


@CASES.add("BROADCAST_TO:Expand", "float32 int64 bool")
def spread(c: Case) -> None:
    c.both([c.input([1, 56, 56, 1]), c.const(IMAGE, "int64")])


@CASES.add("SPACE_TO_DEPTH DEPTH_TO_SPACE", "float32 int8")
@CASES.add("SpaceToDepth DepthToSpace")
def blocks(c: Case) -> None:
    settings = options(c.op.title().replace("_", ""), blockSize=2) if c.op else None
    c.both([c.input(IMAGE if c.op else [1, 32, 56, 56])], None, settings, "blocksize = 2")


@CASES.add("SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND", "float32 int8")
def batches(c: Case) -> None:
    c.tflite([c.input([4, 28, 28, 32]), c.const([2, 2]), c.const([[1, 1], [1, 1]])])


@CASES.add("SLICE:Slice", "float32 int8")
def crop(c: Case) -> None:
    x = c.input(IMAGE)
    c.tflite([x, c.const([0, 4, 4, 0]), c.const([1, 48, 48, 16])])
    c.onnx([x, [0, 4, 4, 0], [1, 52, 52, 16]])


@CASES.add("STRIDED_SLICE:Slice", "float32 int8")
def every_other(c: Case) -> None:
    x, ends, steps = c.input([1, 3, 224, 224]), [1, 3, 224, 224], [1, 1, 2, 2]
    c.tflite([x, c.const([0] * 4), c.const(ends), c.const(steps)], None, options("StridedSlice"))
    c.onnx([x, [0] * 4, ends, [0, 1, 2, 3], steps])


@CASES.add("DYNAMIC_UPDATE_SLICE", "float32 int8")
def cache(c: Case) -> None:
    c.tflite([c.input([1, 512, 4, 64]), c.input([1, 1, 4, 64]), c.g.fed("int32", [0, 7, 0, 0])])


@CASES.add("TensorScatter")
def token_cache(c: Case) -> None:
    c.onnx([c.input([1, 4, 512, 64]), c.input([1, 4, 1, 64]), c.g.fed("int64", [7])], opset=24)


@CASES.add("EyeLike")
def eye(c: Case) -> None:
    c.onnx([c.input([256, 256])])


@CASES.add("Trilu", "float32 int64 bool")
def triangle(c: Case) -> None:
    c.onnx([c.input([256, 256])])


def gather(c: Case, shape: list[int], axis: int, count: int) -> None:
    inputs = [c.input(shape), c.indexes([count], shape[axis])]
    c.both(inputs, None, options("Gather", axis=axis), f"axis = {axis}")


@CASES.add("GATHER:Gather", "float32 int8")
def rows(c: Case) -> None:
    gather(c, [2000, 256], 0, 512)


@CASES.add("GATHER:Gather", f"{STORED} bool")
def columns(c: Case) -> None:
    gather(c, [128, 512], 1, 256)


@CASES.add("GATHER:Gather")
def boxes(c: Case) -> None:
    gather(c, [20000, 4], 0, 10000)


@CASES.add("GATHER")
def batched(c: Case) -> None:
    inputs = [c.input([8, 1000, 16]), c.indexes([8, 300], 1000, "int32")]
    c.tflite(inputs, None, options("Gather", axis=1, batchDims=1))


@CASES.add("EMBEDDING_LOOKUP")
def embedding(c: Case) -> None:
    c.tflite([c.indexes([512], 1000, "int32"), c.const(c.weights(1000, 256), c.type)])


@CASES.add("EMBEDDING_LOOKUP_SPARSE")
def bags(c: Case) -> None:
    places = np.argwhere(np.ones([64, 8]))
    inputs = [c.indexes([512], 1000, "int32"), c.g.fed("int32", places), c.const([64, 8])]
    inputs += [c.input([512], 0.1, 2), c.const(c.weights(1000, 128), c.type)]
    c.tflite(inputs, None, options("EmbeddingLookupSparse", combiner=1))


@CASES.add("HASHTABLE_LOOKUP")
def sorted_keys(c: Case) -> None:
    inputs = [c.indexes([512], 2000, "int32"), c.const(np.arange(0, 2000, 2))]
    c.tflite([*inputs, c.const(c.weights(1000, 64), c.type)], [c.type, "uint8"])


@CASES.add("GATHER_ND:GatherND", "float32 int8 int64")
def pixels(c: Case) -> None:
    c.both([c.input([56, 56, 32]), c.indexes([56, 56, 2], 56)])


@CASES.add("GATHER_ND:GatherND")
def elements(c: Case) -> None:
    c.both([c.input([256, 256]), c.indexes([20000, 2], 256)])


@CASES.add("GatherElements", "float32 float16 int64")
def along_rows(c: Case) -> None:
    c.onnx([c.input([256, 256]), c.indexes([256, 128], 256)], "axis = 1")


@CASES.add("GatherElements")
def down_columns(c: Case) -> None:
    c.onnx([c.input([1, 8400, 80]), c.indexes([1, 300, 80], 8400)], "axis = 1")


@CASES.add("ScatterElements", "float32 int64")
def overwrite(c: Case) -> None:
    c.onnx([c.input([256, 256]), c.indexes([256, 128], 256), c.input([256, 128])], "axis = 1")


@CASES.add("ScatterElements")
def add_up(c: Case) -> None:
    inputs = [c.input([500, 64]), c.indexes([1000, 64], 500), c.input([1000, 64])]
    c.onnx(inputs, 'reduction = "add"')


@CASES.add("ScatterND", "float32 int64")
def into_rows(c: Case) -> None:
    places = c.g.fed("int64", c.g.rng.permutation(2000)[:1000, None])
    c.onnx([c.input([2000, 64]), places, c.input([1000, 64])])


@CASES.add("SCATTER_ND", "float32 int32")
def into_zeros(c: Case) -> None:
    c.tflite([c.indexes([1000, 2], 56, "int32"), c.input([1000, 32]), c.const([56, 56, 32])])


@CASES.add("STABLEHLO_GATHER")
def slices(c: Case) -> None:
    axes = {"offsetDims": [1], "collapsedSliceDims": [0], "startIndexMap": [0]}
    settings = options("StablehloGather", indexVectorDim=1, sliceSizes=[1, 64], **axes)
    inputs = [c.input([2000, 64]), c.indexes([500, 1], 2000, "int32")]
    c.tflite(inputs, c.g.tensor(c.type, [500, 64]), settings)


@CASES.add("STABLEHLO_SCATTER")
def add_slices(c: Case) -> None:
    inputs = [c.input([2000, 64]), c.indexes([500, 1], 2000, "int32"), c.input([500, 64])]
    axes = {"updateWindowDims": [1], "insertedWindowDims": [0], "scatterDimsToOperandDims": [0]}
    stablehlo.scatter(c.g, inputs, "ADD", indexVectorDim=1, **axes)


@CASES.add("STABLEHLO_REDUCE_WINDOW")
def windows(c: Case) -> None:
    sizes = {"windowDimensions": [1, 3, 3, 1], "windowStrides": [1, 2, 2, 1]}
    stablehlo.reduce_window(c.g, c.input(IMAGE), c.const(-np.inf, c.type), "MAXIMUM", **sizes)


@CASES.add("REDUCE_WINDOW")
def summed_windows(c: Case) -> None:
    vectors = [c.const(each, "int64") for each in ([1, 3, 3, 1], [1, 2, 2, 1], [1] * 4)]
    settings = options("ReduceWindow", reduceFunction=1)
    c.tflite([c.input(IMAGE), c.const([0], c.type), *vectors], None, settings)


@CASES.add("SPARSE_TO_DENSE")
def sparse(c: Case) -> None:
    places = c.g.fed("int32", np.argwhere(c.g.rng.random([256, 256]) < 0.05))
    inputs = [places, c.const([256, 256]), c.input(places.shape[:1]), c.const(0, c.type)]
    c.tflite(inputs, None, options("SparseToDense"))


@CASES.add("MATRIX_DIAG MATRIX_SET_DIAG")
def diagonal(c: Case) -> None:
    matrices = [c.input([8, 128, 128])] if c.op == "MATRIX_SET_DIAG" else []
    c.tflite([*matrices, c.input([8, 128])])


@CASES.add("FILL", "float32 int32 bool")
def fill(c: Case) -> None:
    c.tflite([c.const(IMAGE), c.input([])])


@CASES.add("ZEROS_LIKE")
def zeros(c: Case) -> None:
    c.tflite([c.input(IMAGE)])


@CASES.add("RANGE:Range", "float32 int32 int64")
def count(c: Case) -> None:
    c.both([c.g.fed(c.type, number) for number in (0, 20000, 1)])


@CASES.add("ONE_HOT:OneHot", "float32 int64")
def one_hot(c: Case) -> None:
    x = c.indexes([1, 64, 64], 21)
    settings = options("OneHot", axis=-1)
    c.tflite([x, c.const(21), c.const(1, c.type), c.const(0, c.type)], None, settings)
    c.onnx([x, np.int64(21), np.array([0, 1], c.dtype)])


@CASES.add("WHERE NonZero", "bool float32")
def non_zero(c: Case) -> None:
    c.both([c.g.fed(c.type, c.g.rng.random([256, 256]) < 0.05)], "int64")


@CASES.add("Compress")
def compress(c: Case) -> None:
    c.onnx([c.input([8400, 4]), c.input([8400], type_="bool")], "axis = 0")


@CASES.add("UNIQUE Unique", "float32 int64")
def unique(c: Case) -> None:
    x = c.g.fed(c.type, c.g.rng.integers(0, 300, 5000))
    c.tflite([x], [c.type, "int32"], options("Unique", idxOutType=2))
    c.onnx([x])


def top_k(c: Case, shape: list[int], k: int) -> None:
    x = c.input(shape, *([-(10**9), 10**9] if c.dtype in ("int32", "int64") else []))
    c.tflite([x, c.const(k)], [c.type, "int32"])
    c.onnx([x, [k]], outputs="y z")


@CASES.add("TOPK_V2:TopK", "float32 float16 int8 uint8 int16 int32 int64")
def of_vocabulary(c: Case) -> None:
    top_k(c, [1, 50000], 40)


@CASES.add("TOPK_V2:TopK", "float32 int8")
def of_each_row(c: Case) -> None:
    top_k(c, [1000, 80], 3)


@CASES.add("TOPK_V2:TopK")
def sort(c: Case) -> None:
    top_k(c, [1, 4000], 4000)


def arg_reduce(c: Case, shape: list[int], axis: int) -> None:
    x = c.input(shape)
    name = "ArgMax" if c.op == "ARG_MAX" else "ArgMin"
    c.tflite([x, c.const(axis)], "int64", options(name, outputType=4))
    c.onnx([x], f"axis = {axis}, keepdims = 0")


@CASES.add("ARG_MAX:ArgMax", "float32 float16 int8 int32 int64 bool")
@CASES.add("ARG_MIN:ArgMin")
def of_long_rows(c: Case) -> None:
    arg_reduce(c, [4, 32000], 1)


@CASES.add("ARG_MAX:ArgMax", "float32 int8")
def of_classes(c: Case) -> None:
    arg_reduce(c, [1, 64, 64, 21], 3)


@CASES.add("ARG_MAX:ArgMax")
def of_planes(c: Case) -> None:
    arg_reduce(c, [1, 21, 64, 64], 1)


@CASES.add("ARG_MAX:ArgMax")
def of_pairs(c: Case) -> None:
    arg_reduce(c, [8000, 2], 0)


def reduce(c: Case, shape: list[int], axes: list[int]) -> None:
    bounds = (1, 1) if c.dtype[0] == "i" else (0.99, 1.01)
    x = c.input(shape, *(bounds if "Prod" in c.onnx_op else [0.1, 2] if "Log" in c.onnx_op else []))
    if c.dtype == "bool":  # No row is decided at its start.
        x.data = (c.g.rng.random(shape) < 0.001) != (c.op == "REDUCE_ALL")
    result = c.g.type(c.dtype, 400) if c.op == "SUM" else c.type
    c.tflite([x, c.const(axes)], result, options("Reducer", keepDims=True))
    c.onnx([x, axes])
    if c.dtype == "float16":  # LiteRT sums in float16.
        c.models.check = within(0.5 if c.op == "SUM" else 0.01)


MAIN_REDUCTIONS = "MEAN:ReduceMean SUM:ReduceSum REDUCE_MAX:ReduceMax"


@CASES.add(MAIN_REDUCTIONS, "float32 float16 int8 int16 int32 int64")
@CASES.add("REDUCE_MIN:ReduceMin", "float32 int8 int32")
@CASES.add("REDUCE_PROD:ReduceProd", "float32 int32")
@CASES.add("REDUCE_ANY:ReduceMax REDUCE_ALL:ReduceMin", "bool")
@CASES.add("ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceSumSquare")
def last_axis(c: Case) -> None:
    reduce(c, TOKENS, [2])


@CASES.add(MAIN_REDUCTIONS, "float32 float16 int8 int16 int32")
@CASES.add("REDUCE_MIN:ReduceMin REDUCE_PROD:ReduceProd")
@CASES.add("REDUCE_ANY:ReduceMax", "bool")
def over_pixels(c: Case) -> None:
    reduce(c, IMAGE, [1, 2])


@CASES.add(MAIN_REDUCTIONS, "float32 int8")
def scattered_axes(c: Case) -> None:
    reduce(c, [1, 56, 56, 8, 4], [1, 2, 4])


@CASES.add("MEAN:ReduceMean")
def outer_axes(c: Case) -> None:
    reduce(c, [8, 32, 20, 20], [0, 2, 3])


@CASES.add(MAIN_REDUCTIONS, "float32 int8")
def short_rows(c: Case) -> None:
    reduce(c, [1, 160, 160, 3], [3])


@CASES.add(MAIN_REDUCTIONS)
def few_channels(c: Case) -> None:
    reduce(c, [1, 160, 160, 3], [1, 2])


@CASES.add("SUM:ReduceSum REDUCE_MAX:ReduceMax", "float32 int32")
def everything(c: Case) -> None:
    reduce(c, IMAGE, [0, 1, 2, 3])


@CASES.add("CUMSUM:CumSum", "float32 int32 int64")
def running(c: Case) -> None:
    c.both([c.input([64, 512]), c.const(1)], None, options("Cumsum"))


@CASES.add("CUMSUM:CumSum")
def running_down(c: Case) -> None:
    c.both([c.input([512, 64]), c.const(0)], None, options("Cumsum"))


@CASES.add("CumProd")
def running_product(c: Case) -> None:
    c.onnx([c.input([64, 512], 0.99, 1.01), c.const(1)], opset=26)


@CASES.add("UNSORTED_SEGMENT_MIN UNSORTED_SEGMENT_PROD")
@CASES.add("SEGMENT_SUM UNSORTED_SEGMENT_SUM UNSORTED_SEGMENT_MAX", "float32 int32")
def segments(c: Case) -> None:
    ids = c.g.fed("int32", np.arange(2000) // 10)
    c.tflite([c.input([2000, 64]), ids] + [c.const([200])] * (c.op != "SEGMENT_SUM"))


@CASES.add("READ_VARIABLE", "float32 int8")
def delay_line(c: Case) -> None:
    handle = tasks.variable_holding(c.g, c.type, IMAGE)
    c.tflite([handle], c.g.tensor(c.type, IMAGE))
    c.g.op("ASSIGN_VARIABLE", [handle, c.input(IMAGE)], [])
