"""Where `import` finds the tree's plug-ins, the stand-ins for Salt's helpers, and Salt's own source."""

from __future__ import annotations

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

import salina_embedded

from . import link

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The tree's plug-ins are imported below this package, as in `salina_tree.modules.node`.
TREE = "salina_tree"

# By path below that package: the name for errors, the place on this machine if any, and the source.
tree_files: dict[str, list[Any]] = {}
# The names of the tree's files that have run.
tree_code: set[str] = set()
# The modules of the tree that are being imported, outermost first.
importing: list[str] = []
# Salt's source on this machine, once it is known that the controller has Salt.
folder: str | None = None
salt_path = ["salt"]


def lacking(name: str) -> str:
    if folder:
        return f"the controller's Salt has no `{name}`"
    return f"`{name}` is part of Salt, which the controller lacks: run `pip install salt` there"


def lazily(source: bytes) -> bytes:
    """Each unconditional `import salt.x.y` becomes `import salt`, whose `x.y` is imported when it is read.

    Few of them are ever needed. One within `try` stays, since its failure means something.
    """
    lines = source.split(b"\n")
    for at, line in enumerate(lines):
        if line.startswith(b"import salt.") and line.partition(b"#")[0].strip()[7:].replace(b".", b"").decode().isidentifier():
            lines[at] = b"import salt"
    return b"\n".join(lines)


def run_tree_code(source: bytes, shown: str, names: dict[str, Any]) -> None:
    if b"logg" in source:
        importlib.import_module("salina.logs")
    tree_code.add(shown)
    exec(compile(lazily(source), shown, "exec", dont_inherit=True), names)  # noqa: S102


def submodule(package: str, name: str) -> ModuleType | None:
    try:
        return None if name.startswith("__") else importlib.import_module(f"{package}.{name}")
    except ModuleNotFoundError as error:
        if error.name != f"{package}.{name}":
            raise
        return None


def behind(name: str) -> ModuleType:
    """Salt's own module, where a stand-in has its name."""
    from . import library

    return library.module_behind(name)


class Tree:
    @staticmethod
    def path_of(name: str) -> str | None:
        stem = name.partition(".")[2].replace(".", "/")
        return next((path for path in (f"{stem}/__init__.py", f"{stem}.py") if path in tree_files), None)

    @classmethod
    def find_spec(cls, name: str, _path: object = None, _target: object = None) -> ModuleSpec | None:
        top, _, rest = name.partition(".")
        if top != TREE:
            return None
        path = cls.path_of(name)
        if path or not rest or any(file.startswith(rest.replace(".", "/") + "/") for file in tree_files):
            return ModuleSpec(name, cls, is_package=not path or path.endswith("/__init__.py"))  # type: ignore[arg-type]
        return None

    @staticmethod
    def create_module(_spec: ModuleSpec) -> None:
        return None

    @classmethod
    def exec_module(cls, module: ModuleType) -> None:
        from . import loader

        name = module.__name__
        if not (path := cls.path_of(name)):
            return
        shown, location, source = tree_files[path]
        module.__file__ = location or shown
        loader.furnish(vars(module), path.partition("/")[0])
        importing.append(name)
        try:
            run_tree_code(link.ask("tree file", path) if source is None else source, shown, vars(module))
        finally:
            importing.pop()


class Siblings:
    """`import x` for a plug-in beside the importer, or in `_utils`. Any library of that name comes first."""

    @staticmethod
    def own_name(name: str) -> str | None:
        kinds = [importer.split(".")[1] for importer in importing[-1:]] or ["modules", "states"]
        names = (f"{TREE}.{kind}.{name}" for kind in (*kinds, "utils"))
        return next((own for own in names if own not in importing[-1:] and Tree.find_spec(own)), None)

    @classmethod
    def find_spec(cls, name: str, _path: object = None, _target: object = None) -> ModuleSpec | None:
        own = cls.own_name(name)
        return ModuleSpec(name, cls, origin=own) if own else None  # type: ignore[arg-type]

    @staticmethod
    def create_module(_spec: ModuleSpec) -> None:
        return None

    @staticmethod
    def exec_module(module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(str(module.__spec__ and module.__spec__.origin))


class Salt:
    """`salt` and its extensions. A stand-in comes first, and Salt's own module has what that lacks."""

    @classmethod
    def find_spec(cls, name: str, _path: object = None, _target: object = None) -> ModuleSpec | None:
        top = name.partition(".")[0]
        if top == "salt" and (spec := salina_embedded.spec_for(name)):
            spec.loader = cls  # type: ignore[assignment]
            return spec
        if top not in ("salt", "saltext", *link.setup.get("extensions", ())):
            return None
        from . import library

        # A Salt that happens to be on the host is of another version.
        if not (spec := library.spec_for(name)):
            raise ModuleNotFoundError(lacking(name), name=name)
        return spec

    @staticmethod
    def create_module(_spec: ModuleSpec) -> None:
        return None

    @staticmethod
    def exec_module(module: ModuleType) -> None:
        name, is_package = module.__name__, hasattr(module, "__path__")

        def other_member(member: str) -> Any:
            if is_package and (found := submodule(name, member)):
                return found
            if member.startswith("__"):
                raise AttributeError(member)
            try:
                if name != "salt":
                    return getattr(behind(name), member)
            except ModuleNotFoundError as error:
                if error.name != name:
                    raise
            raise AttributeError(lacking(f"{name}.{member}"))

        vars(module)["__getattr__"] = other_member
        if name == "salt":
            module.__path__, module.__file__ = salt_path, "salt/__init__.py"
        salina_embedded.Embedded.exec_module(module)


class Libraries:
    """The libraries that Salt brings along, where this machine has none of its own."""

    @staticmethod
    def find_spec(name: str, _path: object = None, _target: object = None) -> ModuleSpec | None:
        if name not in link.setup.get("libraries", ()):
            return None
        from . import library

        return library.spec_for_library(name)


def install() -> None:
    sys.meta_path[:] = [Tree, Salt, *sys.meta_path, Siblings, Libraries]
