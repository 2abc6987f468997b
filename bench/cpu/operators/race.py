#!/usr/bin/env python3
"""Time each operator alone, beside LiteRT and ONNX Runtime, and check its answers.

    race.py [--threads 1] [--misses] [--json FILE] [PATTERN]

PATTERN is a regular expression for the names of the cases, such as 'GATHER|Gather.*int64'. A case
is a .tflite model, an ONNX model, or both. neurun runs each of them, and its slower time is held
against that of the faster peer. The engines take turns, and each time is the best of its calls.

The exit status is 1 if an answer is wrong, or if a case of over 20 microseconds takes more than 1.3
times the peer's time.
"""

import argparse
import json
import os
import re
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import contributed
import control
import elementwise
import network_layers
import tasks
import tensors
from ai_edge_litert import interpreter as litert
from entries import Array, Entry, Models, assert_close, onnxruntime

import neurun

BRIEF_SECONDS = 20e-6
SLOWEST_RATIO = 1.3
ROUNDS = 3
ROUND_SECONDS = 0.002
#: A case that misses is timed again, since noise only ever adds time. It also gets so many more
#: races at the end, since a neighbour's load lasts seconds, and an engine keeps unlucky addresses.
RETRIES = 2


@dataclass
class Runner:
    """An engine that has run a model once."""

    run: Callable[[], object]
    outputs: list[Array]
    #: Memory that the engine uses, and does not own.
    kept: object = None
    seconds: float = float("inf")

    def time(self) -> None:
        end = time.perf_counter() + ROUND_SECONDS
        while (began := time.perf_counter()) < end:
            self.run()
            self.seconds = min(self.seconds, time.perf_counter() - began)


def interpret(interpreter: Any, inputs: list[Array]) -> Runner:  # noqa: ANN401
    interpreter.allocate_tensors()
    for detail, data in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(detail["index"], data)
    interpreter.invoke()
    outputs = [interpreter.get_tensor(d["index"]) for d in interpreter.get_output_details()]
    return Runner(interpreter.invoke, outputs)


def open_neurun(content: bytes, inputs: list[Array], threads: int) -> Runner:
    return interpret(neurun.Interpreter(model_content=content, num_threads=threads), inputs)


def open_litert(content: bytes, inputs: list[Array], threads: int) -> Runner:
    return interpret(litert.Interpreter(model_content=content, num_threads=threads), inputs)


def open_onnxruntime(content: bytes, inputs: list[Array], threads: int) -> Runner:
    """Its tensors are bound, so that like the others it neither copies nor allocates them."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    # Its idle threads would take the cores of the engine that is timed next.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(content, options)
    feeds = {each.name: data for each, data in zip(session.get_inputs(), inputs, strict=True)}
    outputs = session.run(None, feeds)
    rooms = [onnxruntime.OrtValue.ortvalue_from_numpy(output.copy()) for output in outputs]
    binding = session.io_binding()
    for name, data in feeds.items():
        binding.bind_cpu_input(name, data)
    for each, room in zip(session.get_outputs(), rooms, strict=True):
        binding.bind_ortvalue_output(each.name, room)
    return Runner(partial(session.run_with_iobinding, binding), outputs, (rooms, feeds))


@contextmanager
def quietly() -> Iterator[None]:
    """LiteRT has no switch for its messages."""
    saved = os.dup(2)
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(saved, 2)
            os.close(saved)


@dataclass
class Result:
    #: By engine. neurun's are named after the format.
    seconds: dict[str, float]
    fault: str = ""

    @property
    def ours(self) -> float:
        return max(self.seconds.get(name, 0) for name in ("tflite", "onnx"))

    @property
    def ratio(self) -> float:
        peers = [self.seconds[name] for name in ("litert", "onnxruntime") if name in self.seconds]
        return self.ours / min(peers) if peers else 0

    @property
    def is_slow(self) -> bool:
        return self.ours > BRIEF_SECONDS and self.ratio > SLOWEST_RATIO


def fault_of(models: Models, ours: Runner, theirs: Runner) -> str:
    try:
        for got, want in [*zip(ours.outputs, theirs.outputs, strict=True)][: models.compared]:
            (models.check or assert_close)(got, want)
    except AssertionError as error:
        return "wrong: " + " ".join(str(error).split())[:200]
    return ""


def race(entry: Entry, threads: int) -> Result:
    models, runners, result = entry.make(), {}, Result({})
    for name, peer, open_peer, model in (
        ("tflite", "litert", open_litert, models.tflite),
        ("onnx", "onnxruntime", open_onnxruntime, models.onnx),
    ):
        if model is None:
            continue
        try:
            with quietly():
                runners[peer] = open_peer(*model, threads)
        except Exception:  # The peer lacks the type, so its users have no such model.
            continue
        try:
            runners[name] = open_neurun(*model, threads)
        except Exception as error:
            return Result({}, f"fails: {error}")
        result.fault = result.fault or fault_of(models, runners[name], runners[peer])
    if not runners:
        return Result({}, "no peer runs it")
    for _ in range(1 + RETRIES):
        for runner in [*runners.values()] * ROUNDS:
            runner.time()
        result.seconds = {name: runner.seconds for name, runner in runners.items()}
        if not result.is_slow:
            break
    return result


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pattern", nargs="?", default="")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--misses", action="store_true", help="print only the cases that fail")
    parser.add_argument("--json", type=Path)
    args = parser.parse_args()
    modules = (elementwise, tensors, network_layers, tasks, contributed, control)
    entries = [e for module in modules for e in module.CASES if re.search(args.pattern, e.name)]
    if not entries:
        parser.error("no case matches the pattern")

    engines = ("tflite", "litert", "onnx", "onnxruntime")
    print(f"{'microseconds':50}{'neurun':>9}{'LiteRT':>9}{'neurun':>9}{'ORT':>9}{'ratio':>8}")
    results: dict[str, Result] = {}
    for attempt in range(1 + RETRIES):
        for entry in entries:
            result = race(entry, args.threads)
            for engine, seconds in results.get(entry.name, result).seconds.items():
                result.seconds[engine] = min(seconds, result.seconds.get(engine, seconds))
            results[entry.name] = result
            if result.is_slow and attempt < RETRIES:
                continue
            verdict = result.fault or "slow" * result.is_slow
            if verdict or not args.misses:
                times = (result.seconds.get(engine) for engine in engines)
                columns = "".join(f"{t * 1e6:9.0f}" if t else " " * 9 for t in times)
                line = f"{entry.name:50}{columns}{result.ratio:8.2f}  {verdict}"
                print(line.rstrip(), flush=True)
        entries = [entry for entry in entries if results[entry.name].is_slow]
    if args.json:
        args.json.write_text(json.dumps({n: vars(r) for n, r in results.items()}, indent=1))
    slow = sum(result.is_slow for result in results.values())
    faulty = sum(bool(result.fault) for result in results.values())
    mean = statistics.geometric_mean([r.ratio for r in results.values() if r.ratio] or [1])
    print(f"{len(results)} cases, {slow} slow, {faulty} faulty; geometric mean ratio {mean:.2f}")
    return int(slow + faulty > 0)


if __name__ == "__main__":
    sys.exit(main())
