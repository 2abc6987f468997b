"""Writes docs/operators.md from the generated cases and from what the backends do with them."""

import subprocess
import tempfile
import textwrap
from collections import defaultdict
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from builder import CIRCLE_CODES, Graph
from harness import all_cases

import neurun

PAGE = Path(__file__).resolve().parents[2] / "docs/operators.md"
PROBE = Path(neurun.__file__).resolve().parents[2] / "tests/placement_probe"
COMMAND = "cmake --build build --target operators_page"
BUILTINS = [
    name
    for name in vars(schema.BuiltinOperator)
    if name.isupper() and name not in ("CUSTOM", "PLACEHOLDER_FOR_GREATER_OP_CODES")
]
TYPE_ORDER = (
    "float32",
    "float16",
    "float64",
    "int8",
    "uint8",
    "int16",
    "uint16",
    "int32",
    "uint32",
    "int64",
    "bool",
    "complex64",
    "string",
)

INTRODUCTION = f"""\
# Operators

The operators of `.tflite` and `.circle` files, and the types that the tests run each one in. The
`reference` backend runs all of them. Another backend's column lists the types that it has its own
kernel for; what it does not take, a rare option for instance, runs on `reference`. The `gpu`
column is for both `opencl` and `cuda`.

A type is that of the operator's data. `int8`, `uint8` and `int16` are quantized wherever LiteRT
quantizes them, and an `int16` layer has `int8` weights. Further names say how weights are stored:

| Name | Data | Weights |
|---|---|---|
| `hybrid` | float32 | int8 (dynamic range) |
| `hybrid4` | float32 | int4 |
| `int4` | int8 | int4 |
| `16x16` | int16 | int16 |
| `widening` | uint8, to int16 | uint8 |
| `blockwise` | float32 | 2 to 16 bits, with a scale for each block |
| `blockwise16` | float16 | the same |
| `blockwise8` | int8 | the same |

This page is generated, and a test checks that it is current. After `make test`:

    {COMMAND}
"""


def is_imported(name):
    graph = Graph(np.random.default_rng(0))
    graph.op(name, [], [])
    try:
        neurun.Interpreter(model_content=graph.model.to_bytes())
    except (ValueError, RuntimeError) as error:
        return "unsupported operators" not in str(error)
    return True


def probe_backends(cases):
    """The backends, and for each (operator, backend) the types of the cases that it took."""
    with tempfile.TemporaryDirectory() as folder:
        probed = {}
        for made in cases:
            for round_ in range(min(made.rounds, 4)):
                graph = made.generate(round_, seed=0, constant_operands=True)
                if {graph.model.codes[op.opcodeIndex] for op in graph.operators} == {made.op}:
                    path = Path(folder, str(len(probed)))
                    path.write_bytes(graph.model.to_bytes())
                    probed[path] = made
        lines = subprocess.check_output([PROBE, folder], text=True).splitlines()
    taken = defaultdict(set)
    for made, line in zip(probed.values(), lines[1:], strict=True):
        for backend in line.split():
            taken[made.op, backend].add(made.type)
    return lines[0].split(), taken


def type_list(types):
    return ", ".join([t for t in TYPE_ORDER if t in types] + sorted(types - set(TYPE_ORDER)))


def paragraph(names):
    return textwrap.fill(", ".join(f"`{name}`" for name in sorted(names)) + ".", 100) + "\n"


def render():
    cases, tested = all_cases(), defaultdict(set)
    for made in cases:
        tested[made.op].add(made.type)
    backends, taken = probe_backends(cases)

    def section(title, names):
        rows = [["Operator", "reference", *backends], ["---"] * (2 + len(backends))]
        rows += [
            [f"`{name}`", type_list(tested[name]), *(type_list(taken[name, b]) for b in backends)]
            for name in sorted(names)
        ]
        return f"## {title}\n\n" + "".join(f"| {' | '.join(row)} |\n" for row in rows)

    builtins = [name for name in BUILTINS if is_imported(name)]
    circle = [name for name in CIRCLE_CODES if is_imported(name)]
    missing = {*BUILTINS, *CIRCLE_CODES} - {*builtins, *circle}
    untested = [name for name in builtins + circle if name not in tested]
    assert not untested, f"these operators need a case: {untested}"
    return "\n".join(
        [
            INTRODUCTION,
            section("Builtin operators", builtins),
            section("Circle's operators", circle),
            section("Custom operators", tested.keys() - {*BUILTINS, *CIRCLE_CODES}),
            "## Missing\n",
            paragraph(name for name in missing if not name.startswith("STABLEHLO_")),
            "Also the other `STABLEHLO_` operators, Flex operators and the Edge TPU's.\n",
        ]
    )


if __name__ == "__main__":
    PAGE.write_text(render())
