#!/usr/bin/env python3
"""Show how the time to load and compile a model grows with its number of operators."""

import argparse
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

import neurun

# Each kind of chain repeats its operators. An ADD's second operand is one shared constant.
CHAINS = {"tanh": ["TANH"], "add": ["ADD"], "mixed": ["ADD", "RELU", "RESHAPE", "TANH"]}


def make_chain(operators: list[str], length: int) -> bytes:
    addend, shape, first = 0, 1, 2
    second_operands = {"ADD": [addend], "RESHAPE": [shape]}
    tensors = [
        schema.TensorT(shape=[8], buffer=1),
        schema.TensorT(shape=[2], buffer=2, type=schema.TensorType.INT32),
        *[schema.TensorT(shape=[1, 8])] * (length + 1),
    ]
    nodes = []
    for i in range(length):
        kind = i % len(operators)
        inputs = [first + i, *second_operands.get(operators[kind], [])]
        nodes.append(schema.OperatorT(opcodeIndex=kind, inputs=inputs, outputs=[first + i + 1]))
    constants = [np.ones(8, np.float32), np.array([1, 8], np.int32)]
    model = schema.ModelT(
        version=3,
        operatorCodes=[
            schema.OperatorCodeT(builtinCode=getattr(schema.BuiltinOperator, name))
            for name in operators
        ],
        subgraphs=[
            schema.SubGraphT(
                tensors=tensors, inputs=[first], outputs=[first + length], operators=nodes
            )
        ],
        buffers=[schema.BufferT(), *(schema.BufferT(data=x.view(np.uint8)) for x in constants)],
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def seconds_until_ready(path: Path) -> float:
    start = time.thread_time()
    interpreter = neurun.Interpreter(path, num_threads=1)
    interpreter.allocate_tensors()
    return time.thread_time() - start


def seconds_in_a_new_process(path: Path) -> float:
    """In one process, only the short chain would find its memory mapped already."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(seconds_until_ready, path).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--length", type=int, default=10_000, help="of the shorter chain")
    lengths = [parser.parse_args().length * factor for factor in (1, 10)]
    print(f"{'chain':8}{lengths[0]:>12,}{lengths[1]:>12,}{'ratio':>8}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "chain.tflite")
        for name, operators in CHAINS.items():
            times = []
            for length in lengths:
                path.write_bytes(make_chain(operators, length))
                times.append(min(seconds_in_a_new_process(path) for _ in range(3)))
            short, long = times
            print(f"{name:8}{short * 1e3:9.0f} ms{long * 1e3:9.0f} ms{long / short:8.1f}")


if __name__ == "__main__":
    main()
