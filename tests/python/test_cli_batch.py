"""`neurun run` on many files."""

import json
import os
import pty
import subprocess

import numpy as np
import pytest
import small_models
from numpy.testing import assert_array_equal
from PIL import Image
from sample_files import BAD_USAGE, PIXELS, npy, picture


@pytest.fixture
def photos(tmp_path, write):
    """Three photos of one grey each, and files that are not the user's."""
    for folder in ("photos/more", "photos/.thumbnails", "out"):
        (tmp_path / folder).mkdir(parents=True)
    for grey, name in enumerate(["a.png", "b c.JPG", "more/d.bmp"]):
        write(f"photos/{name}", picture(np.full((9, 9), 100 * grey, "uint8")))
    for name in ("._a.png", "notes.txt", ".thumbnails/a.png"):
        write(f"photos/{name}", b"no picture")
    write("m", small_models.identity("uint8", [1, 2, 2, 1]))


@pytest.fixture
def lines(build, tmp_path):
    def run(*words, status=0):
        command = [build.resolve() / "bin/neurun", "run", "m", *map(str, words)]
        done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
        assert done.returncode == status, done.stderr
        return [*map(json.loads, done.stdout.splitlines())]

    return run


@pytest.mark.parametrize(
    "words",
    [
        ["photos"],
        ["-i", "photos", "--threads", 1],
        ["-i", "t0=photos", "--threads", 3],
        ["-i", "photos/a.png", "photos/b c.JPG", "photos/more"],
        ["-i", "photos/a.png", "-i", "photos/b c.JPG", "-i", "photos/more/d.bmp"],
    ],
    ids=range(5),
)
def test_a_line_for_each_file_in_order(photos, lines, words):
    found = [(line["file"], line["outputs"][0]["values"][0]) for line in lines(*words)]
    assert found == [("photos/a.png", 0), ("photos/b c.JPG", 100), ("photos/more/d.bmp", 200)]


def test_a_pattern_that_matches_one_file_gives_a_line_too(photos, lines):
    assert [line["file"] for line in lines("photos/a.png", "-o", "out.npy")] == ["photos/a.png"]


def test_a_bad_file_does_not_end_the_batch(photos, lines, write):
    write("photos/b.png", picture()[:40])
    write("photos/c.npy", npy(PIXELS))
    found = lines("missing.jpg", "photos", status=BAD_USAGE)
    assert ["error" in line for line in found] == [True, False, False, True, True, False]
    assert "No such file" in found[0]["error"]
    assert found[-1]["outputs"][0]["values"] == [200] * 4


@pytest.mark.parametrize(
    ("type_", "flags", "complaint"),
    [
        ("float32", [], "in which range"),
        ("uint8", ["--top", 1], "--top needs"),
        ("uint8", ["-o", "out.npy"], "put {} in"),
        ("uint8", ["out"], "out has no JPEG"),
    ],
)
def test_bad_flags_end_it_at_once(photos, cli, write, type_, flags, complaint):
    write("m", small_models.identity(type_, [1, 2, 2, 1]))
    assert complaint in cli("run", "m", "photos", *flags, status=BAD_USAGE)


def test_each_input_has_its_own_files_and_overwrites_none(photos, lines, write, tmp_path):
    write("photos/more/a.png", picture())
    found = lines("photos", "-o", "out/{}.png", status=BAD_USAGE)
    assert ["error" in line for line in found] == [False, False, True, False]
    assert "values" not in found[0]["outputs"][0]
    assert_array_equal(Image.open(tmp_path / "out/a.png"), np.zeros((2, 2)))
    assert_array_equal(Image.open(tmp_path / "out/d.png"), np.full((2, 2), 200))
    assert "overwrite" in lines("photos", "-o", "photos/{}.png", status=BAD_USAGE)[0]["error"]
    assert Image.open(tmp_path / "photos/a.png").size == (9, 9)


def test_other_inputs_stay_and_shapes_vary(lines, write):
    write("m", small_models.adder())
    files = [write(f"{rows}.npy", npy(np.full((rows, 2), rows))) for rows in (3, 1, 2)]
    found = [line["outputs"][0]["values"] for line in lines(*files, "-i", 10)]
    assert found == [[13] * 6, [11] * 2, [12] * 4]


def test_each_file_starts_with_a_fresh_state(lines, write):
    write("m", small_models.counter())
    found = lines(*[write("no.npy", npy([False]))] * 2)
    assert [line["outputs"][0]["values"] for line in found] == [[1], [1]]


def test_a_terminal_shows_a_bar(photos, build, tmp_path):
    ours, theirs = pty.openpty()
    command = [build.resolve() / "bin/neurun", "run", "m", "photos"]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=theirs, cwd=tmp_path)
    shown = os.read(ours, 1000)
    os.close(ours)
    os.close(theirs)
    assert b"[######## " in shown
    assert b"Running:  33%, 1 file" in shown
    assert len(done.stdout.splitlines()) == 3
