"""How long a contributor waits. These use the machine's own network, for Cargo and Debian's archive."""

import statistics
import subprocess
import tempfile

import rig
from rig import show, timed

STATE = rig.ROOT / "src/shared/modules/cron/states.rs"
CASE = ["cargo", "test", "--locked", "--test", "cases", "--", "--include-ignored", "--exact", "states::cron"]


def edit() -> None:
    """Each edit adds a statement to a state's planner, and is taken back at the end."""
    source = STATE.read_text()
    head, rest = source.split("-> Result<Plan> {\n", 1)
    timed(CASE, folder=rig.ROOT)
    try:
        seconds = []
        for number in range(3):
            STATE.write_text(f"{head}-> Result<Plan> {{\n    std::hint::black_box({number});\n{rest}")
            seconds.append(timed(CASE, folder=rig.ROOT).seconds)
    finally:
        STATE.write_text(source)
    show("edit one state and run its case, seconds", statistics.median(seconds), 30)


def ci() -> None:
    """On a clean clone of the last commit. Downloads and lab images that the machine has are used again."""
    with tempfile.TemporaryDirectory(prefix="bench") as clone:
        subprocess.run(["git", "clone", "--quiet", rig.ROOT, clone], check=True)
        show(".ci/run, minutes", timed([f"{clone}/.ci/run"]).seconds / 60, 15)
