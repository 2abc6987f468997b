"""neurun.Decoder on each kind of file, against a peer that has no part in keeping the cache."""

import codecs
import json
import os
import subprocess
import threading
from pathlib import Path

import litert_decoders
import numpy as np
import onnx_decoders
import pytest
from graphs import make_model
from onnx_decoders import CONTEXT, SEED, VOCABULARY, write_folder

import neurun

KINDS = [*onnx_decoders.KINDS, *litert_decoders.KINDS]
TOKENS, OTHER = np.random.default_rng(SEED).integers(0, VOCABULARY, (2, CONTEXT)).tolist()


class Exported:
    def __init__(self, kind, folder):
        self.kind = kind
        if kind in onnx_decoders.KINDS:
            self.path = write_folder(folder, kind)
        else:
            self.path = folder / "model.tflite"
            self.path.write_bytes(litert_decoders.make_model(kind))
        self.wanted = self.all_logits(TOKENS)

    def all_logits(self, tokens):
        if self.kind in onnx_decoders.KINDS:
            return onnx_decoders.all_logits(self.kind, tokens)
        return litert_decoders.all_logits(tokens)

    def check(self, decoder, *counts):
        """Feeds so many more of TOKENS at a time."""
        for count in counts:
            start = len(decoder.tokens)
            assert_close(
                decoder.feed(TOKENS[start : start + count]), self.wanted[start + count - 1]
            )


def assert_close(logits, wanted):
    assert (logits.dtype, logits.shape) == (np.float32, (VOCABULARY,))
    np.testing.assert_allclose(logits, wanted, rtol=1e-4, atol=1e-4)


@pytest.fixture(scope="module", params=KINDS)
def exported(request, tmp_path_factory):
    return Exported(request.param, tmp_path_factory.mktemp(request.param))


@pytest.fixture(scope="module")
def genai(tmp_path_factory):
    return Exported("genai", tmp_path_factory.mktemp("genai"))


@pytest.mark.parametrize(
    "counts", [[1] * 40, [CONTEXT], [2, 1, 7, 8, 9, 33, 1, 1, 300], [CONTEXT - 5, 4, 1], [370, 30]]
)
def test_any_way_of_feeding_gives_the_same(exported, counts):
    exported.check(neurun.Decoder(exported.path), *counts)


@pytest.mark.parametrize(
    "options",
    [{"backends": "reference"}, {"optimize": False}, {"executor": "parallel", "threads": 2}],
    ids=str,
)
def test_options(exported, options):
    exported.check(neurun.Decoder(exported.path, max_tokens=50, **options), 20, 1, 1, 28)


@pytest.mark.parametrize("backend", ["opencl", "cuda"])
def test_the_cache_stays_on_a_gpu(exported, backend, tmp_path_factory):
    if not neurun._native.has_device(backend):
        pytest.skip(f"there is no device for {backend}")
    if exported.kind != "genai" and "NEURUN_TEST_PERCENT" not in os.environ:
        pytest.skip("each kind takes PoCL long to compile")
    cache = tmp_path_factory.getbasetemp() / "programs"
    decoder = neurun.Decoder(exported.path, max_tokens=150, backends=backend, cache_dir=cache)
    exported.check(decoder, 1, 1, 70, 1)
    twin = decoder.clone()
    assert_close(decoder.feed(OTHER[:1]), exported.all_logits(TOKENS[:73] + OTHER[:1])[-1])
    exported.check(twin, 1, 1)
    decoder.rewind(70)
    exported.check(decoder, 1, 1)


def test_rewinding_forgets_what_came_after(exported):
    decoder = neurun.Decoder(exported.path)
    decoder.feed(TOKENS[:12] + OTHER[:50])
    decoder.rewind(12)
    assert decoder.tokens == TOKENS[:12]
    exported.check(decoder, 1, 5)
    decoder.rewind(18)
    exported.check(decoder, 1)
    decoder.reset()
    exported.check(decoder, 3, 1)


def test_a_clone_goes_its_own_way(exported):
    decoder = neurun.Decoder(exported.path)
    exported.check(decoder, 21)
    twin = decoder.clone()
    assert_close(decoder.feed(OTHER[:4]), exported.all_logits(TOKENS[:21] + OTHER[:4])[-1])
    del decoder
    exported.check(twin, 1, 10)


