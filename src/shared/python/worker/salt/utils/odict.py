"""Where older plug-ins get `OrderedDict` from."""

from collections import OrderedDict

__all__ = ["OrderedDict"]
