from neurun.interpreter import *  # noqa: F403
