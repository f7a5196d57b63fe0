"""Plug-ins that load others get the worker's own tables."""

from __future__ import annotations

from typing import Any, Callable

from salina import dunders, loader, own

MATCHERS = ("compound", "data", "glob", "grain", "grain_pcre", "ipcidr", "list", "pcre", "pillar", "pillar_pcre")


def table(kind: str) -> Callable[..., loader.Functions]:
    return lambda *_, **__: loader.registries[kind]


minion_mods, utils, states, serializers, runner = map(table, ("modules", "utils", "states", "serializers", "runners"))


def grains(*_: Any, **__: Any) -> dunders.Store:
    return dunders.grains


def render(*_: Any, **__: Any) -> Any:
    from salina.rendering import Renderers

    return Renderers()


def matchers(opts: dict[str, Any], **_: Any) -> dict[str, Callable[..., bool]]:
    """They judge the host that is being compiled, under the ID in `opts`."""

    def matcher(kind: str) -> Callable[..., bool]:
        def match(tgt: Any, minion_id: str | None = None, **options: Any) -> bool:
            if kind.startswith(("grain", "pillar")):
                return bool(own.call(f"match.{kind}", tgt, options.get("delimiter", ":")))
            return bool(own.call(f"match.{kind}", tgt, minion_id=minion_id or opts.get("id")))

        return match

    return {f"{kind}_match.match": matcher(kind) for kind in MATCHERS}
