"""`neurun check` passes what rounding explains, and nothing else."""

import numpy as np
import pytest
import small_models
from builder import Type, options
from sample_files import DIFFERS, npy


@pytest.fixture
def network(write):
    return write("network.tflite", small_models.network())


@pytest.fixture
def halves(cli_json):
    """Flags under which floats are stored as float16, which stands in for a faulty kernel."""
    if not any(d["backend"] == "opencl" and d["usable"] for d in cli_json("devices")["devices"]):
        pytest.skip("OpenCL has no device")
    return "--backends", "opencl,cpu", "--relaxed", "on", "--cache-dir", "off"


def dense(g, x, outputs, type_="float32"):
    weights = g.weights(type_, [outputs, 256], -0.2, 0.2)
    return g.op("FULLY_CONNECTED", [x, weights], "float32", options("FullyConnected"))


def test_it_agrees(cli, cli_json, network, digits):
    found = cli_json("check", network)
    assert (found["agrees"], found["tensors"], found["first_difference"]) == (True, 3, None)
    assert 0 < found["largest_error"] == found["outputs"][0]["error"] < 1e-4
    text = cli("check", digits / "model.tflite", "-i", digits / "seven.png")
    assert text.splitlines()[-1].startswith("PASS: the outputs agree with reference")


@pytest.mark.parametrize(("pinned", "node"), [("2=reference", 0), ("0=reference", 2)])
def test_it_names_the_first_node_that_differs(cli, cli_json, network, pinned, node):
    """With no tolerance, the cpu backend's other order of sums stands in for a fault."""
    words = "check", network, "--tolerance", 0, "--op-backends", pinned
    first = cli_json(*words, status=DIFFERS)["first_difference"]
    assert (first["node"], first["operation"], first["backend"]) == (node, "CONV_2D", "cpu")
    assert cli(*words, status=DIFFERS).endswith("FAIL: the outputs differ from reference.\n")


def test_it_takes_a_signature(cli_json, write):
    assert cli_json("check", write("m", small_models.memory()), "--signature", "apply")["agrees"]


@pytest.mark.parametrize("factor", [None, 1e9])
def test_what_is_left_when_terms_cancel_is_no_error(cli_json, write, factor):
    g = small_models.graph()

    def mean(x):
        return g.op(
            "MEAN", [x, g.const("int32", [1])], "float32", options("Reducer", keepDims=True)
        )

    x = dense(g, g.input("float32", [4, 256]), 100)
    nothing = mean(g.op("SUB", [x, mean(x)], "float32", options("Sub")))
    if factor:
        g.op("MUL", [nothing, g.const("float32", [factor])], "float32", options("Mul"))
    model = write("m", g.model.to_bytes())
    found = cli_json("check", model)
    assert (found["agrees"], found["first_difference"]) == (True, None)
    assert 0 < found["largest_error"] < 1e-4


def test_a_step_of_quantization_is_no_error(cli_json, write):
    g = small_models.graph()
    x = dense(g, g.input("float32", [1024, 256]), 256)
    g.op("QUANTIZE", [x], Type("int16", 1e-4, 0))
    (output,) = cli_json("check", write("m", g.model.to_bytes()))["outputs"]
    assert output["agrees"]
    assert output["error"] > 0


def test_the_verdict_is_the_outputs(cli, write):
    g = small_models.graph()
    x = dense(g, g.input("float32", [4, 256]), 16)
    g.op("LESS", [x, g.const("float32", [100])], "bool")
    lines = cli("check", write("m", g.model.to_bytes()), "--tolerance", 0).splitlines()
    assert lines[1].startswith("Node 0, FULLY_CONNECTED")
    assert lines[-1] == "PASS: the outputs agree with reference, though an inner tensor does not."


@pytest.mark.parametrize(
    ("x", "told"),
    [([1e-9, 2e-9], ": 0 against "), ([1, 1e5], "inf against 200000"), ([1, 1.001], "1 of its 2")],
    ids=["tiny", "infinite", "slight"],
)
def test_real_errors_are_caught(cli_json, write, halves, x, told):
    files = write("m", small_models.adder()), *["-i", write("x", npy(np.float32([x])))] * 2
    found = cli_json("check", *files, *halves, "--tolerance", 1e-5, status=DIFFERS)
    assert not found["agrees"]
    assert told in found["outputs"][0]["description"]


def test_nan_equals_only_nan(cli_json, write, halves):
    def check(a, b, **settings):
        inputs = "-i", write("a", npy(np.float32([a]))), "-i", write("b", npy(np.float32([b])))
        model = write("m", small_models.adder())
        return cli_json("check", model, *inputs, *halves, **settings)["outputs"][0]

    assert check([np.nan, np.inf], [1, 1])["not_finite"] == 2
    assert "nan against 0" in check([1, 1e5], [1, -1e5], status=DIFFERS)["description"]
