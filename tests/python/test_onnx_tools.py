"""The command line and the short API, on ONNX files."""

import io

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx_text import SCALE, model
from PIL import Image

import neurun

CLASSIFIER = """
classifier (float[batch, 3, height, width] pixels) => (float[batch, 2] scores)
    <float[2, 3, 1, 1] weights = {1, 0, 0, 0, 0, 1}> {
  features = Conv(pixels, weights)
  positive = Relu(features)
  pooled = GlobalAveragePool(positive)
  row = Flatten(pooled)
  scores = Softmax(row)
}"""
BRANCHES = """
branches (float[2] x, bool flips) => (float[2] y) {
  y = If (flips) <then_branch = a () => (float[2] t) { same = Identity(x) t = Neg(same) },
                  else_branch = b () => (float[2] e) { e = Sigmoid(x) }>
}"""
PAIR = "g (float[b, n] x, float[b, n] mask) => (float[c, n] y) { y = Concat <axis = 0> (x, mask) }"


@pytest.fixture
def onnx_file(write):
    return lambda graph: write("model.onnx", model(graph))


@pytest.fixture
def blue(write):
    """A picture that is 8 wide and 4 high."""
    file = io.BytesIO()
    Image.new("RGB", (8, 4), (0, 0, 255)).save(file, "PNG")
    return write("blue.png", file.getvalue())


def test_the_short_api(onnx_file):
    for source in (onnx_file(SCALE), model(SCALE)):
        loaded = neurun.load(source)
        assert [(each.name, each.shape) for each in loaded.inputs] == [
            ("x", (None, 3)),
            ("k", (None,)),
            ("gain", ()),
        ]
        y, negated = loaded([[1, 0, -1]], gain=2, k=[4])
        assert_array_equal(y, np.array([[3, 2, 1]], np.float32), strict=True)
        assert_array_equal(negated, [-4])


def test_run_takes_a_picture_by_planes_and_knows_a_softmax(cli_json, onnx_file, blue):
    [output] = cli_json("run", onnx_file(CLASSIFIER), "-i", blue, "--pixels", "0..1")["outputs"]
    assert output["classes"][0]["class"] == 1
    assert_allclose(output["values"], [1 / (1 + np.e), np.e / (1 + np.e)], rtol=1e-5)


@pytest.mark.parametrize(
    ("sides", "expected"), [("h, w", [4, 8]), ("6, w", [6, 12]), ("h, 6", [3, 6]), ("5, 5", [5, 5])]
)
def test_open_sides_follow_the_picture(cli_json, onnx_file, blue, sides, expected):
    path = onnx_file(f"g (float[n, 3, {sides}] x) => (float[] y) {{ y = Relu(x) }}")
    [output] = cli_json("run", path, "-i", blue, "--pixels", "0..1")["outputs"]
    assert output["shape"] == [1, 3, *expected]


def test_numbers_fill_inputs(cli, cli_json, onnx_file):
    path = onnx_file(SCALE)
    y, negated = cli_json("run", path, "-i", "1.5", "-i", "7", "-i", "-2")["outputs"]
    assert (y["values"], negated["values"]) == ([-2, -1, 0], [-7])
    assert "cannot hold" in cli("run", path, "-i", "1", "-i", "0.5", "-i", "1", status=2)


def test_inputs_share_named_extents(cli_json, onnx_file):
    result = cli_json("run", onnx_file(PAIR), "--shape", "2,3", "-i", "2", "-i", "4")
    assert result["outputs"][0]["values"] == [2] * 6 + [4] * 6


def test_inspect_speaks_of_the_files_nodes(cli, cli_json, onnx_file):
    path = onnx_file(CLASSIFIER)
    found = cli_json("inspect", path, "--shape", "1,3,4,4")
    names = ["Conv", "Relu", "GlobalAveragePool", "Flatten", "Softmax"]
    assert [node["operation"] for node in found["nodes"]] == names
    kernels = [node["kernel"] for node in found["nodes"]]
    assert kernels[0].startswith("conv") and kernels[4] == "softmax"
    assert (found["metadata"]["producer"], found["metadata"]["name"]) == ("maker", "classifier")
    assert found["metadata"]["properties"]["stride"] == "32"
    assert "[batch,3,height,width]" in cli("inspect", path)
    assert cli_json("inspect", onnx_file(BRANCHES))["operations"] == {
        "Identity": 1,
        "If": 1,
        "Neg": 1,
        "Sigmoid": 1,
    }


@pytest.mark.parametrize(("graph", "flags"), [(CLASSIFIER, ["--shape", "2,3,5,7"]), (BRANCHES, [])])
def test_check_and_bench(cli, cli_json, onnx_file, graph, flags):
    assert cli_json("check", onnx_file(graph), *flags)["agrees"]
    assert "ms" in cli("bench", onnx_file(graph), *flags, "--runs", 3, "--profile")
