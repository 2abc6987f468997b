"""Detection, audio, lookup tables, state and random numbers."""

import numpy as np
from builder import Type, options, schema
from flatbuffers import flexbuffers
from harness import BUILTIN, case


@case("TFLite_Detection_PostProcess", "float32 uint8", rounds=12)
def detection(g, op, t):
    boxes, classes, limit, regular = g.pick(30, 200), g.pick(1, 3, 20), g.integer(1, 5), g.flip()
    # LiteRT orders a box's equal scores at will, and leaves the entries that it has no use for
    # uninitialised. So its fast method gets enough boxes and classes to fill them all.
    per_box = 1 if regular or t == "uint8" else g.integer(1, min(classes, 3))
    settings = {
        "num_classes": classes,
        "max_detections": 30 if regular and g.flip() else limit,
        "max_classes_per_detection": per_box,
        "use_regular_nms": regular,
        "nms_score_threshold": g.pick(0.1, 0.95 if regular else 0.0),
        "nms_iou_threshold": g.pick(0.2, 0.6),
        **dict(
            zip(("y_scale", "x_scale", "h_scale", "w_scale"), (10.0, 9.0, 5.0, 4.0), strict=True)
        ),
        **g.pick({}, {"detections_per_class": 2}),
    }
    unit = Type(t, 1 / 256) if t == "uint8" else Type(t)
    anchors = np.hstack([g.rng.random([boxes, 2]), g.rng.uniform(0.1, 0.5, [boxes, 2])])
    inputs = [
        g.input(g.type(t), [1, boxes, g.pick(4, 6)]),
        g.input(unit, [1, boxes, classes + g.flip()], 0, 1),
        g.const(unit, unit.store(anchors)),
    ]
    g.op(op, inputs, ["float32"] * 4, flexbuffers.Dumps(settings))


@case("NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5", "float32", rounds=8)
def suppression(g, op, t):
    boxes = g.pick(1, 8, 50)
    inputs = [g.input(t, [boxes, 4], 0, 1), g.input(t, [boxes], 0, 1), g.operand(g.integer(1, 12))]
    inputs += [g.operand(g.pick(0.1, 0.5, 0.9), t), g.operand(g.pick(0.0, 0.4), t)]
    if op.endswith("V4"):
        g.op(op, inputs, ["int32", "int32"])
    else:
        g.op(op, [*inputs, g.operand(g.pick(0.0, 0.05, 0.5), t)], ["int32", t, "int32"])


@case("RFFT2D", "float32", rounds=10)
def fourier(g, op, t):
    lengths = [2 ** g.integer(0, 3), 2 ** g.integer(1, 8)]
    shape = [*g.shape(0, 2, 3), *(g.integer(1, 2 * length) for length in lengths)]
    g.op(op, [g.input(t, shape), g.operand(lengths)], "complex64")


@case("AudioSpectrogram", "float32", rounds=6)
def spectrogram(g, op, t):
    window = g.pick(2, 16, 100)
    settings = {"window_size": window, "stride": g.pick(1, 7, 130), "magnitude_squared": g.flip()}
    x = g.input(t, [window + g.pick(-1, 0, 300), g.integer(1, 3)])
    g.op(op, [x], t, flexbuffers.Dumps(settings))


@case("Mfcc", "float32", rounds=6)
def mfcc(g, op, t):
    settings = {
        "lower_frequency_limit": g.pick(0, 20, 300.7),
        "upper_frequency_limit": g.pick(4000, 7600.0, 8000),
        "filterbank_channel_count": g.pick(13, 40),
        "dct_coefficient_count": g.pick(1, 10, 13),
    }
    x = g.input(t, [*g.shape(2, 2, 3), g.pick(17, 257)], 0, 50)
    g.op(op, [x, g.operand(g.pick(16000, 22050))], t, flexbuffers.Dumps(settings))


@case("EMBEDDING_LOOKUP", "float32 int8 uint8 int32", steps=0)
def embedding(g, op, t):
    table = g.weights(g.type(t), g.shape(2, 4))
    g.op(op, [g.input("int32", g.shape(1, 1), 0, table.shape[0] - 1), table], table.type)


@case("EMBEDDING_LOOKUP", "hybrid hybrid4 hybrid_uint8")
def quantized_embedding(g, op, t):
    shape = [*g.shape(1, 2), 6]
    scales = g.rng.uniform(0.01, 0.1, 1 if t == "hybrid_uint8" or g.flip() else shape[0])
    name = {"hybrid": "int8", "hybrid4": "int4", "hybrid_uint8": "uint8"}[t]
    stored = g.random("int8", shape, -8, 7).view(Type(name).dtype)
    table = g.const(Type(name, scales if len(scales) > 1 else scales[0]), stored)
    g.op(op, [g.input("int32", [4], 0, shape[0] - 1), table], "float32")


@case("EMBEDDING_LOOKUP_SPARSE", "float32", rounds=6)
def sparse_embedding(g, op, t):
    dense, table = g.shape(1, 3, 4), g.weights(t, g.shape(2, 3))
    filled = g.rng.random(dense) < 0.5
    filled.flat[0] = True
    places = np.argwhere(filled)
    inputs = [g.input("int32", [len(places)], 0, table.shape[0] - 1), g.fed("int32", places)]
    inputs += [g.operand(dense), g.input(t, [len(places)], 0.1, 2), table]
    g.op(op, inputs, t, options("EmbeddingLookupSparse", combiner=g.integer(0, 2)))


