import io
import re
import struct
import zlib

import numpy as np
import onnx_text
import pytest
import small_models
from builder import Type
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps
from sample_files import BAD_MODEL, BAD_USAGE, FAILURE, PIXELS, npy, picture


def test_the_demo(cli, digits):
    files = "--input", digits / "seven.png", "--labels", digits / "labels.txt"
    lines = cli("run", digits / "model.tflite", *files).splitlines()
    assert len(lines) == 6
    assert re.fullmatch(r" +0\.9\d+  seven \(class 7\)", lines[0])
    assert re.match(r"Ran in [\d.]+ ms", lines[5])


@pytest.mark.parametrize("name", ["mobilenet_v2_1.0_224_quant", "mobilenet_v1_0.25_224_float"])
def test_a_photo_of_a_cat(cli, shared_models, name):
    files = "-i", shared_models / "photos/cat.jpg", "-l", shared_models / "imagenet_labels.txt"
    assert (
        "Egyptian cat" in cli("run", shared_models / name / "model.tflite", *files).splitlines()[0]
    )


@pytest.mark.parametrize(("kind", "mode"), [("PNG", "RGB"), ("PNG", "RGBA"), ("BMP", "RGB")])
def test_pixels_arrive_as_they_are(fed, kind, mode):
    assert_array_equal(fed("uint8", [1, 5, 6, 3], picture(PIXELS, kind, mode))[0], PIXELS)


@pytest.mark.parametrize(
    ("type_", "flags", "expected"),
    [
        (Type("int8", 0.1, 5), [], PIXELS.astype(int) - 128),
        ("float32", ["--pixels", "-1..1"], PIXELS / 127.5 - 1),
        ("float32", ["--pixels", "0..1"], PIXELS / 255),
        ("float32", ["--pixels=0..255"], PIXELS),
        (
            "float32",
            ["--pixels", "imagenet"],
            (PIXELS / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225],
        ),
        ("float32", ["--std", 255], PIXELS / 255),
        ("float32", ["--mean", "1,2,3", "--std", 2], (PIXELS - [1, 2, 3]) / 2),
        (Type("uint8", 0.5, 10), ["--mean", 10, "--std", 2], PIXELS),
    ],
)
def test_normalization(fed, type_, flags, expected):
    assert_allclose(fed(type_, [1, 5, 6, 3], picture(), *flags)[0], expected, rtol=1e-6)


@pytest.mark.parametrize("type_", ["float32", "int32", Type("int16", 0.01, 0)], ids=range(3))
def test_a_range_of_pixels_is_never_guessed(run_identity, type_):
    complaint = run_identity(type_, [1, 5, 6, 3], picture(), status=BAD_USAGE)
    assert re.findall(r"--pixels (\S+)", complaint) == ["0..1", "-1..1", "0..255", "imagenet"]


def test_commands_that_give_no_answer_need_no_range(cli_json, write):
    files = write("m", small_models.identity("float32", [1, 5, 6, 3])), "-i", write("p", picture())
    assert cli_json("check", *files)["agrees"]
    assert cli_json("bench", *files, "--runs", 1)["runs"] == 1


def test_planes_are_normalized_by_channel(fed):
    planes = fed("float32", [1, 3, 5, 6], picture(), "--mean", "1,2,3")[0]
    assert_array_equal(planes, (PIXELS - [1, 2, 3]).transpose(2, 0, 1))


def test_other_layouts(fed):
    assert_array_equal(fed("uint8", [1, 3, 5, 6], picture())[0], PIXELS.transpose(2, 0, 1))
    grey = PIXELS[..., 0]
    assert_array_equal(fed("uint8", [1, 5, 6], picture(grey))[0], grey)
    assert_array_equal(fed("uint8", [1, 5, 6, 3], picture(grey))[0], np.dstack([grey] * 3))


@pytest.mark.parametrize("size", [(200, 120), (35, 331), (640, 7), (1, 1)])
def test_a_picture_is_resized_as_pillow_does(fed, size):
    original = Image.fromarray(PIXELS).resize(size)
    expected = np.asarray(original.resize((32, 24), Image.Resampling.BILINEAR), int)
    assert_allclose(
        fed("uint8", [1, 24, 32, 3], picture(np.asarray(original)))[0], expected, atol=1
    )


