"""Random chains of operators after a convolution, which leaves its result with channels last."""

import os

import numpy as np
import pytest
from graphs import assert_same, floats, make_model, run, run_oracle

SEED = int(os.environ.get("NEURUN_TEST_SEED", "1"))


class Chain:
    """Grows a graph, and follows the shape of its last value, `x`, with NumPy."""

    def __init__(self, rng, shape):
        self.rng, self.shape = rng, list(shape)
        self.lines, self.constants, self.x, self.earlier = [], {}, "x", [("x", list(shape))]

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def axis(self):
        """As a file may give it, and counted from the front."""
        axis = int(self.rng.integers(len(self.shape)))
        return self.pick(axis, axis - len(self.shape)), axis

    def constant(self, value):
        name = f"c{len(self.constants)}"
        self.constants[name] = np.asarray(value)
        return name

    def ints(self, values):
        return self.constant(np.array(values, np.int64))

    def weights(self, *shape):
        return self.constant(floats(*shape, seed=len(self.constants)) / 3)

    def aside(self, text):
        self.lines.append(f"v{len(self.lines)} = {text}")
        return f"v{len(self.lines) - 1}"

    def add(self, text, shape=None):
        self.x = self.aside(text)
        self.shape = list(self.shape if shape is None else shape)
        self.earlier.append((self.x, list(self.shape)))

    def changed(self, axis, extent):
        return [extent if i == axis else old for i, old in enumerate(self.shape)]

    def step_conv(self):
        if len(self.shape) in (3, 4):
            spatial, channels = len(self.shape) - 2, self.shape[1]
            groups = self.pick(1, channels)
            outputs = groups * self.pick(1, 2) if groups > 1 else self.pick(1, 4, 6)
            weights = self.weights(outputs, channels // groups, *[3] * spatial)
            attributes = f"group = {groups}, pads = {[1, 1] * spatial}"
            self.add(f"Conv<{attributes}>({self.x}, {weights})", self.changed(1, outputs))

    def step_pool(self):
        if len(self.shape) in (3, 4, 5):
            spatial = len(self.shape) - 2
            kind = self.pick("MaxPool<", "AveragePool<", "AveragePool<count_include_pad = 1, ")
            window = f"kernel_shape = {[3] * spatial}, strides = {[2] * spatial}"
            shape = self.shape[:2] + [extent // 2 + 1 for extent in self.shape[2:]]
            self.add(f"{kind}{window}, ceil_mode = 1, pads = {[1, 1] * spatial}>({self.x})", shape)

    def step_transpose(self):
        order = self.rng.permutation(len(self.shape)).tolist()
        self.add(f"Transpose<perm = {order}>({self.x})", [self.shape[i] for i in order])

    def step_arithmetic(self):
        shape = [self.pick(1, extent) for extent in self.shape[self.axis()[1] :]]
        alike = [name for name, old in self.earlier if old in (self.shape, shape)]
        operands = [self.x, self.pick(self.weights(*shape), self.pick(*alike))]
        self.rng.shuffle(operands)
        self.add(f"{self.pick('Add', 'Mul', 'Sub', 'Max')}({', '.join(operands)})")
        self.add(f"Tanh({self.x})")

    def step_reshape(self):
        axis = self.axis()[1]
        front, (extent, *back) = self.shape[:axis], self.shape[axis:]
        factor = self.pick(*[n for n in range(1, extent + 1) if extent % n == 0])
        shapes = [[*front, extent * back[0], *back[1:]]] if back else []
        if len(self.shape) < 5:
            shapes.append([*front, factor, extent // factor, *back])
        shape = self.pick(*shapes, self.shape)
        parts = [self.ints([n]) for n in shape]
        whole = self.aside(f"Shape({self.x})")
        for i in range(axis):
            taken = self.aside(f"Gather({whole}, {self.ints([i])})")
            parts[i] = self.pick(parts[i], taken, self.ints([0]))
        parts[self.rng.integers(len(parts))] = self.ints([-1])
        self.add(
            f"Reshape({self.x}, {self.aside('Concat<axis = 0>(' + ', '.join(parts) + ')')})", shape
        )

    def step_squeeze(self):
        given, axis = self.axis()
        if self.shape[axis] == 1 and len(self.shape) > 2:
            self.add(
                f"Squeeze({self.x}, {self.ints([given])})", np.delete(self.shape, axis).tolist()
            )
        elif len(self.shape) < 5:
            axis += self.pick(0, 1)
            self.add(
                f"Unsqueeze({self.x}, {self.ints([axis])})", np.insert(self.shape, axis, 1).tolist()
            )

    def step_reduce(self):
        (given, axis), keeps = self.axis(), self.pick(1, int(len(self.shape) < 3))
        shape = self.changed(axis, 1) if keeps else np.delete(self.shape, axis).tolist()
        kind = self.pick("ReduceMean", "ReduceMax", "ReduceL2")
        self.add(f"{kind}<keepdims = {keeps}>({self.x}, {self.ints([given])})", shape)

    def step_softmax(self):
        self.add(f"{self.pick('Softmax', 'LogSoftmax')}<axis = {self.axis()[0]}>({self.x})")

    def step_slice(self):
        given, axis = self.axis()
        start, end, step = self.pick((0, 2, 1), (-2, 2**62, 1), (-1, -(2**62), -2), (0, 99, 2))
        extent = len(range(self.shape[axis])[start:end:step])
        lists = ", ".join(self.ints([n]) for n in (start, end, given, step))
        self.add(f"Slice({self.x}, {lists})", self.changed(axis, extent))

    def step_pad(self):
        given, axis = self.axis()
        mode = self.pick("constant", "edge", "wrap", *["reflect"] * (self.shape[axis] > 2))
        lists = f"{self.ints([1, 2])}, , {self.ints([given])}"
        self.add(
            f'Pad<mode = "{mode}">({self.x}, {lists})', self.changed(axis, self.shape[axis] + 3)
        )

    def step_join(self):
        given, axis = self.axis()
        other = self.pick(*[name for name, old in self.earlier if old == self.shape])
        extent = self.shape[axis]
        self.add(f"Concat<axis = {given}>({other}, {self.x})", self.changed(axis, 2 * extent))
        if self.pick(True, False):
            sizes = self.ints([1, 2 * extent - 1])
            self.add(
                f"Split<axis = {given}>({self.x}, {sizes})", self.changed(axis, 2 * extent - 1)
            )
            self.lines[-1] = f"unused{len(self.lines)}, {self.lines[-1]}"

    def step_gather(self):
        given, axis = self.axis()
        picks = self.pick(
            (2,), (1, 2) if len(self.shape) < 5 else (1,), () if len(self.shape) > 2 else (3,)
        )
        indexes = self.ints(self.rng.integers(-self.shape[axis], self.shape[axis], picks))
        shape = [*self.shape[:axis], *picks, *self.shape[axis + 1 :]]
        self.add(f"Gather<axis = {given}>({self.x}, {indexes})", shape)

    def step_repeat(self):
        axis = self.axis()[1]
        counts = self.ints([2 if i == axis else 1 for i in range(len(self.shape))])
        kind = "Expand" if self.shape[axis] == 1 else "Tile"
        self.add(f"{kind}({self.x}, {counts})", self.changed(axis, 2 * self.shape[axis]))

    def step_matmul(self):
        last = len(self.shape) - 1
        if self.pick(True, False):
            self.add(f"MatMul({self.x}, {self.weights(self.shape[-1], 5)})", self.changed(last, 5))
        elif last > 0:
            self.add(
                f"MatMul({self.weights(3, self.shape[-2])}, {self.x})", self.changed(last - 1, 3)
            )


STEPS = [getattr(Chain, name) for name in dir(Chain) if name.startswith("step_")]


@pytest.mark.parametrize("number", range(300))
def test_random_chains(number):
    rng = np.random.default_rng([SEED, number])
    shape = rng.integers(1, 7, rng.integers(3, 5)).tolist()
    chain = Chain(rng, shape)
    chain.step_conv()
    for _ in range(8):
        if np.prod(chain.shape) < 5000:
            chain.pick(*STEPS)(chain)
    nodes = "\n".join([*chain.lines, f"y = Identity({chain.x})"])
    print(f"seed {SEED}, input {shape}\n{nodes}\n{chain.constants}")
    inputs = {"x": floats(*shape)}
    wanted = run_oracle(make_model(nodes, inputs, constants=chain.constants), inputs)
    for shapes in ("fixed", "open", "unranked"):
        model = make_model(nodes, inputs, constants=chain.constants, shapes=shapes)
        assert_same(run(model, inputs), wanted, 1e-4)


@pytest.mark.parametrize("shapes", ["fixed", "open"])
def test_a_network_is_transposed_only_at_its_edges(shapes, tmp_path, monkeypatch):
    nodes = """
        a = Conv<pads = [1, 1, 1, 1]>(x, w)
        b = BatchNormalization(a, s, s, s, s)
        c = GlobalAveragePool(b)
        d = Mul(b, c)
        e, f = Split<axis = 1, num_outputs = 2>(d)
        g = Concat<axis = 1>(f, e)
        h = Add(g, a)
        i = Pad(h, pads)
        j = Slice(i, start, end, axis)
        k = Softmax<axis = 1>(j)
        y = Conv(k, w)"""
    constants = {"w": floats(4, 4, 3, 3), "s": np.full(4, 2, np.float32)}
    constants |= {"pads": [0, 0, 1, 1, 0, 0, 1, 1], "start": [1], "end": [-1], "axis": [3]}
    inputs = {"x": floats(1, 4, 6, 8)}
    model = make_model(nodes, inputs, constants=constants, shapes=shapes)
    assert_same(run(model, inputs), run_oracle(model, inputs), 1e-4)
    drawing = tmp_path / "graph.dot"
    monkeypatch.setenv("NEURUN_DOT_FILE", str(drawing))
    run(model, inputs)
    assert drawing.read_text().count("Transpose") == 2