@case("HASHTABLE_LOOKUP", "float32 int32 uint8 string", steps=0)
def sorted_lookup(g, op, t):
    table = g.weights(g.type(t), g.shape(1, 1 if t == "string" else 3))
    keys = g.const("int32", np.sort(g.rng.permutation(7)[: table.shape[0]]) - 3)
    g.op(op, [g.input("int32", [6], -4, 4), keys, table], [table.type, "uint8"])


@case("LSH_PROJECTION", "float32 int32 uint8", rounds=6)
def lsh_projection(g, op, t):
    x = g.input(t, g.shape(1, 3))
    weights = g.pick([], [g.weights("float32", x.shape[:1])])
    inputs = [g.weights("float32", g.shape(2, 2, 9)), x, *weights]
    g.op(op, inputs, "int32", options("LSHProjection", type=g.pick(1, 2)))


@case("SKIP_GRAM", "string", rounds=10)
def skip_gram(g, op, t):
    text = b"".join(b"w%d" % i + g.pick(b" ", b" ", b"\t \n") for i in range(g.integer(3, 7)))
    fields = {"ngramSize": g.integer(1, 3), "maxSkipSize": g.integer(0, 2)}
    settings = options("SkipGram", includeAllNgrams=g.flip(), **fields)
    g.op(op, [g.fed(t, [g.pick(text, text.strip())])], t, settings)


def resource(g, op, settings):
    return g.op(op, [], g.tensor("resource", [1]), settings)


@case(
    "HASHTABLE HASHTABLE_IMPORT HASHTABLE_FIND HASHTABLE_SIZE",
    "int64 string",
    oracle=BUILTIN,
    rounds=1,
)
def hash_table(g, _, t):
    other = "string" if t == "int64" else "int64"
    types = [getattr(schema.TensorType, name.upper()) for name in (t, other)]
    settings = options("Hashtable", tableId=g.integer(0, 9), keyDtype=types[0], valueDtype=types[1])
    table = resource(g, "HASHTABLE", settings)
    g.op("HASHTABLE_IMPORT", [table, g.input(t, [3], -3, 3), g.input(other, [3])], [])
    g.op("HASHTABLE_FIND", [table, g.input(t, [2, 4], -3, 3), g.weights(other, [1])], other)
    g.op("HASHTABLE_SIZE", [table], "int64")
    g.later_runs = [[g.random(x.type, x.shape, -3, 3) for x in g.inputs]]


def variable_holding(g, type_, shape):
    """The handle of a variable that starts with random contents."""
    start, settings = g.subgraph(), options("VarHandle", sharedName="state")
    handle = resource(start, "VAR_HANDLE", settings)
    start.op("ASSIGN_VARIABLE", [handle, start.weights(type_, shape)], [])
    g.op("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=start.index))
    return resource(g, "VAR_HANDLE", settings)


@case(
    "ASSIGN_VARIABLE READ_VARIABLE",
    "float32 int8 int16 int64 bool",
    oracle=BUILTIN,
    steps=0,
    rounds=2,
)
def delay_line(g, _, t):
    """Each run gives the input of the run before."""
    type_, shape = g.type(t), g.shape(0, 3)
    handle = variable_holding(g, type_, shape)
    is_declared = g.flip()
    g.op("READ_VARIABLE", [handle], g.tensor(type_, shape if is_declared else []))
    g.op("ASSIGN_VARIABLE", [handle, g.input(type_, shape)], [])
    g.later_runs = [[g.random(type_, shape)] for _ in range(2)]


@case("READ_VARIABLE", "float32", oracle=BUILTIN, rounds=1)
def growing_variable(g, op, t):
    """Each run gives the inputs of all runs so far."""
    handle = variable_holding(g, t, [1])
    inputs = [g.op(op, [handle], t), g.input(t, [2])]
    g.outputs = [g.op("CONCATENATION", inputs, t, options("Concatenation"))]
    g.op("ASSIGN_VARIABLE", [handle, *g.outputs], [])
    g.later_runs = [[g.random(t, [2])] for _ in range(3)]


def seeds(g):
    return options("Random", seed=g.integer(-(2**62), 2**62), seed2=g.pick(0, 7, 5 - 2**40))


@case("RANDOM_UNIFORM RANDOM_STANDARD_NORMAL", "float32", oracle=BUILTIN)
def random_values(g, op, t):
    # LiteRT draws normal values in pairs, and writes past an odd count.
    g.op(op, [g.operand([*g.shape(0, 2), 2 if "NORMAL" in op else g.integer(1, 5)])], t, seeds(g))
    g.later_runs = [[x.data for x in g.inputs]] * 2


@case("MULTINOMIAL", "int32 int64", oracle=BUILTIN)
def multinomial(g, op, t):
    logits = g.input("float32", g.shape(2, 2))
    logits.data[:, 1:2] = g.pick(0, -np.inf)
    g.op(op, [logits, g.operand(g.integer(1, 9))], t, seeds(g))
    g.later_runs = [[x.data for x in g.inputs]] * 2
