"""Tiny tokenizers, and the files that go with them."""

import io
import json

import sentencepiece

SPECIALS = ["<s>", "<end>", "<turn>"]
START, END, TURN = 256, 257, 258
TEMPLATE = """{{ bos_token }}{% for message in messages %}
<turn>{{ message.role[0] }}
{{ message.content }}{{ eos_token }}{% endfor %}
{% if add_generation_prompt %}<turn>a
{% endif %}
"""


def _described(vocabulary, merges=(), byte_fallback=False, **parts):
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    added = [
        {"id": START + i, "content": t, "special": True} | flags for i, t in enumerate(SPECIALS)
    ]
    ids = {text: i for i, text in enumerate(vocabulary)}
    model = {"type": "BPE", "vocab": ids, "merges": list(merges), "byte_fallback": byte_fallback}
    return json.dumps({"version": "1.0", "added_tokens": added, "model": model} | parts)


def byte_level(**parts):
    """As GPT-2's. A byte is its own token."""
    shown = [*range(33, 127), *range(161, 173), *range(174, 256)]
    hidden = [byte for byte in range(256) if byte not in shown]
    letters = [chr(byte if byte in shown else 256 + hidden.index(byte)) for byte in range(256)]
    step = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
    return _described(letters + SPECIALS, pre_tokenizer=step, decoder=step, **parts)


def byte_fallback():
    """As Llama's, whose first token loses its space."""

    def replace(old, new):
        return {"type": "Replace", "pattern": {"String": old}, "content": new}

    spaces = [{"type": "Prepend", "prepend": "▁"}, replace(" ", "▁")]
    strip = {"type": "Strip", "content": " ", "start": 1, "stop": 0}
    steps = [replace("▁", " "), {"type": "ByteFallback"}, {"type": "Fuse"}, strip]
    return _described(
        [*(f"<0x{byte:02X}>" for byte in range(256)), *SPECIALS, "▁", "a", "b", "▁a", "▁b"],
        ["▁ a", "▁ b"],
        byte_fallback=True,
        normalizer={"type": "Sequence", "normalizers": spaces},
        decoder={"type": "Sequence", "decoders": steps},
    )


def sentence_piece():
    """`<s>` is 1, and `<end>` 2."""
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.Train(
        sentence_iterator=iter(["a b ab ba a b"] * 4),
        model_writer=model,
        model_type="bpe",
        vocab_size=264,
        byte_fallback=True,
        eos_piece="<end>",
        remove_extra_whitespaces=False,
        normalization_rule_name="identity",
        minloglevel=2,
    )
    return model.getvalue()


def write(folder, **settings):
    """Returns the folder."""
    folder.mkdir(exist_ok=True)
    (folder / "tokenizer.json").write_text(byte_level())
    usual = {"bos_token": "<s>", "eos_token": {"content": "<end>"}, "chat_template": TEMPLATE}
    (folder / "tokenizer_config.json").write_text(json.dumps(usual | settings))
    return folder
