"""The worker's main loop."""

from __future__ import annotations

import _thread
import importlib
import io
import os
import select
import sys

from . import dunders, link, wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

exit_at_once = os._exit
depth = 0


class Printed(io.TextIOWrapper):
    """Standard output and error, which go to salina's log."""

    def write(self, text: str) -> int:
        if text.strip() and link.setup["log_level"] <= 20 and os.getpid() == link.PROCESS:
            link.send("log", 20, text.rstrip())
        return len(text)


def exit_from_task(status: int) -> NoReturn:
    """As an exception, an exit has a file and a line."""
    if os.getpid() != link.PROCESS:
        exit_at_once(status)
    raise SystemExit(status)


def end_with_salina(pipe: int) -> None:
    """A task that hangs would otherwise outlive a salina that was killed."""
    watch = select.poll()
    watch.register(pipe, select.POLLHUP)
    watch.poll()
    if depth:
        os.killpg(0, 9)


def serve(operation: str, arguments: dict[str, Any], context: dict[str, Any]) -> None:
    global depth
    from . import guard

    module, function = operation.split(".")
    depth += 1
    try:
        with dunders.Task(context, is_outermost=depth == 1):
            value = getattr(importlib.import_module(f"salina.{module}"), function)(**arguments)
            retcode = dunders.context.pop("retcode", 0)
            other = wire.as_mark if context["is_for_template"] else wire.as_text
            reply = wire.encode(["done", value, retcode if isinstance(retcode, int) else 1], other)
            guard.require_no_breach()
    except BaseException as error:  # noqa: BLE001
        if os.getpid() != link.PROCESS:
            exit_at_once(1)
        from . import failures

        reply = wire.encode(failures.describe(guard.take_breach() or error))
    depth -= 1
    link.write(reply)


def main() -> None:
    nowhere = os.open(os.devnull, os.O_RDWR)
    for standard in (0, 1, 2):
        os.dup2(nowhere, standard)
    link.send("done", None, 0)
    _thread.start_new_thread(end_with_salina, (link.incoming.fileno(),))
    sys.stdout = sys.stderr = Printed(open(nowhere, "wb"))  # noqa: SIM115
    os._exit = exit_from_task

    from . import imports

    imports.install()
    while True:
        try:
            _, *task = link.receive()
        except link.Halt:
            return
        serve(*task)
