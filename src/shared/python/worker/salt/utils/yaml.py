"""YAML, by salina's own reader and writer."""

from __future__ import annotations

from typing import Any

from salina import imports, link

from salt.exceptions import CommandExecutionError

OPTIONS = {"default_flow_style", "indent", "width", "allow_unicode"}


class YAMLError(Exception):
    pass


def safe_load(stream: Any) -> Any:
    text = stream.read() if hasattr(stream, "read") else stream
    try:
        return link.ask("load yaml", text.decode() if isinstance(text, bytes) else text)
    except CommandExecutionError as error:
        raise YAMLError(str(error)) from None


def safe_dump(data: Any, stream: Any = None, **options: Any) -> Any:
    if options.keys() - OPTIONS:
        return imports.behind(__name__).safe_dump(data, stream, **options)
    text = link.ask("dump yaml", data, options)
    return text if stream is None else stream.write(text) and None


dump = safe_dump
