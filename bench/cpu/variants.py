"""Measure neurun against itself on one thread, as JSON: its share of the peak, and bf16."""

import argparse
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

from compare import Arrays, Runner, make_inputs, relative_error, run_interpreter

import neurun

ROUNDS = 7


def share_of_peak(program: Path, model: Path) -> float | None:
    """Direct multiply-adds a second, over those of the backend's large matrix products."""
    command = [str(program), "bench", str(model), "--threads=1", "--seconds=0.3"]
    profile = json.loads(subprocess.check_output([*command, "--profile", "--json"]))
    steps = profile["steps"]
    at_peak_ms = sum(step["ms"] * (step.get("share_of_peak") or 0) for step in steps)
    return float(at_peak_ms / sum(step["ms"] for step in steps)) or None


def median_ms(run: Runner, inputs: Arrays) -> float:
    times = []
    for _ in range(3):
        began = time.perf_counter()
        run(inputs)
        times.append(time.perf_counter() - began)
    return statistics.median(times) * 1e3


def race_options(model: Path) -> dict[str, float]:
    inputs = make_inputs(model)
    plain, bf16 = runs = [
        run_interpreter(neurun.Interpreter(model_path=str(model))),
        run_interpreter(neurun.Interpreter(model_path=str(model), bf16=True)),
    ]
    rounds = [{run: median_ms(run, inputs) for run in runs} for _ in range(ROUNDS)]
    return {
        "bf16_speedup": statistics.median(ms[plain] / ms[bf16] for ms in rounds),
        "bf16_error": relative_error(bf16(inputs), plain(inputs)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("models", nargs="+", type=Path)
    arguments = parser.parse_args()
    results = {}
    for model in arguments.models:
        name = model.parent.name if model.stem == "model" else model.stem
        options = race_options(model) if name.endswith("_f32") else {}
        results[name] = {"share_of_peak": share_of_peak(arguments.program, model), **options}
    json.dump(results, sys.stdout, indent=1)


if __name__ == "__main__":
    main()
