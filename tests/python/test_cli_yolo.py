"""YOLO's outputs and metadata, in each form that Ultralytics exports."""

import io
import json
import zipfile

import numpy as np
import onnx
import pytest
import small_models
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sample_files import BAD_USAGE, picture

SIDE, CELLS = 64, 8 * 8 + 4 * 4 + 2 * 2
#: At half its size it fills the rows from 16 to 48.
PHOTO = np.zeros((64, 128, 3), "uint8")
NAMES = {0: "cat", 1: 'o\'hare "2"', 2: "caf\u00e9\x07"}
#: Left, top, right and bottom in the input's pixels, a class and a score.
OBJECTS = [
    (16, 24, 32, 40, 1, 0.875),
    (17, 24, 33, 40, 1, 0.75),  # The first hides it.
    (17, 24, 33, 40, 2, 0.5),
    (48, 8, 70, 32, 0, 0.375),
    (0, 16, 8, 24, 0, 0.125),
]
FOUND = [
    (NAMES[1], 0.875, 0.25, 0.25, 0.75, 0.5),
    (NAMES[2], 0.5, 0.25, 17 / 64, 0.75, 33 / 64),
    ("cat", 0.375, 0, 0.75, 0.5, 1),
]


def head(form, unit=1, extras=()):
    rows = []
    for number, (left, top, right, bottom, index, score) in enumerate(OBJECTS):
        box = np.array([(left + right) / 2, (top + bottom) / 2, right - left, bottom - top]) / unit
        scores = np.eye(3)[index] * score
        if form == "chosen" and number != 1:
            rows.append([*np.array([left, top, right, bottom]) / unit, score, index, *extras])
        elif form == "v5":
            rows.append([*box, (score + 1) / 2, *(scores * 2 / (score + 1)), *extras])
        elif form == "v8":
            rows.append([*box, *scores, *extras])
    count = {"v8": CELLS, "v5": 3 * CELLS, "chosen": 300}[form]
    padded = np.pad(np.float32(rows), [(0, count - len(rows)), (0, 0)])
    return np.ascontiguousarray(padded.T if form == "v8" else padded)[None]


def described(**more):
    return {
        "stride": 32,
        "task": "detect",
        "imgsz": [SIDE, SIDE],
        "names": NAMES,
        "end2end": False,
    } | more


def attached(content, name, text):
    file = io.BytesIO(content)
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr(name, text)
    return file.getvalue()


def as_tflite(*outputs, name="metadata.json", write=json.dumps, **more):
    return attached(
        small_models.constants([1, SIDE, SIDE, 3], *outputs), name, write(described(**more))
    )


def as_onnx(*outputs, about=None):
    """With open sides. Its last output is its input."""
    names = [f"output{i}" for i in range(len(outputs))]
    nodes = [
        onnx.helper.make_node("Constant", [], [name], value=onnx.numpy_helper.from_array(array))
        for name, array in zip(names, outputs, strict=True)
    ] + [onnx.helper.make_node("Identity", ["images"], ["seen"])]
    images = onnx.helper.make_tensor_value_info("images", 1, ["batch", 3, "height", "width"])
    results = [onnx.helper.make_tensor_value_info(name, 1, None) for name in [*names, "seen"]]
    model = onnx.helper.make_model(onnx.helper.make_graph(nodes, "g", [images], results))
    onnx.helper.set_model_props(model, {k: str(v) for k, v in (about or described()).items()})
    return model.SerializeToString()


def assert_finds(found, expected=FOUND):
    assert [each["label"] for each in found["detections"]] == [each[0] for each in expected]
    numbers = [[each["score"], *each["box"].values()] for each in found["detections"]]
    assert_allclose(numbers, [each[1:] for each in expected], atol=1e-6)


@pytest.mark.parametrize("form", ["v5", "v8", "chosen"])
def test_each_form_in_each_file(result, form):
    assert_finds(result(as_tflite(head(form, SIDE)), picture(PHOTO)))
    assert_finds(
        result(as_tflite(head(form, SIDE), name="temp_meta.txt", write=repr), picture(PHOTO))
    )
    assert_finds(result(as_onnx(head(form)), picture(PHOTO)))


