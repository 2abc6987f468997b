"""Sampling, streaming and templates, without a model."""

import json
import math

import numpy as np
import pytest
import text_files
from text_files import END, START, TEMPLATE

from neurun.text import load_tokenizer
from neurun.text._pieces import Detokenizer, StopStrings
from neurun.text._sampling import Sampler
from neurun.text._template import ChatTemplate
from neurun.text._vocabulary import Vocabulary

CHANCES = {5: 0.5, 300: 0.3, 301: 0.15, 999: 0.05}
MESSAGES = [{"role": "user", "content": "é"}]
PROMPT = "<s><turn>u\né<end><turn>a\n"


@pytest.mark.parametrize(
    ("temperature", "top_p", "top_k", "weights"),
    [
        (0, 1, 0, [1, 0, 0, 0]),
        (1e-20, 1, 0, [1, 0, 0, 0]),
        (1, 1, 0, [0.5, 0.3, 0.15, 0.05]),
        (0.5, 1, 0, [0.25, 0.09, 0.0225, 0.0025]),
        (1, 0.85, 0, [0.5, 0.3, 0.15, 0]),
        (1, 0.79, 0, [0.5, 0.3, 0, 0]),
        (1, 1e-9, 0, [1, 0, 0, 0]),
        (1, 1, 3, [0.5, 0.3, 0.15, 0]),
        (1, 0.6, 2, [1, 0, 0, 0]),
    ],
)
def test_tokens_are_drawn_by_their_chances(temperature, top_p, top_k, weights):
    logits = np.full(1000, -np.inf, np.float32)
    logits[list(CHANCES)] = np.log(list(CHANCES.values())) + 90
    sample = Sampler(temperature, top_p, top_k, seed=0)
    counts = np.bincount([sample(logits) for _ in range(3000)], minlength=1000)[list(CHANCES)]
    assert counts.sum() == 3000
    assert list(counts > 0) == [weight > 0 for weight in weights]
    assert counts / 3000 == pytest.approx(np.array(weights) / sum(weights), abs=0.03)


@pytest.mark.parametrize("logit", [math.nan, math.inf])
def test_broken_logits_are_refused(logit):
    with pytest.raises(RuntimeError, match="for token 1"):
        Sampler(1, 1, 0, None)(np.float32([0, logit]))


@pytest.fixture(params=["byte_level", "byte_fallback", "sentence_piece"])
def tokenizer(request, tmp_path):
    content = getattr(text_files, request.param)()
    if isinstance(content, str):
        (tmp_path / "tokenizer.json").write_text(content)
    else:
        (tmp_path / "tokenizer.model").write_bytes(content)
    return load_tokenizer(tmp_path)


@pytest.mark.parametrize("start", ["a", "a 😀", "é€"])
@pytest.mark.parametrize("rest", [" b a  b", "😀€ é b\n", "日本語 a"])
def test_pieces_make_up_the_text(tokenizer, start, rest):
    prompt, tokens = tokenizer.encode(start), tokenizer.encode(start + rest)
    assert tokens[: len(prompt)] == prompt
    stream = Detokenizer(tokenizer, prompt)
    pieces = [stream.add(token) for token in tokens[len(prompt) :]]
    assert ("".join(pieces), stream.rest()) == (rest, "")
    assert len([*filter(None, pieces)]) >= 4


def test_tokens_without_text_cost_no_space(tokenizer):
    first, *others = tokenizer.encode("a b", add_special_tokens=False)
    stream = Detokenizer(tokenizer, [first])
    tokens = [tokenizer.token_to_id("<s>"), 5000, *others]
    assert "".join(map(stream.add, tokens)) == " b"
    assert tokenizer.token_to_id("<end>") in tokenizer.encode("a<end>")


def test_half_a_character_is_held_back(tokenizer):
    stream = Detokenizer(tokenizer, tokenizer.encode("a"))
    assert stream.add(tokenizer.encode("a€")[-3]) == ""
    assert stream.rest() == "\N{REPLACEMENT CHARACTER}"


def test_what_may_start_a_stop_string_is_held_back():
    stop = StopStrings(["abc", "bd"])
    assert [stop.add(piece) for piece in ("xa", "b", "a", "bdabc")] == ["x", "", "ab", "a"]
    assert stop.is_found