def test_clones_run_at_once(exported):
    decoder = neurun.Decoder(exported.path, threads=2)
    results = {}

    def read(twin, number):
        results[number] = [twin.feed([token]) for token in TOKENS[:60]]

    threads = [threading.Thread(target=read, args=(decoder.clone(), n)) for n in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for number in range(3):
        assert_close(results[number][-1], exported.wanted[59])


def test_it_stays_usable_after_an_error(exported):
    decoder = neurun.Decoder(exported.path, max_tokens=30)
    assert (decoder.max_tokens, decoder.vocabulary_size) == (30, VOCABULARY)
    exported.check(decoder, 10)
    for tokens, message in (
        (OTHER[:21], "21 tokens do not fit after 10: max_tokens is 30"),
        ([1, VOCABULARY], f"the token {VOCABULARY} is outside the vocabulary of {VOCABULARY}"),
        ([1, -1], "the token -1 is outside"),
        ([2**40], f"the token {2**40} is outside"),
        ([], "no token"),
    ):
        with pytest.raises(ValueError, match=message):
            decoder.feed(tokens)
    with pytest.raises(TypeError):
        decoder.feed([1.5])
    with pytest.raises(TimeoutError):
        decoder.feed(OTHER[:20], timeout=1e-9)
    for length in (11, -1):
        with pytest.raises(ValueError, match=f"cannot rewind to {length} tokens"):
            decoder.rewind(length)
    exported.check(decoder, 1, 19)
    with pytest.raises(ValueError, match="max_tokens is 30"):
        decoder.feed([1])


def test_max_tokens_is_within_the_models_context(exported):
    assert neurun.Decoder(exported.path).max_tokens == CONTEXT
    with pytest.raises(ValueError, match=f"max_tokens is {CONTEXT + 1}, but must be from 1 to"):
        neurun.Decoder(exported.path, max_tokens=CONTEXT + 1)
    with pytest.raises(ValueError, match="max_tokens is 0"):
        neurun.Decoder(exported.path, max_tokens=0)


@pytest.mark.parametrize("kind", ["genai", "optimum", *litert_decoders.KINDS])
def test_a_token_allocates_nothing_and_has_fused_attention(tmp_path, kind):
    build = Path(os.environ.get("NEURUN_TEST_BUILD", Path(__file__).parents[2] / "build"))
    command = [build / "tests" / "token_probe", Exported(kind, tmp_path).path]
    allocations, *steps = subprocess.check_output(command, text=True).splitlines()
    assert [step for step in steps if not step.startswith("cpu ")] == []
    assert steps.count("cpu attention") == onnx_decoders.LAYERS
    assert allocations == "0"


def test_the_cache_counts_against_the_memory_limit(tmp_path):
    (write_folder(tmp_path) / "genai_config.json").write_text(
        json.dumps({"model": {"decoder": {"head_size": onnx_decoders.DEPTH}}})
    )
    with pytest.raises(RuntimeError, match="of the limit of 67108864"):
        neurun.Decoder(tmp_path, max_tokens=1 << 20, memory_limit="64M")


def test_arrays_and_files_as_people_have_them(genai, tmp_path):
    folder = write_folder(tmp_path / "naïve model")
    settings = folder / "genai_config.json"
    text = json.dumps(json.loads(settings.read_text()), indent=1).replace("\n", "\r\n")
    settings.write_bytes(codecs.BOM_UTF8 + text.encode())
    for path in (folder, f"{folder}/", folder / "model.onnx"):
        assert_close(neurun.Decoder(path).feed(np.array(TOKENS[:5], np.uint16)), genai.wanted[4])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("{", r"genai_config\.json. is not valid JSON"),
        ("[]", r"the cache .past_key_values\.0\.key. is float32\[\?,2,\?,\?\]"),
        ('{"model": {"decoder": {"filename": "../model.onnx"}}}', "outside its folder"),
        ('{"model": {"decoder": {"filename": "gone.onnx"}}}', "No such file"),
        ('{"model": {"decoder": {"head_size": 1000000000000}}}', "too many|limit"),
    ],
)
def test_faulty_settings(tmp_path, settings, message):
    (write_folder(tmp_path) / "genai_config.json").write_text(settings)
    with pytest.raises(ValueError, match=message):
        neurun.Decoder(tmp_path)


def test_what_is_no_decoder_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"holds 0 \.onnx, \.tflite or \.litertlm files"):
        neurun.Decoder(tmp_path)
    ids = {"input_ids": np.int64([[1]])}
    for model, message in (
        (make_model("logits = Cast<to = 1>(input_ids)", ids, "logits"), "no key-value cache"),
        (
            onnx_decoders.make_model("optimum", more_inputs=", float[1] sound"),
            'input "sound" is not',
        ),
    ):
        (tmp_path / "only.onnx").write_bytes(model)
        with pytest.raises(ValueError, match=message):
            neurun.Decoder(tmp_path)