def test_yolov5_says_only_its_stride_and_names(result):
    model = as_onnx(head("v5"), about={"stride": 32, "names": [*NAMES.values()]})
    assert_finds(result(model, picture(PHOTO), "--shape", "1,3,64,64"))


def test_a_model_that_says_nothing_needs_the_flag(result, cli, write):
    model = small_models.constants([1, SIDE, SIDE, 3], head("v5", SIDE))
    words = "run", write("m", model), "-i", write("p", picture(PHOTO))
    assert "add --yolo" in cli(*words, "--draw", "out.png", status=BAD_USAGE)
    labels = write("labels", "\n".join(NAMES.values()).encode())
    assert_finds(result(model, picture(PHOTO), "--yolo", "-l", labels))
    assert "names 2 classes" in cli(*words, "--yolo", "-l", write("l", b"a\nb"), status=BAD_USAGE)


def test_the_flags(result):
    def scores(*flags):
        found = result(as_tflite(head("v8", SIDE)), picture(PHOTO), *flags)
        return [each["score"] for each in found["detections"]]

    assert scores("--iou", 0.9) == [0.875, 0.75, 0.5, 0.375]
    assert scores("--threshold", 0.1) == [0.875, 0.5, 0.375, 0.125]
    assert scores("--top", 1) == [0.875]


def test_a_detector_sees_a_letterbox_and_a_classifier_a_crop(result, tmp_path):
    photo = PHOTO.copy()
    photo[:, 32:96] = 255
    result(as_onnx(), picture(photo), "-o", "seen.npy")
    column = np.load(tmp_path / "seen.npy")[0, 0, :, 32]
    assert_allclose(column, np.repeat([114 / 255, 1, 1, 114 / 255], 16))
    model = as_onnx(np.float32([[0, 0, 1]]), about=described(task="classify"))
    found = result(model, picture(photo), "-o", "seen=seen.npy")
    assert found["outputs"][0]["classes"][0]["label"] == NAMES[2]
    assert_array_equal(np.load(tmp_path / "seen.npy"), np.ones((1, 3, SIDE, SIDE)))


@pytest.mark.parametrize("form", ["v8", "chosen"])
def test_a_pose_has_points(result, form):
    output = head(form, SIDE, [0.5, 0.5, 0.75, 0.25, 0.25, 0.125])
    found = result(
        as_tflite(output, task="pose", kpt_shape=[2, 3]), picture(PHOTO), "--draw", "o.png"
    )
    assert_finds(found)
    assert found["detections"][0]["keypoints"] == [
        {"x": 0.5, "y": 0.5, "score": 0.75},
        {"x": 0.25, "y": 0, "score": 0.125},
    ]


def test_a_segmenter_tints_each_object_within_its_box(result, tmp_path):
    upper_half = np.repeat([1, -1], 8)[None, :, None, None] * np.ones((1, 16, 16, 2))
    model = as_tflite(np.float32(upper_half), head("v8", SIDE, [1, 0]), task="segment")
    assert_finds(result(model, picture(PHOTO), "--draw", "out.png", "--top", 1), FOUND[:1])
    marked = np.asarray(Image.open(tmp_path / "out.png")).any(-1)
    assert [marked[24, 48], marked[40, 48], marked[24, 80]] == [True, False, False]


@pytest.mark.parametrize(
    "about",
    [{"task": "obb"}, {"head": "RTDETRDecoder"}, {"imgsz": "big"}, {"kpt_shape": [1e30, 3]}],
)
def test_other_tasks_and_damaged_descriptions_give_no_boxes(result, about):
    assert "detections" not in result(as_tflite(head("v8", SIDE), **about), picture(PHOTO))


@pytest.mark.parametrize("text", ["{'names': {0: 'a", "[" * 100_000, "\\", ""], ids=range(4))
def test_a_description_that_cannot_be_read_is_passed_over(result, text):
    model = attached(small_models.constants([1, SIDE, SIDE, 3], head("v8")), "meta.txt", text)
    assert "detections" not in result(model, picture(PHOTO))


def test_nan_is_no_object(result):
    output = head("v8", SIDE)
    output[0, 0, 3] = output[0, 4:, 10] = np.nan
    assert_finds(result(as_tflite(output), picture(PHOTO)), FOUND[:2])
