"""YAML, by salina's own reader and writer."""

from __future__ import annotations

from typing import Any

from salt.serializers import DeserializationError
from salt.utils import yaml

available = True


def deserialize(stream_or_string: Any) -> Any:
    try:
        return yaml.safe_load(stream_or_string)
    except yaml.YAMLError as error:
        raise DeserializationError(str(error)) from None


def serialize(obj: Any, **options: Any) -> str:
    text = str(yaml.safe_dump(obj, **{"allow_unicode": False, **options}))
    return text[: -len("\n...\n")] if text.endswith("\n...\n") else text[: -1 if text.endswith("\n") else None]
