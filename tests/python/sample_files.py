"""The bytes of input files, and the program's exit statuses."""

import io
import struct

import numpy as np
from PIL import Image

FAILURE, BAD_USAGE, BAD_MODEL, DIFFERS = 1, 2, 3, 4
PIXELS = np.random.default_rng(0).integers(0, 256, (5, 6, 3), "uint8")
SOUND = np.linspace(-0.9, 0.9, 50)


def picture(pixels=PIXELS, kind="PNG", mode=None, **settings):
    content = io.BytesIO()
    Image.fromarray(pixels).convert(mode).save(content, kind, **settings)
    return content.getvalue()


def npy(array):
    content = io.BytesIO()
    np.save(content, array)
    return content.getvalue()


def wav(samples=SOUND, code="<i2", rate=16000, encoding=None, extensible=False, size=None):
    """`samples` has a column for each channel. The code "<i3" stands for 24 bits."""
    width, channels = int(code[-1]), np.size(samples) // len(samples)
    if "f" in code:
        data = samples.astype(code).tobytes()
    else:
        whole = np.round(samples * 2 ** (8 * width - 1) + 128 * (width == 1)).astype("<i8")
        data = whole.reshape(-1, 1).view("uint8")[:, :width].tobytes()
    encoding = encoding or (3 if "f" in code else 1)
    block = width * channels
    form = struct.pack(
        "<HHIIHH",
        0xFFFE if extensible else encoding,
        channels,
        rate,
        rate * block,
        block,
        8 * width,
    )
    form += struct.pack("<HHIH14x", 22, 8 * width, 0, encoding) * extensible
    chunks = b"WAVEfmt " + struct.pack("<I", len(form)) + form + b"LIST\3\0\0\0odd\0"
    chunks += b"data" + struct.pack("<I", len(data) if size is None else size) + data
    return b"RIFF" + struct.pack("<I", len(chunks)) + chunks
