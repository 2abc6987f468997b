from neurun.compiled_model import Environment, EnvironmentOptions  # noqa: F401
