"""Recurrent layers. Each runs three times, so that what it keeps between runs is checked too.

Beside element types there are: hybrid, float with int8 weights; and hybrid_uint8, the same with
the weights labelled as early converters did.
"""

import numpy as np
from builder import CircleOptions, Type, options
from harness import case

RELU, TANH = 1, 4
REAL = "float32 hybrid hybrid_uint8"


def run_again(g):
    g.later_runs = [[g.random(x.type, x.shape) for x in g.inputs] for _ in range(2)]


def sequence_shape(g, time_major, batches):
    return [g.integer(1, 4), batches] if time_major else [batches, g.integer(1, 4)]


def symmetric(g, name, shape, bound):
    most = np.iinfo(name).max
    scale = bound * g.rng.uniform(0.7, 1) / most
    return g.const(Type(name, scale), g.rng.integers(-most, most + 1, shape))


def matrix(g, kind, shape):
    bound = 1.5 / shape[-1] ** 0.5
    if kind == "float32":
        return g.weights(kind, shape, -bound, bound)
    if kind == "hybrid_uint8":
        stored = g.rng.integers(-127, 128, shape).astype("int8")
        return g.const(Type("uint8", bound / 127), stored.view("uint8"))
    return symmetric(g, "int8", shape, bound)


class Lstm:
    """Makes the tensors of a cell: a plain one, or with a random choice of features."""

    def __init__(self, g, kind, is_plain=False):
        self.g, self.kind, self.is_integer = g, kind, kind == "int8"
        self.coupled, self.peeks, self.projects = (not is_plain and g.flip() for _ in range(3))
        # A hybrid cell rounds its own state to 8 bits, where a float's last bit can tip a value by
        # a whole step. With few units that happens to about one model in 300.
        self.units = g.pick(3, 5) if kind.startswith("hybrid") else g.pick(3, 8, 37)
        # LiteRT's integer peepholes take the number of outputs for that of units.
        same = not self.projects or (self.is_integer and self.peeks)
        self.outputs = self.units if same else g.integer(2, self.units)
        self.output_type = g.type("int8", 1) if self.is_integer else Type("float32")

    def gates(self, make):
        return [None if self.coupled else make(), make(), make(), make()]

    def matrices(self, width):
        return self.gates(lambda: matrix(self.g, self.kind, [self.units, width]))

    def bias(self, size):
        if self.is_integer:
            return self.g.weights("int32", [size], -5000, 5000)
        return self.g.weights("float32", [size], -1, 1)

    def peephole(self):
        if self.is_integer:
            return symmetric(self.g, "int16", [self.units], 0.5)
        return matrix(self.g, self.kind, [self.units])

    def norm(self):
        if self.is_integer:
            return symmetric(self.g, "int16", [self.units], 1)
        return self.g.weights("float32", [self.units], -1, 1)

    def weights(self, width, diagonal=False):
        g = self.g
        diagonals = self.gates(lambda: g.weights("float32", [self.units], -1, 1))
        recurrent = diagonals if diagonal else self.matrices(self.outputs)
        peepholes = self.gates(self.peephole)[:3] if self.peeks else [None] * 3
        projection = [None, None]
        if self.projects:
            bias = g.pick(None, self.bias(self.outputs))
            projection = [matrix(g, self.kind, [self.outputs, self.units]), bias]
        biases = self.gates(lambda: self.bias(self.units))
        return [*self.matrices(width), *recurrent, *peepholes, *biases, *projection]

    def states(self, batches):
        cell = Type("int16", 2.0 ** -self.g.integer(9, 15)) if self.is_integer else "float32"
        output = self.g.variable(self.output_type, [batches, self.outputs])
        return [output, self.g.variable(cell, [batches, self.units])]

    def intermediates(self):
        if not self.is_integer:
            return []
        gates = [Type("int16", self.g.rng.uniform(1, 3) / 8192) for _ in range(4)]
        hidden = self.g.type("int8", 1) if self.projects else self.output_type
        return [self.g.tensor(type_) for type_ in [*gates, hidden]]


