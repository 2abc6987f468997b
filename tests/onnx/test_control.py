"""If, Loop, Scan and local functions."""

import numpy as np
import onnx
import pytest
from graphs import assert_same, check, check_error, floats, make_model, run, run_oracle

from neurun.onnxruntime import InferenceSession

SQUEEZE_IF_ONE = """
    shape = Shape<start = 1, end = 2>(x)
    is_one = Equal(shape, one)
    z = If(is_one) <
        then_branch = a () => (float[] s) { s = Squeeze(x, one) },
        else_branch = b () => (float[] t) { t = Identity(x) }>
    y = Softmax(z)"""


def test_an_if_on_shapes_follows_each_shape():
    model = make_model(
        SQUEEZE_IF_ONE, {"x": floats(2, 1, 3)}, constants={"one": [1]}, shapes="open"
    )
    session = InferenceSession(model)
    for shape in [(2, 1, 3), (2, 4, 3), (5, 1, 2), (2, 3, 3), (2, 1, 3)]:
        inputs = {"x": floats(*shape)}
        assert_same(session.run(None, inputs), run_oracle(model, inputs))


def test_branches_capture_values_from_two_levels_up():
    nodes = """
        image = Conv(x, w)
        y = If(p) <
            then_branch = a () => (float[] s) {
                s = If(q) <
                    then_branch = c () => (float[] u) { u = Conv(image, w) },
                    else_branch = d () => (float[] v) { v = Add(x, image) }>
            },
            else_branch = b () => (float[] t) { t = Identity(w) }>"""
    for p, q in [(True, True), (True, False), (False, True)]:
        check(nodes, constants={"w": floats(9, 9, 1, 1)}, x=floats(1, 9, 2, 3), p=p, q=q)


@pytest.mark.parametrize("turns", [0, 1, 5])
def test_a_recurrent_loop_that_carries_its_weights(turns):
    nodes = """
        last, count, same, y = Loop(turns, , start, zero, w) <
            body = b (int64 i, bool go, float[2, 20] h, int64 t, float[20, 20] m)
                    => (bool on, float[2, 20] next, int64 later, float[20, 20] kept,
                        float[2, 20] out) {
                on = Identity(go)
                kept = Identity(m)
                later = Add(t, one)
                row = Gather(x, t)
                from_input = MatMul(row, m)
                from_state = MatMul(h, m)
                sum = Add(from_input, from_state)
                next = Tanh(sum)
                out = Identity(next)
            }>"""
    constants = {"w": floats(20, 20) / 4, "zero": 0, "one": 1}
    inputs = {"x": floats(5, 2, 20), "start": floats(2, 20), "turns": turns}
    check(nodes, outputs="last count same y", constants=constants, **inputs)


def test_a_loop_grows_what_it_carries_until_its_condition_fails():
    nodes = """
        y = Loop(, go, x) <body = b (int64 i, bool c, float[] all) => (bool more, float[] longer) {
            longer = Concat<axis = 0>(all, x)
            size = Size(longer)
            more = Less(size, most)
        }>"""
    check(nodes, want=[[1, 2] * 4], constants={"most": 7}, go=True, x=np.array([1, 2], np.float32))


def test_stacked_results_must_keep_their_shape():
    nodes = """
        y = Loop(turns, ) <body = b (int64 i, bool c) => (bool on, int64[] list) {
            on = Identity(c)
            list = Range(zero, i, one)
        }>"""
    check_error(nodes, r"one turn gives the shape \[0\]", constants={"zero": 0, "one": 1}, turns=2)


def test_scan_with_axes_and_directions():
    nodes = """
        total, y = Scan(start, x) <
            num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
            scan_output_axes = [-1], scan_output_directions = [1],
            body = b (float[2, 3] sum, float[2, 3] item) => (float[2, 3] next, float[2, 3] out) {
                next = Add(sum, item)
                out = Mul(next, item)
            }>"""
    check(nodes, outputs="total y", start=floats(2, 3), x=floats(2, 4, 3))


def with_functions(main, functions):
    header = '<ir_version: 10, opset_import: ["" : 20, "own" : 1]>'
    own = '<domain: "own", opset_import: ["" : 20, "own" : 1]>'
    text = f"{header} g (float[2] x) => (float[2] y) {{ {main} }}"
    return onnx.parser.parse_model(
        text + "".join(own + each for each in functions)
    ).SerializeToString()


def test_local_functions_pass_attributes_on_and_have_defaults():
    functions = [
        "Leak <slope: float = 0.5> (a) => (b) { b = LeakyRelu<alpha: float = @slope>(a) }",
        "Twice <first> (a) => (b) { c = own.Leak<slope: float = @first>(a) b = own.Leak(c) }",
    ]
    model = with_functions("y = own.Twice<first = 0.25>(x)", functions)
    assert_same(run(model, {"x": np.array([-8, 3], np.float32)}), [[-1, 3]])


def test_functions_that_never_end_are_refused():
    with pytest.raises(Exception, match="nested over the limit"):
        InferenceSession(with_functions("y = own.F(x)", ["F (a) => (b) { b = own.F(a) }"]))
    doubling = [f"F{i} (a) => (b) {{ c = own.F{i + 1}(a) b = own.F{i + 1}(c) }}" for i in range(40)]
    with pytest.raises(Exception, match="over 1000000 operators"):
        InferenceSession(
            with_functions("y = own.F0(x)", [*doubling, "F40 (a) => (b) { b = Identity(a) }"])
        )
