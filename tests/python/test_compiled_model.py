"""LiteRT's CompiledModel API. Tests that take `api` run on LiteRT too."""

import ai_edge_litert.compiled_model as litert
import numpy as np
import pytest
import small_models
from numpy.testing import assert_allclose

from neurun import compiled_model


@pytest.fixture(params=[compiled_model, litert], ids=["neurun", "litert"])
def api(request):
    return request.param


def described(api, content):
    model = api.CompiledModel.from_buffer(content)
    return model.get_num_signatures(), [
        (
            model.get_signature_by_index(model.get_signature_index(key)),
            model.get_input_tensor_details(key),
            model.get_output_tensor_details(key),
            model.get_input_buffer_requirements(0, index),
            [buffer.get_tensor_details() for buffer in model.create_output_buffers(index)],
        )
        for index, key in enumerate(model.get_signature_list())
    ]


@pytest.mark.parametrize(
    "content",
    [small_models.adder(), small_models.network(), small_models.cache_writer(4, 2)],
    ids=range(3),
)
def test_descriptions_are_the_same(content):
    assert described(compiled_model, content) == described(litert, content)


def test_a_file_with_options(api, digits):
    options = api.Options(cpu_options=api.CpuOptions(num_threads=2))
    path = str(digits / "model.tflite")
    with api.CompiledModel.from_file(
        path, environment=api.Environment.create(), options=options
    ) as model:
        inputs, outputs = model.create_input_buffers(0), model.create_output_buffers(0)
        inputs[0].write(np.zeros(inputs[0].get_tensor_details()["shape"], "uint8"))
        model.run_by_index(0, inputs, outputs)
        assert_allclose(outputs[0].read(10, np.float32).sum(), 1, atol=0.02)


def test_buffers_by_name_can_trade_places(api):
    model = api.CompiledModel.from_buffer(small_models.cache_writer(1 << 14, 2))
    inputs = {
        name: model.create_input_buffer_by_name("write", name) for name in ("cache", "row", "start")
    }
    outputs = {name: model.create_output_buffer_by_name("write", name) for name in ("cache", "sum")}
    inputs["cache"].write(np.zeros(1 << 15, "float32"))
    for step in range(3):
        inputs["row"].write(np.float32([step, 1]))
        inputs["start"].write(np.int32([step, 0]))
        model.run_by_name("write", inputs, outputs)
        inputs["cache"], outputs["cache"] = outputs["cache"], inputs["cache"]
    assert inputs["cache"].read(8, np.float32).tolist() == [0, 1, 1, 1, 2, 1, 0, 0]
    assert outputs["sum"].read(1, np.float32).tolist() == [6]


def test_resizing(api):
    model = api.CompiledModel.from_buffer(small_models.adder())
    with pytest.raises(RuntimeError):
        model.resize_input_tensor(0, [1, 3])
    model.resize_input_tensor(0, [2, 2])
    model.resize_input_tensor_by_name("<placeholder signature>", "t1", [2, 2])
    inputs, outputs = model.create_input_buffers(0), model.create_output_buffers(0)
    for buffer in inputs:
        buffer.write(np.float32([1, 2, 3, 4]))
    model.run_by_index(0, inputs, outputs)
    assert outputs[0].read(4, np.float32).tolist() == [2, 4, 6, 8]


def test_misuse(api):
    model = api.CompiledModel.from_buffer(small_models.adder())
    inputs, outputs = model.create_input_buffers(0), model.create_output_buffers(0)
    assert model.get_signature_index("other") == -1
    for kind, call in [
        (RuntimeError, lambda: api.CompiledModel.from_buffer(b"x" * 99)),
        (RuntimeError, lambda: model.get_input_tensor_details("other")),
        (RuntimeError, lambda: model.run_by_index(0, inputs[:1], outputs)),
        (RuntimeError, lambda: inputs[0].write(np.ones(3, "float32"))),
        (RuntimeError, lambda: inputs[0].read(3, np.float32)),
        (ValueError, lambda: inputs[0].write(np.ones(1))),
    ]:
        with pytest.raises(kind):
            call()


def test_a_programs_own_memory_is_read_and_written():
    model = compiled_model.CompiledModel.from_buffer(small_models.adder())
    arrays = np.float32([[1, 2], [10, 20], [0, 0]])
    buffers = [*map(compiled_model.TensorBuffer.create_from_host_memory, arrays)]
    arrays[0, 0] = 5
    model.run_by_index(0, buffers[:2], buffers[2:])
    assert arrays[2].tolist() == [15, 22]
    small = compiled_model.TensorBuffer.create_from_host_memory(np.float32([0]))
    with pytest.raises(RuntimeError, match="do not fit"):
        model.run_by_index(0, buffers[:2], [small])
