"""ONNX's own operator cases, and faulty variants that changing single bytes would rarely reach."""

import random
import warnings

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases

ODD_NUMBERS = (
    0,
    1,
    -1,
    2,
    -2,
    3,
    5,
    13,
    64,
    2**15,
    2**31 - 1,
    -(2**31),
    2**40,
    2**63 - 1,
    -(2**63),
)
ELEMENT_TYPES = (1, 2, 3, 6, 7, 8, 9, 10, 11, 13, 14, 22)


def with_constants(case, rng):
    """Real files store most parameters, where the cases pass them in."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    for info, value in zip(model.graph.input[1:], case.data_sets[0][0][1:], strict=False):
        if isinstance(value, np.ndarray) and value.dtype.kind in "fiub" and rng.random() < 0.7:
            model.graph.initializer.append(onnx.numpy_helper.from_array(value, info.name))
    return model


def change_attribute(graph, rng):
    attributes = [each for node in graph.node for each in node.attribute]
    if not attributes:
        return
    attribute = rng.choice(attributes)
    if attribute.HasField("g"):
        rng.choice(CHANGES)(attribute.g, rng)
    elif attribute.ints and rng.random() < 0.7:
        attribute.ints[rng.randrange(len(attribute.ints))] = rng.choice(ODD_NUMBERS)
    elif attribute.ints:
        attribute.ints.pop()
    elif attribute.HasField("f"):
        attribute.f = rng.choice((0, -1, 1e30, np.inf, np.nan))
    else:
        attribute.i = rng.choice(ODD_NUMBERS)


def change_constant(graph, rng):
    if not graph.initializer:
        return
    tensor = rng.choice(graph.initializer)
    array = onnx.numpy_helper.to_array(tensor).copy()
    if array.size and array.dtype.kind in "if" and rng.random() < 0.7:
        array.flat[rng.randrange(array.size)] = np.int64(rng.choice(ODD_NUMBERS)).astype(
            array.dtype
        )
    else:
        array = np.resize(array, [rng.randrange(4) for _ in range(rng.randrange(4))])
    tensor.CopyFrom(onnx.numpy_helper.from_array(array, tensor.name))


def change_input(graph, rng):
    if not graph.input:
        return
    declared = rng.choice(graph.input).type.tensor_type
    dims, how = declared.shape.dim, rng.randrange(6)
    if how == 0:
        declared.elem_type = rng.choice(ELEMENT_TYPES)
    elif how == 1:
        declared.ClearField("shape")
    elif how == 2 or not dims:
        dims.add().dim_value = rng.randrange(3)
    elif how == 3:
        dims.pop()
    elif how == 4:
        for dim in dims:
            dim.dim_param = "open"
    else:
        rng.choice(dims).dim_value = rng.choice(ODD_NUMBERS)


def change_edges(graph, rng):
    if not graph.node:
        return
    node = rng.choice(graph.node)
    names = ["", *(info.name for info in graph.input)]
    if node.input and rng.random() < 0.7:
        node.input[rng.randrange(len(node.input))] = rng.choice(names)
    else:
        rng.choice((node.input, node.output)).append(rng.choice([*names, "added"]))


CHANGES = (change_attribute, change_constant, change_input, change_edges)


def seeds(cases=None, variants=1, seed=0):
    """For each case of one node, the case and so many variants."""
    rng = random.Random(seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for case in cases or collect_testcases(None):
            for variant in range(1 + variants if len(case.model.graph.node) == 1 else 0):
                model = with_constants(case, rng)
                for change in rng.choices(CHANGES, k=rng.randint(1, 3) if variant else 0):
                    change(model.graph, rng)
                for output in model.graph.output:
                    output.ClearField("type")
                yield model.SerializeToString()
