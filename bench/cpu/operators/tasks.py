"""Recurrent layers, detection, audio, text and random numbers."""

import numpy as np
from entries import Array, Case, Entries, Tensor, Type, options, recurrent, tasks, within
from flatbuffers import flexbuffers

CASES = Entries()
STEPS, WIDTH, UNITS = 20, 64, 128
TANH = 4


def check_rounded_states(c: Case) -> None:
    """Where a state is rounded to 8 bits, a float's last bit can tip it by a step."""
    c.models.check = {"hybrid": within(0.05), "int8": within(3)}.get(c.dtype)


def lstm(c: Case, peeks: bool = False, projects: bool = False, normalizes: bool = False) -> None:
    cell = recurrent.Lstm(c.g, c.dtype, is_plain=True)
    cell.peeks, cell.projects, cell.units = peeks, projects, UNITS
    cell.outputs = UNITS // 2 if projects else UNITS
    x = c.input([1, STEPS, WIDTH], type_=c.type if cell.is_integer else "float32")
    if c.op == "BIDIRECTIONAL_SEQUENCE_LSTM":
        inputs = [x, *cell.weights(WIDTH), *cell.weights(WIDTH), *cell.states(1), *cell.states(1)]
        fields = {"fusedActivationFunction": TANH, "timeMajor": False}
        settings = options("BidirectionalSequenceLSTM", **fields)
        c.tflite(inputs + [None] * 9, ["float32"] * 2, settings)
    else:
        norms = cell.gates(cell.norm) if normalizes else [None] * 4
        inputs = [x, *cell.weights(WIDTH), *cell.states(1), *norms]
        settings = options("UnidirectionalSequenceLSTM", fusedActivationFunction=TANH)
        c.g.op(c.op, inputs, cell.output_type, settings, cell.intermediates())
    check_rounded_states(c)


@CASES.add("UNIDIRECTIONAL_SEQUENCE_LSTM", "float32 hybrid int8")
@CASES.add("BIDIRECTIONAL_SEQUENCE_LSTM", "float32 hybrid")
def plain(c: Case) -> None:
    lstm(c)


@CASES.add("UNIDIRECTIONAL_SEQUENCE_LSTM", "float32 hybrid int8")
def peepholes(c: Case) -> None:
    lstm(c, peeks=True)


@CASES.add("UNIDIRECTIONAL_SEQUENCE_LSTM", "float32 hybrid int8")
def projected(c: Case) -> None:
    lstm(c, projects=True)


@CASES.add("UNIDIRECTIONAL_SEQUENCE_LSTM", "float32 hybrid int8")
def normalized(c: Case) -> None:
    lstm(c, normalizes=True)


@CASES.add("LSTM", "float32 hybrid int8")
def one_step(c: Case) -> None:
    cell = recurrent.Lstm(c.g, c.dtype, is_plain=True)
    cell.units = cell.outputs = 2 * UNITS
    x = c.input([1, UNITS], type_=c.type if cell.is_integer else "float32")
    inputs = [x, *cell.weights(UNITS), *cell.states(1), *[None] * 4]
    settings = options("LSTM", fusedActivationFunction=TANH)
    c.g.op(c.op, inputs, cell.output_type, settings, cell.intermediates())
    check_rounded_states(c)


def rnn_tensors(c: Case, batches: int = 1) -> list[Tensor]:
    matrices = [recurrent.matrix(c.g, c.dtype, [UNITS, depth]) for depth in (WIDTH, UNITS)]
    check_rounded_states(c)
    return [*matrices, c.g.weights("float32", [UNITS]), c.g.variable("float32", [batches, UNITS])]


@CASES.add("UNIDIRECTIONAL_SEQUENCE_RNN", "float32 hybrid")
def rnn(c: Case) -> None:
    tensors = rnn_tensors(c)
    x = c.input([1, STEPS, WIDTH], type_="float32")
    c.tflite([x, *tensors], "float32", options("SequenceRNN", fusedActivationFunction=TANH))


@CASES.add("RNN", "float32 hybrid")
def rnn_step(c: Case) -> None:
    inputs = [c.input([STEPS, WIDTH], type_="float32"), *rnn_tensors(c, STEPS)]
    c.tflite(inputs, "float32", options("RNN", fusedActivationFunction=TANH))


@CASES.add("BIDIRECTIONAL_SEQUENCE_RNN")
def two_rnns(c: Case) -> None:
    inputs = [c.input([1, STEPS, WIDTH]), *rnn_tensors(c), *rnn_tensors(c), *[None] * 3]
    settings = options("BidirectionalSequenceRNN", fusedActivationFunction=TANH, timeMajor=False)
    c.tflite(inputs, [c.type] * 2, settings)


