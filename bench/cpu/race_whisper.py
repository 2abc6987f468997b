#!/usr/bin/env python3
"""Time Whisper beside ONNX Runtime, from a recording's features to its tokens.

    optimum-cli export onnx --model openai/whisper-tiny FOLDER
    race_whisper.py FOLDER SPEECH.wav [--threads 1]

Both run examples/transcribe.py, in turns, with the merged decoder and with the split ones. It
prints median ms, and fails if the transcripts differ. Debian's pocketsphinx-testdata has speech.
"""

import argparse
import importlib
import os
import sys
import time
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[2] / "examples"))
from transcribe import Whisper, log_mel, read_speech

MODULES = {"neurun": "neurun.onnxruntime", "onnxruntime": "onnxruntime"}
DECODERS = {
    "merged": ["decoder_model_merged.onnx"],
    "split": ["decoder_model.onnx", "decoder_with_past_model.onnx"],
}


def open_whisper(engine: str, folder: Path, decoders: list[str], threads: int) -> Whisper:
    module = importlib.import_module(MODULES[engine])
    options = module.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    files = [folder / name for name in ("encoder_model.onnx", *decoders)]
    return Whisper(folder, *(module.InferenceSession(str(file), options) for file in files))


def race(args: argparse.Namespace, form: str) -> bool:
    models = {e: open_whisper(e, args.folder, DECODERS[form], args.threads) for e in MODULES}
    features = log_mel(read_speech(args.speech), models["neurun"].bands)
    times: dict[str, list[tuple[float, float]]] = {engine: [] for engine in models}
    tokens = {}
    for _ in range(1 + args.rounds):
        for engine, model in models.items():
            time.sleep(0.1)  # The other's threads stop spinning.
            began = time.perf_counter()
            encoded = model.encode(features)
            between = time.perf_counter()
            tokens[engine] = model.decode(encoded)
            times[engine].append((between - began, time.perf_counter() - between))
    totals = {}
    for engine, rows in times.items():
        encoder, decoder = np.median(rows[1:], axis=0) * 1e3
        totals[engine] = encoder + decoder
        text = models[engine].tokenizer.decode(tokens[engine])
        print(f"{form:8}{engine:13}{encoder:8.1f}{decoder:8.1f}{totals[engine]:8.1f}  {text!r}")
    print(f"{form:8}{'speedup':29}{totals['onnxruntime'] / totals['neurun']:8.2f}", flush=True)
    return tokens["neurun"] == tokens["onnxruntime"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("speech", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--form", choices=DECODERS, help="default: both")
    args = parser.parse_args()
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    print(f"{'':21}{'encoder':>8}{'decoder':>8}{'both':>8}")
    agreements = [race(args, form) for form in ([args.form] if args.form else DECODERS)]
    if not all(agreements):
        sys.exit("the transcripts differ")


if __name__ == "__main__":
    main()
