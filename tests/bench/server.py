"""A converged server with services, cron jobs and guards, and edits of a large file."""

import contextlib
import json
import subprocess
from collections.abc import Iterator
from pathlib import Path

import rig
import workload
from rig import Host, medians, salina, show, timed

# One for each `grep` guard, and a shell and two programs for each pipeline. `test -e` takes none.
GUARD_PROCESSES = workload.APPS + 3 * len(workload.ACCOUNTS)
# systemctl, and crontab for each of two users.
TOOL_PROCESSES = 3


@contextlib.contextmanager
def host_for(folder: Path, kind: str = "systemd") -> Iterator[Host]:
    """A fresh host, as the project's roster."""
    name = "server-bench"
    try:
        host = Host(name, rig.lab("up", name, kind))
        rig.write_roster(folder, [host])
        yield host
    finally:
        rig.lab("down", name)


def require_converged(output: str, count: int) -> None:
    """Takes the JSON of salina or salt-ssh."""
    states = json.loads(output)["web0"]
    unsettled = [key for key, state in states.items() if state["changes"] or not state["result"]]
    assert len(states) == count and not unsettled, f"{len(states)} states, and not converged: {unsettled}"


def converge(folder: Path, count: int) -> None:
    salina(folder)
    require_converged(subprocess.check_output([rig.SALINA, "*", "state.apply", "--out=json"], cwd=folder, text=True), count)


def process_ids_used(folder: Path, host: Host, *words: str) -> int:
    """The least of three, since the host starts some of its own."""
    def once() -> int:
        before = int(host.sh("echo $$"))
        salina(folder, *words)
        return int(host.sh("echo $$")) - before
    return min(once() for _ in range(3))


def converged() -> None:
    with rig.project(workload.server()) as folder, host_for(folder) as host:
        converge(folder, workload.SERVER_STATES)
        ours, ssh = medians(15, lambda: salina(folder), lambda: timed(host.ssh()))
        show("converged server, times ssh", ours / ssh, 1.5, f"{ours:.3f} s, ssh {ssh:.3f} s")
        started = process_ids_used(folder, host) - process_ids_used(folder, host, "test.ping")
        show("processes more than test.ping", started, GUARD_PROCESSES + TOOL_PROCESSES, f"{GUARD_PROCESSES} are the guards'")


def append() -> None:
    with rig.project({"states/top.sls": "base: {'*': [app]}"}) as folder, host_for(folder, "plain") as host:
        seconds = []
        for added in (100, 1000):
            host.sh(f"seq -f 'old line %g of the file' {added * 200} >/srv/long")
            state = {"/srv/long": {"file.append": [{"text": [f"new line {n} of the file" for n in range(added)]}]}}
            (folder / "states/app.sls").write_text(json.dumps(state))
            converge(folder, 1)
            assert int(host.sh("wc -l </srv/long")) == added * 201
            seconds += medians(7, lambda: salina(folder))
        show("file.append of 1,000 lines to 200,000, times a tenth of both", seconds[1] / seconds[0], 12,
             "{:.3f} s and {:.3f} s".format(*seconds))
