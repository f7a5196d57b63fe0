"""Telling salina why a task failed, and where."""

from __future__ import annotations

import sys

from . import imports, link

TYPE_CHECKING = False
if TYPE_CHECKING:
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
    return f"{type(error).__name__}: {error.msg if isinstance(error, SyntaxError) else error}"


def place_of(error: BaseException) -> tuple[str | None, int | None]:
    """The innermost line of the tree's code, or else of Salt's."""
    places = []
    trace = error.__traceback__
    while trace:
        places.append((trace.tb_frame.f_code.co_filename, trace.tb_lineno))
        trace = trace.tb_next
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        places.append((error.filename, error.lineno))
    for file, line in reversed(places):
        if file in imports.tree_code:
            return file, line
    for file, line in reversed(places):
        if imports.folder and file.startswith(imports.folder):
            return file[len(imports.folder) + 1 :], line
    return None, None
