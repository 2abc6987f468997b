"""Rank texts by their likeness to a query: embed.py MODEL QUERY TEXT... Needs the extra `text`.

optimum-cli export onnx --model sentence-transformers/all-MiniLM-L6-v2 minilm
embed.py minilm/model.onnx "a pet" "The cat sleeps." "Shares fell."
"""

import sys

import numpy as np
from numpy.typing import NDArray

import neurun
from neurun.text import load_tokenizer

model, tokenizer = neurun.load(sys.argv[1]), load_tokenizer(sys.argv[1])


def embed(text: str) -> NDArray[np.float32]:
    """The mean over the tokens, with length 1. Nothing is padded: any length runs."""
    ids = np.array([tokenizer.encode(text)])
    known = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    results = model.run({each.name: known[each.name] for each in model.inputs})
    mean = results[model.outputs[0].name][0].mean(0)
    return np.asarray(mean / np.linalg.norm(mean))


query = embed(sys.argv[2])
for likeness, text in sorted(((query @ embed(text), text) for text in sys.argv[3:]), reverse=True):
    print(f"{likeness:6.3f}  {text}")
