"""What is kept of an answer, and how two answers are compared."""

import copy
import json
import re
from typing import Any

LEFT_OUT = "(not compared)"


def steady(value: Any) -> Any:
    """Without process IDs, and without the versions that Debian's updates replace."""
    if isinstance(value, dict):
        return {key: "PID" if key == "pid" else steady(inner) for key, inner in value.items()}
    return "VERSION" if isinstance(value, str) and re.fullmatch(r"\S+deb\d+u\d+", value) else value


def comparable(value: Any, ok: bool) -> Any:
    """Keep the part of a return value that must agree between implementations."""
    if isinstance(value, dict) and value and all("_|-" in key for key in value):
        states = sorted(value.items(), key=lambda item: item[1].get("__run_num__", -1))
        return [[key, state["result"], state["comment"], steady(state["changes"])] for key, state in states]
    return value if ok else "failed"


def is_state_run(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(row, list) and "_|-" in row[0] for row in value)


def text(value: Any) -> str:
    """As JSON, in which true is not 1."""
    return json.dumps(value, sort_keys=True, ensure_ascii=False)


def dump(answers: list[dict[str, Any]]) -> str:
    """As JSON with a line for each state or call."""
    def field(key: str, value: Any) -> str:
        if isinstance(value, list) and value and all(isinstance(row, list) for row in value):
            return f'  "{key}": [\n' + ",\n".join(f"   {text(row)}" for row in value) + "\n  ]"
        return f'  "{key}": ' + json.dumps(value, indent=1, ensure_ascii=False).replace("\n", "\n  ")
    steps = (" {\n" + ",\n".join(field(*item) for item in answer.items()) + "\n }" for answer in answers)
    return "[\n" + ",\n".join(steps) + "\n]\n"


def leave_out(state: list[Any], part: str) -> Any:
    """Blank a part of a state, and give what was there. The keys of its changes stay."""
    match part.split(".", 1):
        case ["comment"]:
            was, state[2] = state[2], LEFT_OUT
        case ["changes"]:
            was, state[3] = state[3], dict.fromkeys(state[3], LEFT_OUT)
        case ["changes", key]:
            was = state[3].get(key)
            state[3] = {name: LEFT_OUT if name == key else value for name, value in state[3].items()}
        case _:
            raise ValueError(f"a state has no part {part!r}")
    return was


def loosen(want: list[Any], got: list[Any], inexact: list[dict[str, Any]]) -> list[str]:
    """Take from two state runs what is not compared, and name each excuse that was not needed."""
    stale = []
    for entry in inexact:
        if not entry.get("why"):
            raise ValueError(f"an inexact part needs its reason: {entry}")
        for name in entry["states"]:
            pairs = [pair for pair in zip(want, got, strict=False) if pair[0][0].split("_|-")[1] == name]
            for part in entry["parts"]:
                taken = [(leave_out(wanted, part), leave_out(state, part)) for wanted, state in pairs]
                if all(text(one) == text(other) for one, other in taken):
                    stale.append(f"{part} of {name!r} does not differ: take it out of `inexact`")
    for wanted, state in zip(want, got, strict=False):
        if len(wanted) == 3:
            state[2:] = [sorted(state[3])]
    return stale


def narrowed(want: Any, got: Any) -> list[tuple[Any, Any]]:
    """Leave out of two lists the members that agree."""
    pairs = [(want, got)]
    if isinstance(want, list) and isinstance(got, list) and len(want) == len(got):
        pairs = list(zip(want, got, strict=True))
    return [(one, other) for one, other in pairs if text(one) != text(other)]


def differences(wanted: dict[str, Any], answer: dict[str, Any], inexact: list[dict[str, Any]]) -> list[str]:
    wanted, answer = copy.deepcopy((wanted, answer))
    found = []
    if is_state_run(wanted.get("return")) and is_state_run(answer.get("return")):
        found = loosen(wanted["return"], answer["return"], inexact)
    return found + [f"{key}:\n    want {text(one)}\n     got {text(other)}"
                    for key, want in wanted.items() for one, other in narrowed(want, answer.get(key))]
