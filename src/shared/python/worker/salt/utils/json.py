"""JSON."""

from __future__ import annotations

import json
from typing import Any


def load(fp: Any, _json_module: Any = json, **options: Any) -> Any:
    return _json_module.load(fp, **options)


def loads(s: str | bytes, _json_module: Any = json, **options: Any) -> Any:
    return _json_module.loads(s, **options)


def dump(obj: Any, fp: Any, _json_module: Any = json, ensure_ascii: bool = False, **options: Any) -> None:
    _json_module.dump(obj, fp, ensure_ascii=ensure_ascii, **options)


def dumps(obj: Any, _json_module: Any = json, ensure_ascii: bool = False, **options: Any) -> Any:
    return _json_module.dumps(obj, ensure_ascii=ensure_ascii, **options)
