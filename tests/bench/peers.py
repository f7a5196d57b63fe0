"""salt-ssh, Ansible and pyinfra on the same work, each with its best usual settings."""

import subprocess
from collections.abc import Callable
from pathlib import Path

import rig
import workload
from rig import Host, Timed, medians, timed

FOLDER = rig.ROOT / "target/tools"
REQUIREMENTS = {"salt": ["salt==3008.4"], "ansible": ["ansible-core==2.19.*", "mitogen"], "pyinfra": ["pyinfra==3.10.*"]}


def install() -> None:
    for name, requirements in REQUIREMENTS.items():
        if not (FOLDER / name / ".ready").exists():
            subprocess.run(["python3", "-m", "venv", FOLDER / name], check=True)
            subprocess.run([FOLDER / name / "bin/pip", "install", "--quiet", *requirements], check=True)
            (FOLDER / name / ".ready").touch()


def salt_ssh(folder: Path, _: list[Host], *words: str) -> Timed:
    return timed([str(FOLDER / "salt/bin/salt-ssh"), "-c", ".", "*", *(words or ["state.apply"])], folder=folder)


def ansible(folder: Path, hosts: list[Host], with_mitogen: bool = False) -> Timed:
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
    return timed([*command, "playbook.yml"], folder=folder, env=settings)


def pyinfra(folder: Path, hosts: list[Host]) -> Timed:
    login = {"ssh_user": "root", "ssh_key": rig.KEY, "ssh_known_hosts_file": "/dev/null", "ssh_strict_host_key_checking": "no"}
    (folder / "inventory.py").write_text(f"hosts = {[(host.address, login) for host in hosts]}")
    return timed([str(FOLDER / "pyinfra/bin/pyinfra"), "-y", "--parallel=25", "inventory.py", "deploy.py"], folder=folder)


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
