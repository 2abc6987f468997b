#!/usr/bin/env python3
"""Print what starting each model costs, over LiteRT's, with the cache off and with a warm one."""

import argparse
import multiprocessing
import os
import tempfile
from multiprocessing.queues import Queue
from multiprocessing.synchronize import Barrier
from pathlib import Path
from statistics import geometric_mean, median

from compare import Arrays, make_inputs, open_interpreter, race
from report import print_table

import neurun

TURNS = 5


def start(model: Path, engine: str, cache: str) -> tuple[float, float]:
    """The milliseconds to the first result, less those of one run, and the peak's growth."""
    os.environ["NEURUN_CACHE_DIR"] = cache
    (row,) = race(model, 1, [engine], rounds=1)
    return row["start_ms"] - row["ms"], row["mib"]


def over_litert(model: Path, cache: str) -> list[float]:
    settings = [("litert", "off"), ("neurun", "off"), ("neurun", cache)]
    turns = [[start(model, *setting) for setting in settings] for _ in range(TURNS)]
    theirs, off, warm = (
        [median(figures) for figures in zip(*runs, strict=True)]
        for runs in zip(*turns, strict=True)
    )
    return [ours[figure] / theirs[figure] for figure in (0, 1) for ours in (off, warm)]


def share_of_memory() -> float:
    lines = Path("/proc/self/smaps_rollup").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("Pss:")) / 1024


def hold(model: Path, inputs: Arrays, together: Barrier, results: "Queue[float]") -> None:
    together.wait()
    before = share_of_memory()
    together.wait()
    run = open_interpreter(neurun, model, 1)
    run(inputs)
    together.wait()
    results.put(share_of_memory() - before)
    together.wait()


def memory_of(count: int, model: Path, cache: str) -> float:
    """The proportional MiB that so many processes gain together by running the model."""
    os.environ["NEURUN_CACHE_DIR"] = cache
    context = multiprocessing.get_context("spawn")
    results: Queue[float] = context.Queue()
    arguments = (model, make_inputs(model), context.Barrier(count), results)
    processes = [context.Process(target=hold, args=arguments) for _ in range(count)]
    for process in processes:
        process.start()
    total = sum(results.get() for _ in processes)
    for process in processes:
        process.join()
    return total


def measure(model: Path) -> list[float]:
    with tempfile.TemporaryDirectory(dir=model.parent) as cache:
        memory_of(1, model, cache)  # This warms it.
        sharing = memory_of(4, model, cache) / memory_of(1, model, cache)
        return [*over_litert(model, cache), sharing]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    rows = {model.stem: measure(model) for model in parser.parse_args().models}
    rows["**Geometric mean**"] = [geometric_mean(c) for c in zip(*rows.values(), strict=True)]
    print_table(
        "Start-up and memory",
        ["Model", "Start-up, no cache", "Warm", "Memory, no cache", "Warm", "4 processes"],
        ([name, *(f"{ratio:.2f}" for ratio in row)] for name, row in rows.items()),
    )


if __name__ == "__main__":
    main()
