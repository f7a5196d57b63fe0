"""Where older plug-ins get `ipaddress` from."""

import ipaddress

__all__ = ["ipaddress"]
