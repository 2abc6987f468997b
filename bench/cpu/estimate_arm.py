#!/usr/bin/env python3
"""Estimate, with llvm-mca, the share of each Arm core's peak that the matrix loops reach.

The peak is that of the loop's products alone, in the same model. All memory is in the cache.
"""

import argparse
import re
import subprocess
from pathlib import Path

from inner_loops import JUMP, PRODUCT, functions_in, product_loops

# LLVM schedules the Cortex-A76 as an A57. The Neoverse N1, its server form, has a model.
CORES = ("cortex-a76", "neoverse-n1", "cortex-a55", "neoverse-n2")
# The loop's name: its instruction set, file and function.
LOOPS = {
    "float32": ("baseline", "float_gemm", "multiply<6l, 4l>"),
    "int8, no dot products": ("baseline", "integer_gemm", "<false>::multiply<6l, 4l>"),
    "int8, dot products": ("neondot", "integer_gemm", "<false>::multiply<6l, 4l>"),
    "int8, i8mm": ("neoni8mm", "mmla_gemm", "multiply<6l, 4l>"),
    "depthwise 3x3, float32": ("baseline", "depthwise", "<float, 3l, 1l, 8l>"),
}


def cycles(mca: str, core: str, loop: list[str]) -> float | None:
    """For one turn of a loop. None if the core lacks one of its instructions."""
    source = "\n".join(re.sub(r"[0-9a-f]+ <.*", ".", line) for line in loop)
    command = [mca, "-mtriple=aarch64", f"-mcpu={core}", "-iterations=200"]
    result = subprocess.run(command, input=source, capture_output=True, text=True, check=False)
    total = re.search(r"Total Cycles: +(\d+)", result.stdout)
    return int(total[1]) / 200 if total and result.returncode == 0 else None


def share_of_peak(mca: str, core: str, loop: list[str]) -> str:
    products = [line for line in loop if PRODUCT.search(line)]
    taken, least = cycles(mca, core, loop), cycles(mca, core, products)
    return f"{least / taken:.0%}" if taken and least else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="as `make test-arm` leaves build-arm")
    parser.add_argument("--mca", default="llvm-mca-22")
    parser.add_argument("--objdump", default="aarch64-linux-gnu-objdump")
    arguments = parser.parse_args()
    objects = arguments.build / "src/backends/cpu/simd/CMakeFiles"
    print(f"| Loop | {' | '.join(CORES)} |\n|---|{'--:|' * len(CORES)}")
    for name, (isa, file, function) in LOOPS.items():
        path = objects / f"neurun_simd_{isa}.dir" / f"{file}.cc.o"
        code = next(
            c for c in functions_in(path, arguments.objdump) if function in c.split("\n")[0]
        )
        innermost = (
            loop for loop in product_loops(code) if sum(map(bool, map(JUMP.match, loop))) == 1
        )
        loop = max(innermost, key=len)
        print(f"| {name} | {' | '.join(share_of_peak(arguments.mca, c, loop) for c in CORES)} |")


if __name__ == "__main__":
    main()
