"""Which system this is. A host is Linux, and the controller may be macOS."""

from __future__ import annotations

import sys


def is_linux() -> bool:
    return sys.platform == "linux"


def is_darwin() -> bool:
    return sys.platform == "darwin"


def is_never() -> bool:
    return False


is_windows = is_proxy = is_sunos = is_aix = is_junos = is_freebsd = is_netbsd = is_openbsd = is_never
is_smartos = is_smartos_globalzone = is_smartos_zone = is_never
