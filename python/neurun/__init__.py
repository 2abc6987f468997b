"""An on-device neural-network runtime, with LiteRT's Interpreter API."""

from neurun.interpreter import Interpreter, SignatureRunner

__all__ = ["Interpreter", "SignatureRunner"]
