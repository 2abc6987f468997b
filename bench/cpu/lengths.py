#!/usr/bin/env python3
"""Print what a new length costs a text encoder, beside LiteRT, on one thread.

Each input of the model's signature must be [1, tokens], such as token ids and their mask.
"""

import argparse
import importlib
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from compare import ENGINES, memory_mib
from report import print_table


def measure(engine: str, model: Path) -> list[float]:
    module = importlib.import_module(ENGINES[engine][0])
    runner = module.Interpreter(model_path=str(model), num_threads=1).get_signature_runner()
    types = {name: details["dtype"] for name, details in runner.get_input_details().items()}

    def milliseconds(length: int) -> float:
        inputs = {name: np.ones((1, length), dtype) for name, dtype in types.items()}
        began = time.perf_counter()
        runner(**inputs)
        return (time.perf_counter() - began) * 1e3

    milliseconds(256)
    first, _, third = np.array([[milliseconds(n) for _ in range(3)] for n in range(8, 40)]).T
    before = memory_mib("VmRSS")
    for length in range(40, 160):
        milliseconds(length)
    grown = memory_mib("VmRSS") - before
    return [third.mean(), float(np.median(first - third)), grown]


def in_a_new_process(engine: str, model: Path) -> list[float]:
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(measure, engine, model).result()


def cells(model: Path) -> list[str]:
    turns = [[in_a_new_process(e, model) for e in ("neurun", "litert")] for _ in range(3)]
    return [model.stem, *(f"{a:.2f} / {b:.2f}" for a, b in np.median(turns, axis=0).T)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    header = ["neurun / LiteRT", "A repeated length, ms", "A new one adds, ms", "120 more, MiB"]
    print_table("Changing shapes", header, map(cells, parser.parse_args().models))


if __name__ == "__main__":
    main()
