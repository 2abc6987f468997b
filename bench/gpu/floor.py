#!/usr/bin/env python3
"""Measure the floor under torch_client.py: its fixed cost, and that of each launch."""

import ctypes
import importlib
import sys

# Only machines with a GPU have these.
torch = importlib.import_module("torch")
prepare = importlib.import_module("torch.backends._nnapi.prepare")
client = importlib.import_module("torch_client")

SIDE = 224
LAUNCHES = 100


def time_ms(more_launches: int) -> float:
    """Of a network that keeps one pixel of a picture, and then copies it."""
    copies = (torch.nn.MaxPool2d(1) for _ in range(more_launches))
    model = torch.nn.Sequential(torch.nn.MaxPool2d(1, SIDE), *copies).eval()
    image = torch.rand(1, 3, SIDE, SIDE).contiguous(memory_format=torch.channels_last)
    image.nnapi_nhwc = True
    converted = prepare.convert_model_to_nnapi(torch.jit.trace(model, image), image)
    return float(client.median_ms(lambda: converted(image)))


def main() -> None:
    ctypes.CDLL(sys.argv[1])
    with torch.no_grad():
        fixed, chained = time_ms(0), time_ms(LAUNCHES)
    print(f"fixed cost {fixed:.3f} ms, each launch {(chained - fixed) / LAUNCHES * 1e3:.2f} us")


if __name__ == "__main__":
    main()
