"""Telling salina why a task failed, and where."""

from __future__ import annotations

import sys

from . import imports, link

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import FrameType
    from typing import Any


class Unavailable(Exception):
    """Its text quotes no data, so it may be shown for a pillar too."""


def describe(error: BaseException) -> list[Any]:
    if isinstance(error, link.Halt):
        return [error.kind, str(error)]
    if isinstance(error, ModuleNotFoundError) and link.setup.get("readable") is not None:
        return ["needs host", f"the Python library `{error.name}`"]
    file, line = place_of(error)
    is_discreet = isinstance(error, (Unavailable, ModuleNotFoundError, KeyboardInterrupt))
    return ["raised", file, line, words_for(error), is_discreet]


def words_for(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        return f"it exited with {error.code!r}"
    if isinstance(error, KeyboardInterrupt):
        return "it was stopped"
    if isinstance(error, Unavailable):
        return str(error)
    if isinstance(error, ModuleNotFoundError) and error.name:
        if error.name.partition(".")[0] in ("salt", "saltext"):
            return imports.lacking(error.name)
        return f"the Python library `{error.name}` is missing on {link.setup['machine']}, for {sys.executable}"
    words = f"{type(error).__name__}: {error.msg if isinstance(error, SyntaxError) else error}"
    if library := unfit_library(error):
        version = ".".join(map(str, sys.version_info[:2]))
        words += (
            f"\nthe controller's `{library}` does not load in Python {version} on {link.setup['machine']}"
            f"\nhint: install `{library}` there, or name a newer `python` in the roster"
        )
    return words


def unfit_library(error: BaseException) -> str | None:
    """One that came along with Salt and failed while it was imported. pip chose it for the controller's Python."""
    files = [frame.f_code.co_filename for frame, _ in frames_of(error) if frame.f_code.co_name == "<module>"]
    files += [error.filename] if isinstance(error, SyntaxError) and error.filename else []
    if not files or not imports.folder or not files[-1].startswith(imports.folder):
        return None
    name = files[-1][len(imports.folder) + 1 :].replace(".", "/").partition("/")[0]
    return name if name in link.setup["libraries"] else None


def frames_of(error: BaseException) -> Iterator[tuple[FrameType, int]]:
    trace = error.__traceback__
    while trace:
        yield trace.tb_frame, trace.tb_lineno
        trace = trace.tb_next


def place_of(error: BaseException) -> tuple[str | None, int | None]:
    """The innermost line of the tree's code, or else of Salt's."""
    places = [(frame.f_code.co_filename, line) for frame, line in frames_of(error)]
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        places.append((error.filename, error.lineno))
    for file, line in reversed(places):
        if file in imports.tree_code:
            return file, line
    for file, line in reversed(places):
        if imports.folder and file.startswith(imports.folder):
            return file[len(imports.folder) + 1 :], line
    return None, None
