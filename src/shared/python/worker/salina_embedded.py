"""Imports the worker's own modules, which exist only in memory."""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

# By path, such as `salina/link.py`.
SOURCES: dict[str, str] = {}
FOLDER = "<salina>/"


def spec_for(name: str) -> ModuleSpec | None:
    stem = name.replace(".", "/")
    for path in (f"{stem}/__init__.py", f"{stem}.py"):
        if path in SOURCES:
            return ModuleSpec(name, Embedded, origin=path, is_package=path.endswith("/__init__.py"))  # type: ignore[arg-type]
    return None


class Embedded:
    @staticmethod
    def find_spec(name: str, _path: object = None, _target: object = None) -> ModuleSpec | None:
        return spec_for(name) if name.partition(".")[0] == "salina" else None

    @staticmethod
    def create_module(_spec: ModuleSpec) -> None:
        return None

    @staticmethod
    def exec_module(module: ModuleType) -> None:
        path = str(module.__spec__ and module.__spec__.origin)
        exec(compile(SOURCES[path], FOLDER + path, "exec"), vars(module))  # noqa: S102


def install(sources: dict[str, str]) -> None:
    SOURCES.update(sources)
    sys.meta_path.insert(0, Embedded)
