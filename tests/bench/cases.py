"""salina against the floor for each kind of work."""

import os
import statistics
import sys
from pathlib import Path

import relay
import rig
import workload
from rig import Host, medians, salina, show, timed

PEAK = "peak: {cmd.run: [name: 'grep VmHWM /proc/$PPID/status >/peak', order: last]}\n"


def runner_megabytes(folder: Path, host: Host) -> float:
    """The peak of a run whose last state asks for it."""
    sls = folder / "states/app.sls"
    plain = sls.read_text()
    sls.write_text(plain + PEAK)
    salina(folder)
    sls.write_text(plain)
    return int(host.sh("cat /peak").split()[1]) / 1000


def against_ssh() -> None:
    with rig.project(workload.files()) as folder:
        first, floor, tools = [], [], []
        for _ in range(5):
            with rig.hosts(1) as [host]:
                rig.write_roster(folder, [host])
                floor += medians(3, lambda host=host: timed(host.ssh()))
                first.append(salina(folder).seconds)
                script = "s=$(date +%s%N); for u in x y z; do useradd -m $u; done; echo $(($(date +%s%N) - s))"
                tools.append(int(host.sh(script)) / 1e9)
        ours, ssh, useradd = map(statistics.median, (first, floor, tools))
        show("first run less useradd, times ssh", (ours - useradd) / ssh, 3,
             f"{ours:.3f} s, useradd {useradd:.3f} s, ssh {ssh:.3f} s")
        for count, target in ((1, 0.6), (25, 1)):
            with rig.hosts(count) as hosts:
                rig.write_roster(folder, hosts)
                salina(folder)
                ours, ssh = medians(15, lambda: salina(folder), lambda hosts=hosts: timed(*(h.ssh() for h in hosts)))
                show(f"converged on {count}, times ssh", ours / ssh, target, f"{ours:.3f} s, ssh {ssh:.3f} s")
                if count == 1:
                    show("runner, MB", runner_megabytes(folder, hosts[0]), 15)


def python(salts_python: str) -> None:
    """Only the second run's controller has Salt."""
    runs = [("the tree's Python", "", sys.executable, 2), ("and a state of Salt's", workload.SALTS_STATE, salts_python, 3)]
    for what, more_states, interpreter, target in runs:
        with rig.hosts(1) as [host], rig.project(workload.with_python(more_states)) as folder:
            with open(folder / "master", "a") as master:
                master.write(f"python_executable: {interpreter}\n")
            rig.write_roster(folder, [host])
            first = salina(folder)
            host.sh("grep -q shop-49 /srv/app/d9/t49.conf; test -e /srv/app/d4/marker")
            ours, ssh = medians(15, lambda folder=folder: salina(folder), lambda host=host: timed(host.ssh()))
            show(f"{what}, times ssh", ours / ssh, target, f"{ours:.3f} s, ssh {ssh:.3f} s; first run {first.seconds:.2f} s")


def latency() -> None:
    round_trip = 0.1
    with rig.hosts(1) as [near]:
        far = Host(near.name, "127.0.0.1", relay.start(near.address, round_trip))
        for copies in (1, 10):
            with rig.project(workload.files(copies)) as folder:
                def through(host: Host) -> rig.Timed:
                    rig.write_roster(folder, [host])
                    return salina(folder)
                through(near)
                ours, ssh = medians(7, lambda: through(far), lambda: timed(far.ssh()))
                show(f"{copies * 100} states, round trips more than ssh", (ours - ssh) / round_trip, 2,
                     f"{ours:.3f} s, ssh {ssh:.3f} s")


def many_states() -> None:
    with rig.hosts(1) as hosts:
        seconds = []
        for copies in (10, 100):
            with rig.project(workload.files(copies)) as folder:
                rig.write_roster(folder, hosts)
                salina(folder)
                seconds += medians(5, lambda folder=folder: salina(folder))
        show("10,000 states, times 1,000", seconds[1] / seconds[0], 12, "{:.3f} s and {:.3f} s".format(*seconds))


def many_hosts() -> None:
    """Forty roster entries share each host, so their runs are let past one another's lock."""
    with rig.hosts(25) as hosts, rig.project(workload.files()) as folder:
        rig.write_roster(folder, hosts)
        salina(folder)
        runs = []
        for entries in (100, 1000):
            rig.write_roster(folder, hosts * (entries // len(hosts)))
            runs.append([salina(folder, "state.apply", "concurrent=True", "--max-procs=200") for _ in range(3)])
        few, many = (statistics.median(run.seconds for run in each) for each in runs)
        show("1,000 hosts, times 100", many / few, 12, f"{few:.2f} s and {many:.2f} s")
        show("controller, MB", max(run.megabytes for run in runs[1]), 300)


def large_file() -> None:
    files = {"states/top.sls": "base: {'*': [app]}", "states/app.sls": "/srv/big: {file.managed: [source: 'salt://big']}\n"}
    with rig.hosts(1) as [host], rig.project(files) as folder:
        rig.write_roster(folder, [host])
        with open(folder / "states/big", "wb") as big:
            big.writelines(os.urandom(10**6) for _ in range(1000))
        peaks = []

        def ours() -> rig.Timed:
            host.sh("rm -f /srv/big; sync")
            peaks.append(salina(folder))
            return peaks[-1]

        def by_hand() -> rig.Timed:
            host.sh("rm -f /srv/big; sync")
            script = f"sha256sum states/big; scp {' '.join(rig.SSH_FLAGS)} states/big root@{host.address}:/srv; sync"
            return timed(["sh", "-ec", script], folder=folder)

        first, floor = medians(3, ours, by_hand)
        show("first run, times sha256sum, scp and sync", first / floor, 1.25, f"{first:.2f} s and {floor:.2f} s")
        before = host.bytes_on_wire()
        unchanged = salina(folder)
        show("unchanged, kB on the wire", (host.bytes_on_wire() - before) / 1000, 100, f"{unchanged.seconds:.2f} s")
        show("controller, MB", max(run.megabytes for run in peaks), 100)
        host.sh("rm /srv/big")
        show("runner, MB", runner_megabytes(folder, host), 100)


def many_files() -> None:
    files = {f"states/tree/d{n % 50}/f{n}": f"file {n}\n" * 50 for n in range(5000)}
    files |= {"states/top.sls": "base: {'*': [app]}", "states/app.sls": "/srv/tree: {file.recurse: [source: 'salt://tree']}"}
    with rig.hosts(1) as [host], rig.project(files) as folder:
        host.sh("apt-get update -qq; apt-get install -y -qq rsync >/dev/null 2>&1")
        rig.write_roster(folder, [host])
        first = salina(folder)
        rsync = ["rsync", "-rc", "-e", " ".join(["ssh", *rig.SSH_FLAGS]), "states/tree/", f"root@{host.address}:/srv/tree"]
        ours, floor = medians(7, lambda: salina(folder), lambda: timed(rsync, folder=folder))
        show("unchanged, times rsync -c", ours / floor, 2, f"{ours:.3f} s and {floor:.3f} s; first run {first.seconds:.2f} s")
