"""Models of several operators: patterns that passes rewrite, stored weights, shapes and control."""

import numpy as np
from builder import Type, options, table
from cases_layers import SAME, VALID, Layer
from harness import BUILTIN, XNNPACK, case


def add(g, a, b, t="float32"):
    return g.op("ADD", [a, b], t, options("Add"))


@case("AVERAGE_POOL_2D MAX_POOL_2D CONV_2D DEPTHWISE_CONV_2D", "float32 int8", rounds=6)
def after_padding(g, op, t):
    layer = Layer(g, t)
    x = g.input(layer.input_type, [1, 5, 6, 3])
    amounts = g.const("int32", [[0, 0], *g.rng.integers(0, 3, [2, 2]), [0, 0]])
    padded = g.op("PAD", [x, amounts], g.tensor(x.type, [1, 1, 1, 3]))
    fields = {
        "padding": g.pick(SAME, SAME, VALID),
        "strideH": g.integer(1, 2),
        "strideW": g.integer(1, 2),
    }
    if op.endswith("POOL_2D"):
        g.op(op, [padded], x.type, options("Pool2D", filterHeight=3, filterWidth=2, **fields))
    else:
        name, shape, axis = (
            ("Conv2D", [4, 3, 3, 3], 0) if op == "CONV_2D" else ("DepthwiseConv2D", [1, 3, 3, 3], 3)
        )
        g.op(
            op,
            [padded, layer.weights(shape, axis), layer.bias()],
            layer.output(),
            options(name, **fields),
        )


@case("BATCH_MATMUL", "float32 int8", rounds=8)
def after_transposes(g, op, t):
    def transposed():
        x = g.input(g.type(t), [4, 4, 4])
        return g.op("TRANSPOSE", [x, g.const("int32", g.rng.permutation(3))], x.type)

    g.op(
        op,
        [transposed(), transposed()],
        g.type(t, 6),
        options("BatchMatMul", adjX=g.flip(), adjY=g.flip()),
    )


@case("ADD SUB MUL QUANTIZE RELU CONV_2D", "int16", steps=0)
def int16_rounds_alike(g, op, t):
    """One step of difference would grow in a recurrent model."""
    layer = Layer(g, t)
    inputs = [g.input(layer.input_type, [1, 16, 16, 8])]
    if op == "CONV_2D":
        inputs += [layer.weights([8, 1, 1, 8], 0), layer.bias()]
        g.op(op, inputs, layer.output(), options("Conv2D", strideH=1, strideW=1))
    elif op in ("QUANTIZE", "RELU"):
        g.op(op, inputs, g.type(t, 3))
    else:
        g.op(op, [*inputs, g.input(g.type(t), [16, 8])], g.type(t, 3), options(op.title()))


@case("RELU RELU6 RELU_N1_TO_1", "float32 int8", steps=2)
def after_a_sum(g, op, t):
    type_ = g.type(t, 8)
    total = add(g, g.input(g.type(t, 4), [3, 9]), g.input(g.type(t, 4), [9]), type_)
    clamped = g.op(op, [total], type_)
    g.outputs = g.pick([clamped], [total, clamped])


@case("CONCATENATION", "float32", rounds=6)
def branches_joined_and_split(g, op, t):
    x, branches = g.input(t, [g.integer(1, 2), 4, 3, 5]), []
    for channels in (2, 7, 3):
        inputs = [x, g.weights(t, [channels, 1, 1, 5]), g.weights(t, [channels])]
        branches.append(g.op("CONV_2D", inputs, t, options("Conv2D", strideH=1, strideW=1)))
    joined = g.op(op, [*branches, branches[0]], t, options("Concatenation", axis=3))
    halves = g.op("SPLIT", [g.const("int32", 3), joined], [t, t], options("Split", numSplits=2))
    g.outputs = [add(g, *halves), g.pick(x, joined, branches[1], halves[0])]


def dense(g, x, weights):
    return g.op("FULLY_CONNECTED", [x, weights, None], "float32", options("FullyConnected"))


@case("DEQUANTIZE", "float16 int8 int4", rounds=2)
def stored_weights(g, op, t):
    type_ = Type(t) if t == "float16" else Type(t, 0.1)
    weights = g.op(op, [g.const(type_, g.random("int8", [3, 7], -8, 7))], "float32")
    dense(g, g.input("float32", [2, 7]), weights)