@CASES.add("SVDF", "float32 hybrid int8")
def svdf(c: Case) -> None:
    g, filters, memory = c.g, 512, 16
    outer = state = Type("float32")
    if c.dtype == "int8":
        outer, state = c.type, Type("int16", 2**-11)
        time = g.weights(Type("int16", 2**-13), [filters, memory], -0.5, 0.5)
    else:
        time = recurrent.matrix(g, c.dtype, [filters, memory])
    inputs = [g.input(outer, [1, 256]), recurrent.matrix(g, c.dtype, [filters, 256]), time, None]
    settings = options("SVDF", rank=1, fusedActivationFunction=1)
    c.tflite([*inputs, g.variable(state, [1, filters * memory])], outer, settings)


def cells(c: Case, directions: int, has_peepholes: bool = False) -> None:
    rows = {"LSTM": 4, "GRU": 3, "RNN": 1}[c.onnx_op] * UNITS
    inputs = [c.input([STEPS, 1, WIDTH]), *(c.weights(directions, rows, n) for n in (WIDTH, UNITS))]
    inputs.append(c.weights(directions, 2 * rows))
    inputs += [None, None, None, c.weights(directions, 3 * UNITS)] * has_peepholes
    direction = "forward" if directions == 1 else "bidirectional"
    c.onnx(inputs, f'hidden_size = {UNITS}, direction = "{direction}"')


@CASES.add(":LSTM :GRU :RNN")
def forward(c: Case) -> None:
    cells(c, 1)


@CASES.add(":LSTM :GRU")
def both_ways(c: Case) -> None:
    cells(c, 2)


@CASES.add(":LSTM")
def with_peepholes(c: Case) -> None:
    cells(c, 1, has_peepholes=True)


def rare_scores(c: Case, *shape: int) -> Array:
    """As a detector's: most are near zero."""
    return np.asarray(c.g.rng.random(shape) ** 200)


def detect(c: Case, is_regular: bool) -> None:
    boxes, classes = 1917, 90
    settings = {
        "num_classes": classes,
        "max_detections": 10,
        "max_classes_per_detection": 1,
        "use_regular_nms": is_regular,
        "nms_score_threshold": 0.3 if is_regular else 1e-8,
        "nms_iou_threshold": 0.6,
        **{"y_scale": 10.0, "x_scale": 10.0, "h_scale": 5.0, "w_scale": 5.0},
    }
    unit = Type("uint8", 1 / 256) if c.dtype == "uint8" else c.type
    anchors = np.hstack([c.g.rng.random([boxes, 2]), c.g.rng.uniform(0.1, 0.5, [boxes, 2])])
    scores = c.g.fed(unit, unit.store(rare_scores(c, 1, boxes, classes + 1)))
    inputs = [c.input([1, boxes, 4]), scores, c.const(unit.store(anchors), unit)]
    c.tflite(inputs, ["float32"] * 4, flexbuffers.Dumps(settings))


@CASES.add("TFLite_Detection_PostProcess", "float32 uint8")
def fast(c: Case) -> None:
    detect(c, is_regular=False)


@CASES.add("TFLite_Detection_PostProcess", "float32 uint8")
def by_class(c: Case) -> None:
    detect(c, is_regular=True)


def corners(c: Case, *shape: int, extent: float = 1) -> Tensor:
    first = c.g.rng.uniform(0, 0.7, [*shape, 2])
    second = first + c.g.rng.uniform(0.05, 0.3, first.shape)
    return c.g.fed(c.type, np.concatenate([first, second], -1) * extent)


@CASES.add("NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5")
def one_class(c: Case) -> None:
    inputs = [corners(c, 2000), c.input([2000], 0, 1), c.const(100)]
    inputs += [c.const(number, c.type) for number in (0.5, 0.2)]
    if c.op.endswith("V4"):
        c.tflite(inputs, ["int32", "int32"])
    else:
        c.tflite([*inputs, c.const(0.5, c.type)], ["int32", c.type, "int32"])


@CASES.add("NonMaxSuppression")
def many_classes(c: Case) -> None:
    scores = c.g.fed(c.type, rare_scores(c, 1, 80, 2100))
    c.onnx([corners(c, 1, 2100), scores, [100], np.float32(0.5), np.float32(0.25)])


@CASES.add("NonMaxSuppression")
def proposals(c: Case) -> None:
    c.onnx([corners(c, 1, 1000), c.input([1, 1, 1000], 0, 1), [1000], np.float32(0.7)])


@CASES.add("RoiAlign")
def regions(c: Case) -> None:
    inputs = [c.input([1, 64, 50, 50]), corners(c, 50, extent=50), np.zeros(50, "int64")]
    c.onnx(inputs, "output_height = 7, output_width = 7, sampling_ratio = 2", opset=21)


