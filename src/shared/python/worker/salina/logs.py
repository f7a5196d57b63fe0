"""Importing this sends the `logging` of plug-ins to salina's log."""

from __future__ import annotations

import logging
import os
from typing import Any

from . import link


class ToSalina(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        try:
            if os.getpid() == link.PROCESS:
                link.send("log", record.levelno, f"{record.module}: {self.format(record)}")
        except Exception:  # noqa: BLE001
            self.handleError(record)


class Logger(logging.Logger):
    """With the levels and the options that Salt adds."""

    def _log(self, *positional: Any, **named: Any) -> None:
        for option in ("exc_info_on_loglevel", "once"):
            named.pop(option, None)
        named["stacklevel"] = named.get("stacklevel", 1) + 1
        super()._log(*positional, **named)

    def trace(self, message: object, *arguments: Any, **options: Any) -> None:
        self.log(5, message, *arguments, **options)

    garbage = profile = quiet = trace


vars(logging).update(TRACE=5, GARBAGE=1, PROFILE=15, QUIET=1000)
logging.setLoggerClass(Logger)
logging.root.addHandler(ToSalina())
logging.root.setLevel(link.setup["log_level"])
