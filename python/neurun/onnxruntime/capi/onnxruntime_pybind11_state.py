"""Where programs look for the exception types, and for a few other names."""

from neurun.onnxruntime._descriptions import ModelMetadata as ModelMetadata
from neurun.onnxruntime._descriptions import NodeArg as NodeArg
from neurun.onnxruntime._errors import *  # noqa: F403
from neurun.onnxruntime._providers import get_all_providers as get_all_providers
from neurun.onnxruntime._providers import get_available_providers as get_available_providers
from neurun.onnxruntime._providers import get_device as get_device
from neurun.onnxruntime._settings import ExecutionMode as ExecutionMode
from neurun.onnxruntime._settings import ExecutionOrder as ExecutionOrder
from neurun.onnxruntime._settings import GraphOptimizationLevel as GraphOptimizationLevel
from neurun.onnxruntime._settings import RunOptions as RunOptions
from neurun.onnxruntime._settings import SessionOptions as SessionOptions
