"""Some of Salt's modules ask its loader for their dunders by name. They get the worker's."""

from __future__ import annotations

from typing import Any

from salina import imports, loader


class LoaderContext:
    def named_context(self, name: str, default: Any = None, **_: Any) -> Any:
        known = loader.dunders_for("modules")
        if name in known:
            return known[name]
        return imports.behind(__name__).LoaderContext().named_context(name, default)
