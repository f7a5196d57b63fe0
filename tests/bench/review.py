"""`salina diff` on a fleet, which needs no host."""

import json
import subprocess

import rig
import workload

MESSAGE = "-----BEGIN PGP MESSAGE-----\nhQEMA0000\n-----END PGP MESSAGE-----\n"


def measure(hosts: int, has_plain_secret: bool) -> rig.Timed:
    """Half of each host's hundred states differ. A plain secret makes it compile each side twice."""
    roster = {f"web{number}": {"host": "127.0.0.1"} for number in range(hosts)}
    secrets = {"db": {"password": "Tamarind-55" if has_plain_secret else MESSAGE}}
    files = workload.files() | {
        "roster": json.dumps(roster), ".gitignore": "/var\n",
        "pillar/top.sls": "base: {'*': [app, db]}", "pillar/db.sls": "#!yaml|gpg\n" + json.dumps(secrets),
    }
    with rig.project(files) as folder:
        git = "git init -q && git add -A && git -c user.name=ops -c user.email=ops@example.org commit -qm old"
        subprocess.run(git, shell=True, cwd=folder, check=True)
        (folder / "states/app.conf.j2").write_text(workload.TEMPLATE + "auth {{ pillar.db.password }}\n")
        timed = rig.timed([rig.SALINA, "diff", "HEAD", "--out=json", "--out-file=found.json"], folder=folder)
        summary = json.loads((folder / "found.json").read_text())["summary"]
        if (summary["with_differences"], summary["not_fully_checked"]) != (hosts, 0):
            raise RuntimeError(f"salina diff found {summary}")
        return timed


def fleet() -> None:
    for name, has_plain_secret in (("a gpg", False), ("a plain", True)):
        timed = measure(500, has_plain_secret)
        rig.show(f"diff of 500 hosts of 100 states with {name} secret, seconds", timed.seconds, 5)
        rig.show("controller, MB", timed.megabytes, 200)
