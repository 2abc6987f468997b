"""InferenceSession. Its private attributes have the original's names, since programs read them."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from neurun.onnxruntime import _errors
from neurun.onnxruntime._binding import IOBinding
from neurun.onnxruntime._engine import Engine
from neurun.onnxruntime._providers import Choice, ProviderOptions, Providers, requested
from neurun.onnxruntime._settings import RunOptions, SessionOptions
from neurun.onnxruntime._values import OrtValue

if TYPE_CHECKING:
    from neurun.onnxruntime._descriptions import ModelMetadata, NodeArg
    from neurun.onnxruntime._fallback import EngineWithFallback


class InferenceSession:
    """A model that is ready to run. Any number of threads may run it at once."""

    _engine_type: type[Engine | EngineWithFallback] = Engine

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: ProviderOptions | None = None,
        **kwargs: object,
    ) -> None:
        """Further keywords steer ONNX Runtime's own rewrites and fallbacks, and have no effect."""
        if not isinstance(path_or_bytes, str | bytes | os.PathLike):
            raise TypeError(f"Unable to load from type '{type(path_or_bytes)}'")
        if not isinstance(sess_options, SessionOptions | None):
            raise TypeError(f"sess_options is a SessionOptions, not {type(sess_options)}")
        self._model_bytes = path_or_bytes if isinstance(path_or_bytes, bytes) else None
        self._model_path = None if self._model_bytes is not None else os.fsdecode(path_or_bytes)
        self._sess_options_initial = sess_options
        self._enable_fallback = True
        self._create_inference_session(providers, provider_options)

    def _create_inference_session(
        self,
        providers: Providers | None,
        provider_options: ProviderOptions | None,
    ) -> None:
        options = (self._sess_options_initial or SessionOptions())._snapshot()
        request = requested(providers, provider_options) or options._providers
        source = self._model_path or self._model_bytes or b""
        self._sess = self._engine_type(source, options, request)
        self._sess_options = options
        self._inputs_meta = self._sess.inputs_meta
        self._outputs_meta = self._sess.outputs_meta
        self._overridable_initializers = self._sess.overridable_initializers
        self._model_meta = self._sess.model_meta
        self._provider_options = self._sess.provider_options
        self._providers = list(self._provider_options)

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        """Give the named outputs, or all of them, as new arrays."""
        return self._sess.run(output_names, input_feed, run_options)

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        return [*map(OrtValue, self._sess.run(output_names, input_dict_ort_values, run_options))]

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: object,
        run_options: RunOptions | None = None,
    ) -> None:
        """Run on another thread, which calls `callback(results, user_data, error_or_empty)`."""
        from concurrent.futures import ThreadPoolExecutor

        engine, feed = self._sess, dict(input_feed)

        def run_and_tell() -> None:
            try:
                results, fault = engine.run(output_names, feed, run_options), ""
            except Exception as error:
                results = []
                fault = error.reason if isinstance(error, _errors.StatusError) else str(error)
            callback(results, user_data, fault)

        # One for each process, since a fork leaves its threads behind.
        pools = vars(self).setdefault("_async_pools", {})
        if os.getpid() not in pools:
            pools[os.getpid()] = ThreadPoolExecutor(os.cpu_count())
        # The pool would swallow what the callback raises. It logs what this raises.
        pools[os.getpid()].submit(run_and_tell).add_done_callback(lambda done: done.result())

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        if iobinding._session is not self:
            raise ValueError("IOBinding must be used with the session that created it.")
        iobinding._run(run_options)

    def get_inputs(self) -> list[NodeArg]:
        return self._inputs_meta

    def get_outputs(self) -> list[NodeArg]:
        return self._outputs_meta

    def get_overridable_initializers(self) -> list[NodeArg]:
        return self._overridable_initializers

    def get_modelmeta(self) -> ModelMetadata:
        return self._model_meta

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def get_providers(self) -> list[str]:
        return self._providers

    def get_provider_options(self) -> Choice:
        return self._provider_options

    def set_providers(
        self,
        providers: Providers | None = None,
        provider_options: ProviderOptions | None = None,
    ) -> None:
        """Load the model again, for these."""
        self._create_inference_session(providers, provider_options)

    def enable_fallback(self) -> None:
        self._enable_fallback = True

    def disable_fallback(self) -> None:
        self._enable_fallback = False

    def end_profiling(self) -> str:
        """The profile's file, which is empty if there is none."""
        return self._sess.end_profiling()
