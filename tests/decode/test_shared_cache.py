"""A program for ONNX Runtime that binds one buffer as the past and the present."""

import numpy as np
import onnx_decoders
from numpy.testing import assert_allclose
from onnx_decoders import DEPTH, KEY_HEADS, SLOTS

import neurun.onnxruntime as ort


def test_one_buffer_serves_as_past_and_present():
    tokens = [5, 7, 11, 13, 17]
    session = ort.InferenceSession(onnx_decoders.make_model("genai"))
    binding = session.io_binding()
    binding.bind_output("logits")
    caches = [np.full((1, KEY_HEADS, 32, DEPTH), 9, np.float32) for _ in SLOTS]
    for slot, cache in zip(SLOTS, caches, strict=True):
        value = ort.OrtValue.ortvalue_from_numpy(cache)
        binding.bind_ortvalue_input(f"past_key_values.{slot}", value)
        binding.bind_ortvalue_output(f"present.{slot}", value)
    for count, expected in enumerate(onnx_decoders.all_logits("genai", tokens), 1):
        binding.bind_cpu_input("input_ids", np.array([tokens[count - 1 : count]]))
        binding.bind_cpu_input("attention_mask", np.ones((1, count), np.int64))
        session.run_with_iobinding(binding)
        assert_allclose(binding.get_outputs()[0].numpy()[0, 0], expected, atol=1e-4)
        assert all((cache[:, :, count:] == 9).all() for cache in caches)
