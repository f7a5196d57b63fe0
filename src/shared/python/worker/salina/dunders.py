"""The data that plug-ins see: `__pillar__`, `__grains__`, `__opts__` and `__context__`."""

from __future__ import annotations

import marshal
import os
from collections.abc import MutableMapping

from . import link, wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any


class Store(MutableMapping):  # type: ignore[type-arg]
    """The pillar or the grains. salina holds them, gives each key when it is read, and hears of changes."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.forget()

    def forget(self) -> None:
        self.entries: dict[Any, Any] = {}
        self.as_given: dict[Any, Any] = {}
        self.asked: set[Any] = set()
        self.is_whole = False

    def fetch(self, *key: Any) -> None:
        """With no key, all of it."""
        if self.is_whole or (key and (key[0] in self.asked or key[0] in self.entries)):
            return
        given = link.ask("entries", self.name, *key)
        new = {name: value for name, value in given.items() if name not in self.asked}
        self.as_given.update(marshal.loads(marshal.dumps(new)))
        self.entries.update(new)
        self.asked.update(new, key)
        if not key:
            self.entries = {**{name: self.entries[name] for name in given if name in self.entries}, **self.entries}
            self.is_whole = True

    def flush(self) -> None:
        for key in [key for key in self.as_given if key not in self.entries]:
            del self.as_given[key]
            link.ask("store", self.name, key)
        for key, value in list(self.entries.items()):
            if key not in self.as_given or self.as_given[key] != value:
                plain = wire.decode(wire.encode(value))
                if key not in self.as_given or self.as_given[key] != plain:
                    self.as_given[key] = plain
                    link.ask("store", self.name, key, plain)

    def __getitem__(self, key: Any) -> Any:
        self.fetch(key)
        return self.entries[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        self.asked.add(key)
        self.entries[key] = value

    def __delitem__(self, key: Any) -> None:
        self.fetch(key)
        del self.entries[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.value())

    def __len__(self) -> int:
        return len(self.value())

    def __repr__(self) -> str:
        return repr(self.value())

    def __deepcopy__(self, memo: dict[int, Any]) -> dict[Any, Any]:
        import copy

        return copy.deepcopy(self.value(), memo)

    def value(self) -> dict[Any, Any]:
        self.fetch()
        return self.entries

    def copy(self) -> dict[Any, Any]:
        return dict(self.value())


class Plain(dict):  # type: ignore[type-arg]
    """Salt's modules call `value` to get at what a dunder stands for."""

    def value(self) -> Plain:
        return self


class Opts(Plain):
    def __missing__(self, key: str) -> Any:
        if key == "cachedir":
            from . import library

            return library.private_folder("minion")
        return {"grains": grains, "pillar": pillar}[key]

    def get(self, key: str, default: Any = None) -> Any:
        try:
            return self[key]
        except KeyError:
            return default


pillar, grains = Store("pillar"), Store("grains")
opts, context = Opts(), Plain()
# Changes with the pillar and the grains. `None` where that cannot be told.
epoch: int | None = None


def flush() -> None:
    pillar.flush()
    grains.flush()


class Task:
    """Brings the dunders up to date for one task, and hands back what it changed in them."""

    def __init__(self, given: dict[str, Any], is_outermost: bool) -> None:
        self.given, self.is_outermost = given, is_outermost

    def __enter__(self) -> None:
        global epoch
        from . import guard, loader

        if not link.setup:
            link.setup.update(link.ask("setup"))
            opts.update(link.setup["opts"])
            loader.learn(link.setup)
            guard.install()
        if self.given["epoch"] is None or self.given["epoch"] != epoch:
            epoch = self.given["epoch"]
            pillar.forget()
            grains.forget()
        if self.is_outermost:
            loader.try_again()
        for name, value in self.given["environment"].items():
            os.environ.pop(name, None)
            os.environ.update({} if value is None else {name: value})
        self.outer = {name: opts.get(name) for name in self.given["opts"]}
        opts.update(self.given["opts"])
        context.pop("retcode", None)

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        opts.update(self.outer)
        if kind is not link.Halt:
            flush()
