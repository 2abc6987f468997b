"""Builds small .tflite and .circle models, with random data for their inputs."""

from dataclasses import dataclass, field

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

QUANTIZED = ("int8", "uint8", "int16")
CIRCLE_CODES = {
    "INSTANCE_NORM": -2,
    "BCQ_FULLY_CONNECTED": -3,
    "BCQ_GATHER": -4,
    "GRU": -5,
    "RMS_NORM": -6,
    "ROPE": -7,
}


@dataclass(frozen=True)
class Type:
    """An element type. A list of scales runs along `axis`."""

    name: str
    scale: object = None
    zero_point: object = 0
    axis: int = 0

    @property
    def dtype(self):
        return np.dtype({"string": "S", "int4": "int8", "int2": "int8"}.get(self.name, self.name))

    def store(self, reals):
        if self.scale is None:
            return np.asarray(reals).astype(self.dtype)
        limits = np.iinfo(self.dtype)
        stored = np.round(np.asarray(reals) / self.scale) + self.zero_point
        return np.asarray(stored.clip(limits.min, limits.max)).astype(self.dtype)


@dataclass(eq=False)
class Tensor:
    index: int
    type: Type
    table: schema.TensorT
    data: object = None

    @property
    def shape(self):
        return list(self.data.shape)


def options(name, /, **fields):
    """A table of the schema, such as options("Conv2D", strideW=1)."""
    return table(f"{name}Options", **fields)


def table(name, /, **fields):
    made = getattr(schema, f"{name}T")()
    for key, value in fields.items():
        assert hasattr(made, key), f"{name} has no field {key}"
        setattr(made, key, value.item() if isinstance(value, np.generic) else value)
    return made


@dataclass
class CircleOptions:
    """A table that only circle's schema has: its number in the union, and a value for each slot."""

    union_type: int
    slots: list

    def Pack(self, builder):
        builder.StartObject(len(self.slots))
        for slot, value in enumerate(self.slots):
            add = {"f": builder.PrependFloat32Slot, "i": builder.PrependInt32Slot}
            add.get(value.dtype.kind, builder.PrependUint8Slot)(slot, value.item(), None)
        return builder.EndObject()


def as_type(type_):
    return Type(type_) if isinstance(type_, str) else type_


def encode(type_, data):
    if type_.name == "string":
        texts = [bytes(text) for text in data.flat]
        offsets = np.cumsum([4 * (len(texts) + 2)] + [len(text) for text in texts])
        return np.int32([len(texts), *offsets]).tobytes() + b"".join(texts)
    if bits := {"int4": 4, "int2": 2}.get(type_.name):
        fields = np.unpackbits(data.reshape(-1, 1).view("uint8"), 1, bits, "little")
        return np.packbits(fields, bitorder="little").tobytes()
    return data.tobytes()


@dataclass
class Model:
    graphs: list = field(default_factory=list)
    buffers: list = field(default_factory=lambda: [b""])
    codes: list = field(default_factory=list)
    signatures: list = field(default_factory=list)
    #: Whether shapes, axes and the like are always constants, as they are in most real models.
    constant_operands: bool = False

    def to_bytes(self):
        circle = any(name in CIRCLE_CODES for name in self.codes)
        model = table(
            "Model",
            version=0 if circle else 3,
            operatorCodes=[operator_code(name) for name in self.codes],
            subgraphs=[graph.finish() for graph in self.graphs],
            buffers=[
                table("Buffer", data=np.frombuffer(b, "uint8") if b else None) for b in self.buffers
            ],
            signatureDefs=self.signatures,
        )
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), b"CIR0" if circle else b"TFL3")
        return bytes(builder.Output())


def operator_code(name):
    code = CIRCLE_CODES.get(name, getattr(schema.BuiltinOperator, name, None))
    custom_name = name if code is None else None
    code = schema.BuiltinOperator.CUSTOM if code is None else code
    version = 2 if name == "BROADCAST_TO" else 1  # LiteRT has no first version of it.
    return table(
        "OperatorCode",
        version=version,
        builtinCode=code,
        deprecatedBuiltinCode=min(code, 127),
        customCode=custom_name,
    )


