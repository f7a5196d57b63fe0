"""From a name such as `node.get` to a function: the tree's, then salina's, then Salt's."""

from __future__ import annotations

import importlib
import sys
from collections.abc import MutableMapping
from types import ModuleType

import salina_embedded

from . import dunders, imports, link, own

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any, Callable

    Function = Callable[..., Any]
    # A module's name for `import`, and the names that it may define. `None` stands for any.
    Candidate = tuple[str, "list[str] | None"]

KINDS = ("modules", "states", "grains", "utils", "renderers", "runners", "returners", "pillar", "tops", "wrapper")

# The tree's plug-ins that come before salina's own, by kind and module.
near: dict[str, dict[str, list[Candidate]]] = {}
# The globals of every plug-in, in which the running state's dunders change.
furnished: list[dict[str, Any]] = []
of_state: dict[str, Any] = {}


class Loaded:
    """One file, once its `__virtual__` has spoken."""

    def __init__(self, dotted: str, listed: list[str] | None) -> None:
        is_hidden = salina_embedded.spec_for(dotted)
        module = imports.behind(dotted) if is_hidden else importlib.import_module(dotted)
        self.dotted, self.members = dotted, vars(module)
        self.names: list[str] = []
        self.refusal = ""
        stem = dotted.rpartition(".")[2]
        if callable(begin := self.members.get("__init__")):
            begin(dunders.opts)
        if "__virtual__" in self.members:
            answer = self.members["__virtual__"]()
            answer, *why = answer if isinstance(answer, tuple) else (answer,)
            if answer:
                self.names = [answer if isinstance(answer, str) else self.members.get("__virtualname__", stem)]
                self.names += self.members.get("__virtual_aliases__", ())
            else:
                self.refusal = f"'{stem}' __virtual__ returned False" + "".join(f": {reason}" for reason in why[:1])
        else:
            self.names = [stem]
        aliases = self.members.get("__func_alias__", {})
        self.functions: dict[str, Function] = {
            aliases.get(name, name): member
            for name, member in list(self.members.items())
            if name in self.members.get("__load__", [name]) and is_offered(dotted, name, member, listed)
        }


def is_offered(dotted: str, name: str, member: Any, listed: list[str] | None) -> bool:
    """What a plug-in has imported from a library is not its own."""
    if name.startswith("_") or not callable(member) or isinstance(member, (type, ModuleType)):
        return False
    if getattr(member, "is_unavailable", False) is True:
        return False
    home = getattr(getattr(member, "func", member), "__module__", None) or ""
    if dotted.startswith(imports.TREE):
        return home.startswith(imports.TREE) or "<locals>" in getattr(member, "__qualname__", "")
    return home.rpartition(".")[0] == dotted.rpartition(".")[0] or name in (listed or ())


loaded: dict[str, Loaded] = {}


def load(candidate: Candidate) -> Loaded:
    dotted, listed = candidate
    if dotted not in loaded:
        loaded[dotted] = Loaded(dotted, listed)
    return loaded[dotted]


def try_again() -> None:
    """A state may since have installed what a plug-in was waiting for."""
    for dotted in [dotted for dotted, plug_in in loaded.items() if plug_in.refusal]:
        del loaded[dotted]
        sys.modules.pop(dotted, None)
    importlib.invalidate_caches()


