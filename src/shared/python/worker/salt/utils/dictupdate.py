"""Merging mappings."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from salina import imports


def update(dest: Any, upd: Any, recursive_update: bool = True, merge_lists: bool = False, **others: Any) -> Any:
    if any(others.values()):
        return imports.behind(__name__).update(dest, upd, recursive_update, merge_lists, **others)
    if not isinstance(dest, Mapping) or not isinstance(upd, Mapping):
        raise TypeError("Cannot update using non-dict types in dictupdate.update()")
    merged: Any = dest
    for key, new in list(upd.items()):
        old = merged.get(key) if recursive_update else None
        if isinstance(old, Mapping) and isinstance(new, Mapping):
            new = update(old, new, merge_lists=merge_lists)
        elif merge_lists and isinstance(old, list) and isinstance(new, list):
            new = old + [item for item in new if item not in old]
        merged[key] = new
    return merged
