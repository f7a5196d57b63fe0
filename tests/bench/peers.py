"""salt-ssh, Ansible and pyinfra on the same work, each with its best usual settings."""

import os
import re
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import rig
import workload
from rig import Host, Timed, medians, timed
from server import converge, host_for, require_converged

FOLDER = rig.ROOT / "target/tools"
REQUIREMENTS = {"salt": ["salt==3008.4"], "ansible": ["ansible-core==2.19.*", "mitogen"], "pyinfra": ["pyinfra==3.10.*"]}


def install() -> None:
    for name, requirements in REQUIREMENTS.items():
        if not (FOLDER / name / ".ready").exists():
            subprocess.run(["python3", "-m", "venv", FOLDER / name], check=True)
            subprocess.run([FOLDER / name / "bin/pip", "install", "--quiet", *requirements], check=True)
            (FOLDER / name / ".ready").touch()


def checked_by(check: Callable[[str, str], None]) -> Callable[..., Timed]:
    """As `timed`, for one command, whose standard output and error then go to `check`."""
    def run(command: list[str], folder: Path, env: dict[str, str] | None = None) -> Timed:
        started = time.perf_counter()
        ended = subprocess.run(command, cwd=folder, env=os.environ | (env or {}), stdin=subprocess.DEVNULL,
                               capture_output=True, text=True, check=False)
        seconds = time.perf_counter() - started
        assert ended.returncode == 0, f"{command} failed: {ended.stdout[-3000:]}{ended.stderr[-3000:]}"
        check(ended.stdout, ended.stderr)
        return Timed(seconds, 0)
    return run


def salt_ssh(folder: Path, _: list[Host], *words: str, run: Callable[..., Timed] = timed) -> Timed:
    return run([str(FOLDER / "salt/bin/salt-ssh"), "-c", ".", "*", *(words or ["state.apply"])], folder=folder)


def ansible(folder: Path, hosts: list[Host], *words: str, with_mitogen: bool = False, run: Callable[..., Timed] = timed) -> Timed:
    settings = {
        "ANSIBLE_PIPELINING": "1", "ANSIBLE_FORKS": "25", "ANSIBLE_HOME": str(folder / "ansible"),
        "ANSIBLE_PYTHON_INTERPRETER": "/usr/bin/python3", "ANSIBLE_HOST_KEY_CHECKING": "0", "LC_ALL": "C.UTF-8",
        "ANSIBLE_SSH_ARGS": " ".join(["-oControlMaster=auto", "-oControlPersist=5s", *rig.SSH_FLAGS[2:]]),
    }
    if with_mitogen:
        plug_ins = next((FOLDER / "ansible").glob("lib/*/site-packages/ansible_mitogen/plugins/strategy"))
        settings |= {"ANSIBLE_STRATEGY_PLUGINS": str(plug_ins), "ANSIBLE_STRATEGY": "mitogen_linear"}
    inventory = "".join(f"{host.address}," for host in hosts)
    command = [str(FOLDER / "ansible/bin/ansible-playbook"), "-i", inventory, "-u", "root", "--private-key", rig.KEY]
    return run([*command, *words, "playbook.yml"], folder=folder, env=settings)


def pyinfra(folder: Path, hosts: list[Host], run: Callable[..., Timed] = timed) -> Timed:
    login = {"ssh_user": "root", "ssh_key": rig.KEY, "ssh_known_hosts_file": "/dev/null", "ssh_strict_host_key_checking": "no"}
    (folder / "inventory.py").write_text(f"hosts = {[(host.address, login) for host in hosts]}")
    return run([str(FOLDER / "pyinfra/bin/pyinfra"), "-y", "--parallel=25", "inventory.py", "deploy.py"], folder=folder)


# Each with its number of converged runs on one host, and on 25.
TOOLS: dict[str, tuple[Callable[[Path, list[Host]], Timed], int, int]] = {
    "ssh HOST true": (lambda _, hosts: timed(*(host.ssh() for host in hosts)), 9, 9),
    "salina": (lambda folder, _: rig.salina(folder), 9, 9),
    "salt-ssh": (salt_ssh, 3, 1),
    "Ansible with Mitogen": (lambda folder, hosts: ansible(folder, hosts, with_mitogen=True), 3, 1),
    "pyinfra": (pyinfra, 3, 1),
    "Ansible, pipelined": (ansible, 1, 0),
}


