"""Salt's source, which comes from the controller in batches and stays in a folder named by its hash."""

from __future__ import annotations

import atexit
import os
import sys
import time
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

from . import guard, imports, link, loader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The source of another Salt is spared this long, so that two controllers do not keep evicting each other.
SPARED_SECONDS = 7 * 24 * 60 * 60

scratch: str | None = None
has_asked = False
hidden: dict[str, ModuleType] = {}


def scratch_folder() -> str:
    """A private folder that goes with the worker."""
    global scratch
    if not scratch:
        import shutil
        import tempfile

        with guard.Lifted():
            scratch = tempfile.mkdtemp(prefix="salina-")
        guard.readable.append(scratch)
        atexit.register(guard.uninstall_and, shutil.rmtree, scratch, True)
    return scratch


def private_folder(name: str) -> str:
    cache = link.setup.get("cache") or scratch_folder()
    with guard.Lifted():
        for folder in (cache, os.path.join(cache, name)):
            os.makedirs(folder, 0o700, exist_ok=True)
    return folder


def learn(installation: dict[str, Any] | None) -> None:
    global has_asked
    has_asked = True
    if installation and not imports.folder:
        link.setup["extensions"] = installation["extensions"]
        imports.folder = private_folder("salt-" + installation["hash"])
        imports.salt_path[:] = [os.path.join(imports.folder, "salt")]
        guard.readable.append(imports.folder)


def is_at_hand() -> bool:
    if not has_asked:
        learn(link.ask("installation"))
    return imports.folder is not None


def path_of(name: str) -> str | None:
    """Fetches the module, and those that it is likely to need, unless that has been done before."""
    if not is_at_hand():
        return None
    stem = os.path.join(str(imports.folder), *name.split("."))

    def held() -> str | None:
        return next(filter(os.path.exists, (f"{stem}/__init__.py", f"{stem}.py", f"{stem}.absent")), None)

    if not held():
        with guard.Lifted():
            fetch(name, str(imports.folder))
            if not held():
                write(f"{stem}.absent", b"")
    return None if (path := str(held())).endswith(".absent") else path


def fetch(name: str, folder: str) -> None:
    import shutil
    import zlib

    held = [os.path.join(parent, file)[len(folder) + 1 :] for parent, _, files in os.walk(folder) for file in files]
    files = link.ask("library", name, [path for path in held if path.endswith(".py")])
    # A package counts as held once its `__init__.py` is, so those come last, outermost last of all.
    for path in sorted(files, key=lambda path: (path.endswith("__init__.py"), -len(path))):
        write(os.path.join(folder, path), zlib.decompress(files[path]))
    for other in os.scandir(os.path.dirname(folder)):
        if other.name.startswith("salt-") and other.path != folder and time.time() - other.stat().st_mtime > SPARED_SECONDS:
            shutil.rmtree(other.path, ignore_errors=True)


def write(path: str, content: bytes) -> None:
    """Another run may be reading the folder, and a power cut must not leave half a module."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(f"{path}.{link.PROCESS}", "wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    os.replace(file.name, path)


class Loader(SourceFileLoader):
    def source_to_code(self, data: Any, path: Any, *rest: Any, **options: Any) -> Any:  # type: ignore[override]
        return super().source_to_code(imports.lazily(data), path, *rest, **options)

    def exec_module(self, module: ModuleType) -> None:
        from . import logs  # noqa: F401

        name = module.__name__
        if kind := next((part for part in name.split(".")[1:-1] if part in loader.KINDS), None):
            loader.furnish(vars(module), kind)

        def other_member(member: str) -> ModuleType:
            if found := imports.submodule(name, member):
                return found
            raise AttributeError(imports.lacking(f"{name}.{member}"))

        if hasattr(module, "__path__"):
            vars(module)["__getattr__"] = other_member
        super().exec_module(module)


def spec_for(name: str) -> ModuleSpec | None:
    if not (path := path_of(name)):
        return None
    spec = ModuleSpec(name, Loader(name, path), origin=path, is_package=path.endswith("/__init__.py"))
    spec.has_location = True
    return spec


def spec_for_library(name: str) -> ModuleSpec | None:
    if not path_of(name):
        return None
    sys.path_importer_cache.pop(str(imports.folder), None)
    return PathFinder.find_spec(name, [str(imports.folder)])


def module_behind(name: str) -> ModuleType:
    if name not in hidden:
        from importlib.util import module_from_spec

        if not (spec := spec_for(name)) or not spec.loader:
            raise ModuleNotFoundError(imports.lacking(name), name=name)
        hidden[name] = module_from_spec(spec)
        try:
            spec.loader.exec_module(hidden[name])
        except BaseException:
            del hidden[name]
            raise
    return hidden[name]
