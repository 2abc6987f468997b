from neurun.compiled_model import *  # noqa: F403
from neurun.compiled_model import __getattr__  # noqa: F401
