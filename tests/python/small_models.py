"""The bytes of models that each do one simple thing."""

import io
import zipfile

import flatbuffers
import numpy as np
from builder import Graph, options, schema, table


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


def constants(picture_shape, *arrays):
    """Takes a picture, and gives these arrays whatever it shows."""
    g = graph()
    g.input("uint8", picture_shape)
    for array in arrays:
        stored = g.const(array.dtype.name, array)
        g.op("RESHAPE", [stored, g.const("int32", array.shape)], array.dtype.name)
    return g.model.to_bytes()


def network(name="scores"):
    """Two 3 x 3 convolutions of [?,8,8,16]. Tensor 4 is the first's result after its ReLU."""
    g = graph()
    window = options("Conv2D", strideW=1, strideH=1, dilationWFactor=1, dilationHFactor=1)

    def result():
        return g.tensor("float32", [1, 8, 8, 16], shapeSignature=[-1, 8, 8, 16])

    def convolution(x):
        weights = g.weights("float32", [16, 3, 3, 16], -0.2, 0.2)
        return g.op("CONV_2D", [x, weights, g.weights("float32", [16])], result(), window)

    x = g.input("float32", [1, 8, 8, 16], shapeSignature=[-1, 8, 8, 16])
    last = convolution(g.op("RELU", [convolution(x)], result()))
    for tensor in g.tensors:
        tensor.table.name = f"{name} {tensor.index}"
    _sign(g, name, {"x": x}, {"y": last})
    return g.model.to_bytes()


def _pack(builder, value):
    """A dictionary is a table by slots. A list holds tables, and an array numbers."""
    if isinstance(value, str):
        return builder.CreateString(value)
    if isinstance(value, np.ndarray):
        return builder.CreateNumpyVector(value)
    if isinstance(value, list):
        tables = [_pack(builder, item) for item in value]
        builder.StartVector(4, len(tables), 4)
        for offset in reversed(tables):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()
    offsets = {slot: _pack(builder, x) for slot, x in value.items() if not isinstance(x, int)}
    builder.StartObject(max(value, default=0) + 1)
    for slot, field in value.items():
        if slot in offsets:
            builder.PrependUOffsetTRelativeSlot(slot, offsets[slot], 0)
        else:
            builder.PrependUint32Slot(slot, field, 0)
    return builder.EndObject()


def with_metadata(content, name="", normalization=None, rate=None, labels=None, blob=None):
    """Describes a model of one input and one output, as TensorFlow Lite's tools do."""
    about_input, about_output = {}, {}
    if normalization:
        about_input[4] = [{0: 1, 1: dict(enumerate(map(np.float32, normalization)))}]
    if rate:
        about_input[3] = {0: 4, 1: {0: rate}}
    if labels:
        about_output[6] = [{0: "labels.txt", 2: 2}]
    builder = flatbuffers.Builder()
    builder.Finish(_pack(builder, {0: name, 3: [{2: [about_input], 3: [about_output]}]}), b"M001")

    model = schema.ModelT.InitFromPackedBuf(content)
    model.metadata = [table("Metadata", name="TFLITE_METADATA", buffer=len(model.buffers))]
    model.buffers.append(table("Buffer", data=np.frombuffer(blob or builder.Output(), "uint8")))
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    file = io.BytesIO(builder.Output())
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr("labels.txt", labels or "")
    return file.getvalue()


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


def cache_writer(rows, width):
    """Gives `cache` with `row` written at `start`, and the `sum` of that."""
    g = graph()
    cache = g.input("float32", [rows, width], shapeSignature=[-1, width])
    row, start = g.input("float32", [1, width]), g.input("int32", [2])
    updated = g.tensor("float32", [rows, width], shapeSignature=[-1, width])
    g.op("DYNAMIC_UPDATE_SLICE", [cache, row, start], updated)
    total = g.op("SUM", [updated, g.const("int32", [0, 1])], "float32", options("Reducer"))
    g.outputs = [updated, total]
    _sign(
        g, "write", {"cache": cache, "row": row, "start": start}, {"cache": updated, "sum": total}
    )
    return g.model.to_bytes()


def add_to_state(g, x, state):
    one, zero = g.const("float32", [[1]]), g.const("float32", [0])
    return g.op("RNN", [x, one, one, zero, state], "float32", options("RNN"))


def _running_sum(g, key, takes_text=False):
    x = g.input("float32", [1, 1], shapeSignature=[-1, 1])
    y = add_to_state(g, x, g.variable("float32", [1, 1]))
    _sign(g, key, {"x": x} | ({"text": g.input("string", [1])} if takes_text else {}), {"y": y})


def running_sums():
    """Each signature sums its `x` of the shape [?,1], in tensor 1, which is a variable tensor."""
    g = graph()
    _running_sum(g, "first")
    _running_sum(g.subgraph(), "second")
    _running_sum(g.subgraph(), "with_text", takes_text=True)
    return g.model.to_bytes()


def counter():
    """Counts its runs in a resource variable, and then never ends if its input is true."""
    g = graph()
    start, step = g.subgraph(), g.subgraph()
    name = options("VarHandle", sharedName="count")
    zero = start.const("float32", [0])
    start.op("ASSIGN_VARIABLE", [start.op("VAR_HANDLE", [], "resource", name), zero], [])
    step.op("LOGICAL_AND", [step.input("bool", [1])] * 2, "bool")

    is_endless = g.input("bool", [1])
    g.op("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=1))
    handle = g.op("VAR_HANDLE", [], "resource", name)
    before = g.op("READ_VARIABLE", [handle], g.tensor("float32", [1]))
    count = g.op("ADD", [before, g.const("float32", [1])], "float32", options("Add"))
    g.op("ASSIGN_VARIABLE", [handle, count], [])
    g.op("WHILE", [is_endless], "bool", options("While", condSubgraphIndex=2, bodySubgraphIndex=2))
    g.outputs = [count]
    return g.model.to_bytes()


def pool_and_stretch():
    """Halves a picture and doubles it again. The stored size of 1 x 1 is too small for that."""
    g = graph()
    open_size = {"shapeSignature": [1, -1, -1, 1]}
    x = g.input("float32", [1, 1, 1, 1], **open_size)
    window = options("Pool2D", padding=1, strideH=2, strideW=2, filterHeight=2, filterWidth=2)
    small = g.op("MAX_POOL_2D", [x], g.tensor("float32", [1, 1, 1, 1], **open_size), window)
    shape = g.op("SHAPE", [small], "int32", options("Shape", outType=2))
    size = g.op("SLICE", [shape, g.const("int32", [1]), g.const("int32", [2])], "int32")
    size = g.op("ADD", [size, size], "int32", options("Add"))
    result = g.tensor("float32", [1, 1, 1, 1], **open_size)
    g.op("RESIZE_NEAREST_NEIGHBOR", [small, size], result, options("ResizeNearestNeighbor"))
    return g.model.to_bytes()


#: Files that are no models, with a word of the complaint about each.
BAD_FILES = {
    "empty": (b"", "empty"),
    "foreign": (b"\x89PNG\r\n\x1a\n" + bytes(100), "not a"),
    "truncated": (adder()[:150], "truncated"),
    "unsupported": (with_operators("NoSuchOp", "FlexErf"), "(?s)(?=.*NoSuchOp)(?=.*FlexErf)"),
}