class Functions(MutableMapping):  # type: ignore[type-arg]
    """`__salt__`, `__states__` and their kin."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self.found: dict[str, Function] = {}
        self.located: dict[str, dict[str, Any]] = {}
        self.reasons: dict[str, str] = {}

    def locate(self, module: str) -> dict[str, Any]:
        if module not in self.located:
            answer = self.located[module] = link.ask("locate", self.kind, module)
            imports.tree_files.update({path: file for path, file in answer["files"].items() if path not in imports.tree_files})
            if answer["installation"]:
                from . import library

                library.learn(answer["installation"])
        return self.located[module]

    def search(self, candidates: list[Candidate], name: str) -> Function | None:
        module, _, function = name.partition(".")
        for candidate in candidates:
            if candidate[1] is not None and function not in candidate[1]:
                continue
            try:
                plug_in = load(candidate)
            except ImportError as error:
                # Many of Salt's modules share one name, and all but one are for other systems.
                if candidate[0].startswith(imports.TREE):
                    raise
                from . import failures

                self.reasons[name] = failures.words_for(error)
                continue
            if module in plug_in.names and function in plug_in.functions:
                return plug_in.functions[function]
            if plug_in.refusal:
                self.reasons.setdefault(name, plug_in.refusal)
        return None

    def of_tree(self, name: str) -> Function | None:
        return self.search(near.get(self.kind, {}).get(name.partition(".")[0], []), name)

    def last_resort(self, name: str) -> Function | None:
        """That of another environment or of Salt, or one that runs elsewhere."""
        module, _, function = name.partition(".")
        answer = self.locate(module)
        if function in answer["elsewhere"]:
            return own.Function(name)
        return self.search(answer["candidates"], name)

    def find(self, name: str) -> Function | None:
        if name not in self.found:
            function = self.of_tree(name) or own.find(self.kind, name) or self.last_resort(name)
            if not function:
                return None
            self.found[name] = function
        return self.found[name]

    def require(self, name: str) -> Function:
        from . import failures

        if function := self.find(name):
            return function
        raise failures.Unavailable(self.missing_fun_string(name))

    def missing_fun_string(self, name: str) -> str:
        return f"'{name}' is not available" + (f": {self.reasons[name]}" if name in self.reasons else ".")

    def __getitem__(self, name: str) -> Function:
        if isinstance(name, str) and "." in name and (function := self.find(name)):
            return function
        raise KeyError(name)

    def __setitem__(self, name: str, function: Function) -> None:
        self.found[name] = function

    def __delitem__(self, name: str) -> None:
        del self.found[name]

    def __iter__(self) -> Iterator[str]:
        """Salt's own are listed only once they have been asked for."""
        names = dict.fromkeys([*self.found, *own.names(self.kind)])
        for module, candidates in near.get(self.kind, {}).items():
            for plug_in in map(load, candidates):
                names.update(dict.fromkeys(f"{module}.{name}" for name in plug_in.functions if module in plug_in.names))
        return iter(names)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __bool__(self) -> bool:
        return True

    def __deepcopy__(self, _memo: object) -> Functions:
        return self

    def __getattr__(self, module: str) -> Members:
        if module.startswith("_"):
            raise AttributeError(module)
        return Members(self, module)

    def value(self) -> Functions:
        return self


class Members:
    """`salt.cmd` in `salt.cmd.run(...)`."""

    def __init__(self, functions: Functions, module: str) -> None:
        self._functions, self._module = functions, module

    def __getattr__(self, name: str) -> Function:
        if function := self._functions.find(f"{self._module}.{name}"):
            return function
        raise AttributeError(self._functions.missing_fun_string(f"{self._module}.{name}"))


registries = {kind: Functions(kind) for kind in (*KINDS, "serializers")}


def learn(setup: dict[str, Any]) -> None:
    imports.tree_files.update(setup.pop("files"))
    near.update(setup.pop("near"))


def dunders_for(kind: str) -> dict[str, Any]:
    names: dict[str, Any] = {}
    names.update(
        __salt__=registries["runners" if kind == "runners" else "modules"],
        __utils__=registries["utils"],
        __pillar__=dunders.pillar,
        __grains__=dunders.grains,
        __opts__=dunders.opts,
        __context__=dunders.context,
        __proxy__={},
        __env__=dunders.opts.get("saltenv") or "base",
    )
    if kind == "states":
        names.update(__states__=registries["states"], __serializers__=registries["serializers"])
    return {**names, **of_state}


def furnish(names: dict[str, Any], kind: str) -> None:
    """Gives a plug-in its dunders, before its first line runs."""
    names.update(dunders_for(kind))
    furnished.append(names)


def set_state(given: dict[str, Any]) -> None:
    of_state.update(given)
    for names in furnished:
        names.update(given)
