"""What `neurun run` makes of metadata, detectors and segmenters."""

import numpy as np
import pytest
import small_models
from builder import options
from numpy.testing import assert_array_equal
from PIL import Image
from sample_files import BAD_USAGE, PIXELS, npy, picture

BLACK = np.zeros((100, 200, 3), "uint8")


def test_a_models_own_normalization_comes_after_the_users(result):
    def fed_to(type_, *flags):
        model = small_models.identity(type_, [1, 5, 6, 3])
        model = small_models.with_metadata(model, normalization=([1, 2, 3], [4]))
        return np.reshape(result(model, picture(), *flags)["outputs"][0]["values"], PIXELS.shape)

    assert_array_equal(fed_to("float32"), (PIXELS - [1, 2, 3]) / 4)
    assert_array_equal(fed_to("float32", "--std", 2), PIXELS / 2)
    assert_array_equal(fed_to("uint8"), PIXELS)


def test_a_models_own_labels_come_after_the_users(result, write):
    model = small_models.with_metadata(small_models.identity("float32", [1, 2]), labels="no\r\nyes")

    def best(*flags):
        return result(model, npy(np.float32([1, 2])), *flags)["outputs"][0]["classes"][0]

    assert best() == {"class": 1, "label": "yes", "score": 2}
    assert best("-l", write("l", b"nein\nja"))["label"] == "ja"


def test_a_model_with_damaged_metadata_runs(result):
    model = small_models.with_metadata(small_models.identity("float32", [2]), blob=b"\xff" * 16)
    assert result(model, npy(np.float32([1, 2])))["outputs"][0]["values"] == [1, 2]


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (2, 0, 3, 1)])
@pytest.mark.parametrize("labels", ["cat\ndog\nf\u00f6x", "???\ncat\ndog\nf\u00f6x"])
def test_boxes(result, write, tmp_path, order, labels):
    boxes = [[0.5, 0.25, 0.75, 0.5], [0, 0.75, np.nan, 9], [0, 0, 1, 1], [0, 0, 1, 1]]
    outputs = [boxes], [[1, 2, 0, 0]], [[0.75, 0.625, 0.25, 0.99]], [3]
    model = small_models.constants([1, 4, 4, 3], *(np.float32(outputs[i]) for i in order))
    flags = "-l", write("l", labels.encode()), "--draw", "out.png"
    found = result(model, picture(BLACK), *flags)["detections"]
    assert [(each["label"], each["score"]) for each in found] == [
        ("dog", 0.75),
        ("f\u00f6x", 0.625),
    ]
    assert found[0]["box"] == {"top": 0.5, "left": 0.25, "bottom": 0.75, "right": 0.5}
    marked = np.asarray(Image.open(tmp_path / "out.png")).any(-1)
    assert np.flatnonzero(marked[60]).tolist() == [50, 51, 98, 99]
    assert np.flatnonzero(marked[50:, 70]).tolist() == [0, 1, 23, 24]
    assert len(result(model, picture(BLACK), "--threshold", 0.1)["detections"]) == 3


CORNER = np.array([[[0, 1], [0, 0]]])


@pytest.mark.parametrize(
    "output",
    [
        CORNER,
        np.float32(CORNER[..., None] * 0.9),
        np.float32(CORNER * 3.2 - 3),
        np.eye(3, dtype="f")[CORNER],
    ],
    ids=["classes", "probabilities", "logits", "scores"],
)
def test_a_mask(result, tmp_path, output):
    found = result(small_models.constants([1, 4, 4, 3], output), picture(BLACK), "--draw", "m.png")
    assert [(x["class"], x["share"]) for x in found["outputs"][0]["mask"]] == [(0, 0.75), (1, 0.25)]
    marked = np.asarray(Image.open(tmp_path / "m.png")).any(-1)
    assert_array_equal(marked, np.kron(CORNER[0], np.ones((50, 100))))


