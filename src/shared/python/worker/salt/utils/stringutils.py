"""Between text and bytes."""

from __future__ import annotations

from typing import Any


def to_bytes(s: Any, encoding: str | None = None, errors: str = "strict") -> bytes:
    if not isinstance(s, (str, bytes, bytearray)):
        raise TypeError(f"expected str, bytes, or bytearray not {type(s)}")
    return s.encode(encoding or "utf-8", errors) if isinstance(s, str) else bytes(s)


def to_str(s: Any, encoding: str | None = None, errors: str = "strict", normalize: bool = False) -> str:
    text = s if isinstance(s, str) else to_bytes(s).decode(encoding or "utf-8", errors)
    if not normalize:
        return text
    import unicodedata

    return unicodedata.normalize("NFC", text)


to_unicode = to_str