def index_vector(g, field, values):
    kind = g.integer(1, 3)
    vector = table(
        ["Int32Vector", "Uint16Vector", "Uint8Vector"][kind - 1], values=[int(v) for v in values]
    )
    return {f"{field}Type": kind, field: vector}


def sparse_matrix(g, type_, rows, columns, block):
    """A constant of rows x columns blocks, half of them stored."""
    kept = g.rng.random([rows, columns]) < 0.5
    kept[0, 0] = True
    compressed = table(
        "DimensionMetadata",
        format=1,
        **index_vector(g, "arraySegments", np.cumsum([0, *kept.sum(1)])),
        **index_vector(g, "arrayIndices", np.nonzero(kept)[1]),
    )
    axes = [axis for axis in (0, 1) if block[axis] > 1]
    sizes = [rows, None] + [block[axis] for axis in axes]
    levels = [table("DimensionMetadata", denseSize=size) if size else compressed for size in sizes]
    sparsity = table(
        "SparsityParameters",
        traversalOrder=list(range(len(levels))),
        blockMap=axes,
        dimMetadata=levels,
    )
    made = g.const(type_, g.random(type_, [kept.sum(), *block]), sparsity=sparsity)
    made.table.shape = [rows * block[0], columns * block[1]]
    return made


@case("DENSIFY", "float32 float16 int8", steps=0)
def densify(g, op, t):
    type_ = Type(t, 0.1) if t == "int8" else Type(t)
    g.op(op, [sparse_matrix(g, type_, *g.shape(2, 2), g.shape(2, 2, 3))], type_)


@case("FULLY_CONNECTED", "float32")
def sparse_weights(g, op, t):
    weights = sparse_matrix(g, t, *g.shape(2, 2), g.pick([1, 1], [1, 4]))
    dense(g, g.input(t, [2, weights.table.shape[1]]), weights)


def blockwise_matrix(g, rows, blocks, size):
    scales = g.weights("float16", [rows, blocks], 0.05, 0.2)
    made = g.const("int4", g.random("int8", [rows, blocks * size], -8, 7))
    details = table("BlockwiseQuantization", scales=scales.index, zeroPoints=-1, blockSize=size)
    made.table.quantization = table("QuantizationParameters", detailsType=2, details=details)
    return made


@case("FULLY_CONNECTED EMBEDDING_LOOKUP", "blockwise", oracle=BUILTIN)
def blockwise_weights(g, op, _):
    weights = blockwise_matrix(g, 8, g.integer(1, 3), 32)
    if op == "EMBEDDING_LOOKUP":
        g.op(op, [g.input("int32", [5], 0, 7), weights], "float32")
        return
    settings = options(
        "FullyConnected",
        fusedActivationFunction=g.integer(0, 3),
        keepNumDims=g.flip(),
        asymmetricQuantizeInputs=g.flip(),
    )
    x, bias = g.input("float32", [2, 3, weights.shape[1]]), g.weights("float32", [8])
    g.op(op, [x, weights, g.pick(bias, None)], "float32", settings)


