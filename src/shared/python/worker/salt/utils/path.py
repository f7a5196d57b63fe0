"""Finding programs."""

from __future__ import annotations

import os
from collections.abc import Iterable

SYSTEM_FOLDERS = ["/sbin", "/bin", "/usr/sbin", "/usr/bin", "/usr/local/sbin", "/usr/local/bin"]


def which(exe: str | None = None) -> str | None:
    folders = [""] if exe and "/" in exe else [*os.environ.get("PATH", "").split(":"), *SYSTEM_FOLDERS]
    paths = (os.path.join(folder, exe) for folder in folders if exe and (folder or "/" in exe))
    return next((path for path in paths if os.path.isfile(path) and os.access(path, os.X_OK)), None)


def which_bin(exes: Iterable[str]) -> str | None:
    return next(filter(None, map(which, exes)), None)


islink, readlink = os.path.islink, os.readlink