def test_jpeg(fed):
    photo = picture(PIXELS[..., 0], "JPEG")
    expected = np.asarray(Image.open(io.BytesIO(photo)), int)
    assert_allclose(fed("uint8", [1, 5, 6], photo)[0], expected, atol=1)


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_has_pillows_colours(fed, mode, progressive):
    photo = picture(PIXELS.repeat(4, 0).repeat(4, 1), "JPEG", mode, progressive=progressive)
    expected = np.asarray(Image.open(io.BytesIO(photo)).convert("RGBA"), int)
    assert_allclose(fed("uint8", [1, 20, 24, 4], photo)[0], expected, atol=1)


def test_a_jpeg_may_have_stray_bytes_but_not_lose_pixels(fed, run_identity):
    photo = picture(PIXELS.repeat(8, 0).repeat(8, 1), "JPEG")
    stray = photo.replace(b"\xff\xdb", b"stray\xff\xdb", 1) + b"a trailer"
    assert_array_equal(fed("uint8", [1, 5, 6, 3], stray), fed("uint8", [1, 5, 6, 3], photo))
    holed = photo[:-200] + photo[-2:]
    assert "cannot decode" in run_identity("uint8", [1, 5, 6, 3], holed, status=BAD_USAGE)


@pytest.mark.parametrize(
    ("given", "type_"),
    [
        ("int64", "int32"),
        ("int32", "int64"),
        ("uint8", "float32"),
        ("float64", "float32"),
        ("int64", "bool"),
        ("bool", "int32"),
    ],
)
def test_an_array_that_fits_is_converted(fed, given, type_):
    array = np.array([[1, 0, 1]], given)
    assert_array_equal(fed(type_, [1, 3], npy(array)), array.astype(type_), strict=True)


@pytest.mark.parametrize(
    ("number", "type_"), [(2**31, "int32"), (-1, "uint8"), (2, "bool"), (2**24 + 1, "float32")]
)
def test_an_integer_that_does_not_fit_is_named(run_identity, number, type_):
    assert f"holds {number} as int64" in run_identity(
        type_, [2], npy([0, number]), status=BAD_USAGE
    )


@pytest.mark.parametrize(
    ("array", "flags"),
    [
        (PIXELS, []),
        (np.int8(PIXELS - 128.0), []),
        (np.float32(PIXELS / 255)[None], []),
        (np.float32(PIXELS / 127.5 - 1).transpose(2, 0, 1)[None], []),
        (np.float32(PIXELS), []),
        (
            np.float32((PIXELS / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]),
            ["--output-pixels", "imagenet"],
        ),
    ],
    ids=range(6),
)
def test_an_output_as_a_picture(run_identity, tmp_path, array, flags):
    run_identity(array.dtype.name, array.shape, npy(array), "-o", "out.png", *flags)
    assert_array_equal(Image.open(tmp_path / "out.png"), PIXELS)


def test_a_picture_comes_out_in_the_range_that_it_went_in(run_identity, tmp_path):
    bright = PIXELS | 128
    run_identity("float32", [1, 5, 6, 3], picture(bright), "--pixels", "-1..1", "-o", "out.bmp")
    assert_array_equal(Image.open(tmp_path / "out.bmp"), bright)


def test_a_matte_does_not_take_the_range_of_a_colour_picture(cli, write, tmp_path):
    model = onnx_text.model("""g (float[1, 3, 5, 6] x) => (float[1, 1, 5, 6] y) {
        a = Abs(x)
        y = ReduceMax<axes = [1]>(a) }""")
    cli("run", write("m", model), "-i", write("p", picture()), "--pixels", "-1..1", "-o", "out.png")
    assert_allclose(Image.open(tmp_path / "out.png"), abs(2.0 * PIXELS - 255).max(-1), atol=1)


def test_depths_are_stretched_and_scores_are_no_picture(run_identity, tmp_path):
    run_identity("float32", [1, 2, 2], npy([[2, 4], [6, 12]]), "-o", "out.png")
    assert np.asarray(Image.open(tmp_path / "out.png")).tolist() == [[0, 51], [102, 255]]
    arguments = "float32", [1, 2], npy([1, 2]), "-o", "out.png"
    assert "not one picture" in run_identity(*arguments, status=BAD_USAGE)


@pytest.mark.parametrize("code", ["<f4", ">f4", "<f2", "i1", ">i2", "<i8", "?", ">c8"])
@pytest.mark.parametrize("order", "CF")
def test_arrays_in_and_out(fed, code, order):
    array = np.arange(24).reshape(2, 3, 4).astype(code, order)
    assert_array_equal(fed(array.dtype.name, array.shape, npy(array)), array)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("code", range(1, 9))