def shaped_blocks(g, depth, heights=(1, 2)):
    """Weights [8, depth] in blocks of the newer kind, which have a shape, and their real values."""
    name, low, high = g.pick(
        ("int2", -2, 1), ("int4", -8, 7), ("int8", -99, 99), ("uint8", 0, 255), ("int16", -999, 999)
    )
    block = [g.pick(*heights), g.pick(16, 32)]
    counts = [8 // block[0], depth // block[1]]
    scales = g.weights(g.pick("float32", "float16"), counts, 0.5 / high, 1 / high)
    shared = [g.pick(1, count) for count in counts]
    zero_points = g.weights(g.pick("float32", "int32"), shared, low, high / 2) if g.flip() else None
    made = g.const(name, g.rng.integers(low, high + 1, [8, depth]))
    details = table(
        "BlockwiseQuantization",
        scales=scales.index,
        zeroPoints=zero_points.index if zero_points else -1,
        blockShape=block,
    )
    made.table.quantization = table("QuantizationParameters", detailsType=2, details=details)

    def spread(values):
        return np.kron(np.broadcast_to(values, counts).astype(float), np.ones(block))

    return made, (made.data - spread(zero_points.data if zero_points else 0)) * spread(scales.data)


@case("FULLY_CONNECTED", "blockwise8", rounds=12, oracle=XNNPACK)
def blocks_with_int8_data(g, op, _):
    x = g.input(g.type("int8"), [2, 3, depth := g.pick(32, 96)])
    bias = g.weights(Type("int32", 0.01), [8], -2, 2) if g.flip() else None
    settings = options(
        "FullyConnected", fusedActivationFunction=g.integer(0, 3), keepNumDims=g.flip()
    )
    g.op(op, [x, shaped_blocks(g, depth)[0], bias], g.type("int8", 16), settings)


@case("FULLY_CONNECTED", "blockwise blockwise16", rounds=8)
def blocks_with_float_data(g, op, t):
    name = "float32" if t == "blockwise" else "float16"
    # Rounding to 8 bits leaves such an input as it is, so the product can be worked out here.
    levels = g.rng.integers(-127, 128, [3, depth := g.pick(32, 96)])
    levels[:, 0] = 127
    x, bias = g.fed(name, levels / 64), g.weights(g.pick(name, "float32"), [8])
    weights, reals = shaped_blocks(g, depth)
    g.op(op, [x, weights, bias], name, options("FullyConnected"))
    g.expected = [[(x.data.astype(float) @ reals.T + bias.data).astype(name)]]


@case("FULLY_CONNECTED", "blockwise", rounds=8, oracle=BUILTIN)
def shaped_blocks_round_the_input(g, op, _):
    x = g.input("float32", [3, depth := g.pick(32, 96)])
    while (weights := shaped_blocks(g, depth, [1])[0]).type.name == "int16":
        pass
    settings = options("FullyConnected", asymmetricQuantizeInputs=g.flip())
    g.op(op, [x, weights, None], "float32", settings)


@case("RESHAPE", "float32")
def resized_input(g, op, t):
    x = g.input(t, [1, 4, 4, 2], shapeSignature=g.pick(None, [-1, -1, -1, 2]))
    inputs = [x, g.weights(t, [3, 3, 3, 2]), g.weights(t, [3])]
    features = g.op("CONV_2D", inputs, g.tensor(t, [7, 7]), options("Conv2D", strideH=2, strideW=1))
    shape = g.op("SHAPE", [features], "int32", options("Shape", outType=2))
    batch = g.op("GATHER", [shape, g.const("int32", 0)], "int32", options("Gather"))
    g.op(
        op,
        [
            features,
            g.op("PACK", [batch, g.const("int32", -1)], "int32", options("Pack", valuesCount=2)),
        ],
        t,
    )
    g.later_runs = [
        [g.random(t, shape)] for shape in ([*g.shape(3, 3), 2], [1, 4, 4, 2], [2, 9, 1, 2])
    ]


@case("GATHER_ND", "float32")
def shape_depends_on_data(g, op, t):
    x = g.input(t, [4, 5])
    positive = g.op("WHERE", [g.op("GREATER", [x, g.const(t, 0)], "bool")], "int64")
    g.op("TANH", [g.op(op, [x, positive], t)], t)
    g.later_runs = [[g.random(t, [4, 5], *bounds)] for bounds in ([1, 2], [-2, -1], [-1, 1])]


@case("IF", "float32 int32")
def branch(g, op, t):
    doubling, repeating = g.subgraph(), g.subgraph()
    x = doubling.input(t, [3])
    add(doubling, x, x, t)
    repeating.op("TILE", [repeating.input(t, [3]), repeating.const("int32", [2])], t)
    condition, x = g.input("bool", [1]), g.input(t, [3])
    settings = options("If", thenSubgraphIndex=doubling.index, elseSubgraphIndex=repeating.index)
    g.op("NEG", [g.op(op, [condition, x], t, settings)], t)
    g.later_runs = [[~condition.data, x.data], [condition.data, x.data]]


@case("WHILE", "float32 int32", rounds=6)
def loop(g, op, t):
    test, body, grows = g.subgraph(), g.subgraph(), g.flip()
    count, _, _ = test.input("int32", []), test.input(t, [2]), test.input(t, [2])
    test.op("LESS", [count, test.const("int32", 4)], "bool")
    count, total, step = body.input("int32", []), body.input(t, [2]), body.input(t, [2])
    total = (
        body.op("CONCATENATION", [total, step], t, options("Concatenation"))
        if grows
        else add(body, total, step, t)
    )
    body.outputs = [add(body, count, body.const("int32", 1), "int32"), total, step]
    inputs = [g.input("int32", [], 0, 3), g.input(t, [2]), g.input(t, [2])]
    g.op(
        op,
        inputs,
        ["int32", t, t],
        options("While", condSubgraphIndex=test.index, bodySubgraphIndex=body.index),
    )
    g.later_runs = [
        [np.array(start, "int32"), g.random(t, [2]), g.random(t, [2])] for start in (4, 0)
    ]


@case("STABLEHLO_COMPOSITE", "float32", rounds=1)
def composite(g, op, t):
    parts = g.subgraph()
    parts.op("TANH", [add(parts, parts.input(t, [2, 3]), parts.input(t, [3]))], t)
    settings = options(
        "StableHLOComposite",
        name="example.tanh_of_sum",
        decompositionSubgraphIndex=parts.index,
        compositeAttributes=[],
    )
    g.op(op, [g.input(t, [2, 3]), g.input(t, [3])], t, settings)


@case("STABLEHLO_COMPOSITE", "float32", rounds=3)
def attention_over_a_cache(g, op, t):
    """As litert-torch writes it: heads that share keys, and a mask that hides the cache's end."""
    tokens, used = g.pick(1, 5, 20), g.integer(1, 90)
    shapes = [[1, tokens, 6, 8], [1, 100, 2, 8], [1, 100, 2, 8], [1, 1, tokens, 100]]
    parts = g.subgraph()
    query, key, value, mask = (parts.input(t, shape) for shape in shapes)

    def moved(x, *steps):
        for name, numbers in steps:
            x = parts.op(name, [x, parts.const("int32", numbers)], t)
        return x

    def product(a, b):
        return parts.op("BATCH_MATMUL", [a, b], t, options("BatchMatMul"))

    by_head = ("TRANSPOSE", [0, 2, 1, 3])
    repeated = [by_head, ("RESHAPE", [1, 2, 1, 100, 8]), ("BROADCAST_TO", [1, 2, 3, 100, 8])]
    query = parts.op("MUL", [query, parts.const(t, 0.35)], t, options("Mul"))
    scores = product(
        moved(query, by_head, ("RESHAPE", [6, tokens, 8])),
        moved(key, *repeated, ("RESHAPE", [6, 100, 8]), ("TRANSPOSE", [0, 2, 1])),
    )
    weights = parts.op("SOFTMAX", [add(parts, scores, mask)], t, options("Softmax", beta=1))
    sums = product(
        moved(weights, ("RESHAPE", [6, tokens, 100])),
        moved(value, *repeated, ("RESHAPE", [6, 100, 8])),
    )
    moved(sums, ("RESHAPE", [1, 6, tokens, 8]), by_head)
    hidden = np.triu(np.full([tokens, 100], -np.inf), used).reshape(shapes[3])
    settings = options(
        "StableHLOComposite",
        name="example.attention",
        decompositionSubgraphIndex=parts.index,
        compositeAttributes=[],
    )
    g.op(op, [*(g.input(t, shape) for shape in shapes[:3]), g.fed(t, hidden)], t, settings)


@case("CALL_ONCE VAR_HANDLE READ_VARIABLE ASSIGN_VARIABLE", "float32 int32", rounds=1)
def running_totals(g, _, t):
    def handle(graph, container):
        return graph.op(
            "VAR_HANDLE",
            [],
            "resource",
            options("VarHandle", container=container, sharedName="total"),
        )

    start, containers = g.subgraph(), ("first", "second")
    g.op("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=start.index))
    x, g.outputs = g.input(t, [3]), []
    for container in containers:
        start.op("ASSIGN_VARIABLE", [handle(start, container), start.weights(t, [3])], [])
        variable = handle(g, container)
        g.outputs.append(add(g, g.op("READ_VARIABLE", [variable], g.tensor(t, [3])), x, t))
        g.op("ASSIGN_VARIABLE", [variable, g.outputs[-1]], [])
    g.later_runs = [[g.random(t, [3])] for _ in range(2)]


@case("CALL", "float32", rounds=1)
def call(g, op, t):
    negation, x = g.subgraph(), g.input(t, [2, 3])
    negation.op("NEG", [negation.input(t, [2, 3])], t)
    g.op(op, [x], t, options("Call", subgraph=negation.index))
    g.expected = [[-x.data]]
