"""Text from tiny models: the generator, conversations and the command."""

import json
import os
import re
import subprocess
import sys

import bundles
import litert_decoders
import onnx_decoders
import pytest
import text_files
from text_files import END, START, TURN

from neurun.text import TextModel

HELLO = [*b"Hello"]


@pytest.fixture
def folder(tmp_path):
    return text_files.write(onnx_decoders.write_folder(tmp_path / "model"))


@pytest.fixture
def model(folder):
    return TextModel(folder)


def allow_only(folder, characters):
    others = [token for token in range(onnx_decoders.VOCABULARY) if chr(token) not in characters]
    (folder / "generation_config.json").write_text(json.dumps({"suppress_tokens": others}))


@pytest.fixture
def writer(folder):
    """It never ends, and its text gives its tokens again."""
    allow_only(folder, "abcdefgh ")
    return TextModel(folder, max_tokens=100)


def finished(generation):
    generation.read()
    return generation


def test_greedy_tokens_are_those_of_the_oracle(model):
    generation = model.generate("Hello", max_new_tokens=20, stop_tokens=())
    pieces = list(generation)
    logits = onnx_decoders.all_logits("genai", HELLO + generation.tokens)
    assert generation.tokens == list(logits[4:-1].argmax(1))
    text = bytes(token for token in generation.tokens if token < 256).decode(errors="replace")
    assert "".join(pieces) == generation.text == text
    assert (generation.ended_by, generation.prompt_tokens) == ("length", 5)
    assert generation.tokens_per_second > 0


def test_a_seed_repeats(writer):
    settings = {"temperature": 5, "top_p": 0.95, "max_new_tokens": 40}
    texts = [writer.generate(HELLO, seed=seed, **settings).read() for seed in (1, 2, 1)]
    assert texts[0] == texts[2] != texts[1]


def test_stops(writer):
    settings = {"temperature": 5, "seed": 0, "max_new_tokens": 40}
    text = writer.generate("Hello", **settings).read()
    by_string = writer.generate("Hello", stop=["zz", text[20:23]], **settings)
    assert (by_string.read(), by_string.ended_by) == (text[: text.index(text[20:23])], "stop")
    by_token = writer.generate("Hello", stop_tokens=[ord(text[9])], **settings)
    assert (by_token.read(), by_token.ended_by) == (text[: text.index(text[9])], "stop")
    assert writer.generate("Hello", stop=text[-2:] + "z", **settings).read() == text
    assert writer.generate("Hello", max_new_tokens=0).read() == ""


def test_the_models_own_stop_token_ends_a_text(folder):
    allow_only(folder, chr(END))
    generation = finished(TextModel(folder).generate(""))
    assert (generation.tokens, generation.ended_by, generation.prompt_tokens) == ([], "stop", 1)


def test_a_full_context_ends_a_text(writer):
    generation = writer.generate("a" * 90)
    assert (len(generation.read()), generation.ended_by) == (11, "context")
    with pytest.raises(ValueError, match="101 tokens, but max_tokens is 100"):
        writer.generate("a" * 101)


def test_tokens_of_another_model_are_refused_at_once(model):
    with pytest.raises(ValueError, match="token 300, but the model knows only 300"):
        model.generate([1, 300])


def test_generations_may_take_turns(writer):
    settings = {"temperature": 1, "seed": 3, "max_new_tokens": 12}
    alone = [writer.generate(prompt, **settings).read() for prompt in ("Hello", "Help")]
    together = [writer.generate(prompt, **settings) for prompt in ("Hello", "Help")]
    assert list(zip(*together, strict=True)) == list(zip(*alone, strict=True))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("temperature", -1),
        ("top_p", 0),
        ("top_k", 1.5),
        ("seed", -1),
        ("stop", [""]),
        ("max_new_tokens", -1),
    ],
)
def test_bad_settings_are_refused_at_once(model, name, value):
    chat = model.chat()
    with pytest.raises(ValueError, match=name):
        chat.reply("Hello", **{name: value})
    assert chat.messages == []


