"""Sound into and out of `neurun run`."""

import wave

import numpy as np
import onnx_text
import pytest
import small_models
from numpy.testing import assert_allclose, assert_array_equal
from sample_files import BAD_USAGE, SOUND, npy, wav


@pytest.mark.parametrize("extensible", [False, True])
@pytest.mark.parametrize("code", ["u1", "<i2", "<i3", "<i4", "<f4", "<f8"])
def test_wav_encodings(fed, code, extensible):
    heard = fed("float32", [1, 50, 1], wav(SOUND, code, extensible=extensible))
    assert_allclose(heard.ravel(), SOUND, atol=max(0.5 ** (8 * int(code[-1])), 1e-7))


@pytest.mark.parametrize("size", [0, 0x7FFFFFFF, 0xFFFFFFFF])
def test_a_wav_from_a_pipe(fed, size):
    assert_allclose(fed("float32", [50], wav(size=size)), SOUND, atol=1e-4)


def test_sound_is_mixed_and_padded(fed):
    assert_allclose(fed("float32", [50], wav(np.c_[SOUND, 0 * SOUND])), SOUND / 2, atol=1e-4)
    assert_array_equal(fed("int16", [1, 60], wav())[0], np.pad(np.round(SOUND * 32768), (0, 10)))


@pytest.mark.parametrize("rate", [8000, 44100])
def test_sound_gets_the_models_rate_and_an_open_length(result, rate):
    def tone(hertz, at):
        return 0.4 * np.sin(2 * np.pi * hertz * np.arange(at // 10) / at)

    too_high = tone(12000, rate) if rate > 24000 else 0
    content = wav(tone(1000, rate) + too_high, rate=rate)
    model = small_models.identity("float32", [1, 1], shapeSignature=[-1, -1])
    described = small_models.with_metadata(model, rate=16000)
    for heard in (result(described, content), result(model, content, "--sample-rate", 16000)):
        assert heard["outputs"][0]["shape"] == [1, 1600]
        assert_allclose(heard["outputs"][0]["values"][40:-40], tone(1000, 16000)[40:-40], atol=1e-3)


@pytest.mark.parametrize(
    ("shape", "content", "complaint"),
    [
        ([50], wav()[:-1], "cut short"),
        ([50], wav()[:25], "cut short"),
        ([50], wav(encoding=7), "encoding 7"),
        ([50], wav(rate=0), "at 0 Hz"),
        ([50], wav(size=0)[:-100], "no samples"),
        ([1, 49, 10], wav(), "not one waveform"),
    ],
    ids=range(6),
)
def test_bad_sound(run_identity, shape, content, complaint):
    assert complaint in run_identity("float32", shape, content, status=BAD_USAGE)


def heard_in(path):
    with wave.open(str(path)) as file:
        return file.getframerate(), np.frombuffer(file.readframes(1000), "<i2") / 32768


@pytest.mark.parametrize(("hop", "count"), [(None, 3), (10, 4), (15, 3), (45, 2), (60, 1)])
def test_a_long_sound_goes_through_window_by_window(fed, hop, count):
    windows = fed("float32", [1, 20], wav(), *(["--hop", hop] if hop else []))
    padded, starts = np.pad(SOUND, (0, 60)), np.arange(count) * (hop or 20)
    assert_allclose(windows, [padded[start : start + 20] for start in starts], atol=1e-4)


def test_each_window_has_its_time_and_its_answer(result, run_identity):
    found = result(small_models.identity("float32", [20]), wav(rate=1000), "--top", 1)["windows"]
    assert [(each["start"], each["end"]) for each in found] == [
        (0, 0.02),
        (0.02, 0.04),
        (0.04, 0.05),
    ]
    assert [each["outputs"][0]["classes"][0]["class"] for each in found] == [19, 19, 9]
    assert "0.040 to 0.050 s\n" in run_identity("float32", [20], wav(rate=1000))


def test_state_goes_from_one_window_to_the_next(result):
    model = onnx_text.model("""
        g (float[1, 10] x, float[2] total) => (float[1, 1] y, float[1] so_far, float[2] next) {
          y = ReduceSum(x)
          flat = Squeeze(y)
          next = Add(total, flat)
          so_far = ReduceMax(next)
        }""")
    windows = result(model, wav(abs(SOUND)), "-i", "total=1")["windows"]
    assert [output["name"] for output in windows[0]["outputs"]] == ["y", "so_far"]
    sums = [window["outputs"][1]["values"][0] for window in windows]
    assert_allclose(sums, 1 + abs(SOUND).reshape(5, 10).sum(1).cumsum(), atol=1e-3)


def test_the_state_may_look_like_the_answer(result, tmp_path):
    model = onnx_text.model("""g (float[10] x, float[10] last) => (float[10] y, float[10] next) {
        y = Identity(last)
        next = Identity(x) }""")
    result(model, wav(), "-i", "last=0", "-o", "y=out.wav")
    assert_allclose(heard_in(tmp_path / "out.wav")[1], np.pad(SOUND, (10, 0))[:50], atol=1e-4)


def test_sounds_move_together_but_a_whole_one_stays(result, write, tmp_path):
    model = onnx_text.model("""g (float[10] a, float[10] b, float[n] whole) => (float[10] y) {
        peak = ReduceMax(whole)
        y = Sum(a, b, peak) }""")
    others = "-i", write("b", wav()), "-i", write("whole", wav(np.float32([0.5, 0]), "<f4"))
    result(model, wav(SOUND[:15]), *others, "-o", "out.npy")
    expected = np.pad(SOUND[:15], (0, 35)) + SOUND + 0.5
    assert_allclose(np.load(tmp_path / "out.npy").ravel(), expected, atol=1e-4)


@pytest.mark.parametrize("type_", ["float32", "int16"])
def test_windows_are_joined_into_a_sound_as_long_as_the_input(run_identity, tmp_path, type_):
    run_identity(type_, [1, 20, 1], wav(rate=8000), "-o", "out.wav")
    rate, samples = heard_in(tmp_path / "out.wav")
    assert rate == 8000
    assert_allclose(samples, SOUND, atol=1e-4)


def test_a_sound_from_other_inputs_needs_a_rate_and_is_clipped(run_identity, tmp_path):
    arguments = "float32", [1, 3], npy(np.float32([-2, 0.5, 2])), "-o", "out.wav"
    assert "add --sample-rate" in run_identity(*arguments, status=BAD_USAGE)
    run_identity(*arguments, "--sample-rate", 22050)
    rate, samples = heard_in(tmp_path / "out.wav")
    assert (rate, *samples) == (22050, -1, 0.5, 32767 / 32768)


@pytest.mark.parametrize(
    ("shape", "content", "flags", "complaint"),
    [
        ([2, 2], npy(np.ones((2, 2))), [], "not one waveform"),
        ([2], npy([0, np.nan]), [], "NaN"),
        ([20], wav(), ["--hop", 10], "cannot be joined"),
        ([2], npy([0.0, 0]), ["--hop", 10], "applies to WAV"),
    ],
    ids=range(4),
)
def test_what_is_no_sound(run_identity, shape, content, flags, complaint):
    flags = *flags, "-o", "out.wav", "--sample-rate", 16000
    assert complaint in run_identity("float32", shape, content, *flags, status=BAD_USAGE)
