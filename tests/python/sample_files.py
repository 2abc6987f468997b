"""The bytes of input files, and the program's exit statuses."""

import io

import numpy as np
from PIL import Image

FAILURE, BAD_USAGE, BAD_MODEL, DIFFERS = 1, 2, 3, 4
PIXELS = np.random.default_rng(0).integers(0, 256, (5, 6, 3), "uint8")


def picture(pixels=PIXELS, kind="PNG", mode=None, **settings):
    content = io.BytesIO()
    Image.fromarray(pixels).convert(mode).save(content, kind, **settings)
    return content.getvalue()


def npy(array):
    content = io.BytesIO()
    np.save(content, array)
    return content.getvalue()
