"""Puts neurun's interpreter module in front of the modules of the original tflite_runtime."""

import pkgutil

__path__ = pkgutil.extend_path(__path__, __name__)
__version__ = "2.14.0+neurun"