def test_a_photo_is_turned_upright(fed, code, order):
    exif = Image.Exif()
    exif.endian = order
    exif.update({0x10F: "a maker", 0x112: code})
    photo = picture(PIXELS[..., 0], "JPEG", exif=exif)
    expected = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(photo))), int)
    assert_allclose(fed("uint8", [1, *expected.shape, 1], photo)[0, ..., 0], expected, atol=1)


def test_an_open_size_is_the_pictures_unless_given(cli_json, write):
    model = small_models.identity("uint8", [1, 1, 1, 3], shapeSignature=[-1, -1, -1, 3])
    words = "run", write("m", model), "-i", write("p", picture())
    assert cli_json(*words)["outputs"][0]["values"] == PIXELS.ravel().tolist()
    assert cli_json(*words, "--shape", "1,2,4,3")["outputs"][0]["shape"] == [1, 2, 4, 3]


def test_an_array_may_lack_the_batch_axis(fed):
    assert_array_equal(fed("uint8", [1, 5, 6, 3], npy(np.asfortranarray(PIXELS))), PIXELS[None])


def test_several_inputs_and_a_summary(cli, write):
    rows = np.arange(10, dtype="float32").reshape(5, 2)
    model, a, b = write("m", small_models.adder()), write("a", npy(rows)), write("b", npy(rows[:1]))
    assert cli("run", "-i", a, "-i", b, model).splitlines()[:3] == [
        "t2: float32[5,2]",
        "  0 2 2 4 4 6 6 8 ...",
        "  min 0, mean 5, max 10 at 9",
    ]
    assert "needs 2 --input, not 1\n  t0: float32[-1,2]" in cli(
        "run", model, "-i", a, status=BAD_USAGE
    )


def test_inputs_and_outputs_by_name(cli, write, tmp_path):
    words = "run", write("m", small_models.memory()), "--signature", "apply"
    for inputs in (["-i", "a=5", "-i", "b=1"], ["-i", "b=1", "-i", 5], ["-i", 1, "-i", "a=5"]):
        cli(*words, *inputs, "-o", "product=out.npy")
        assert np.load(tmp_path / "out.npy").tolist() == [4]
    write("a=5", npy([2]))
    assert "  3\n" in cli(*words, "-i", "a=5", "-i", 5)
    assert "names c, but the model has\n  b: float32[1]" in cli(
        *words, "-i", "c=1", status=BAD_USAGE
    )
    assert "twice for b" in cli(*words, "-i", "b=1", "-i", "b=1", status=BAD_USAGE)


def test_the_main_graphs_inputs_have_their_signatures_names(cli_json, write):
    words = "run", write("m", small_models.network()), "-i", "x=1", "--shape", "x=2,8,8,16"
    assert cli_json(*words)["outputs"][0]["shape"] == [2, 8, 8, 16]


def test_a_signature(cli, write):
    model, b, a = (
        write("m", small_models.memory()),
        write("b", npy(np.float32([1]))),
        write("a", npy(np.float32([5]))),
    )
    assert "product: float32[1]\n  4\n" in cli(
        "run", model, "--signature", "apply", "-i", b, "-i", a
    )
    assert '"store", "apply"' in cli("run", model, "--signature", "other", status=BAD_USAGE)


@pytest.mark.parametrize(
    ("labels", "best"),
    [
        (b"cat\ndog\nfox", "cat"),
        (b"\xef\xbb\xbfcat \r\ndog\r\nfox\r\n\r\n", "cat"),
        (b"background\ncat\ndog\nfox", "cat"),
        (b"cat\rdog\rfox\r", "cat"),
        (b"0 cat\n1 dog\n2 fox\n", "cat"),
        (b"2: fox\n\n0: cat\n", "cat"),
        (b"20 km/h\n30 km/h\n50 km/h\n", "20 km/h"),
        (b"0\n1\n2\n", "0"),
        (b'"0","a ""big"", red cat"\n,\n1,dog\n2,fox\n', 'a "big", red cat'),
        (b"\x1b[2Jcaf\xe9\ndog\nfox\n", r"\x1b[2Jcaf\xe9"),
    ],
)
def test_label_files(run_identity, write, labels, best):
    scores = npy(np.float32([[3, np.nan, 2]]))
    lines = run_identity(
        "float32", [1, 3], scores, "-l", write("labels", labels), "--top", 2
    ).splitlines()
    assert lines[0] == f"   3.0000  {best} (class 0)"
    assert lines[1].endswith("(class 2)")
    assert len(lines) == 3


