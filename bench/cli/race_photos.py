"""Race `neurun run` on a folder of photos against a Python loop with Pillow, as whole processes.

    race_photos.py NEURUN MODEL PHOTO [--threads N]

MODEL is a classifier that takes bytes. The folders hold 100 crops of PHOTO at each size.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image

SIZES = (640, 480), (1920, 1080), (4032, 3024)
COUNT = 100
LOOP = """
import json, pathlib, sys
import numpy as np
from PIL import Image
from {module} import Interpreter
model = Interpreter(sys.argv[1], num_threads=int(sys.argv[3]))
model.allocate_tensors()
(given,), (result,) = model.get_input_details(), model.get_output_details()
for path in sorted(pathlib.Path(sys.argv[2]).iterdir()):
    picture = Image.open(path).resize(given["shape"][2:0:-1].tolist(), Image.Resampling.BILINEAR)
    model.set_tensor(given["index"], np.asarray(picture)[None])
    model.invoke()
    print(json.dumps([str(path), model.get_tensor(result["index"])[0].argsort()[-5:].tolist()]))
"""


def write_photos(photo: Image.Image, size: tuple[int, int], folder: Path) -> None:
    for number in range(COUNT):
        crop = number, number, photo.width, photo.height
        photo.resize(size, box=crop).save(folder / f"{number:03}.jpg", quality=90)


def seconds_of(command: list[str]) -> float:
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, check=True)
    assert len(done.stdout.splitlines()) == COUNT
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("neurun", "model", "photo"):
        parser.add_argument(name)
    parser.add_argument("--threads", type=int, default=1)
    given = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: given.threads])
    print("photos       neurun run  Pillow with neurun  Pillow with LiteRT")
    for size in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            write_photos(Image.open(given.photo).convert("RGB"), size, Path(folder))
            commands = [[given.neurun, "run", given.model, folder, "--top", "5"]] + [
                [
                    sys.executable,
                    "-c",
                    LOOP.format(module=module),
                    given.model,
                    folder,
                    str(given.threads),
                ]
                for module in ("neurun", "ai_edge_litert.interpreter")
            ]
            rounds = [[*map(seconds_of, commands)] for _ in range(3)]
        ours, first, second = map(min, zip(*rounds, strict=True))
        print(f"{size[0]:4} x {size[1]:4} {ours:9.2f} s {first:17.2f} s {second:17.2f} s")


if __name__ == "__main__":
    main()
