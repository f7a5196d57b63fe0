"""Decorators."""

from __future__ import annotations

import functools
import importlib
from typing import Any, Callable

Function = Callable[..., Any]


def is_met(dependency: Any, retcode: int | None, nonzero_retcode: bool) -> bool:
    if not isinstance(dependency, str):
        return bool(dependency)
    if retcode is not None or nonzero_retcode:
        from salina import own

        code = own.call("cmd.retcode", dependency, python_shell=False, ignore_retcode=True)
        return bool(code != 0 if nonzero_retcode else code == retcode)
    try:
        return bool(importlib.import_module(dependency))
    except ImportError:
        return False


def depends(
    *dependencies: Any, fallback_function: Function | None = None, retcode: int | None = None, nonzero_retcode: bool = False,
    **_: Any,
) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        if all(dependency in function.__globals__ or is_met(dependency, retcode, nonzero_retcode) for dependency in dependencies):
            return function
        # The loader offers no function with this mark.
        vars(function)["is_unavailable"] = True
        return fallback_function or function

    return decorate


def memoize(func: Function) -> Function:
    answers: dict[str, Any] = {}

    @functools.wraps(func)
    def remembered(*positional: Any, **named: Any) -> Any:
        key = repr((positional, sorted(named.items())))
        if key not in answers:
            answers[key] = func(*positional, **named)
        return answers[key]

    return remembered