@pytest.mark.parametrize(
    ("labels", "complaint"),
    [
        (b"cat\ndog\n", "names 2 classes, but the model gives float32[1,3]"),
        (b"cat\ndog\n", "add a first line"),
        (b"none\ncat\ndog\nfox", "delete the first line"),
        (b"1 cat\n2 dog\n3 fox\n", "names 4 classes"),
        ("cat\ndog\nfox\n".encode("utf-16"), "not UTF-8"),
        (b"\n\n", "no labels"),
    ],
)
def test_bad_label_files(run_identity, write, labels, complaint):
    arguments = "float32", [1, 3], npy(np.float32([[1, 2, 3]])), "-l", write("labels", labels)
    assert complaint in run_identity(*arguments, status=BAD_USAGE)


BAD_INPUTS = {
    "the file is empty": b"",
    "not JPEG, PNG, BMP, WAV or .npy": b"GIF89a",
    "takes uint8[1,5,6,3], not uint8[1,4,6,3]": npy(PIXELS[None, 1:]),
    "takes uint8[1,5,6,3], not float64[1,5,6,3]": npy(PIXELS[None] / 1),
    "holds '<U1', not plain numbers": npy(np.array(["a"])),
    "the .npy file is cut short": npy(PIXELS[None])[:-1],
    "1 bytes after": npy(PIXELS[None]) + b"x",
    "has no shape": npy(PIXELS[None]).replace(b"shape", b"shope"),
    "malformed shape": npy(PIXELS[None]).replace(b"(1,", b"(x,"),
    "cannot decode": picture().replace(b"IDAT", b"XXXX"),
}


@pytest.mark.parametrize("complaint", BAD_INPUTS)
def test_bad_input_files(run_identity, complaint):
    message = run_identity("uint8", [1, 5, 6, 3], BAD_INPUTS[complaint], status=BAD_USAGE)
    assert "/input: " in message
    assert complaint in message


@pytest.mark.parametrize("kind", ["PNG", "BMP", "JPEG"])
def test_a_truncated_picture(run_identity, kind):
    content = picture(PIXELS, kind)[:-25]
    assert re.search(
        "cut short|cannot decode", run_identity("uint8", [1, 5, 6, 3], content, status=BAD_USAGE)
    )


def png(width, height, data, depth=8, colour=2):
    def chunk(content):
        return (
            struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))
        )

    header = struct.pack(">IIBB3x", width, height, depth, colour)
    parts = b"IHDR" + header, b"IDAT" + zlib.compress(data), b"IEND"
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, parts))


def patched(content, at, form, *numbers):
    return content[:at] + struct.pack(form, *numbers) + content[at + struct.calcsize(form) :]


def jpeg_claiming(side, marker=b"\xff\xc0", **settings):
    content = picture(PIXELS, "JPEG", **settings)
    return patched(content, content.index(marker) + 5, ">HH", side, side)


BOMBS = {
    "jpeg": (lambda: jpeg_claiming(16000), "claims 16000 x 16000"),
    "smaller jpeg": (lambda: jpeg_claiming(2000), "claims 2000 x 2000"),
    "progressive": (lambda: jpeg_claiming(8000, b"\xff\xc2", progressive=True), "claims 8000"),
    "png": (lambda: png(8000, 8000, bytes(100)), "claims 8000 x 8000"),
    "honest png": (lambda: png(12000, 12000, bytes(12000 * 1501), 1, 0), "claims 12000 x 12000"),
    "overfull png": (lambda: png(6, 5, bytes(20 << 20)), "more data than its size allows"),
    "bmp": (lambda: patched(picture(PIXELS, "BMP"), 18, "<ii", 9000, -9000), "claims 9000 x 9000"),
    "npy": (lambda: npy(PIXELS).replace(b"(5, 6, 3), }     ", b"(99999, 99999), }"), "cut short"),
}


