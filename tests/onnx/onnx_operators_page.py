"""Writes docs/onnx-operators.md from what the importer takes, and from ONNX's own cases."""

import textwrap
from collections import defaultdict
from pathlib import Path

import onnx
from graphs import onnxruntime
from node_cases import verdicts

from neurun.onnxruntime import InferenceSession

PAGE = Path(__file__).resolve().parents[2] / "docs/onnx-operators.md"
COMMAND = "cmake --build build --target onnx_operators_page"
MICROSOFT = "com.microsoft"
UNKNOWN = "unsupported operators"

INTRODUCTION = f"""\
# ONNX operators

The operators that [`.onnx` files](onnx.md) may use. A model with others is refused, with a list of
them all. [operators.md](operators.md) has those of `.tflite` and `.circle` files.

This page is generated, and a test checks that it is current. After `make test`:

    {COMMAND}
"""

LIMITS = """\
## Limits

| Subject | In neurun |
|---|---|
| Ranks | At most 12. An operator that moves axes, such as `Conv`, needs to know its input's rank. |
| Open extents | `ConvTranspose` with `output_shape` or a `SAME` padding may be refused for them. |
| Integers | They wrap around. Dividing by zero is an error. |
| Indexes | One out of range is an error. Of equal indexes in a scatter, the last counts. |
| `TopK`, `Unique` | NaN is above every number, and all NaNs are one value. |
| Sequences | Only within a model, and not of strings. One whose items are known at import, \
up to 1,024, costs nothing. Any other is copied by each change. \
`SequenceMap` needs the first kind. |
| Optionals | Only within a model, and only where it is known at import whether they have a value. |
| Random operators | Each run and each turn of a loop gets new numbers, of float32's precision. \
With a `seed`, each new session repeats them, but they are not ONNX Runtime's. Threads that share \
a session get different ones. |
"""


def is_imported(domain, name):
    node = onnx.helper.make_node(name, [], ["y"], domain=domain)
    graph = onnx.helper.make_graph([node], "probe", [], [onnx.ValueInfoProto(name="y")])
    try:
        InferenceSession(onnx.helper.make_model(graph).SerializeToString())
    except Exception as error:
        return UNKNOWN not in str(error)
    return True


def paragraph(start, names):
    listed = ", ".join(f"`{name}`" for name in sorted(names))
    return textwrap.fill(f"{start}{listed}.", 100) + "\n"


def refusals():
    """The causes that refuse cases of imported operators, each with those operators."""
    operators = defaultdict(set)
    for verdict in verdicts():
        if verdict.refusal and UNKNOWN not in verdict.refusal and len(verdict.operators) == 1:
            operators[verdict.refusal.rpartition(": ")[2]] |= verdict.operators
    return operators


def render():
    schemas = onnx.defs.get_all_schemas()
    standard = {schema.name for schema in schemas if not schema.domain}
    imported = {name for name in standard if is_imported("", name)}
    extras = onnxruntime.capi.onnxruntime_pybind11_state.get_all_operator_schema()
    sections = [INTRODUCTION, "## Standard operators\n", paragraph("", imported)]
    sections.append(paragraph("Not supported: ", standard - imported))
    lacking = []
    for domain in sorted({schema.domain for schema in schemas} - {""} | {MICROSOFT}):
        names = {schema.name for schema in [*schemas, *extras] if schema.domain == domain}
        if taken := {name for name in names if is_imported(domain, name)}:
            sections += [f"## {domain}\n", paragraph("", taken)]
        else:
            lacking.append(domain)
    sections.insert(4, paragraph("Nor is any operator of ", lacking))

    runs = [not verdict.refusal for verdict in verdicts()]
    core = [not verdict.refusal for verdict in verdicts() if verdict.is_core]
    summary = (
        f"ONNX {onnx.__version__} has {len(runs):,} cases for its operators, and neurun runs "
        f"{sum(runs):,}. Without those for training, other domains, strings, pictures, bfloat16, "
        "8-bit floats, types of under 8 bits, and inputs or outputs that are not tensors, it runs "
        f"{sum(core):,} of {len(core):,}. Cases of supported operators are refused as follows."
    )
    rows = [
        f"| {cause} | {', '.join(f'`{name}`' for name in sorted(names))} |\n"
        for cause, names in sorted(refusals().items())
    ]
    table = "| Message | Operators |\n|---|---|\n" + "".join(rows)
    sections += [LIMITS, "## What is refused\n", textwrap.fill(summary, 100) + "\n", table]
    return "\n".join(sections)


if __name__ == "__main__":
    PAGE.write_text(render())
