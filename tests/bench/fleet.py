"""Collecting files from hosts."""

import hashlib
import json

import rig
from cases import runner_megabytes
from rig import medians, salina, show, timed


def push() -> None:
    files = {"states/top.sls": "base: {'*': [app]}", "states/app.sls": "push: {module.run: [cp.push: [/srv/big]]}\n"}
    with rig.hosts(1) as [host], rig.project(files) as folder:
        rig.write_roster(folder, [host])
        with open(folder / "master", "a") as master:
            master.write(f"file_recv_dir: {json.dumps(str(folder / 'pushed'))}\n")
        wanted = host.sh("head -c 1000000000 /dev/urandom | tee /srv/big | sha256sum").split()[0]
        copy, peaks = folder / "pushed/web0/srv/big", []

        def ours() -> rig.Timed:
            copy.unlink(missing_ok=True)
            peaks.append(salina(folder, "cp.push", "/srv/big"))
            return peaks[-1]

        def by_hand() -> rig.Timed:
            copy.unlink()
            script = f"scp {' '.join(rig.SSH_FLAGS)} root@{host.address}:/srv/big {copy}; sha256sum {copy}; sync {copy}"
            return timed(["sh", "-ec", script])

        first, floor = medians(3, ours, by_hand)
        show("times scp, sha256sum and sync", first / floor, 1.25, f"{first:.2f} s and {floor:.2f} s")
        show("controller, MB", max(run.megabytes for run in peaks), 100)
        copy.unlink()
        show("runner, MB", runner_megabytes(folder, host), 100)
        with open(copy, "rb") as arrived:
            if hashlib.file_digest(arrived, "sha256").hexdigest() != wanted:
                raise RuntimeError("the pushed file differs from the host's")
