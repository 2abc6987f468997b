"""Measure how neurun treats the rest of the machine: when idle, on too few cores, and in a fork."""

import argparse
import os
import statistics
import time
from pathlib import Path

import numpy as np
from compare import make_inputs, run_interpreter
from variants import median_ms

import neurun


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    model = parser.parse_args().model
    inputs = make_inputs(model)

    def open_model(threads: int) -> neurun.Interpreter:
        return neurun.Interpreter(model_path=str(model), num_threads=threads)

    run = run_interpreter(open_model(2))
    idle = []
    for _ in range(9):
        want = run(inputs)
        time.sleep(0.001)
        before = time.process_time() - time.thread_time()
        time.sleep(0.1)
        idle.append(time.process_time() - time.thread_time() - before)
    print(
        f"other threads' CPU from 1 to 101 ms after a run: {statistics.median(idle) * 1e6:.0f} us"
    )

    if (child := os.fork()) == 0:
        os._exit(int(not all(map(np.array_equal, run(inputs), want))))
    print("the same results in a fork:", os.waitpid(child, 0)[1] == 0)

    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    one, two = run_interpreter(open_model(1)), run_interpreter(open_model(2))
    ratio = statistics.median(median_ms(two, inputs) / median_ms(one, inputs) for _ in range(31))
    print(f"2 threads on one core take {ratio:.2f} times as long as 1")


if __name__ == "__main__":
    main()
