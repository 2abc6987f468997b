#!/usr/bin/env python3
"""List the innermost loops of the matrix and depthwise kernels that touch the stack."""

import argparse
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

INSTRUCTION = re.compile(r"^ +([0-9a-f]+):\s+(.*)", re.MULTILINE)
JUMP = re.compile(r"(?:j\w+|b\.\w+|cbn?z\s+\w+,)\s+([0-9a-f]+) ")
PRODUCT = re.compile(r"vpdp|vfmadd|pmaddwd|mulps|vdpbf|fmla|sdot|smlal|smmla")
VECTOR_ON_STACK = re.compile(r"(?=.*(%rsp|\[sp)).*(mm\d|\bq\d)")


def product_loops(function: str) -> Iterator[list[str]]:
    code = [(int(address, 16), text) for address, text in INSTRUCTION.findall(function)]
    for end, text in code:
        if (jump := JUMP.match(text)) and (start := int(jump[1], 16)) < end:
            body = [line for address, line in code if start <= address <= end]
            if any(map(PRODUCT.search, body)):
                yield body


def functions_in(path: Path, objdump: str) -> list[str]:
    command = [objdump, "-dC", "--no-show-raw-insn", str(path)]
    return subprocess.check_output(command, text=True).split("\n\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--objdump", default="objdump", help="aarch64-linux-gnu-objdump for Arm")
    arguments = parser.parse_args()
    loops = 0
    for path in sorted(arguments.build.glob("src/backends/cpu/simd/**/*.o")):
        if "gemm" not in path.name and "depthwise" not in path.name:
            continue
        for function in functions_in(path, arguments.objdump):
            body = min(product_loops(function), key=len, default=[])
            loops += bool(body)
            if spills := sum(bool(VECTOR_ON_STACK.match(line)) for line in body):
                name = re.sub(r"neurun::core::simd::|\(anonymous namespace\)::", "", function[17:])
                print(f"{spills:3} of {len(body):3} instructions: {name.partition('>(')[0]}>")
    print(f"{loops} loops read")


if __name__ == "__main__":
    main()