@pytest.mark.parametrize("kind", BOMBS)
def test_a_tiny_file_cannot_take_much_memory(run_identity, kind):
    make, complaint = BOMBS[kind]
    assert complaint in run_identity("uint8", [1, 5, 6, 3], make(), status=BAD_USAGE)


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_a_large_picture_counts_against_the_memory_limit(cli, cli_json, write, kind):
    model = write("m", small_models.identity("uint8", [1, 2, 2, 1]))
    words = "run", model, "-i", write("p", picture(np.full((2000, 3000), 128, "uint8"), kind))
    assert cli_json(*words)["outputs"][0]["values"] == [128] * 4
    assert "decoding the picture" in cli(*words, "--memory-limit", "8M", status=FAILURE)
    assert "decoding the picture" in cli(*words, NEURUN_MEMORY_LIMIT="8M", status=FAILURE)


@pytest.mark.parametrize(
    ("command", "flag", "name", "format_"),
    [
        ("run", "-o", "out.mp3", ".npy or .png"),
        ("run", "--draw", "out.gif", ".png or .jpg"),
        ("bench", "--trace", "out.html", ".json"),
        ("bench", "--html", "out.pdf", ".html"),
        ("inspect", "--dot", "out.svg", ".dot"),
        ("check", "--dot-file", "out.png", ".dot"),
    ],
)
def test_a_files_name_is_checked_before_the_model_is_opened(
    cli, tmp_path, command, flag, name, format_
):
    assert f"it writes {format_}" in cli(command, "absent.tflite", flag, name, status=BAD_USAGE)
    assert "No such file" in cli(command, "absent.tflite", flag, "absent/out", status=FAILURE)
    assert not list(tmp_path.iterdir())


def test_a_picture_for_another_kind_of_model(run_identity):
    assert "not one picture" in run_identity("float32", [1, 640], picture(), status=BAD_USAGE)


@pytest.mark.parametrize(
    ("flags", "status", "complaint"),
    [
        (["--colour"], BAD_USAGE, "--colour"),
        (["--backends", "gpu"], BAD_USAGE, "cpu, reference"),
        (["--mean", "1,2"], BAD_USAGE, "2 numbers, but the input has 3 channels"),
        (["--pixels", "0..2"], BAD_USAGE, "is not 0..1, -1..1"),
        (["--pixels", "0..1", "--std", "2"], BAD_USAGE, "excludes"),
        (["--std", "0"], BAD_USAGE, "cannot be 0"),
        (["--mean", "nan"], BAD_USAGE, "finite"),
        (["--timeout", "nan"], BAD_USAGE, "--timeout"),
        (["--top", "3"], BAD_USAGE, "a row of scores"),
        (["--shape", "1,x"], BAD_USAGE, "not a shape"),
        (["--shape", "1", "--shape", "1"], BAD_USAGE, "at most 1 --shape, not 2"),
        (["--sample-rate", "16000"], BAD_USAGE, "applies to WAV"),
        (["--threshold", "2"], BAD_USAGE, "between 0 and 1"),
        (["--draw", "missing/out.png"], FAILURE, "cannot write"),
        (["--labels", "."], BAD_USAGE, "Is a directory"),
        (["--labels", "missing"], BAD_USAGE, "No such file"),
        (["-o", "a", "-o", "b"], BAD_USAGE, "at most 1 --output, not 2"),
        (["-o", "missing/out.npy"], FAILURE, "cannot write"),
        (["--dot-file", "missing/graph.dot"], FAILURE, "cannot write"),
        (["--memory-limit", "16"], FAILURE, "memory"),
    ],
)
def test_bad_flags(run_identity, flags, status, complaint):
    assert complaint in run_identity("uint8", [1, 5, 6, 3], picture(), *flags, status=status)


@pytest.mark.parametrize("command", ["run", "bench", "inspect", "check"])
def test_bad_models(cli, write, command):
    assert "No such file" in cli(command, "missing.tflite", status=BAD_MODEL)
    for content, complaint in small_models.BAD_FILES.values():
        assert re.search(complaint, cli(command, write("m", content), status=BAD_MODEL))


def test_a_timeout(cli, write):
    files = write("m", small_models.loop_while_input()), "-i", write("x", npy([True]))
    assert "deadline" in cli("run", *files, "--timeout", 0.01, status=FAILURE)


def test_help(cli):
    for command in ("run", "bench", "inspect", "check", "devices"):
        assert re.search(f"(?s)--json.*Example: neurun {command}.*Exit status", cli(command, "-h"))
    assert "--memory-limit SIZE" in cli("run", "--help")
    assert "bench" in cli(status=BAD_USAGE)
