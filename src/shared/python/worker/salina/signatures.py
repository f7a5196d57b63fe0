"""What a plug-in's function takes."""

from __future__ import annotations

from . import imports, link

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

TAKES_REST, TAKES_ANY = 0x04, 0x08


class Signature:
    def __init__(self, function: Callable[..., Any]) -> None:
        inner: Any = function
        while hasattr(inner, "__wrapped__"):
            inner = inner.__wrapped__
        code = getattr(inner, "__code__", None)
        self.code = code
        self.takes_any = not code or bool(code.co_flags & TAKES_ANY)
        self.plain: tuple[str, ...] = code.co_varnames[: code.co_argcount] if code else ()
        self.names: tuple[str, ...] = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount] if code else ()
        self.rest = code.co_varnames[len(self.names)] if code and code.co_flags & TAKES_REST else None
        defaults = len(getattr(inner, "__defaults__", None) or ())
        optional = (*self.plain[len(self.plain) - defaults :], *(getattr(inner, "__kwdefaults__", None) or ()))
        self.required = [name for name in self.names if name not in optional]
        self.is_trees = bool(code and code.co_filename in imports.tree_code)

    def heeds(self, name: str) -> bool:
        """Whether the function names this argument, in its signature or as a key of its `**kwargs`."""
        return name in self.names or (self.takes_any and (not self.code or name in self.code.co_consts))

    def check(self, label: str, by_position: int, named: dict[str, Any]) -> None:
        if unknown := [name for name in named if name not in self.names and not self.takes_any]:
            raise link.Halt("argument", f"'{unknown[0]}' is an invalid keyword argument for '{label}'")
        if missing := [name for name in self.required if name not in named and name not in self.plain[:by_position]]:
            raise link.Halt("argument", f"the argument `{missing[0]}` of {label} is missing")
