"""SessionOptions and RunOptions."""

from __future__ import annotations

import enum
import operator
from collections.abc import Callable
from typing import Any

from neurun import _native


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


# Config entries that write files or change what is loaded. The others tune ONNX Runtime's own
# threads, arenas and rewrites.
_LACKING_ENTRIES = (
    "ep.context_enable",
    "session.collect_node_memory_stats_to_file",
    "session.debug_layout_transformation",
    "session.model_external_initializers_file_folder_path",
)


class Settings:
    """Its public attributes are those of its class, and keep the types that they have there."""

    logid: str = ""
    log_severity_level: int = -1
    log_verbosity_level: int = 0

    def __init__(self) -> None:
        self._entries: dict[str, str] = {}
        #: The calls that neurun cannot honour, with their arguments.
        self._lacking_calls: list[tuple[str, tuple[Any, ...]]] = []

    def __setattr__(self, name: str, value: Any) -> None:  # noqa: ANN401
        usual = getattr(type(self), name, None)
        if isinstance(usual, bool):
            value = bool(value)
        elif type(usual) is int:
            value = operator.index(value)
        elif isinstance(usual, str | enum.Enum):
            if not isinstance(value, type(usual)):
                raise TypeError(f"{name} takes {type(usual).__name__}, not {type(value).__name__}")
        elif usual is None and name[0] != "_" and type(self).__module__ == __name__:
            raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")
        super().__setattr__(name, value)

    def _add_entry(self, key: str, value: str) -> None:
        if not (isinstance(key, str) and isinstance(value, str)):
            raise TypeError("the key and the value of a config entry are strings")
        self._entries[key] = value

    def _entry(self, key: str) -> str:
        if key not in self._entries:
            raise RuntimeError(f"{type(self).__name__} does not have configuration with key: {key}")
        return self._entries[key]


def _lacking(name: str) -> Callable[..., None]:
    """A method whose use makes neurun refuse the session or the run."""

    def record(self: Settings, *arguments: object) -> None:
        self._lacking_calls.append((name, arguments))

    return record


class SessionOptions(Settings):
    intra_op_num_threads: int = 0

    # neurun refuses a session with either of these.
    optimized_model_filepath: str = ""
    enable_profiling: bool = False

    # These say how to get the results, which neurun decides by itself.
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    inter_op_num_threads: int = 0
    profile_file_prefix: str = "onnxruntime_profile_"
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True

    def __init__(self) -> None:
        super().__init__()
        self._extents: dict[str, int] = {}
        self._providers: dict[str, dict[str, str]] = {}

    def add_session_config_entry(self, key: str, value: str, /) -> None:
        self._add_entry(key, value)

    def get_session_config_entry(self, key: str, /) -> str:
        return self._entry(key)

    def add_free_dimension_override_by_name(self, name: str, size: int, /) -> None:
        self._extents[name] = operator.index(size)

    def add_provider(self, name: str, options: dict[str, str], /) -> None:
        self._providers[name] = dict(options)

    def has_providers(self) -> bool:
        return bool(self._providers)

    add_external_initializers = _lacking("add_external_initializers")
    add_external_initializers_from_files_in_memory = _lacking(
        "add_external_initializers_from_files_in_memory"
    )
    add_free_dimension_override_by_denotation = _lacking(
        "add_free_dimension_override_by_denotation"
    )
    add_initializer = _lacking("add_initializer")
    add_provider_for_devices = _lacking("add_provider_for_devices")
    register_custom_ops_library = _lacking("register_custom_ops_library")
    set_ep_context_data_read_func = _lacking("set_ep_context_data_read_func")
    set_load_cancellation_flag = _lacking("set_load_cancellation_flag")
    set_provider_selection_policy = _lacking("set_provider_selection_policy")
    set_provider_selection_policy_delegate = _lacking("set_provider_selection_policy_delegate")

    def _lacking_features(self) -> list[str]:
        return [
            *(
                name
                for name in ("optimized_model_filepath", "enable_profiling")
                if getattr(self, name)
            ),
            *(name for name, _ in self._lacking_calls),
            *(key for key in _LACKING_ENTRIES if self._entries.get(key, "") not in ("", "0")),
        ]

    def _snapshot(self) -> SessionOptions:
        """Programs go on changing their options, for the next session."""
        twin = SessionOptions()
        for name, value in vars(self).items():
            if hasattr(twin, name):
                vars(twin)[name] = value.copy() if isinstance(value, dict | list) else value
        return twin


class RunOptions(Settings):
    only_execute_path_to_fetches: bool = False

    def __init__(self) -> None:
        super().__init__()
        self._stop = _native.StopFlag()
        #: The original's RunOptions for the runs that it is serving with these.
        self._twins: list[Any] = []

    @property
    def terminate(self) -> bool:
        """While this is set, runs with these options fail, even those that have begun."""
        return self._stop.is_set

    @terminate.setter
    def terminate(self, value: bool) -> None:
        self._stop.is_set = bool(value)
        for twin in self._twins.copy():
            twin.terminate = bool(value)

    def add_run_config_entry(self, key: str, value: str, /) -> None:
        self._add_entry(key, value)

    def get_run_config_entry(self, key: str, /) -> str:
        return self._entry(key)

    add_active_adapter = _lacking("add_active_adapter")