@CASES.add("MaxRoiPool")
def pooled_regions(c: Case) -> None:
    boxes = c.g.fed(c.type, np.pad(corners(c, 50, extent=49).data, [(0, 0), (1, 0)]))
    c.onnx([c.input([1, 64, 50, 50]), boxes], "pooled_shape = [7, 7]", opset=21)


@CASES.add("RFFT2D")
def frames(c: Case) -> None:
    c.tflite([c.input([100, 1, 512]), c.const([1, 512])], "complex64")


@CASES.add(":DFT")
def signals(c: Case) -> None:
    c.onnx([c.input([100, 512, 1])], "onesided = 1")


@CASES.add(":STFT")
def short_time(c: Case) -> None:
    c.onnx([c.input([1, 16000, 1]), np.int64(160), np.hanning(512).astype(c.dtype)])


@CASES.add("AudioSpectrogram:")
def spectrogram(c: Case) -> None:
    settings = {"window_size": 480, "stride": 160, "magnitude_squared": True}
    c.tflite([c.input([16000, 1])], None, flexbuffers.Dumps(settings))


@CASES.add("Mfcc:")
def mfcc(c: Case) -> None:
    settings = {
        "lower_frequency_limit": 20,
        "upper_frequency_limit": 4000,
        "filterbank_channel_count": 40,
        "dct_coefficient_count": 13,
    }
    c.tflite([c.input([1, 98, 257], 0, 50), c.const(16000)], None, flexbuffers.Dumps(settings))


@CASES.add("aeq.hadamard_rotation:")
def rotation(c: Case) -> None:
    settings = flexbuffers.Dumps({"hadamard_size": 256, "random_binary_vector": [1] * 8})
    c.tflite([c.input([1, 128, 768])], c.g.tensor(c.type, [1, 128, 768]), settings)


def words(c: Case, count: int) -> list[bytes]:
    return [b"word%d" % number for number in c.g.rng.permutation(2 * count)[:count]]


@CASES.add("HASHTABLE_FIND", "string")
def vocabulary(c: Case) -> None:
    start = c.g.subgraph()
    settings = options("Hashtable", keyDtype=5, valueDtype=4)
    entries = [start.const(c.type, words(c, 5000)), start.const("int64", np.arange(5000))]
    start.op("HASHTABLE_IMPORT", [tasks.resource(start, "HASHTABLE", settings), *entries], [])
    c.g.op("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=start.index))
    table = tasks.resource(c.g, "HASHTABLE", settings)
    c.tflite([table, c.g.fed(c.type, words(c, 1000)), c.const([-1], "int64")], "int64")


@CASES.add("SKIP_GRAM", "string")
def n_grams(c: Case) -> None:
    settings = options("SkipGram", ngramSize=3, maxSkipSize=2, includeAllNgrams=True)
    c.tflite([c.g.fed(c.type, [b" ".join(words(c, 100))])], None, settings)


@CASES.add("LSH_PROJECTION", "int32")
def hashes(c: Case) -> None:
    inputs = [c.g.weights("float32", [16, 8]), c.input([50, 2])]
    c.tflite(inputs, None, options("LSHProjection", type=1))


@CASES.add("STABLEHLO_RNG_BIT_GENERATOR", "uint32")
def bits(c: Case) -> None:
    results = [c.g.tensor("uint64", [2]), c.g.tensor(c.type, [192, 200])]
    c.tflite([c.g.fed("uint64", [3, 7])], results, options("StablehloRngBitGenerator"))


@CASES.add("RANDOM_UNIFORM RANDOM_STANDARD_NORMAL")
def seeded(c: Case) -> None:
    c.tflite([c.const([192, 200])], None, options("Random", seed=3, seed2=7))


@CASES.add("MULTINOMIAL")
def draw(c: Case) -> None:
    c.tflite([c.input([1, 32000]), c.const(1)], "int64", options("Random", seed=3, seed2=7))


@CASES.add("Multinomial")
def draw_the_certain(c: Case) -> None:
    """The engines' numbers differ, so one class takes nearly all the odds."""
    logits = c.input([1, 32000])
    logits.data[0, 20000] = 40
    c.onnx([logits], opset=21)


@CASES.add("RandomNormalLike RandomUniformLike Bernoulli")
def noise(c: Case) -> None:
    def has_same_spread(got: Array, want: Array) -> None:
        within(0.05)(np.array([got.mean(), got.std()]), np.array([want.mean(), want.std()]))

    c.onnx([c.input([192, 200], 0, 1)], opset=21)
    c.models.check = has_same_spread
