from neurun.compiled_model._options import *  # noqa: F403
from neurun.compiled_model._options import __getattr__  # noqa: F401