def test_a_conversation_reads_only_what_is_new(writer):
    chat = writer.chat("S")
    first = chat.reply("Hi", max_new_tokens=6).read()
    second = finished(chat.reply("More", max_new_tokens=6))
    turns = [b"s\nS", b"u\nHi", b"a\n" + first.encode(), b"u\nMore"]
    prompt = [START, *(token for turn in turns for token in (TURN, *turn, END)), TURN, *b"a\n"]
    assert writer.decoder.tokens == prompt + second.tokens[:-1]
    assert second.prompt_tokens == 2 + 8 + 3
    assert [each["content"] for each in chat.messages] == ["S", "Hi", first, "More", second.text]
    writer.decoder.reset()
    assert writer.generate(prompt, max_new_tokens=6).read() == second.text
    chat.reset()
    assert chat.messages == [{"role": "system", "content": "S"}]


def test_a_reply_is_kept_as_far_as_it_was_read(writer):
    chat = writer.chat()
    piece = next(chat.reply("Hi"))
    assert chat.messages[-1] == {"role": "assistant", "content": piece}


def test_a_full_conversation_forgets_its_start(writer):
    chat = writer.chat("S")
    for turn in range(12):
        assert finished(chat.reply(f"Q{turn}", max_new_tokens=8)).ended_by == "length"
        assert [each["role"] for each in chat.messages[:2]] == ["system", "user"]
    assert chat.forgotten == 25 - len(chat.messages) > 0
    before = list(chat.messages)
    with pytest.raises(ValueError, match="max_tokens is 100"):
        chat.reply("x" * 100)
    assert chat.messages == before


def test_a_bundle_has_its_own_tokenizer_and_a_tflite_file_needs_one(tmp_path):
    content = litert_decoders.make_model(next(iter(litert_decoders.KINDS)))
    settings = bundles.message((1, bundles.token_ids(START)), (2, bundles.token_ids(END)))
    (tmp_path / "model.tflite").write_bytes(content)
    (tmp_path / "model.litertlm").write_bytes(
        bundles.bundle(
            (bundles.CHAT_SETTINGS, None, settings),
            (bundles.TOKENIZER, None, bundles.deflated(text_files.byte_level().encode())),
            (bundles.MODEL, "tf_lite_prefill_decode", content),
        )
    )
    with pytest.raises(ValueError, match="--tokenizer"):
        TextModel(tmp_path / "model.tflite")
    bare = TextModel(tmp_path / "model.tflite", text_files.write(tmp_path / "words"))
    bundled = TextModel(tmp_path / "model.litertlm")
    for model in (bare, bundled):
        tokens = finished(model.generate("", max_new_tokens=5, stop_tokens=())).tokens
        assert tokens == list(litert_decoders.all_logits([START, *tokens])[:-1].argmax(1))
    with pytest.raises(ValueError, match="no chat template"):
        bundled.chat()


def run_chat(*words, typed=b"", start=("-m", "neurun.chat"), status=0):
    command = [sys.executable, *start, *map(str, words)]
    result = subprocess.run(command, input=typed, capture_output=True, env=os.environ, timeout=100)
    assert result.returncode == status, result.stderr
    return result.stdout.decode(), result.stderr.decode()


def test_the_command_chats(folder, writer):
    flags = ["--temperature", 0, "--max-new-tokens", 7]
    out, figures = run_chat(folder, *flags, typed=b"\xef\xbb\xbfHi\r\n\r\nMore\r\n/reset\nHi")
    chat = writer.chat()
    first, second = (chat.reply(message, max_new_tokens=7).read() for message in ("Hi", "More"))
    assert out == f"{first}\n{second}\n{first}\n"
    assert len(re.findall(r"7 tokens at [\d.]+ tokens/s", figures)) == 3
    raw = writer.generate("Hi", max_new_tokens=7).read()
    assert run_chat(folder, *flags, "--raw", "Hi")[0] == f"{raw}\n"


def test_no_escape_sequence_reaches_the_terminal(folder):
    allow_only(folder, "\x1b\x07\r\xc2\x9b")
    out, _ = run_chat(folder, "Hi", "--temperature", 99, "--top-p", 1, "--seed", 0)
    assert all(shown in out for shown in (r"\x1b", r"\x07", r"\x9b"))
    assert out[:-1].isprintable()
    text_files.write(folder, chat_template="{{ raise_exception('\x1b[2J') }}")
    assert (
        run_chat(folder, "Hi", status=1)[1] == "neurun-chat: the chat template failed: \\x1b[2J\n"
    )


def test_the_command_says_what_is_missing(folder):
    assert "there is no file" in run_chat(folder / "absent", status=1)[1]
    without = "import sys; sys.modules['jinja2'] = None; from neurun.chat import main; exit(main())"
    assert "pip install tokenizers jinja2" in run_chat(folder, start=("-c", without), status=1)[1]
