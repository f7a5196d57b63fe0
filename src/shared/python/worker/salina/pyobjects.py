"""`#!pyobjects`: states written as calls, such as `File.managed("/etc/motd", contents="hello")`."""

from __future__ import annotations

import builtins
import os
import re
from types import SimpleNamespace
from typing import Any

from . import imports, loader, rendering

REQUISITES = [kind + side for kind in ("listen", "onchanges", "onfail", "require", "use", "watch") for side in ("", "_in")]
MODULE_NAME = re.compile(r"\b[A-Z][a-z0-9]\w*(?=[.(])")
TREE_IMPORT = re.compile(r"^([ \t]*)(?:import\s+(salt://\S+)|from\s+(salt://\S+)\s+import\s+(.+?))[ \t\r]*$", re.MULTILINE)


class Extension(str):
    """The ID of a state that is declared elsewhere."""


class Document:
    """What one file declares."""

    def __init__(self) -> None:
        self.states: dict[str, Any] = {}
        self.extensions: dict[str, Any] = {}
        self.includes: list[str] = []
        # Those of the `with` blocks that are open.
        self.enclosing: list[Reference] = []

    def declare(self, module: str, function: str, state_id: str, arguments: dict[str, Any]) -> Reference:
        for kind in REQUISITES:
            given = arguments.get(kind, [])
            targets = [given] if isinstance(given, Reference) else list(given)
            targets += [reference for reference in self.enclosing if reference.kind == kind]
            if targets or kind in arguments:
                arguments[kind] = [target.target if isinstance(target, Reference) else target for target in targets]
        body = (self.extensions if isinstance(state_id, Extension) else self.states).setdefault(str(state_id), {})
        if f"{module}.{function}" in body:
            raise ValueError(f"`{state_id}` has {module}.{function} twice")
        body[f"{module}.{function}"] = [{key: arguments[key]} for key in sorted(arguments)]
        return Reference(self, "require", module, state_id)

    def data(self) -> dict[str, Any]:
        parts = {"include": self.includes, "extend": self.extensions}
        return {**self.states, **{key: part for key, part in parts.items() if part}}


class Reference:
    """A state as a requisite. In `with`, it is one of every state in the block."""

    def __init__(self, document: Document, kind: str, module: str, state_id: str) -> None:
        self.document, self.kind, self.target = document, kind, {module: str(state_id)}
        self.requisite = self

    def __enter__(self) -> None:
        self.document.enclosing.append(self)

    def __exit__(self, *_: object) -> None:
        self.document.enclosing.pop()


class StateModule:
    def __init__(self, document: Document, name: str) -> None:
        self._document, self._name = document, name

    def __call__(self, state_id: str, requisite: str = "require") -> Reference:
        return Reference(self._document, requisite, self._name, state_id)

    def __getattr__(self, function: str) -> Any:
        return lambda state_id, /, **arguments: self._document.declare(self._name, function, state_id, arguments)


class Map:
    """A class that takes the attributes of each inner class whose grain matches, and then the pillar's `merge`."""

    def __init_subclass__(cls) -> None:
        salt = loader.registries["modules"]
        order = list(getattr(cls, "priority", ()))
        choices = [
            (getattr(inner, "__grain__", "os_family"), getattr(inner, "__match__", name), inner)
            for name, inner in vars(cls).items()
            if isinstance(inner, type) and not name.startswith("_")
        ]
        choices.sort(key=lambda choice: order.index(choice[0]) if choice[0] in order else len(order))
        layers: list[Any] = [vars(inner) for grain, wanted, inner in choices if salt["grains.get"](grain) == wanted]
        layers += [salt["pillar.get"](key) or {} for key in [getattr(cls, "merge", None)] if key]
        for layer in layers:
            for name in [name for name in layer if not name.startswith("_")]:
                setattr(cls, name, layer[name])


def run(text: str, shown: str, variables: dict[str, Any], document: Document) -> dict[str, Any]:
    salt = loader.registries["modules"]
    names = rendering.globals_for(shown, variables)
    names.update({name: salt[f"{name}.get"] for name in ("pillar", "grains", "mine", "config")})
    names.update(Map=Map, extend=Extension, include=lambda *more: document.includes.extend(more))
    for name in MODULE_NAME.findall(text):
        if not hasattr(builtins, name):
            names.setdefault(name, StateModule(document, re.sub(r"(?<=.)(?=[A-Z])", "_", name).lower()))

    def import_from_tree(url: str, wanted: str | None) -> None:
        source = salt["cp.get_file_str"](url, saltenv=variables["saltenv"])
        if source is False:
            raise ImportError(f"there is no file {url}")
        # What the file declares while it is imported is dropped. Its functions declare into this one.
        kept = dict(vars(document))
        vars(document).update(vars(Document()))
        members = run(source, url, variables, document)
        vars(document).update(kept)
        if wanted is None:
            names[os.path.splitext(os.path.basename(url))[0]] = SimpleNamespace(**members)
        for words in (entry.split() for entry in (wanted.split(",") if wanted else ())):
            if words[0] not in members:
                raise ImportError(f"{url} has no `{words[0]}`")
            names[words[-1]] = members[words[0]]

    names["__import_from_tree__"] = import_from_tree
    code = TREE_IMPORT.sub(lambda line: f"{line[1]}__import_from_tree__({line[2] or line[3]!r}, {line[4]!r})", text)
    imports.run_tree_code(code.encode(), shown, names)
    return names


def render(text: str, shown: str, variables: dict[str, Any]) -> dict[str, Any]:
    document = Document()
    run(text, shown, variables, document)
    return document.data()
