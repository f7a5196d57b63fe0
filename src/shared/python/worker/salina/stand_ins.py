"""Functions that plug-ins call, and that in Salt need a minion's file client or its state compiler."""

from __future__ import annotations

import hashlib
import os
from typing import Any

from salt.exceptions import CommandExecutionError

from . import dunders, library, link, loader, own


def cp_cache_file(path: str, saltenv: str | None = None, source_hash: str | None = None, **_: Any) -> str | bool:
    """The copy goes with the worker."""
    if "://" not in path or path.startswith("file://"):
        path = path.replace("file://", "", 1)
        return path if os.path.exists(path) else False
    folder = hashlib.sha256(f"{saltenv} {path}".encode()).hexdigest()[:16]
    copy = os.path.join(library.scratch_folder(), folder, os.path.basename(path.partition("?")[0]) or "index")
    try:
        return str(own.call("cp.get_file", path, copy, saltenv=saltenv, makedirs=True, source_hash=source_hash))
    except CommandExecutionError as error:
        if not path.startswith("salt://"):
            raise
        link.send("log", 40, f"cp.cache_file: {error}")
        return False


def cp_cache_files(paths: str | list[str], saltenv: str | None = None) -> list[str | bool]:
    return [cp_cache_file(path, saltenv) for path in (paths.split(",") if isinstance(paths, str) else paths)]


def cp_hash_file(path: str, saltenv: str | None = None) -> dict[str, str]:
    if not (copy := cp_cache_file(path, saltenv)):
        return {}
    kind = dunders.opts["hash_type"]
    with open(copy, "rb") as file:
        return {"hsum": hashlib.new(kind, file.read()).hexdigest(), "hash_type": kind}


def state_single(fun: str, name: str, test: bool | None = None, **arguments: Any) -> dict[str, Any]:
    for of_the_run in ("concurrent", "queue"):
        arguments.pop(of_the_run, None)
    was_test = dunders.opts["test"]
    dunders.opts["test"] = bool(was_test or test)
    try:
        result = loader.registries["states"].require(fun)(name=name, **arguments)
    finally:
        dunders.opts["test"] = was_test
    module, _, function = fun.partition(".")
    return {f"{module}_|-{name}_|-{name}_|-{function}": result}


def salt_cmd(fun: str, *positional: Any, **named: Any) -> Any:
    named.pop("with_pillar", None)
    return loader.registries["modules"].require(fun)(*positional, **named)
