"""Writes .litertlm bundles, field by field."""

import struct
import zlib

import flatbuffers

MODEL, SENTENCE_PIECE, CHAT_SETTINGS, TOKENIZER = 3, 4, 5, 6


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields):
    """A protobuf of (number, value) pairs."""

    def field(number, value):
        if isinstance(value, int):
            return varint(number << 3) + varint(value)
        if isinstance(value, float):
            return varint(number << 3 | 5) + struct.pack("<f", value)
        content = value.encode() if isinstance(value, str) else value
        return varint(number << 3 | 2) + varint(len(content)) + content

    return b"".join(field(*each) for each in fields)


def token_ids(*ids):
    return message((1, message((1, b"".join(map(varint, ids))))))


def token_text(text):
    return message((2, text))


def deflated(text):
    return struct.pack("<Q", len(text)) + zlib.compress(text)


def header(places):
    builder = flatbuffers.Builder()

    def table(*fields):
        builder.StartObject(len(fields))
        for slot, (kind, value) in enumerate(fields):
            getattr(builder, f"Prepend{kind}Slot")(slot, value, 0)
        return "UOffsetTRelative", builder.EndObject()

    def text(value):
        return "UOffsetTRelative", builder.CreateString(value)

    def tables(items):
        builder.StartVector(4, len(items), 4)
        for _, offset in reversed(items):
            builder.PrependUOffsetTRelative(offset)
        return "UOffsetTRelative", builder.EndVector()

    def section(kind, part, begin, end):
        named = [table(text("model_type"), ("Uint8", 9), table(text(part)))] if part else []
        return table(tables(named), ("Uint64", begin), ("Uint64", end), ("Uint8", kind))

    sections = table(tables([section(*place) for place in places]))
    builder.Finish(table(table(), sections)[1])
    return bytes(builder.Output())


def bundle(*sections, major=1):
    """Each section is (kind, the part's name or None, contents)."""
    start, body, places = 1024, b"", []
    for kind, part, content in sections:
        places.append((kind, part, start + len(body), start + len(body) + len(content)))
        body += content + bytes(-len(content) % 16)
    flat = header(places)
    front = b"LITERTLM" + struct.pack("<IIIIQ", major, 7, 0, 0, 32 + len(flat)) + flat
    assert len(front) <= start
    return front.ljust(start, b"\0") + body


def chat_settings():
    """Has every field that is read but the Jinja template."""
    turns = [(1, ("<user>", '"\n')), (2, ("<model>", "<end>")), (3, ("{{", "}}"))]
    return message(
        (1, token_text("<s>")),
        (2, token_ids(2)),
        (2, token_ids(300)),
        (2, token_ids(7, 8)),
        (2, token_text("<end>")),
        (3, message(*((n, message((1, before), (2, after))) for n, (before, after) in turns))),
        (4, message((1, 2), (2, 40), (3, 0.75), (4, 0.5))),
        (5, 1280),
        (9, message((1, 5), (1, 6))),
        (99, "a later field"),
    )


def with_everything(model):
    return bundle(
        (CHAT_SETTINGS, None, chat_settings()),
        (TOKENIZER, None, deflated(b'{"model": {}}')),
        (SENTENCE_PIECE, None, b"pieces"),
        (MODEL, "tf_lite_embedder", model),
        (MODEL, "tf_lite_vision_encoder", b"never read"),
        (MODEL, "tf_lite_prefill_decode", model),
    )
