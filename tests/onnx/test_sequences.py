import numpy as np
import pytest
from graphs import check, check_error, compiled_graph, floats, make_model

ANY_SHAPES = ("fixed", "open", "unranked")
NUMBERS = {"zero": 0, "one": 1, "two": 2, "last": -1}


@pytest.mark.parametrize(
    "split", ["<axis = 1>(x)", "<axis = -1, keepdims = 0>(x)", "<axis = 1>(x, two)", "(x, sizes)"]
)
def test_split_then_read(split):
    nodes = f"""s = SplitToSequence{split} a = SequenceAt(s, last) b = SequenceAt(s, at)
                n = SequenceLength(s) y = ConcatFromSequence<axis = {int("axis" in split)}>(s)"""
    constants = NUMBERS | {"sizes": [1, 0, 3]}
    check(nodes, outputs="a b n y", x=floats(4, 5, 3), at=1, constants=constants, shapes=ANY_SHAPES)


@pytest.mark.parametrize("is_known", [True, False])
def test_insert_and_erase(is_known):
    nodes = """s = SequenceConstruct(a, b) t = SequenceInsert(s, c, last) u = SequenceInsert(t, a)
               v = SequenceErase(u, zero) w = SequenceInsert(v, b, three) z = SequenceErase(w)
               y = ConcatFromSequence<axis = 1>(z)"""
    inputs = {"a": floats(2, 1), "b": floats(2, 3), "c": floats(2, 2)}
    numbers = NUMBERS | {"three": 3}
    check(nodes, **inputs, **({"constants": numbers} if is_known else numbers))


def test_a_known_sequence_leaves_no_trace():
    nodes = """s = SplitToSequence<axis = 1, keepdims = 0>(x) a = SequenceAt(s, zero)
               b = SequenceAt(s, two) t = SequenceConstruct(b, a)
               y = ConcatFromSequence<axis = 0, new_axis = 1>(t)"""
    x = floats(4, 3, 5)
    check(nodes, x=x, constants=NUMBERS)
    plan = compiled_graph(make_model(nodes, {"x": x}, constants=NUMBERS), {"x": x})
    assert "Split" in plan
    assert "Sequence" not in plan


GROWING = """empty = SequenceEmpty<dtype = 1>()
    s = Loop<body = turn (int64 i, bool go, before) => (bool on, after) {
      on = Identity(go)
      next = Add(i, one) end = Unsqueeze(next, zeros) item = Slice(x, zeros, end)
      after = SequenceInsert(before, item)
    }>(n, "", empty)"""


@pytest.mark.parametrize("turns", [1, 4])
def test_a_loop_collects_items_of_changing_shapes(turns):
    nodes = GROWING + " j = ConcatFromSequence<axis = 0>(s) y = Flatten(j) z = SequenceAt(s, last)"
    check(nodes, outputs="y z", x=floats(5, 3), n=turns, constants=NUMBERS | {"zeros": [0]})


def test_a_loop_of_no_turns_gives_an_empty_sequence():
    inputs = {"x": floats(5, 3), "n": 0, "constants": NUMBERS | {"zeros": [0]}}
    check(GROWING + " y = SequenceLength(s)", **inputs)
    check_error(GROWING + " y = ConcatFromSequence<axis = 0>(s)", "is empty", **inputs)


def test_a_turn_reads_what_the_last_one_added():
    nodes = """start = SequenceConstruct(x)
        s = Loop<body = turn (int64 i, bool go, before) => (bool on, after) {
          on = Identity(go) item = SequenceAt(before, last) twice = Concat<axis = 0>(item, item)
          after = SequenceInsert(before, twice)
        }>(n, "", start)
        y = SequenceAt(s, last) z = SequenceAt(s, zero)"""
    check(nodes, outputs="y z", x=floats(1, 3), n=3, constants=NUMBERS)


@pytest.mark.parametrize("holds", [True, False])
def test_branches_give_and_capture_sequences(holds):
    nodes = """s = SequenceConstruct(a)
        t = If<then_branch = yes () => (seq(float[]) r) { r = SequenceInsert(s, b) },
               else_branch = no () => (seq(float[]) q) { q = Identity(s) }>(holds)
        y = SequenceAt(t, last)"""
    check(nodes, a=floats(2), b=floats(3), holds=holds, constants=NUMBERS)


def test_sequence_map():
    nodes = """s = SequenceConstruct(a, b)
        t = SequenceMap<body = each (float[] item, float[] term) => (float[] r) {
          r = Add(item, term) }>(s, c)
        y = ConcatFromSequence<axis = 0>(t)"""
    check(nodes, a=[1.0], b=[2.0, 3.0], c=[10.0], want=[[11, 12, 13]])


def test_optionals():
    nodes = "o = Optional(x) has = OptionalHasElement(o) y = OptionalGetElement(o)"
    check(nodes, outputs="has y", x=floats(2))
    check("o = Optional<type = float[2]>() y = OptionalHasElement(o)", want=[False])


def test_misuse_is_named():
    x = floats(2)
    make = "s = SequenceConstruct(x) "
    check_error(make + "y = SequenceAt(s, one)", "out of range", x=x, constants=NUMBERS)
    check_error(make + "y = Relu(s)", "is a sequence", x=x)
    check_error(make + "y = Identity(s)", "must be tensors", x=x)
    check_error(make + "t = SequenceInsert(s, i) y = SequenceLength(t)", "cannot hold", x=x, i=[1])
    check_error("y = SequenceLength(x)", "must be a sequence", x=np.zeros(16, np.uint8))
