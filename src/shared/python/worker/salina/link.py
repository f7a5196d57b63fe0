"""The conversation with salina. While a question waits for its answer, another task may come."""

from __future__ import annotations

import _thread
import os

from . import wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

PROCESS = os.getpid()

# What salina has said of this run: see `Ask::Setup`.
setup: dict[str, Any] = {}
# The pipes move to descriptors of their own, out of reach of a plug-in's `print` and its programs.
incoming, outgoing = open(os.dup(0), "rb"), open(os.dup(1), "wb")  # noqa: SIM115
turn = _thread.RLock()


class Halt(BaseException):
    """Ends the task, with a kind of `CallError`. No `except Exception` may swallow it."""

    def __init__(self, kind: str, text: str) -> None:
        super().__init__(text)
        self.kind = kind


class Unfit(TypeError):
    """salina's function lacks an argument of the call, and has done nothing."""


def send(*words: Any, other: Callable[[Any], Any] = wire.as_text) -> None:
    write(wire.encode(list(words), other))


def write(body: bytes) -> None:
    if os.getpid() != PROCESS:
        raise RuntimeError("a process that a plug-in has forked cannot reach salina")
    with turn:
        outgoing.write(len(body).to_bytes(4, "big") + body)
        outgoing.flush()


def receive() -> list[Any]:
    header = incoming.read(4)
    if not header:
        raise Halt("unlinked", "salina has gone")
    return wire.decode(incoming.read(int.from_bytes(header, "big")))  # type: ignore[no-any-return]


def ask(*words: Any, other: Callable[[Any], Any] = wire.as_text) -> Any:
    with turn:
        send("ask", *words, other=other)
        kind, *rest = receive()
        while kind == "task":
            from .serving import serve

            serve(*rest)
            kind, *rest = receive()
    if kind == "answer":
        return rest[0]
    if kind == "unfit":
        raise Unfit(rest[0])
    if kind in ("needs host", "unlinked"):
        raise Halt(kind, rest[0])
    from salt import exceptions

    raise (exceptions.SaltInvocationError if kind == "argument" else exceptions.CommandExecutionError)(rest[0])
