"""A step's `calls`: many functions called in one visit, since each visit costs salt-ssh seconds."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ANSWERS = "/var/tmp/answers"


@dataclass
class Call:
    text: str
    want: str  # JSON, or empty where Salt's answer is the one wanted


def parse(lines: str) -> list[Call]:
    found = []
    for line in lines.splitlines():
        if line and not line.startswith("#"):
            text, arrow, rest = line.partition(" => ")
            want, _, why = rest.partition("  # ")
            if arrow and not why:
                raise ValueError(f"a wanted answer needs its reason: {line}")
            found.append(Call(text, want))
    return found


def prepare(calls: list[Call], folder: Path) -> list[str]:
    """Write the template that makes the calls, and give the arguments that render it."""
    parts = (call.text.partition("(") for call in calls)
    lines = (f"{{{{ (salt['{name}']({rest}) | json }}}}\n" for name, _, rest in parts)
    (folder / "states/calls.j2").write_text("".join(lines))
    return ["state.single", "file.managed", ANSWERS, "source=salt://calls.j2", "template=jinja"]


def read(calls: list[Call], answers: str) -> list[list[Any]]:
    return [[call.text, json.loads(line)] for call, line in zip(calls, answers.splitlines(), strict=True)]


def wanted(calls: list[Call], recorded: list[list[Any]]) -> list[list[Any]]:
    if [call.text for call in calls if not call.want] != [text for text, _ in recorded]:
        raise ValueError("the calls are not those that were recorded")
    rows = iter(recorded)
    return [[call.text, json.loads(call.want)] if call.want else next(rows) for call in calls]
