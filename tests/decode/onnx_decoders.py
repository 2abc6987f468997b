"""Tiny seeded language models in ONNX, as the exporters lay them out."""

import json
import os

import numpy as np
import onnx
import onnx.parser
from graphs import IR_VERSION, run_oracle

SEED = int(os.environ.get("NEURUN_TEST_SEED", "0"))
VOCABULARY, CONTEXT, LAYERS, HEADS, KEY_HEADS, DEPTH = 300, 400, 2, 4, 2, 16
WIDTH = HEADS * DEPTH
SLOTS = [f"{layer}.{part}" for layer in range(LAYERS) for part in ("key", "value")]


def constants(vocabulary):
    rng = np.random.default_rng(SEED)
    angles = np.arange(CONTEXT)[:, None] * 100.0 ** -np.linspace(0, 1, DEPTH // 2)
    floats = {
        "words": rng.normal(size=(vocabulary, WIDTH)),
        "places": rng.normal(size=(CONTEXT, WIDTH)),
        "head": rng.normal(size=(WIDTH, vocabulary)) / 4,
        "gain": rng.uniform(0.5, 1.5, WIDTH),
        "cosines": np.cos(angles),
        "sines": np.sin(angles),
        "scale": DEPTH**-0.5,
        "seen": 0,
        "hidden": np.finfo("float32").min,
        "half": 0.5,
    }
    widths = {"q": WIDTH, "k": KEY_HEADS * DEPTH, "v": KEY_HEADS * DEPTH, "o": WIDTH, "m": WIDTH}
    for layer in range(LAYERS):
        for name, width in widths.items():
            floats[f"w{name}{layer}"] = rng.normal(size=(WIDTH, width)) / WIDTH**0.5
    integers = {
        **{
            "zero": 0,
            "one": 1,
            "two": 2,
            "window": 9,
            "axis1": [1],
            "axis2": [2],
            "axes12": [1, 2],
        },
        "by_head": [0, 0, -1, DEPTH],
        "joined": [0, 0, WIDTH],
        "repeats": [1, 1, HEADS // KEY_HEADS, 1, 1],
        "all_heads": [0, HEADS, -1, DEPTH],
    }
    return {name: np.asarray(value, np.float32) for name, value in floats.items()} | {
        name: np.asarray(value, np.int64) for name, value in integers.items()
    }


def layers(attend):
    """From x0 to the logits. `attend(i)` makes a{i} of q{i}, k{i} and v{i}."""
    text = "".join(
        f"""
        n{i} = LayerNormalization(x{i}, gain)
        q{i} = MatMul(n{i}, wq{i})  k{i} = MatMul(n{i}, wk{i})  v{i} = MatMul(n{i}, wv{i})
        {attend(i)}
        o{i} = MatMul(a{i}, wo{i})  r{i} = Add(x{i}, o{i})
        m{i} = MatMul(r{i}, wm{i})  t{i} = Tanh(m{i})  x{i + 1} = Add(r{i}, t{i})"""
        for i in range(LAYERS)
    )
    return f"{text}\n last = LayerNormalization(x{LAYERS}, gain)  logits = MatMul(last, head)"


def grouped_attention(i):
    return f"""a{i}, "present.{i}.key", "present.{i}.value" = com.microsoft.GroupQueryAttention
        <num_heads = {HEADS}, kv_num_heads = {KEY_HEADS}, do_rotary = 1>
        (q{i}, k{i}, v{i}, "past_key_values.{i}.key", "past_key_values.{i}.value", last32, total32,
         cosines, sines)"""


def plain_attention(i):
    cached = "".join(
        f"""
        {x}s{i} = Reshape({x}{i}, by_head)  {x}h{i} = Transpose<perm = [0, 2, 1, 3]>({x}s{i})
        "present.{i}.{part}" = Concat<axis = -2>("past_key_values.{i}.{part}", {x}h{i})
        {x}u{i} = Unsqueeze("present.{i}.{part}", axis2)  {x}e{i} = Expand({x}u{i}, repeats)
        {x}r{i} = Reshape({x}e{i}, all_heads)"""
        for x, part in (("k", "key"), ("v", "value"))
    )
    return f"""{cached}
        qs{i} = Reshape(q{i}, by_head)  qh{i} = Transpose<perm = [0, 2, 1, 3]>(qs{i})
        kt{i} = Transpose<perm = [0, 1, 3, 2]>(kr{i})  d{i} = MatMul(qh{i}, kt{i})
        s{i} = Mul(d{i}, scale)  b{i} = Add(s{i}, bias)  p{i} = Softmax(b{i})
        h{i} = MatMul(p{i}, vr{i})  ht{i} = Transpose<perm = [0, 2, 1, 3]>(h{i})
        a{i} = Reshape(ht{i}, joined)"""


LENGTHS = """
    ids_shape = Shape(input_ids)  count = Gather(ids_shape, one)
    mask_shape = Shape(attention_mask)  total = Gather(mask_shape, one)
    sums = ReduceSum<keepdims = 0>(attention_mask, axis1)  lasts = Sub(sums, one)
    last32 = Cast<to = 6>(lasts)  total32 = Cast<to = 6>(total)
    embedded = Gather(words, input_ids)"""

# A sliding window, which counts places in the cache and not positions.
BIAS = """
    past_shape = Shape("past_key_values.0.key")  before = Gather(past_shape, two)
    end = Add(before, count)  own = Range(before, end, one)  keys = Range(zero, end, one)
    queries = Unsqueeze(own, axis1)  gap = Sub(queries, keys)
    earlier = GreaterOrEqual(gap, zero)  near = Less(gap, window)  causal = And(earlier, near)
    real = Cast<to = 9>(attention_mask)  real4 = Unsqueeze(real, axes12)
    visible = And(causal, real4)  bias = Where(visible, seen, hidden)"""


def placed(positions):
    return f"offsets = Gather(places, {positions})  x0 = Add(embedded, offsets)"


FROM_MASK_LENGTH = "start = Sub(total, count)  counted = Range(start, total, one)"
BY_BRANCH = "first = Range(zero, count, one)  chosen = Where(use_cache_branch, own, first)"
STATE = """
    mean = ReduceSum<keepdims = 0>(embedded, axis1)  "present_state" = Add(past_state, mean)
    running = CumSum(embedded, one)  carried = Unsqueeze(past_state, axis1)
    mixed = Add(running, carried)  x0 = Sin(mixed)"""

#: The nodes before the layers, the attention, and the inputs beyond the usual ones.
KINDS = {
    "genai": ("x0 = Identity(embedded)", grouped_attention, ""),
    "optimum": (f"{BIAS} {placed('position_ids')}", plain_attention, ", int64[b,n] position_ids"),
    # These three take positions from shapes, so their caches have to grow.
    "without_positions": (f"{BIAS} {placed('own')}", plain_attention, ""),
    "positions_from_mask": (f"{FROM_MASK_LENGTH} {placed('counted')}", grouped_attention, ""),
    "merged": (
        f"{BIAS} {BY_BRANCH} {placed('chosen')}",
        plain_attention,
        ", bool[1] use_cache_branch",
    ),
    "with_state": (STATE, grouped_attention, f", float[b,{WIDTH}] past_state"),
}


def make_model(kind, vocabulary=VOCABULARY, more_inputs=""):
    start, attend, inputs = KINDS[kind]
    depth = "depth" if kind == "genai" else DEPTH
    past = "".join(f', float[b,{KEY_HEADS},p,{depth}] "past_key_values.{x}"' for x in SLOTS)
    present = "".join(f', float[b,{KEY_HEADS},t,{depth}] "present.{x}"' for x in SLOTS)
    state = f", float[b,{WIDTH}] present_state" if kind == "with_state" else ""
    graph = onnx.parser.parse_graph(
        f"""decoder (int64[b,n] input_ids, int64[b,t] attention_mask {inputs} {more_inputs} {past})
        => (float[b,n,{vocabulary}] logits {present} {state})
        {{ {LENGTHS} {start} {layers(attend)} }}"""
    )
    for name, value in constants(vocabulary).items():
        graph.initializer.append(onnx.numpy_helper.from_array(value, name))
    opsets = [onnx.helper.make_opsetid("", 21), onnx.helper.make_opsetid("com.microsoft", 1)]
    model = onnx.helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
    return model.SerializeToString()


def write_folder(folder, kind="genai", vocabulary=VOCABULARY):
    """Returns the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.onnx").write_bytes(make_model(kind, vocabulary))
    if kind == "genai":
        decoder = {"filename": "model.onnx", "head_size": DEPTH, "num_key_value_heads": KEY_HEADS}
        settings = {"model": {"context_length": CONTEXT, "decoder": decoder}}
        (folder / "genai_config.json").write_text(json.dumps(settings))
    else:
        (folder / "config.json").write_text(json.dumps({"max_position_embeddings": CONTEXT}))
    return folder


def all_logits(kind, tokens):
    """After each token, from ONNX Runtime reading them all at once."""
    ids = np.array([tokens], np.int64)
    empty = np.zeros((1, KEY_HEADS, 0, DEPTH), np.float32)
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
    inputs |= {f"past_key_values.{slot}": empty for slot in SLOTS}
    if kind == "optimum":
        inputs["position_ids"] = np.arange(len(tokens))[None]
    if kind == "merged":
        inputs["use_cache_branch"] = np.array([False])
    if kind == "with_state":
        inputs["past_state"] = np.zeros((1, WIDTH), np.float32)
    return run_oracle(make_model(kind), inputs)[0][0]
