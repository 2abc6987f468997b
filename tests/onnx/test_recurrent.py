import numpy as np
import pytest
from graphs import check, check_error, floats, integers, make_model, run_oracle

STEPS, BATCH, WIDTH, UNITS = 5, 3, 7, 6
GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
CELLS = [("RNN", ""), ("GRU", ""), ("GRU", ", linear_before_reset = 1"), ("LSTM", "")]


def weights(kind, directions=1):
    rows = GATES[kind] * UNITS
    return {
        "w": floats(directions, rows, WIDTH) / 2,
        "r": floats(directions, rows, UNITS) / 2,
        "b": floats(directions, 2 * rows),
    }


def states(kind, directions=1):
    names = "hc" if kind == "LSTM" else "h"
    return {name: floats(directions, BATCH, UNITS, seed=i) for i, name in enumerate(names)}


def cell(kind, attributes, lengths='""', more=""):
    """The node, and the names of its outputs."""
    first, outputs = ("h, c", "y yh yc") if kind == "LSTM" else ("h", "y yh")
    operands = f"x, w, r, b, {lengths}, {first}{more}"
    node = f"{outputs.replace(' ', ', ')} = {kind}<hidden_size = {UNITS}{attributes}>({operands})"
    return node, outputs


@pytest.mark.parametrize(("kind", "attributes"), CELLS)
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize("lengths", [[5, 5, 5], [2, 5, 0]])
def test_directions_and_lengths(kind, attributes, direction, lengths):
    count = 2 if direction == "bidirectional" else 1
    node, outputs = cell(kind, f'{attributes}, direction = "{direction}"', "n")
    inputs = {"x": floats(STEPS, BATCH, WIDTH), "n": np.int32(lengths), **states(kind, count)}
    check(node, outputs=outputs, constants=weights(kind, count), **inputs)
    check(node, outputs=outputs, **weights(kind, count), **inputs)


@pytest.mark.parametrize(("kind", "attributes"), CELLS)
def test_batches_first(kind, attributes):
    attributes += ', direction = "bidirectional"'
    inputs = {"x": floats(STEPS, BATCH, WIDTH), **states(kind, 2)}
    node, outputs = cell(kind, attributes)
    steps, *last = run_oracle(make_model(node, inputs, outputs, weights(kind, 2)), inputs)
    check(
        cell(kind, attributes + ", layout = 1")[0],
        outputs=outputs,
        constants=weights(kind, 2),
        want=[steps.transpose(2, 0, 1, 3), *(state.swapaxes(0, 1) for state in last)],
        **{name: value.swapaxes(0, 1).copy() for name, value in inputs.items()},
    )


@pytest.mark.parametrize("kind", GATES)
def test_without_the_optional_inputs(kind):
    constants = {name: weights(kind)[name] for name in "wr"}
    node = f"y, h = {kind}<hidden_size = {UNITS}>(x, w, r)"
    check(node, outputs="h", constants=constants, x=floats(STEPS, BATCH, WIDTH))


@pytest.mark.parametrize(
    ("kind", "attributes"),
    [
        ("RNN", 'activations = ["Relu"], clip = 1.5'),
        ("RNN", 'activations = ["Affine"], activation_alpha = [0.5], activation_beta = [0.1]'),
        ("RNN", 'activations = ["ThresholdedRelu"], activation_alpha = [0.5], clip = 2.0'),
        ("GRU", "clip = 0.5"),
        ("GRU", "clip = 0.5, linear_before_reset = 1"),
        ("GRU", 'activations = ["HardSigmoid", "Softsign"]'),
        ("GRU", 'activations = ["Sigmoid", "Elu"], activation_alpha = [0.7]'),
        ("LSTM", "clip = 0.5"),
        ("LSTM", "input_forget = 1"),
        ("LSTM", 'activations = ["Sigmoid", "LeakyRelu", "Softplus"]'),
        (
            "LSTM",
            'activations = ["HardSigmoid", "Tanh", "ScaledTanh"], '
            "activation_alpha = [0.3, 1.5], activation_beta = [0.4, 0.6]",
        ),
    ],
)
def test_attributes(kind, attributes):
    node, outputs = cell(kind, f", {attributes}")
    x = floats(STEPS, BATCH, WIDTH)
    check(node, outputs=outputs, constants=weights(kind), x=x, **states(kind))


def test_peepholes():
    node, outputs = cell("LSTM", ', direction = "bidirectional"', more=", p")
    constants = {**weights("LSTM", 2), "p": floats(2, 3 * UNITS)}
    x = floats(STEPS, BATCH, WIDTH)
    check(node, outputs=outputs, constants=constants, x=x, **states("LSTM", 2))


@pytest.mark.parametrize(("dtype", "low"), [(np.int8, -64), (np.uint8, 60)])
@pytest.mark.parametrize("by_column", [False, True])
@pytest.mark.parametrize("is_constant", [False, True])
def test_quantized_lstm_is_near_the_float_one(dtype, low, by_column, is_constant):
    terms = (2, 4 * UNITS) if by_column else (2,)
    stored, real = {}, {}
    for name, depth in (("w", WIDTH), ("r", UNITS)):
        steps = integers(low, low + 128, 2, depth, 4 * UNITS, dtype=dtype)
        scale = np.float32(integers(4, 9, *terms, seed=depth) / 1000)
        zero = integers(low + 50, low + 70, *terms, dtype=dtype, seed=depth)
        stored |= {name: steps, f"{name}s": scale, f"{name}z": zero}
        centred = np.float32(steps) - zero.reshape(2, 1, -1)
        real[name] = (centred * scale.reshape(2, 1, -1)).swapaxes(1, 2).copy()
    inputs = {"x": floats(STEPS, BATCH, WIDTH), "b": floats(2, 8 * UNITS), **states("LSTM", 2)}
    node, outputs = cell("LSTM", ', direction = "bidirectional"')
    want = run_oracle(make_model(node, inputs, outputs, real), inputs)
    node = node.replace("LSTM", "com.microsoft.DynamicQuantizeLSTM")
    node = node.replace("h, c)", 'h, c, "", ws, wz, rs, rz)')
    constants = {**stored, "b": inputs.pop("b")}
    given = {"constants": constants} if is_constant else constants
    check(node, outputs=outputs, want=want, tolerance=0.02, **given, **inputs)


@pytest.mark.parametrize(
    ("attributes", "lengths", "message"),
    [
        ("", [1, 6, 1], "has the length 6, but there are 5 steps"),
        ("", [1, -1, 1], "has the length -1"),
        (', direction = "bidirectional"', [1, 1, 1], "has the extent 1, but must have 2"),
        (', activations = ["Tanh"]', [1, 1, 1], "has 1 activations, but needs 3"),
        (', activations = ["Tanh", "Tanh", "Cosh"]', [1, 1, 1], '"Cosh" is not supported'),
    ],
)
def test_faults_are_named(attributes, lengths, message):
    node, outputs = cell("LSTM", attributes, "n")
    inputs = {"x": floats(STEPS, BATCH, WIDTH), "n": np.int32(lengths), **states("LSTM")}
    check_error(node, message, outputs=outputs, constants=weights("LSTM"), **inputs)
