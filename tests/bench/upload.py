"""What it costs to send the runner to a host that has none."""

import statistics
import subprocess

import peers
import relay
import rig
import workload
from rig import Host, medians, salina, show, timed

RARE = {"states/rare.sls": "rare: {environ.setenv: [value: one]}\n"}


def size() -> None:
    def megabytes(*words: str) -> float:
        before = host.bytes_on_wire()
        salina(folder, *words)
        return (host.bytes_on_wire() - before) / 1e6

    with rig.hosts(1) as [host], rig.project(workload.files() | RARE) as folder:
        rig.write_roster(folder, [host])
        show("first test.ping, MB on the wire", megabytes("test.ping"), 1)
        print(f"then the 100 states: {megabytes():.2f}; then a rare state: {megabytes('state.apply', 'rare'):.2f}")
        for what, words in (("the 100 states", ["state.apply"]), ("a rare state", ["state.apply", "rare"]),
                            ("test.ping with --wipe", ["test.ping", "--wipe"])):
            host.sh("rm -r /var/cache/salina")
            print(f"with no runner, {what}: {megabytes(*words):.2f}")
    [start] = medians(51, lambda: timed([rig.SALINA, "--version"]))
    show("salina --version, ms", start * 1000, 10, subprocess.check_output([rig.SALINA, "--version"], text=True).strip())


def fresh_hosts() -> None:
    first, floor = [], []
    with rig.project(workload.files()) as folder:
        for _ in range(3):
            with rig.hosts(25) as hosts:
                rig.write_roster(folder, hosts)
                floor += medians(3, lambda hosts=hosts: timed(*(host.ssh() for host in hosts)))
                first.append(salina(folder).seconds)
    ours, ssh = statistics.median(first), statistics.median(floor)
    show("first run on 25 fresh hosts, times ssh", ours / ssh, 3, f"{ours:.2f} s, ssh {ssh:.2f} s")


def slow_link() -> None:
    with rig.hosts(1) as [near], rig.project({}) as folder:
        rig.write_roster(folder, [near])
        peers.salt_ssh(folder, [], "--wipe", "test.ping")  # builds its archive, once for all hosts
        rig.write_roster(folder, [Host(near.name, "127.0.0.1", relay.start(near.address, 0.1, 1e6))])
        ours, theirs = salina(folder, "test.ping").seconds, peers.salt_ssh(folder, [], "test.ping").seconds
        show("first test.ping at 1 Mbit/s and 100 ms, times salt-ssh", ours / theirs, 0.1, f"{ours:.1f} s and {theirs:.1f} s")
