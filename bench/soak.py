"""Call one model from many Python threads, with changing batch sizes, and watch the memory.

Every result must equal the one that a single thread got beforehand.
"""

import argparse
import resource
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import numpy as np

import neurun

REPORTS = 10


def resident_mib() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="with one input and one output, whose first extent may vary")
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--callers", type=int, default=8)
    parser.add_argument("--shapes", type=int, default=80, help="over 64, plans leave the cache")
    arguments = parser.parse_args()

    alone, model = neurun.load(arguments.model, threads=1), neurun.load(arguments.model, threads=2)
    (spec,) = model.inputs
    shape = [arguments.shapes, *(extent or 1 for extent in spec.shape[1:])]
    batch = np.random.default_rng(0).uniform(0, 100, shape).astype(spec.dtype)
    expected = [alone(batch[: size + 1]) for size in range(arguments.shapes)]
    del alone
    start, calls = time.monotonic(), [0] * arguments.callers

    def call_until_the_end(caller: int) -> None:
        rng = np.random.default_rng(caller)
        while time.monotonic() - start < arguments.seconds:
            size = rng.integers(arguments.shapes)
            np.testing.assert_array_equal(model(batch[: size + 1]), expected[size])
            calls[caller] += 1

    with ThreadPoolExecutor(arguments.callers) as pool:
        running = [pool.submit(call_until_the_end, caller) for caller in range(arguments.callers)]
        while wait(running, arguments.seconds / REPORTS).not_done:
            seconds = time.monotonic() - start
            print(f"{seconds:6.0f} s {sum(calls):10} calls {resident_mib():8.1f} MiB", flush=True)
        for caller in running:
            caller.result()
    print(f"all {sum(calls)} results were right")


if __name__ == "__main__":
    main()