class Graph:
    """A subgraph. Unless `outputs` is set, they are the results that no operator reads."""

    def __init__(self, rng, model=None):
        self.rng = rng
        self.model = model or Model()
        self.index = len(self.model.graphs)
        self.model.graphs.append(self)
        self.tensors, self.inputs, self.operators, self.unread = [], [], [], []
        self.outputs = None
        #: Input data for further runs of the same interpreter.
        self.later_runs = []
        #: The right outputs of each run, where LiteRT cannot give them.
        self.expected = None
        #: By how many steps a quantized output may differ, if not by the case's own number.
        self.steps = None

    def subgraph(self):
        return Graph(self.rng, self.model)

    def integer(self, low, high):
        """From low to high, both included."""
        return int(self.rng.integers(low, high + 1))

    def pick(self, *choices):
        return choices[self.integer(0, len(choices) - 1)]

    def flip(self):
        return self.pick(False, True)

    def shape(self, min_rank=1, max_rank=4, most=5):
        return [self.integer(1, most) for _ in range(self.integer(min_rank, max_rank))]

    def type(self, name, bound=2.0):
        """The named type; if that is a quantized one, for about the numbers within `bound`."""
        if name not in QUANTIZED:
            return Type(name)
        limits = np.iinfo(name)
        scale = float(
            np.float32(bound * self.rng.uniform(0.8, 1.3) * 2 / (limits.max - limits.min))
        )
        middle = (limits.max + limits.min + 1) // 2
        return Type(name, scale, 0 if name == "int16" else middle + self.integer(-30, 30))

    def random(self, type_, shape, low=None, high=None):
        """Stored elements for real numbers from low to high."""
        type_ = as_type(type_)
        if type_.name == "string":
            return np.asarray(self.rng.choice([b"", b"a", b"two words", "né".encode()], shape))
        if type_.name == "bool":
            return np.asarray(self.rng.random(shape) < 0.5)
        if type_.name == "complex64":
            return type_.store(self.rng.normal(size=shape) + 1j * self.rng.normal(size=shape))
        whole = type_.dtype.kind in "iu" and type_.scale is None
        bound = (
            9
            if whole
            else 2.0
            if type_.scale is None
            else type_.scale * 2 ** (8 * type_.dtype.itemsize - 1)
        )
        low = (0 if whole and type_.dtype.kind == "u" else -bound) if low is None else low
        high = bound if high is None else high
        if whole:
            return type_.store(self.rng.integers(np.ceil(low), int(high) + 1, shape))
        return type_.store(self.rng.uniform(low, high, shape))

    def tensor(self, type_, shape=(), **fields):
        """A tensor without data. `fields` are those of the schema's Tensor."""
        type_ = as_type(type_)
        made = table(
            "Tensor",
            shape=list(shape),
            type=getattr(schema.TensorType, type_.name.upper()),
            name=f"t{len(self.tensors)}",
            **fields,
        )
        if type_.scale is not None:
            scales = np.atleast_1d(type_.scale).astype("float32")
            zero_points = np.broadcast_to(type_.zero_point, scales.shape).astype("int64")
            made.quantization = table(
                "QuantizationParameters",
                scale=scales,
                zeroPoint=zero_points,
                quantizedDimension=type_.axis,
            )
        self.tensors.append(Tensor(len(self.tensors), type_, made))
        return self.tensors[-1]

    def fed(self, type_, data, **fields):
        """An input that is given these stored elements."""
        made = self._holding(type_, data, **fields)
        self.inputs.append(made)
        return made

    def const(self, type_, data, **fields):
        made = self._holding(type_, data, buffer=len(self.model.buffers), **fields)
        self.model.buffers.append(encode(made.type, made.data))
        return made

    def _holding(self, type_, data, **fields):
        data = np.asarray(data, as_type(type_).dtype)
        made = self.tensor(type_, data.shape, **fields)
        made.data = data
        return made

    def input(self, type_, shape, low=None, high=None, **fields):
        return self.fed(type_, self.random(type_, shape, low, high), **fields)

    def weights(self, type_, shape, low=None, high=None):
        return self.const(type_, self.random(type_, shape, low, high))

    def operand(self, data, type_="int32"):
        """At random a constant or an input, for shapes, axes and the like."""
        is_constant = self.flip() or self.model.constant_operands
        return (self.const if is_constant else self.fed)(type_, data)

    def variable(self, type_, shape):
        return self.tensor(type_, shape, isVariable=True)

    def op(self, name, inputs, outputs, settings=None, intermediates=()):
        """Adds an operator, and returns its output or outputs.

        An input may be None. An output is a type or a tensor; `outputs` is one or a list.
        `settings` are options(), CircleOptions or a custom operator's bytes.
        """
        listed = outputs if isinstance(outputs, list) else [outputs]
        results = [x if isinstance(x, Tensor) else self.tensor(x) for x in listed]
        if name not in self.model.codes:
            self.model.codes.append(name)
        self.operators.append(
            table(
                "Operator",
                opcodeIndex=self.model.codes.index(name),
                inputs=[-1 if x is None else x.index for x in inputs],
                outputs=[x.index for x in results],
                intermediates=[x.index for x in intermediates] or None,
                **option_fields(settings),
            )
        )
        self.unread = [x for x in self.unread if x not in inputs] + results
        return results if isinstance(outputs, list) else results[0]

    def finish(self):
        return table(
            "SubGraph",
            tensors=[x.table for x in self.tensors],
            inputs=[x.index for x in self.inputs],
            outputs=[x.index for x in self.results()],
            operators=self.operators,
        )

    def results(self):
        return self.unread if self.outputs is None else self.outputs


def option_fields(settings):
    if settings is None:
        return {}
    if isinstance(settings, bytes | bytearray):
        return {"customOptions": np.frombuffer(settings, "uint8")}
    if isinstance(settings, CircleOptions):
        return {"builtinOptionsType": settings.union_type, "builtinOptions": settings}
    name = type(settings).__name__.removesuffix("T")
    if hasattr(schema.BuiltinOptions2, name):
        return {
            "builtinOptions2Type": getattr(schema.BuiltinOptions2, name),
            "builtinOptions2": settings,
        }
    return {"builtinOptionsType": getattr(schema.BuiltinOptions, name), "builtinOptions": settings}