def test_a_tokenizer_neither_pads_nor_truncates(tmp_path):
    truncation = {"max_length": 2, "stride": 0, "strategy": "LongestFirst", "direction": "Right"}
    padding = {"strategy": {"Fixed": 9}, "direction": "Right", "pad_to_multiple_of": None}
    padding |= {"pad_id": END, "pad_type_id": 0, "pad_token": "<end>"}
    described = text_files.byte_level(truncation=truncation, padding=padding)
    (tmp_path / "tokenizer.json").write_text(described)
    assert load_tokenizer(tmp_path).encode("abc\udcff") == [*b"abc?"]


def prompt_of(folder):
    vocabulary = Vocabulary(folder)
    return ChatTemplate(vocabulary.chat_template(), vocabulary.special_tokens).render(MESSAGES)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("place", ["text", "list", "chat_template.jinja", "chat_template.json"])
def test_files_as_people_save_them(tmp_path, encoding, place):
    listed = [{"name": "tools", "template": "no"}, {"name": "default", "template": TEMPLATE}]
    text_files.write(tmp_path, chat_template={"text": TEMPLATE, "list": listed}.get(place, "no"))
    if place.startswith("chat_template"):
        is_json = place.endswith("json")
        (tmp_path / place).write_text(
            json.dumps({"chat_template": TEMPLATE}) if is_json else TEMPLATE
        )
    for path in tmp_path.iterdir():
        path.write_text(
            path.read_text() + "\n" * (path.suffix == ".json"), encoding, newline="\r\n"
        )
    assert prompt_of(tmp_path) == PROMPT


def test_special_tokens_come_from_every_file(tmp_path):
    text_files.write(tmp_path, bos_token=None)
    generation = {
        "eos_token_id": [1, 2],
        "stop_strings": ["<turn>", "x"],
        "stop_sequences": [[97, 98]],
    }
    (tmp_path / "generation_config.json").write_text(json.dumps(generation))
    (tmp_path / "genai_config.json").write_text('{"model": {"eos_token_id": 3}}')
    (tmp_path / "config.json").write_text(f'{{"eos_token_id": null, "bos_token_id": {START}}}')
    vocabulary = Vocabulary(tmp_path)
    assert vocabulary.stop_tokens == {1, 2, 3, END, text_files.TURN}
    assert vocabulary.stop_strings == ["<turn>", "x", "ab"]
    assert prompt_of(tmp_path) == PROMPT


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("tokenizer.json", b""),
        ("tokenizer.json", b"version https://git-lfs.github.com/spec/v1"),
        ("tokenizer_config.json", b"[]"),
        ("config.json", b'{"a": "\xff"}'),
        ("config.json", b"[" * 100_000),
        ("generation_config.json", b'{"eos_token_id": "2"}'),
    ],
    ids=range(6),
)
def test_a_bad_file_is_named(tmp_path, name, content):
    (text_files.write(tmp_path) / name).write_bytes(content)
    with pytest.raises(ValueError, match=f"cannot read {name} of"):
        load_tokenizer(tmp_path)


def test_templates_have_what_transformers_gives_them():
    source = """{% for m in messages * 2 %}
    {% generation %}{{ m | tojson }}{{ loop.length }}{% endgeneration %}
    {% if not loop.last %}{% break %}{% endif %}{% endfor %}{{ strftime_now('%%') }}"""
    assert ChatTemplate(source, {}).render(MESSAGES) == '{"role": "user", "content": "é"}2%'


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ("{{ messages.__class__.__mro__ }}", "unsafe"),
        ("{{ strftime_now.__globals__['json'] }}", "unsafe"),
        ("{{ messages.clear() }}", "unsafe"),
        ("{% include 'tokenizer.json' %}", "no loader"),
        (
            "{% set r = range(99999) %}{% for a in r %}{% for b in r %}{% endfor %}{% endfor %}",
            "steps",
        ),
        ("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "recursion"),
        ("{{ 'a' * 10**10 }}", "too large"),
        ("{{ 9**(9**9) }}", "too large"),
        ("{{ raise_exception('roles must alternate') }}", "roles must alternate"),
        ("{% if %}", "not valid"),
        ("", "empty"),
    ],
)
def test_a_template_stays_in_its_sandbox(source, complaint):
    with pytest.raises(ValueError, match=complaint):
        ChatTemplate(source, {}).render(MESSAGES)
