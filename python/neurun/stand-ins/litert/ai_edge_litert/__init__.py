"""Puts neurun's modules in front of those of the original ai_edge_litert."""

import pkgutil

__path__ = pkgutil.extend_path(__path__, __name__)
__version__ = "2.4.1+neurun"
