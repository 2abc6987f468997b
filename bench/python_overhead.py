"""Race neurun's Python package against LiteRT's where the model's own time hardly counts.

A call is set_tensor, invoke and get_tensor. A start is a new process, from before the import to its
first result, with NumPy already imported. Each figure is the median of interleaved rounds.
"""

import argparse
import json
import statistics
import subprocess
import sys

MODULES = ("neurun", "ai_edge_litert.interpreter")
PROGRAM = """
import sys, time, numpy as np
start = time.perf_counter()
module = __import__(sys.argv[1], fromlist=["Interpreter"])
interpreter = module.Interpreter(sys.argv[2])
interpreter.allocate_tensors()
inputs = [(x["index"], np.zeros(x["shape"], x["dtype"])) for x in interpreter.get_input_details()]
output = interpreter.get_output_details()[0]["index"]

def call():
    for index, array in inputs:
        interpreter.set_tensor(index, array)
    interpreter.invoke()
    interpreter.get_tensor(output)

call()
started = time.perf_counter() - start
peak = int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
times = []
while time.perf_counter() - start < started + 0.05:
    before = time.perf_counter()
    call()
    times.append(time.perf_counter() - before)
print([sorted(times)[len(times) // 2] * 1e6, started * 1e3, peak / 1024])
"""


def measure(module: str, model: str) -> list[float]:
    command = [sys.executable, "-c", PROGRAM, module, model]
    figures: list[float] = json.loads(
        subprocess.run(command, capture_output=True, check=True).stdout
    )
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    for model in arguments.models:
        print(f"{model}\n{'':28}{'call, us':>10}{'start, ms':>11}{'peak, MiB':>11}")
        rounds = [[measure(module, model) for module in MODULES] for _ in range(arguments.rounds)]
        for module, results in zip(MODULES, zip(*rounds, strict=True), strict=True):
            call, start, peak = map(statistics.median, zip(*results, strict=True))
            print(f"{module:28}{call:10.2f}{start:11.1f}{peak:11.1f}")


if __name__ == "__main__":
    main()
