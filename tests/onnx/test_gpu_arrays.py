"""Inputs and outputs that stay on a GPU, through DLPack and IOBinding."""

import gc
import weakref

import numpy as np
import onnx
import onnx.parser
import pytest

import neurun
import neurun.onnxruntime as ort
from neurun import GpuArray

needs_cuda = pytest.mark.skipif(ort.get_device() != "GPU", reason="there is no NVIDIA GPU")
X = np.arange(12, dtype=np.float32).reshape(3, 4) - 5
#: The first runs on a GPU, the second on the host, and the third has a shape that data decides.
BODIES = {
    "y = Mul(x, x)": X * X,
    "zero = Constant<value_int = 0>()  y = CumSum(x, zero)": X.cumsum(0),
    "n = NonZero(x)  y = Cast<to = 1>(n)": np.float32(np.nonzero(X)),
}


def model_of(body):
    header = '<ir_version: 9, opset_import: ["" : 18]> g (float[a,b] x) => (float[c,d] y)'
    return onnx.parser.parse_model(f"{header} {{ {body} }}").SerializeToString()


class Foreign:
    """Another library's array."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@pytest.mark.parametrize("dtype", ["float32", "float16", "int64", "uint8", "bool"])
def test_dlpack_shares_the_memory_and_keeps_its_owner(dtype):
    original = GpuArray(4096, (2, 3), dtype, device=1)
    shared, watched = GpuArray.from_dlpack(Foreign(original)), weakref.ref(original)
    assert (shared.address, shared.shape, shared.dtype, shared.device) == (4096, (2, 3), dtype, 1)
    del original
    gc.collect()
    assert watched() is not None
    del shared
    gc.collect()
    assert watched() is None


def test_what_is_no_gpu_array_is_refused():
    with pytest.raises(ValueError, match="not on an NVIDIA GPU"):
        GpuArray.from_dlpack(X)
    with pytest.raises(ValueError, match="cannot hold object"):
        GpuArray(4096, (2,), object)
    with pytest.raises(ValueError, match="contiguous"):
        neurun._native.read_dlpack(X.T.__dlpack__())


@needs_cuda
@pytest.mark.parametrize("body", BODIES)
def test_outputs_follow_the_inputs_to_the_gpu(body):
    model = neurun.load(model_of(body), backends="cuda")
    result = model(Foreign(GpuArray.from_numpy(X)))
    assert isinstance(result, GpuArray)
    np.testing.assert_array_equal(result.numpy(), BODIES[body])
    np.testing.assert_array_equal(model(X), BODIES[body])
    with pytest.raises(ValueError, match="expected float32, not int32"):
        model(GpuArray.from_numpy(X.astype(np.int32)))


@needs_cuda
def test_pytorch_on_both_sides(monkeypatch):
    torch = pytest.importorskip("torch")
    monkeypatch.delattr(GpuArray, "numpy")  # Nothing may go through the host.
    model = neurun.load(model_of("y = Mul(x, x)"), backends="cuda")
    for rows in (3, 1000, 3):
        x = torch.randn(rows, 64, device="cuda") + 1
        assert torch.equal(torch.from_dlpack(model(model(x))), (x * x) * (x * x))


@needs_cuda
@pytest.mark.parametrize("body", BODIES)
def test_io_binding(body):
    session = ort.InferenceSession(model_of(body), providers=["CUDAExecutionProvider"])
    wanted, given = BODIES[body], ort.OrtValue.ortvalue_from_numpy(X, "cuda")
    binding = session.io_binding()
    binding.bind_input("x", "cuda", 0, np.float32, X.shape, given.data_ptr())
    room = ort.OrtValue.ortvalue_from_shape_and_type(wanted.shape, np.float32, "cuda")
    for arguments in (["cpu"], ["cuda"], ["cuda", 0, np.float32, wanted.shape, room.data_ptr()]):
        binding.bind_output("y", *arguments)
        session.run_with_iobinding(binding)
        assert binding.get_outputs()[0].device_name() == arguments[0]
        np.testing.assert_array_equal(binding.copy_outputs_to_cpu()[0], wanted)
    np.testing.assert_array_equal(room.numpy(), wanted)
    np.testing.assert_array_equal(session.run(None, {"x": given})[0], wanted)
    binding.bind_ortvalue_output("y", ort.OrtValue.ortvalue_from_numpy(X[:1], "cuda"))
    with pytest.raises(RuntimeError, match="but is bound to"):
        session.run_with_iobinding(binding)
