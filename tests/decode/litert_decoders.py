"""Tiny seeded language models in .tflite, with prefill and decode signatures."""

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from builder import Graph, Model, options, table
from onnx_decoders import CONTEXT, SEED, VOCABULARY

WIDTH, LAYERS = 16, 2
CAUSAL = np.where(np.tri(CONTEXT, dtype=bool), 0, -np.inf)

#: Whether the mask is an input, the values lie with their depth first, and embeddings are given.
KINDS = {
    "tflite": (False, False, False),
    "tflite_with_mask": (True, True, False),
    "tflite_with_embedder": (True, False, True),
}


def weights(number, *shape):
    return np.random.default_rng([SEED, number]).normal(size=shape)


def sign(graph, name, inputs, outputs):
    def ports(tensors):
        return [table("TensorMap", name=key, tensorIndex=x.index) for key, x in tensors.items()]

    graph.outputs = list(outputs.values())
    fields = {"inputs": ports(inputs), "outputs": ports(outputs), "subgraphIndex": graph.index}
    graph.model.signatures.append(table("SignatureDef", signatureKey=name, **fields))


class Steps:
    """Operators with float32 results of stated shapes."""

    def __init__(self, model):
        self.graph = Graph(None, model)
        self.inputs = {}

    def input(self, name, type_, *shape):
        self.inputs[name] = self.graph.fed(type_, np.zeros(shape))
        return self.inputs[name]

    def op(self, name, inputs, shape, settings=None, type_="float32"):
        return self.graph.op(name, inputs, self.graph.tensor(type_, shape), settings)

    def integers(self, *values):
        return self.graph.const("int32", values)

    def rows(self, of, indexes, shape):
        return self.op(
            "GATHER", [self.graph.const("float32", of), indexes], shape, options("Gather")
        )

    def dense(self, x, number, count, width=WIDTH):
        matrix = self.graph.const("float32", weights(number, width, WIDTH) / 4)
        settings = options("FullyConnected", keepNumDims=True)
        return self.op("FULLY_CONNECTED", [x, matrix, None], [1, count, width], settings)

    def add(self, a, b):
        return self.op("ADD", [a, b], a.table.shape, options("Add"))

    def write(self, name, new, position, axis):
        shape = [1, WIDTH, WIDTH]
        shape[axis] = CONTEXT
        parts = [position if i == axis else self.integers(0) for i in range(3)]
        start = self.op("CONCATENATION", parts, [3], options("Concatenation"), "int32")
        cache = self.input(name, "float32", *shape)
        return self.op("DYNAMIC_UPDATE_SLICE", [cache, new, start], shape)


def add_reader(model, name, count, kind):
    takes_mask, is_depth_first, takes_embeddings = KINDS[kind]
    steps, outputs, size = Steps(model), {}, [1, count, WIDTH]
    if takes_embeddings:
        x = steps.input("embeddings", "float32", *size)
    else:
        x = steps.rows(
            weights(0, VOCABULARY, WIDTH), steps.input("tokens", "int32", 1, count), size
        )
    positions = steps.input("input_pos", "int32", count)
    x = steps.add(x, steps.rows(weights(1, CONTEXT, WIDTH), positions, size[1:]))
    if takes_mask:
        mask = steps.input("mask", "float32", 1, count, CONTEXT)
    else:
        mask = steps.rows(CAUSAL, positions, [count, CONTEXT])
    first = steps.op("SLICE", [positions, steps.integers(0), steps.integers(1)], [1], None, "int32")
    for layer in range(LAYERS):
        query, key, value = (steps.dense(x, 10 * layer + part, count) for part in (3, 4, 5))
        if is_depth_first:
            value = steps.op("TRANSPOSE", [value, steps.integers(0, 2, 1)], [1, WIDTH, count])
        names = f"kv_cache_k_{layer}", f"kv_cache_v_{layer}"
        keys = outputs[names[0]] = steps.write(names[0], key, first, 1)
        values = outputs[names[1]] = steps.write(names[1], value, first, 1 + is_depth_first)
        wide = [1, count, CONTEXT]
        scores = steps.op("BATCH_MATMUL", [query, keys], wide, options("BatchMatMul", adjY=True))
        shares = steps.op("SOFTMAX", [steps.add(scores, mask)], wide, options("Softmax", beta=1.0))
        product = options("BatchMatMul", adjY=is_depth_first)
        x = steps.op(
            "TANH", [steps.add(x, steps.op("BATCH_MATMUL", [shares, values], size, product))], size
        )
    if name == "decode":
        outputs["logits"] = steps.dense(x, 2, count, VOCABULARY)
    sign(steps.graph, name, steps.inputs, outputs)


def make_model(kind):
    model = Model()
    for name, count in (("prefill_8", 8), ("decode", 1), ("prefill_32", 32)):
        add_reader(model, name, count, kind)
    if KINDS[kind][2]:
        steps = Steps(model)
        token = steps.input("token_ids", "int32", 1, 1)
        embedding = steps.rows(weights(0, VOCABULARY, WIDTH), token, [1, 1, WIDTH])
        sign(steps.graph, "decode_embedder", steps.inputs, {"embeddings": embedding})
    return model.to_bytes()


def all_logits(tokens):
    """After each token, from LiteRT's decode signature. All kinds compute the same."""
    step = Interpreter(model_content=make_model("tflite")).get_signature_runner("decode")
    details = step.get_input_details().items()
    cache = {name: np.zeros(d["shape"], "float32") for name, d in details if name.startswith("kv")}
    logits = []
    for position, token in enumerate(tokens):
        cache = step(tokens=np.int32([[token]]), input_pos=np.int32([position]), **cache)
        logits.append(cache.pop("logits").ravel())
    return np.array(logits)
