"""salina's own functions and states, as a plug-in calls them."""

from __future__ import annotations

import importlib

from . import dunders, link, wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

# A plug-in's command gets no shell unless it asks for one, and what it pastes in relies on that.
WITHOUT_SHELL = ("cmd.run", "cmd.run_all", "cmd.run_bg", "cmd.run_stderr", "cmd.run_stdout", "cmd.retcode")
# What Salt's functions would need a minion for: see stand_ins.py.
STAND_INS = {
    "modules": ("cp.cache_file", "cp.cache_files", "cp.hash_file", "state.single"),
    "runners": ("salt.cmd",),
}


def call(name: str, /, *positional: Any, **named: Any) -> Any:
    is_on_machine = link.setup["functions"].get(name, False)
    named = {key: value for key, value in named.items() if not key.startswith("__")}
    if not is_on_machine:
        dunders.flush()
    other = wire.as_loan if name.endswith((".get", ".fetch", ".option", ".filter_by")) else wire.as_text
    answer = link.ask("call", name, list(positional), named, other=other)
    if is_on_machine and name.startswith("grains."):
        dunders.grains.forget()
    return answer


class Function:
    def __init__(self, name: str) -> None:
        self.name = name
        self.__name__ = name.partition(".")[2]

    def __call__(self, /, *positional: Any, **named: Any) -> Any:
        if self.name in WITHOUT_SHELL and named.get("python_shell") is None:
            named["python_shell"] = False
        try:
            return call(self.name, *positional, **named)
        except link.Unfit as error:
            from . import loader

            # Salt's function of that name may have the argument.
            if function := loader.registries["modules"].search(salts(self.name), self.name):
                return function(*positional, **named)
            raise TypeError(f"{self.name}: {error}") from None


def salts(name: str) -> Any:
    from . import loader

    return loader.registries["modules"].locate(name.partition(".")[0])["candidates"]


class State(Function):
    def __call__(self, /, *positional: Any, **named: Any) -> Any:
        name, reacts = self.name, self.__name__ == "mod_watch"
        if reacts:
            name = f"{name.partition('.')[0]}.{named.pop('sfun', None)}"
        named = {key: value for key, value in named.items() if not key.startswith("__")}
        dunders.flush()
        return link.ask("state", name, list(positional), named, reacts, bool(dunders.opts["test"]))


def names(kind: str) -> Any:
    return link.setup.get({"modules": "functions", "states": "states"}.get(kind, ""), ())


def find(kind: str, name: str) -> Callable[..., Any] | None:
    if name in STAND_INS.get(kind, ()):
        return getattr(importlib.import_module("salina.stand_ins"), name.replace(".", "_"))  # type: ignore[no-any-return]
    if kind in ("utils", "serializers"):
        import salina_embedded

        module, _, function = f"salt.{kind}.{name}".rpartition(".")
        if kind == "serializers" or salina_embedded.spec_for(module):
            return getattr(importlib.import_module(module), function, None)
    if name in names(kind):
        return (State if kind == "states" else Function)(name)
    return None
