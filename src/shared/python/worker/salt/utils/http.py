"""HTTP, by salina's `http.query`."""

from __future__ import annotations

from typing import Any

from salina import imports, link, own


def query(url: str, *positional: Any, **named: Any) -> Any:
    try:
        return own.call("http.query", url, *positional, **{key: value for key, value in named.items() if key != "opts"})
    except link.Unfit:
        return imports.behind(__name__).query(url, *positional, **named)
