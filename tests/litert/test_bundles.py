""".litertlm bundles: their signatures, their attached files, and damaged ones."""

import json
import struct

import numpy as np
import pytest
from builder import Graph
from bundles import (
    CHAT_SETTINGS,
    MODEL,
    TOKENIZER,
    bundle,
    deflated,
    message,
    token_ids,
    token_text,
    with_everything,
)
from test_signatures import X, sign

import neurun


def part(operator, signature=None):
    graph = Graph(np.random.default_rng(0))
    graph.op(operator, [graph.fed("float32", X), graph.const("float32", [10, 20])], "float32")
    if signature:
        sign(graph, signature)
    return graph.model.to_bytes()


DECODER = (MODEL, "tf_lite_prefill_decode", part("ADD", "decode"))


def test_the_text_models_become_signatures(tmp_path):
    path = tmp_path / "any.name"
    path.write_bytes(
        bundle(
            (MODEL, "tf_lite_vision_encoder", b"never read"),
            (MODEL, "tf_lite_embedder", part("MUL", "decode")),
            (MODEL, "TF_LITE_PER_LAYER_EMBEDDER", part("SUB")),
            (MODEL, "tf_lite_aux", part("FlexSave", "rope")),
            (200, None, b"a later kind"),
            DECODER,
        )
    )
    model = neurun.load(path)
    names = ["decode", "embedder/decode", "per_layer_embedder/main", "aux/main"]
    assert list(model.signatures) == names
    assert model(X).tolist() == [11, 22]
    assert model.run({"x": X}, signature=names[0])["y"].tolist() == [11, 22]
    assert model.run({"x": X}, signature=names[1])["y"].tolist() == [10, 40]
    assert model.run({"t0": X}, signature=names[2])["t2"].tolist() == [-9, -18]
    with pytest.raises((ValueError, RuntimeError), match=r"its aux model.*FlexSave"):
        model.run({}, signature=names[3])
    assert model.attached_files == []


def test_a_model_without_a_name_is_the_decoder():
    assert neurun.load(bundle((MODEL, None, part("ADD"))))(X).tolist() == [11, 22]


def test_attached_files():
    model = neurun.load(with_everything(part("ADD")))
    files = {name: model.attached_file(name) for name in model.attached_files}
    assert files.pop("tokenizer.json") == b'{"model": {}}'
    assert files.pop("tokenizer.model") == b"pieces"
    assert json.loads(files.pop("tokenizer_config.json")) == {"bos_token": "<s>"}
    assert json.loads(files.pop("generation_config.json")) == {
        "eos_token_id": [2, 300],
        "stop_sequences": [[7, 8]],
        "stop_strings": ["<end>"],
        "suppress_tokens": [5, 6],
        "max_length": 1280,
        "do_sample": True,
        "top_k": 40,
        "top_p": 0.75,
        "temperature": 0.5,
    }
    assert list(files) == ["chat_template.jinja"]
    with pytest.raises(ValueError, match="no attached file"):
        model.attached_file("config.json")


def test_prefixes_and_suffixes_become_a_template():
    jinja2 = pytest.importorskip("jinja2")
    source = neurun.load(with_everything(part("ADD"))).attached_file("chat_template.jinja")
    messages = [{"role": role, "content": role[0]} for role in ("system", "user", "assistant")]
    text = jinja2.Template(source.decode()).render(
        messages=messages, bos_token="<s>", add_generation_prompt=True
    )
    assert text == '<s>{{s}}<user>u"\n<model>a<end><model>'


@pytest.mark.parametrize(
    ("start", "stored", "given"),
    [
        ([], "hello", "hello"),
        ([(1, token_ids(1))], "hello", "{{ bos_token }}hello"),
        ([(1, token_ids(1))], "{{bos_token}}hello", "{{bos_token}}hello"),
        ([(1, token_text("<s>"))], "{{'<s>'}}hello", "{{'<s>'}}hello"),
    ],
)
def test_a_template_writes_the_start_token_once(start, stored, given):
    model = neurun.load(bundle((CHAT_SETTINGS, None, message(*start, (7, stored))), DECODER))
    assert model.attached_file("chat_template.jinja").decode() == given
    config = json.loads(model.attached_file("generation_config.json"))
    assert config == ({"bos_token_id": 1} if start == [(1, token_ids(1))] else {})


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (bundle(DECODER, major=2), "version 2.7.0"),
        (bundle(), "has no model"),
        (bundle((MODEL, "tf_lite_embedder", part("ADD"))), 'no prefill_decode.*only "embedder"'),
        (bundle((MODEL, None, b"GGUF and more")), "prefill_decode model.*GGUF"),
        (bundle((MODEL, None, part("FlexSave"))), "prefill_decode model.*FlexSave"),
        (bundle(DECODER)[:20], "truncated"),
        (bundle(DECODER)[:60], "truncated"),
        (bundle(DECODER)[:-20], "truncated"),
        (bundle(DECODER)[:24] + struct.pack("<Q", 8) + bundle(DECODER)[32:], "truncated"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_bundle_is_refused(content, words):
    with pytest.raises(ValueError, match=words):
        neurun.load(content)


@pytest.mark.parametrize(
    ("kind", "content"),
    [
        (TOKENIZER, b"short"),
        (TOKENIZER, deflated(b"text")[:-2]),
        (TOKENIZER, struct.pack("<Q", 3) + deflated(b"text")[8:]),
        (TOKENIZER, struct.pack("<Q", 5) + deflated(b"text")[8:]),
        (TOKENIZER, struct.pack("<Q", 2**63) + deflated(b"text")[8:]),
        (CHAT_SETTINGS, message((7, "template"))[:-1]),
    ],
)
def test_a_damaged_attachment_does_not_stop_the_model(kind, content):
    model = neurun.load(bundle((kind, None, content), DECODER))
    assert model(X).tolist() == [11, 22]
    with pytest.raises(ValueError, match="truncated or damaged"):
        model.attached_file("tokenizer.json" if kind == TOKENIZER else "chat_template.jinja")
