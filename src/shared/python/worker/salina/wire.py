"""Values in the form that salina's `Value` has on a link: postcard.

A tuple, a set or any other object travels as a mark: a mapping whose one key is bytes.
"""

from __future__ import annotations

import os
import struct
from collections import OrderedDict
from collections.abc import Iterator, Mapping, MappingView, Sequence
from collections.abc import Set as AbstractSet

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

NULL, BOOL, INT, FLOAT, TEXT, BYTES, LIST, MAP = range(8)
TUPLE, SET, OBJECT = b"\0tuple", b"\0set", b"\0object"
DEEPEST = 200

# What a template or a call has been given a mark for, by `id`.
lent: dict[int, Any] = {}
# The mappings that came with a fixed order, by `id`. They stay plain, so that any library takes them.
ordered: dict[int, dict[Any, Any]] = {}


def as_text(value: Any) -> Any:
    return members(value) if isinstance(value, (tuple, AbstractSet)) else str(value)


def as_loan(value: Any) -> Any:
    """For an argument that may come back untouched, such as the default of `pillar.get`."""
    return members(value) if isinstance(value, (tuple, AbstractSet)) else lend(value)


def as_mark(value: Any) -> Any:
    """For a template, which has tuples and sets, and may read an object's attributes."""
    if isinstance(value, AbstractSet):
        return {SET: members(value)}
    return {TUPLE: list(value)} if type(value) is tuple else lend(value)


def lend(value: Any) -> Any:
    lent[id(value)] = value
    return {OBJECT: [id(value), str(value), callable(value)]}


def members(collection: Any) -> list[Any]:
    """A set's order changes between runs, so it is sorted where it can be."""
    try:
        return sorted(collection) if isinstance(collection, AbstractSet) else list(collection)
    except TypeError:
        return list(collection)


def encode(root: Any, other: Callable[[Any], Any] = as_text) -> bytes:
    """`other` gives the data that stands for a tuple, a set or an object."""
    out = bytearray()

    def head(tag: int, number: int) -> None:
        out.append(tag)
        while number > 127:
            out.append(number & 127 | 128)
            number >>= 7
        out.append(number)

    def add(value: Any, depth: int) -> None:
        if depth > DEEPEST:
            raise ValueError(f"a value is nested more than {DEEPEST} deep, or contains itself")
        if isinstance(value, str):
            try:
                tag, raw = TEXT, str.encode(value)
            except UnicodeEncodeError:
                tag, raw = BYTES, os.fsencode(value)
            head(tag, len(raw))
            out.extend(raw)
        elif value is None:
            out.append(NULL)
        elif isinstance(value, bool):
            head(BOOL, value)
        elif isinstance(value, int) and value.bit_length() < 128:
            head(INT, value << 1 if value >= 0 else ~value << 1 | 1)
        elif isinstance(value, float):
            out.extend(struct.pack("<Bd", FLOAT, value))
        elif isinstance(value, (bytes, bytearray)):
            head(BYTES, len(value))
            out.extend(value)
        elif isinstance(value, (dict, Mapping)):
            entries = list(value.items())
            out.append(MAP)
            head(isinstance(value, OrderedDict) or id(value) in ordered, len(entries))
            for key, item in entries:
                add(key, depth + 1)
                add(item, depth + 1)
        elif isinstance(value, (list, Sequence, Iterator, MappingView)) and not isinstance(value, tuple):
            items = list(value)  # type: ignore[arg-type]
            head(LIST, len(items))
            for item in items:
                add(item, depth + 1)
        else:
            add(str(value) if isinstance(value, os.PathLike) and other is as_loan else other(value), depth)

    add(root, 0)
    return bytes(out)


def decode(data: bytes) -> Any:
    at = 0

    def number() -> int:
        nonlocal at
        found = shift = 0
        while data[at] > 127:
            found |= (data[at] & 127) << shift
            shift, at = shift + 7, at + 1
        at += 1
        return found | data[at - 1] << shift

    def take() -> Any:
        nonlocal at
        tag, at = data[at], at + 1
        if tag == NULL:
            return None
        if tag == FLOAT:
            at += 8
            return struct.unpack_from("<d", data, at - 8)[0]
        size = number()
        if tag in (TEXT, BYTES):
            at += size
            return data[at - size : at].decode() if tag == TEXT else data[at - size : at]
        if tag == LIST:
            return [take() for _ in range(size)]
        if tag == MAP:
            mapping = {hashable(take()): take() for _ in range(number())}
            if size:
                ordered[id(mapping)] = mapping
            return unmarked(mapping) if len(mapping) == 1 else mapping
        return bool(size) if tag == BOOL else size >> 1 ^ -(size & 1)

    return take()


def hashable(key: Any) -> Any:
    return tuple(map(hashable, key)) if isinstance(key, list) else key


def unmarked(mapping: dict[Any, Any]) -> Any:
    if TUPLE in mapping:
        return tuple(mapping[TUPLE])
    if SET in mapping:
        return set(map(hashable, mapping[SET]))
    if OBJECT in mapping:
        handle, text, _ = mapping[OBJECT]
        return lent.get(handle, text)
    return mapping