def compare() -> None:
    rows, left_behind = {}, {}
    with rig.project(workload.files()) as folder:
        for name, (tool, rounds, _) in TOOLS.items():
            with rig.hosts(1) as hosts:
                rig.write_roster(folder, hosts)
                if tool is ansible or "Mitogen" in name:
                    hosts[0].sh("apt-get update -qq; apt-get install -y -qq python3-apt >/dev/null 2>&1")
                if tool is salt_ssh:
                    salt_ssh(folder, hosts, "--wipe", "test.ping")  # builds its archive, once for all hosts
                rows[name] = [tool(folder, hosts).seconds, *medians(rounds, lambda t=tool, h=hosts: t(folder, h))]
                print(f"1 host, {name}:", *(f"{seconds:.3f}" for seconds in rows[name]), flush=True)
                if name != "ssh HOST true":
                    left_behind[name] = hosts[0].sh(workload.FINGERPRINT)
                    assert left_behind[name] == left_behind["salina"], f"{name} left other files than salina"
        with rig.hosts(25) as hosts:
            rig.write_roster(folder, hosts)
            rig.salina(folder)
            salt_ssh(folder, hosts, "test.ping")
            for host in hosts:
                host.sh("apt-get update -qq; apt-get install -y -qq python3-apt >/dev/null 2>&1")
            for name, (tool, _, rounds) in TOOLS.items():
                rows[name] += medians(rounds, lambda t=tool: t(folder, hosts))
                print(f"25 hosts, {name}:", *(f"{seconds:.3f}" for seconds in rows[name][2:]), flush=True)
    print("seconds: 1 host first, 1 host converged, 25 hosts converged; then each as times salina")
    for name, row in rows.items():
        ratios = [f"{theirs / ours:.1f}" for theirs, ours in zip(row, rows["salina"], strict=False)]
        print(f"{name:22}", *(f"{seconds:8.3f}" for seconds in row), " ", *ratios, flush=True)


def server() -> None:
    """salina converges the host, and each tool must then find nothing to change."""
    def salt_agrees(output: str, _: str) -> None:
        require_converged(output, workload.SERVER_STATES)

    def ansible_agrees(output: str, _: str) -> None:
        assert re.search(r"ok=[1-9]\d* +changed=0 +unreachable=0 +failed=0", output), output[-3000:]

    def pyinfra_agrees(_: str, log: str) -> None:
        assert re.search(r"Grand total +(\d+) +- +- +\1\b", log), log[-3000:]

    with rig.project(workload.server()) as folder, host_for(folder) as host:
        host.sh("apt-get update -qq; apt-get install -y -qq python3-apt >/dev/null 2>&1")
        converge(folder, workload.SERVER_STATES)
        ours, ssh = medians(9, lambda: rig.salina(folder), lambda: timed(host.ssh()))

        def report(name: str, seconds: float) -> None:
            print(f"{name:22} {seconds:8.3f} s, {seconds / ours:.1f} times salina", flush=True)

        report("ssh HOST true", ssh)
        report("salina", ours)
        salt_ssh(folder, [host], "test.ping")  # uploads its archive
        report("salt-ssh", *medians(3, lambda: salt_ssh(folder, [host], "state.apply", "--out=json", run=checked_by(salt_agrees))))
        report("pyinfra", pyinfra(folder, [host], checked_by(pyinfra_agrees)).seconds)
        # Ansible knows a cron job only by a comment of its own.
        host.sh("rm /var/spool/cron/crontabs/*")
        ansible(folder, [host], "--tags=cron", with_mitogen=True)
        report("Ansible with Mitogen", ansible(folder, [host], with_mitogen=True, run=checked_by(ansible_agrees)).seconds)


def formula(checkout: Path) -> None:
    files = {"pillar/top.sls": "base: {'*': [app]}", "pillar/app.sls": (checkout / "pillar.example").read_text()}
    with rig.hosts(1) as hosts, rig.project(files) as folder:
        (folder / "states").symlink_to(checkout)
        rig.write_roster(folder, hosts)
        words = ["state.show_low_sls", next(checkout.glob("*/libmapstack.jinja")).parent.name]
        contenders = [lambda: rig.salina(folder, *words), lambda: salt_ssh(folder, hosts, *words)]
        medians(1, *contenders)
        ours, theirs = medians(3, *contenders)
        verdict = "ok" if theirs / ours >= 30 else "MISSED"
        print(f"times faster than salt-ssh: {theirs / ours:.1f} (at least 30: {verdict}) {ours:.3f} s and {theirs:.2f} s")
