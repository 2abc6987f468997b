#!/usr/bin/env python3
"""Measure how two threads share a model's work, when both cores are free and when one is loaded.

Serial   the share of the work that Amdahl's law would call serial, from 1 and 2 free threads
Loaded   the time on 2 threads while another process spins on one core, over that on 1 thread.
         A core and a half would give 0.67, and above 1 the second thread does harm.
"""

import argparse
import os
import signal
import statistics
import subprocess
import sys
import time
from pathlib import Path

from ai_edge_litert import interpreter as litert
from compare import Arrays, Runner, make_inputs, open_interpreter

import neurun

ROUNDS = 7


def mean_ms(run: Runner, inputs: Arrays) -> float:
    """Over many of the scheduler's time slices, with the runs that wait for one."""
    run(inputs)
    began, runs = time.perf_counter(), 0
    while runs < 2 or time.perf_counter() - began < 0.06:
        run(inputs)
        runs += 1
    return (time.perf_counter() - began) / runs * 1e3


def measure(module_runs: tuple[Runner, Runner], inputs: Arrays, load: int) -> tuple[float, float]:
    one, two = module_runs
    serial, loaded = [], []
    for _ in range(ROUNDS):
        alone = mean_ms(one, inputs)
        serial.append(2 * mean_ms(two, inputs) / alone - 1)
        os.kill(load, signal.SIGCONT)
        loaded.append(mean_ms(two, inputs) / alone)
        os.kill(load, signal.SIGSTOP)
    return statistics.median(serial), statistics.median(loaded)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("models", nargs="+", type=Path)
    models = parser.parse_args().models
    cores = sorted(os.sched_getaffinity(0))[:2]
    os.sched_setaffinity(0, cores)
    load = subprocess.Popen([sys.executable, "-c", "while True: pass"])
    try:
        os.sched_setaffinity(load.pid, cores[1:])
        os.kill(load.pid, signal.SIGSTOP)
        print("| Model | Serial | Loaded | LiteRT, loaded |\n|---|--:|--:|--:|")
        for model in models:
            inputs = make_inputs(model)
            (serial, ours), (_, theirs) = (
                measure(
                    (open_interpreter(m, model, 1), open_interpreter(m, model, 2)), inputs, load.pid
                )
                for m in (neurun, litert)
            )
            print(f"| {model.stem} | {serial:.0%} | {ours:.2f} | {theirs:.2f} |", flush=True)
    finally:
        load.kill()


if __name__ == "__main__":
    main()
