"""Files."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any


def fopen(file: Any, mode: str = "r", *positional: Any, binary: bool = False, **options: Any) -> IO[Any]:
    if file in (0, 1, 2):
        raise TypeError(f"{file} is a standard stream, and no file")
    if binary and "b" not in mode:
        mode = mode.replace("t", "") + "b"
    if "b" not in mode and len(positional) < 2:
        options["encoding"] = options.get("encoding") or "utf-8"
        options.setdefault("newline", "")
    return open(file, mode, *positional, **options)


@contextmanager
def set_umask(mask: int | None) -> Iterator[None]:
    old = None if mask is None else os.umask(mask)
    try:
        yield
    finally:
        if old is not None:
            os.umask(old)


def mkstemp(*positional: Any, close_fd: bool = True, prefix: str = "__salt.tmp.", **options: Any) -> Any:
    import tempfile

    descriptor, path = tempfile.mkstemp(*positional, prefix=prefix, **options)  # type: ignore[call-overload]
    if not close_fd:
        return descriptor, path
    os.close(descriptor)
    return path


def safe_rm(tgt: str) -> None:
    with suppress(OSError):
        os.remove(tgt)


def remove(path: str) -> None:
    with suppress(FileNotFoundError):
        os.remove(path)
