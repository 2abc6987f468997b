#!/usr/bin/env python3
"""Time a GPU backend at first starts, at new shapes and on transformers.

    race_models.py start MODEL...      # each with an empty cache, and then with that cache
    race_models.py shapes [NAME...]    # models of onnx_models.json, at sizes that are new to them
    race_models.py encoder             # MiniLM beside PyTorch replayed as a CUDA graph
    race_models.py decoder FOLDER      # tokens a second, and logits beside those of `cpu`

NEURUN_BACKENDS picks the backend, by default cuda. `encoder` needs torch and transformers.
"""

import importlib
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import neurun

sys.path.append(str(Path(__file__).resolve().parents[1] / "cpu"))
onnx_models = importlib.import_module("onnx_models")
ENTRIES = {entry["name"]: entry for entry in json.loads(onnx_models.TABLE.read_text())}
BACKEND = os.environ.setdefault("NEURUN_BACKENDS", "cuda")

FIRST_RESULT = """
import sys, time, numpy, neurun
start = time.perf_counter()
model = neurun.load(sys.argv[1])
model(*(numpy.ones([n or 1 for n in x.shape], x.dtype) for x in model.inputs))
print(time.perf_counter() - start)
"""


def once_ms(run: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    run(*arguments)
    return (time.perf_counter() - start) * 1e3


def median_ms(run: Callable[..., object], *arguments: object, runs: int = 300) -> float:
    return statistics.median([once_ms(run, *arguments) for _ in range(runs)][runs // 3 :])


def error_of(got: np.ndarray, wanted: np.ndarray) -> float:
    return float(np.linalg.norm(got - wanted) / np.linalg.norm(wanted))


def programs_in(cache: str) -> int:
    return sum(BACKEND in path.name for path in Path(cache).iterdir())


def start(*paths: str) -> None:
    for path in paths:
        with tempfile.TemporaryDirectory() as cache:
            # NVIDIA's driver and compiler have a cache of their own.
            variables = {**os.environ, "NEURUN_CACHE_DIR": cache, "CUDA_CACHE_DISABLE": "1"}
            command = [sys.executable, "-c", FIRST_RESULT, path]
            cold, warm = (float(subprocess.check_output(command, env=variables)) for _ in range(2))
            programs = programs_in(cache)
        print(f"{Path(path).name}: {cold:.2f} s for {programs} programs, then {warm:.2f} s")


def shapes(*names: str) -> None:
    for name in names or ("minilm", "ppocr6-rec"):
        entry = ENTRIES[name]
        feeds = [onnx_models.feeds(entry, n) for n in onnx_models.varied_sizes(entry)[:63]]
        oracle = neurun.load(onnx_models.locate(entry), backends="cpu")
        with tempfile.TemporaryDirectory() as cache:
            model = neurun.load(onnx_models.locate(entry), cache_dir=cache)
            first = [f"{once_ms(model.run, feed) / 1e3:.2f}" for feed in feeds[:3]]
            programs = programs_in(cache)
            new = [once_ms(model.run, feed) for feed in feeds[3:]]
            later = [sorted(once_ms(model.run, feed) for _ in range(15)) for feed in feeds[3:]]
            programs = programs_in(cache) - programs
            warm = [statistics.median(times) for times in later]
            extra = sorted(a - b for a, b in zip(new, warm, strict=True))
            error = max(error_of(model(**feed), oracle(**feed)) for feed in feeds[::9])
        print(
            f"{name}: the first shapes take {', '.join(first)} s. {len(extra)} more compile "
            f"{programs} programs, and add {statistics.median(extra):.2f} ms to "
            f"{statistics.median(warm):.3f} ms; at worst {np.round(extra[-3:], 2)}. "
            f"Error {error:.1e}"
        )


def pytorch_ms(feed: dict[str, np.ndarray], in_halves: bool) -> float:
    """Of transformers' BertModel with MiniLM's sizes, from host inputs to a host output."""
    torch, transformers = map(importlib.import_module, ("torch", "transformers"))
    config = transformers.BertConfig(
        hidden_size=384, num_hidden_layers=6, num_attention_heads=12, intermediate_size=1536
    )
    dtype = torch.float16 if in_halves else torch.float32
    model = transformers.BertModel(config, add_pooling_layer=False).eval().to("cuda", dtype)
    host = torch.from_numpy(np.stack(list(feed.values()))).pin_memory()
    staged = host.cuda()

    def forward() -> Any:  # noqa: ANN401
        ids, mask, types = staged
        # The model would look at a mask of two axes, which a graph cannot.
        bias = (1 - mask[:, None, None].to(dtype)) * torch.finfo(dtype).min
        return model(input_ids=ids, attention_mask=bias, token_type_ids=types)[0].float()

    with torch.no_grad():
        for _ in range(3):
            forward()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = forward()
    landing = torch.empty(result.shape).pin_memory()
    return median_ms(lambda: (staged.copy_(host, True), graph.replay(), landing.copy_(result)))


def encoder() -> None:
    path, feed = onnx_models.locate(ENTRIES["minilm"]), onnx_models.feeds(ENTRIES["minilm"])
    wanted = neurun.load(path, backends="cpu")(**feed)
    for relaxed in (False, True):
        model = neurun.load(path, relaxed=relaxed)
        error = error_of(model(**feed), wanted)
        ours, theirs = median_ms(model, *feed.values()), pytorch_ms(feed, relaxed)
        print(
            f"minilm {'float16' if relaxed else 'float32'}: {ours:.3f} ms, "
            f"PyTorch {theirs:.3f} ms, speedup {theirs / ours:.2f}. Error {error:.1e}"
        )


def decoder(folder: str) -> None:
    context, count = 256, 64
    oracle = neurun.Decoder(folder, backends="cpu")
    tokens = random.Random(0).choices(range(oracle.vocabulary_size), k=context + count)

    def logits_of(model: neurun.Decoder) -> np.ndarray:
        model.feed(tokens[:context])
        return np.stack([model.feed([token]) for token in tokens[context:]])

    wanted = logits_of(oracle)
    # Where a file has activations rounded to int8, the last bit of a sum can move one by a step.
    other = logits_of(neurun.Decoder(folder, backends="cpu", isa="baseline"))
    print(f"cpu with another instruction set: error {error_of(other, wanted):.1e}")
    for relaxed in (False, True):
        model = neurun.Decoder(folder, relaxed=relaxed)
        logits = logits_of(model)
        model.reset()
        prompt = context / once_ms(model.feed, tokens[:context]) * 1e3
        speed = count / sum(once_ms(model.feed, [token]) for token in tokens[context:]) * 1e3
        same = np.sum(logits.argmax(1) == wanted.argmax(1))
        print(
            f"{'relaxed' if relaxed else 'float32'}: {speed:.0f} tokens a second after {context}, "
            f"which it reads at {prompt:.0f}. Error {error_of(logits, wanted):.1e}, "
            f"the same best token in {same} of {count}"
        )


if __name__ == "__main__":
    races: dict[str, Callable[..., None]] = {
        race.__name__: race for race in (start, shapes, encoder, decoder)
    }
    if len(sys.argv) < 2 or sys.argv[1] not in races:
        sys.exit(__doc__)
    races[sys.argv[1]](*sys.argv[2:])