def lstm_fields(g):
    return {
        "fusedActivationFunction": g.pick(TANH, TANH, RELU, 2, 3),
        "cellClip": g.pick(0.0, 0.6),
        "projClip": g.pick(0.0, 0.4),
        "asymmetricQuantizeInputs": g.flip(),
    }


@case("LSTM UNIDIRECTIONAL_SEQUENCE_LSTM", f"{REAL} int8", rounds=10)
def lstm(g, op, t, is_plain=False):
    cell, batches, width = Lstm(g, t, is_plain), g.integer(1, 3), g.pick(2, 40)
    fields = lstm_fields(g) | ({"fusedActivationFunction": TANH} if is_plain else {})
    diagonal = False
    if op == "LSTM":
        shape, settings = [batches], options("LSTM", **fields)
    else:
        time_major = g.flip()
        diagonal = cell.outputs == cell.units and not (cell.is_integer or is_plain) and g.flip()
        fields |= {"timeMajor": time_major, "diagonalRecurrentTensors": diagonal}
        shape = sequence_shape(g, time_major, batches)
        settings = options("UnidirectionalSequenceLSTM", **fields)
    x = g.input(g.type("int8") if cell.is_integer else "float32", [*shape, width])
    norms = g.pick(cell.gates(cell.norm), [None] * 4, *([] if cell.is_integer else [[]]))
    inputs = [x, *cell.weights(width, diagonal), *cell.states(batches)]
    inputs += [None] * 4 if is_plain else norms
    g.op(op, inputs, cell.output_type, settings, cell.intermediates())
    run_again(g)


@case("LSTM UNIDIRECTIONAL_SEQUENCE_LSTM", f"{REAL} int8")
def plain_lstm(g, op, t):
    lstm(g, op, t, is_plain=True)


@case("BIDIRECTIONAL_SEQUENCE_LSTM", "float32 hybrid", rounds=10)
def bidirectional_lstm(g, op, t):
    # LiteRT wants the same sizes in both directions.
    cell, width = Lstm(g, t), g.integer(1, 5)
    time_major, merge = g.flip(), g.flip()
    # LiteRT misplaces the states of later batches of a merged, batch-major layer.
    batches = 1 if merge and not time_major else g.integer(1, 3)
    shape = [*sequence_shape(g, time_major, batches), width]
    x, aux = g.input("float32", shape), [None] * 9
    if g.flip():
        aux[0] = g.input("float32", shape)
        if g.flip():
            aux[1:] = cell.matrices(width) + cell.matrices(width)
    weights = cell.weights(width) + cell.weights(width)
    inputs = [x, *weights, *cell.states(batches), *cell.states(batches), *aux]
    fields = lstm_fields(g) | {"timeMajor": time_major, "mergeOutputs": merge}
    g.op(op, inputs, ["float32"] * (2 - merge), options("BidirectionalSequenceLSTM", **fields))
    run_again(g)


@case("LSTM", "float32 uint8")
def fused_lstm(g, op, t):
    batches, width, units = g.integer(1, 3), g.integer(1, 20), g.integer(1, 9)
    narrow = cell = sums = Type(t)
    shape = [4 * units, width + units]
    if t == "uint8":
        narrow, cell, sums = Type(t, 2**-7, 128), Type("int16", 2**-11), Type("int16", 2**-12)
        weights = g.weights(g.type(t, 0.7), shape)
        bias = g.weights(Type("int32", weights.type.scale / 128), shape[:1], -1, 1)
    else:
        weights, bias = matrix(g, t, shape), g.weights(t, shape[:1])
    output, state = g.variable(narrow, [batches, units]), g.variable(cell, [batches, units])
    inputs = [g.input(narrow, [batches, width]), output, weights, bias, state]
    settings = options("LSTM", fusedActivationFunction=TANH, kernelType=1)
    results = g.op(op, inputs, [narrow, cell, narrow, sums], settings)
    if t == "uint8":
        # One step of the output, fed back, is many of the 16-bit tensors.
        g.outputs = [results[0], results[2]]
    run_again(g)


