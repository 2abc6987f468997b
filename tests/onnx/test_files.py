"""Files as they are really written, and as they are damaged."""

import numpy as np
import onnx
import pytest
from graphs import assert_same, check, check_error, floats, make_model, run

import neurun
from neurun.onnxruntime import InferenceSession

X = floats(2, 40)
W = floats(40, 30)


def product():
    return onnx.load_from_string(make_model("y = MatMul(x, w)", {"x": X}, constants={"w": W}))


def assert_multiplies(source):
    source = source.SerializeToString() if isinstance(source, onnx.ModelProto) else source
    assert_same(InferenceSession(source).run(None, {"x": X}), [X @ W])


def test_untidy_declarations_do_no_harm():
    model = product()
    model.ir_version = 99
    model.opset_import.append(onnx.helper.make_opsetid("nobody.uses.this", 7))
    model.opset_import[0].domain = "ai.onnx"
    dims = model.graph.input[0].type.tensor_type.shape.dim
    dims[0].dim_value, dims[1].dim_param = -1, "?"
    declare = onnx.helper.make_tensor_value_info
    model.graph.input.append(declare("w", onnx.TensorProto.FLOAT, W.shape))
    model.graph.output[0].CopyFrom(declare("y", onnx.TensorProto.FLOAT, [7]))
    model.graph.node.append(onnx.helper.make_node("Unheard", ["x"], ["unread"]))
    assert_multiplies(model)


def test_nodes_out_of_order_are_sorted_and_a_cycle_is_refused():
    check("y = Neg(b)  b = Abs(a)  a = Neg(x)", want=[-abs(X)], x=X)
    check_error("y = Add(x, a)  a = Neg(y)", "cycle", x=X)


def test_outputs_that_are_inputs_constants_or_each_other():
    nodes = "a = Identity(x)  b = Neg(x)  c = Identity(b)  d = Identity(w)"
    model = make_model(nodes, {"x": X}, "x a b c d w", {"w": W})
    session = InferenceSession(model)
    assert [each.name for each in session.get_outputs()] == list("xabcdw")
    assert_same(session.run(None, {"x": X}), [X, X, -X, -X, W, W])


@pytest.mark.parametrize("shape", [X.shape, [None] * X.ndim])
def test_a_constant_output_may_come_before_one_that_is_an_input(shape):
    model = onnx.load_from_string(make_model("a = Identity(x)", {"x": X}, "w a", {"w": W}))
    given = onnx.helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape)
    model.graph.input[0].CopyFrom(given)
    assert_same(run(model.SerializeToString(), {"x": X}), [W, X])


@pytest.mark.parametrize(
    "dtype", ["float32", "float16", "float64", "int8", "int64", "uint64", "bool"]
)
def test_weights_stored_as_lists_of_numbers(dtype):
    values = (
        np.arange(-200, 200) % (2 if dtype == "bool" else 999) - 100 * ("u" not in dtype)
    ).astype(dtype)
    model = onnx.load_from_string(make_model("y = Concat<axis = 0>(x, w)", {"x": values}))
    element = onnx.helper.np_dtype_to_tensor_dtype(values.dtype)
    model.graph.initializer.append(onnx.helper.make_tensor("w", element, [400], values))
    assert_same(run(model.SerializeToString(), {"x": values}), [np.tile(values, 2)])


def test_a_sparse_initializer():
    model = onnx.load_from_string(make_model("y = Add(x, w)", {"x": X}))
    values = onnx.numpy_helper.from_array(np.array([5], np.float32), "w")
    sparse = onnx.helper.make_sparse_tensor(
        values, onnx.numpy_helper.from_array(np.array([41])), X.shape
    )
    model.graph.sparse_initializer.append(sparse)
    assert_same(
        run(model.SerializeToString(), {"x": X}),
        [X + 5 * (np.arange(80) == 41).reshape(2, 40).astype("f")],
    )


def test_all_unsupported_operators_are_listed():
    check_error("a = First(x)  y = some.where.Second(a)", '"First", "some.where.Second"', x=X)


def test_an_unknown_attribute_or_input_is_refused():
    check_error("y = Relu<leak = 1>(x)", 'attribute "leak" is not supported', x=X)
    check_error("y = Relu(x, x)", "input 1 is not supported", x=X)


def test_a_fixed_extent_cannot_be_resized():
    interpreter = neurun.Interpreter(model_content=make_model("y = Shape(x)", {"x": X}))
    interpreter.resize_tensor_input(interpreter.get_input_details()[0]["index"], [3, 40])
    with pytest.raises(Exception, match=r"takes the shape \[2,40\]"):
        interpreter.allocate_tensors()


def test_a_truncated_file_is_refused_at_any_length():
    whole = product().SerializeToString()
    for size in [*range(60), *range(60, len(whole) - 30, 97)]:
        with pytest.raises(Exception, match=r"truncated|empty|[Nn]o graph"):
            InferenceSession(whole[:size])


def save_apart(folder, location="weights.bin"):
    folder.mkdir(parents=True)
    model = product()
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], location, 3, W.nbytes)
    model.graph.initializer[0].ClearField("raw_data")
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    (folder / "weights.bin").write_bytes(b"odd" + W.tobytes())
    return folder / "model.onnx"


def test_external_data(tmp_path, monkeypatch):
    path = save_apart(tmp_path / "model")
    assert_multiplies(path)
    with pytest.raises(Exception, match="must be loaded by path"):
        InferenceSession(path.read_bytes())
    monkeypatch.chdir(path.parent)
    assert_multiplies("model.onnx")
    path.with_name("weights.bin").write_bytes(b"short")
    with pytest.raises(Exception, match="lie outside the 5 bytes"):
        InferenceSession(path)


def test_external_data_stay_in_the_folder(tmp_path):
    outside = save_apart(tmp_path / "other").with_name("weights.bin")
    for number, location in enumerate(["../other/weights.bin", str(outside), "link"]):
        path = save_apart(tmp_path / str(number), location)
        path.with_name("link").symlink_to(outside)
        with pytest.raises(Exception, match="outside the model's folder"):
            InferenceSession(path)


def test_the_links_of_a_hugging_face_cache(tmp_path):
    blobs = save_apart(tmp_path / "blobs").parent
    snapshot = tmp_path / "snapshots" / "abc" / "onnx"
    snapshot.mkdir(parents=True)
    for number, name in enumerate(["model.onnx", "weights.bin"]):
        (blobs / name).rename(blobs / str(number))
        (snapshot / name).symlink_to(f"../../../blobs/{number}")
    assert_multiplies(snapshot / "model.onnx")
