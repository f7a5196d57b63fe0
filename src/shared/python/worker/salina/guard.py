"""For `salina check`: what only the host could rightly do is stopped, and the task is "not checked".

It keeps honest code from acting on the wrong machine. It is no sandbox: a library in C gets past it.
"""

from __future__ import annotations

import os
import sys

from . import link

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

PROGRAMS = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn", "os.fork", "os.forkpty", "os.kill",
            "os.killpg")
NETWORK = ("socket.connect", "socket.sendto", "socket.sendmsg", "socket.getaddrinfo", "socket.gethostbyname",
           "socket.gethostbyaddr", "socket.gethostname", "socket.getnameinfo", "socket.sethostname")
WRITES = ("os.remove", "os.rename", "os.mkdir", "os.rmdir", "os.chmod", "os.chown", "os.link", "os.symlink", "os.truncate",
          "os.utime", "os.setxattr", "os.removexattr", "sqlite3.connect")
FOR_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND

readable = [os.devnull, "/dev/urandom", "/usr/share/zoneinfo"]
is_on = False
breach: link.Halt | None = None


class Lifted:
    """For the worker's own files."""

    def __enter__(self) -> None:
        global is_on
        self.was_on, is_on = is_on, False

    def __exit__(self, *_: object) -> None:
        global is_on
        is_on = self.was_on


def uninstall_and(work: Callable[..., object], *arguments: object) -> None:
    with Lifted():
        work(*arguments)


def stop(what: str) -> None:
    global breach
    breach = breach or link.Halt("needs host", what)
    raise breach


def take_breach() -> link.Halt | None:
    global breach
    taken, breach = breach, None
    return taken


def require_no_breach() -> None:
    """A bare `except` may have caught it."""
    if breach:
        raise breach


def check_read(path: Any) -> None:
    if isinstance(path, int) or path is None:
        return
    whole = os.path.abspath(os.fsdecode(path))
    if not any(whole == root or whole.startswith(root + "/") for root in readable):
        stop(f"Python that reads {whole}")


def audit(event: str, arguments: tuple[Any, ...]) -> None:
    if not is_on:
        return
    if event in PROGRAMS:
        stop("Python that starts a program")
    elif event in NETWORK:
        stop("Python that uses the network")
    elif event == "socket.bind":
        # Libraries try this when they are imported, to learn whether there is IPv6.
        raise PermissionError("salina check opens no socket")
    elif event in WRITES or (event == "open" and arguments[2] & FOR_WRITING and arguments[0] != os.devnull):
        stop("Python that writes a file")
    elif event in ("open", "os.listdir", "os.scandir"):
        check_read(arguments[0])


def watched(function: Callable[..., Any]) -> Callable[..., Any]:
    """Python raises no event for a look at a file."""

    def look(path: Any, *positional: Any, **named: Any) -> Any:
        is_above = not isinstance(path, int) and any(f"{root}/".startswith(f"{path}/") for root in readable)
        if is_on and not is_above:
            check_read(path)
        return function(path, *positional, **named)

    return look


def install() -> None:
    global is_on
    if link.setup.get("readable") is None:
        return
    roots = [*link.setup["readable"], *sys.path]
    readable.extend(roots + [os.path.realpath(root) for root in roots])
    sys.dont_write_bytecode = True
    vars(os).update({name: watched(getattr(os, name)) for name in ("stat", "lstat", "access")})
    sys.addaudithook(audit)
    is_on = True