def rnn_tensors(g, kind, batches, width):
    units = g.pick(1, 5, 35)
    matrices = [matrix(g, kind, [units, width]), matrix(g, kind, [units, units])]
    return [
        *matrices,
        g.weights("float32", [units], -1, 1),
        g.variable("float32", [batches, units]),
    ]


def rnn_fields(g):
    return {"fusedActivationFunction": g.integer(0, 4), "asymmetricQuantizeInputs": g.flip()}


@case("RNN UNIDIRECTIONAL_SEQUENCE_RNN", REAL, rounds=6)
def rnn(g, op, t):
    batches, width, time_major = g.integer(1, 3), g.pick(3, 33), g.flip()
    shape, settings = [batches], options("RNN", **rnn_fields(g))
    if op != "RNN":
        shape = sequence_shape(g, time_major, batches)
        settings = options("SequenceRNN", timeMajor=time_major, **rnn_fields(g))
    x = g.input("float32", [*shape, width])
    g.op(op, [x, *rnn_tensors(g, t, batches, width)], "float32", settings)
    run_again(g)


@case("BIDIRECTIONAL_SEQUENCE_RNN", "float32 hybrid", rounds=8)
def bidirectional_rnn(g, op, t):
    # LiteRT runs a hybrid, time-major sequence once over for each of its steps. In a batch-major
    # one, it ignores a second input that has no weights.
    time_major, merge = t == "float32" and g.flip(), g.flip()
    batches, width = g.integer(1, 3), g.integer(1, 5)
    shape = [*sequence_shape(g, time_major, batches), width]
    sides = [rnn_tensors(g, t, batches, width) for _ in range(2)]
    x, aux = g.input("float32", shape), [None] * 3
    if g.flip():
        aux[0] = g.input("float32", shape)
        if not time_major or g.flip():
            aux[1:] = [matrix(g, t, side[0].shape) for side in sides]
    fields = rnn_fields(g) | {"timeMajor": time_major, "mergeOutputs": merge}
    settings = options("BidirectionalSequenceRNN", **fields)
    g.op(op, [x, *sides[0], *sides[1], *aux], ["float32"] * (2 - merge), settings)
    run_again(g)


@case("SVDF", f"{REAL} int8", rounds=6)
def svdf(g, op, t):
    batches, rank, units, memory = g.shape(4, 4, 3)
    width, filters, fields = g.pick(3, 40), rank * units, rnn_fields(g)
    outer = state = Type("float32")
    if t == "int8":
        outer, state, fields = g.type(t), Type("int16", 2**-12), {"fusedActivationFunction": RELU}
        time = g.weights(Type("int16", 2**-13), [filters, memory], -0.5, 0.5)
        bias = g.weights("int32", [units], -(10**7), 10**7)
    else:
        time, bias = matrix(g, t, [filters, memory]), g.weights("float32", [units])
    inputs = [g.input(outer, [batches, width]), matrix(g, t, [filters, width]), time]
    inputs += [g.pick(None, bias), g.variable(state, [batches, filters * memory])]
    g.op(op, inputs, outer, options("SVDF", rank=rank, **fields))
    run_again(g)


@case("GRU", "float32")
def gru(g, op, t):
    (steps, batches, width, units), every_step = g.shape(4, 4), g.flip()
    x, state = g.input(t, [steps, batches, width]), g.weights(t, [batches, units])
    recurrent, weights = matrix(g, t, [3 * units, units]), matrix(g, t, [3 * units, width])
    biases = [g.weights(t, [3 * units]) for _ in range(2)]
    settings = CircleOptions(251, [np.uint8(0), np.uint8(every_step)])
    g.op(op, [x, recurrent, biases[0], weights, biases[1], state], t, settings)
    hidden = [state.data]
    for row in x.data:
        old = np.split(hidden[-1] @ recurrent.data.T + biases[0].data, 3, axis=1)
        new = np.split(row @ weights.data.T + biases[1].data, 3, axis=1)
        update, reset = (1 / (1 + np.exp(-old[i] - new[i])) for i in range(2))
        hidden.append(update * hidden[-1] + (1 - update) * np.tanh(new[2] + reset * old[2]))
    g.expected = [[np.stack(hidden[1 if every_step else -1 :])]]
