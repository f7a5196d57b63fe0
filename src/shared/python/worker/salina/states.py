"""Tasks that run a state."""

from __future__ import annotations

import os
import sys

from . import link, loader
from .signatures import Signature

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

# The modules whose `mod_init` has said that it need not run again.
initialised: set[str] = set()


def beside(function: Callable[..., Any], module: str, name: str) -> Callable[..., Any] | None:
    """That of the function's own file, or else of another with the same name."""
    members = getattr(sys.modules.get(getattr(function, "__module__", "")), "__dict__", {})
    found = members.get(name) or (name == "mod_watch" and loader.registries["states"].find(f"{module}.{name}"))
    return found or None


def arguments_for(label: str, function: Callable[..., Any], low: dict[str, Any], general: list[str]) -> dict[str, Any]:
    """What every state takes is passed on only to a function that names it."""
    signature = Signature(function)
    is_own = {key: key in signature.names or not (key in general or key.startswith("__")) for key in low}
    arguments = {key: value for key, value in low.items() if is_own[key]}
    if signature.is_trees and not signature.heeds("timeout") and (seconds := arguments.pop("timeout", None)):
        link.send("limit", float(seconds))
    signature.check(label, 0, arguments)
    return arguments


def salts(low: dict[str, Any], label: str) -> Callable[..., Any] | None:
    """Salt's function, for a state that salina has too and leaves to it."""
    if not low.get("__left_to_salt__"):
        return None
    states = loader.registries["states"]
    if not (function := states.last_resort(label)):
        from . import failures

        raise failures.Unavailable(states.missing_fun_string(label))
    return function


def run(low: dict[str, Any], general: list[str], reacts: bool, umask: int) -> Any:
    module, label = low["state"], f"{low['state']}.{low['fun']}"
    outer = dict(loader.of_state)
    loader.set_state({"__low__": low, "__env__": low["__env__"], "__instance_id__": str(link.PROCESS)})
    old_umask = os.umask(umask)
    try:
        function = salts(low, label) or loader.registries["states"].require(label)
        if reacts:
            if not (react := beside(function, module, "mod_watch")):
                return {"result": True, "changes": {}, "comment": f"{module} has no mod_watch, so nothing reacts"}
            function, label, low = react, f"{module}.mod_watch", dict(low, sfun=low["fun"])
            general = [*general, *(() if Signature(react).takes_any else ("sfun",))]
        elif module not in initialised and (begin := beside(function, module, "mod_init")) and begin(low):
            initialised.add(module)
        return function(**arguments_for(label, function, low, general))
    finally:
        os.umask(old_umask)
        loader.set_state(outer)


def check(low: dict[str, Any], general: list[str]) -> None:
    """Whether the arguments fit. A host may have what a `__virtual__` misses here."""
    label = f"{low['state']}.{low['fun']}"
    states = loader.registries["states"]
    if not (function := states.last_resort(label) if low.get("__left_to_salt__") else states.find(label)):
        raise link.Halt("needs host", f"whether {label} loads")
    arguments_for(label, function, low, general)