@pytest.mark.parametrize(("name", "kind"), [("m.JPG", "JPEG"), ("m.bmp", "BMP"), ("m", "PNG")])
def test_a_drawing_has_the_format_of_its_name(result, tmp_path, name, kind):
    result(small_models.constants([1, 4, 4, 3], CORNER), picture(BLACK), "--draw", name)
    drawing = Image.open(tmp_path / name)
    assert (drawing.format, drawing.size) == (kind, (200, 100))
    assert np.asarray(drawing)[25, 150].max() > 100


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape).astype("float32")


NEITHER_MASKS_NOR_CLASSES = {
    "yolo": [noise(1, 84, 336)],
    "yolo of one class": [noise(1, 5, 84)],
    "yolo with prototypes": [noise(1, 116, 336), noise(1, 32, 32, 8)],
    "cells of a detector": [noise(1, 4, 4, 125)],
    "regressors": [noise(1, 896, 16), noise(1, 896, 1)],
    "depths": [abs(noise(1, 128, 128, 1)) * 50],
    "colours": [noise(1, 128, 128, 3)],
    "nan": [noise(1, 32, 32, 2) * np.nan],
}


@pytest.mark.parametrize("kind", NEITHER_MASKS_NOR_CLASSES)
def test_a_shape_is_no_evidence(cli, write, kind):
    outputs = NEITHER_MASKS_NOR_CLASSES[kind]
    model = write("m", small_models.constants([1, 128, 128, 3], *outputs))
    words = "run", model, "-i", write("p", picture())
    assert cli(*words).count(": float32[1,") == len(outputs)
    assert "class" not in cli(*words)
    assert "--draw needs" in cli(*words, "--draw", "out.png", status=BAD_USAGE)
    assert "--top needs" in cli(*words, "--top", 1, status=BAD_USAGE)


@pytest.mark.parametrize("labels", ["person", "no\nyes"])
def test_labels_do_not_make_a_mask_of_boxes(result, labels):
    model = small_models.constants([1, 128, 128, 3], noise(1, 84, 336))
    output = result(small_models.with_metadata(model, labels=labels), picture())["outputs"][0]
    assert set(output) == {"name", "dtype", "shape", "values"}


def test_a_row_is_read_as_classes_only_after_a_softmax(result):
    embedding = small_models.constants([1, 4, 4, 3], noise(1, 8))
    assert "classes" not in result(embedding, picture())["outputs"][0]
    g = small_models.graph()
    shares = g.op("SOFTMAX", [g.input("float32", [1, 3])], "float32", options("Softmax", beta=1))
    g.op("RESHAPE", [shares, g.const("int32", [3])], "float32")
    (output,) = result(g.model.to_bytes(), npy(np.float32([1, 3, 2])))["outputs"]
    assert [each["class"] for each in output["classes"]] == [1, 2, 0]
    assert len(output["values"]) == 3


def test_four_outputs_are_boxes_only_on_evidence(result):
    outputs = [[[0, 0, 1, 1]]], [[2]], [[0.75]], [1]
    model = small_models.constants([1, 4, 4, 3], *map(np.float32, outputs))
    assert "detections" not in result(model, picture())
    assert result(model, picture(), "--threshold", 0.5)["detections"][0]["class"] == 2


def test_nothing_to_draw(cli, digits, run_identity):
    words = "run", digits / "model.tflite", "-i", digits / "seven.png", "--draw", "out.png"
    assert "gives float32[1,10]" in cli(*words, status=BAD_USAGE)
    arguments = "uint8", [1, 5, 6, 3], npy(PIXELS), "--draw", "out.png"
    assert "needs a picture" in run_identity(*arguments, status=BAD_USAGE)


def test_real_models_bring_their_labels(cli, shared_models):
    def first_line(name, photo):
        files = shared_models / name / "model.tflite", "-i", shared_models / "photos" / photo
        return cli("run", *files).splitlines()[0]

    assert "Egyptian cat" in first_line("mobilenet_v1_0.25_224_float", "cat.jpg")
    assert "dog (class 17) at x 0.2" in first_line("ssd_mobilenet_v1_coco_quant", "dogs.jpg")
