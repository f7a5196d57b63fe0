"""Arguments."""

from __future__ import annotations

from typing import Any


def clean_kwargs(**kwargs: Any) -> dict[str, Any]:
    return {key: value for key, value in kwargs.items() if not key.startswith("__")}
