"""Gives way to TensorFlow, with neurun's Interpreter in it. Without TensorFlow, has only `lite`."""

from pathlib import Path

from neurun import _tensorflow

_tensorflow.stand_in(str(Path(__file__).parents[1]))
