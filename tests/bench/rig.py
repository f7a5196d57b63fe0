"""Lab hosts, a scratch project, and a stopwatch."""

import contextlib
import ctypes
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SALINA = str(ROOT / "target/release/salina")
KEY = str(Path(os.environ.get("LAB", "/var/lib/lab")) / "key")
SSH_OPTIONS = ["StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null", "LogLevel=error",
               "KexAlgorithms=curve25519-sha256"]
SSH_FLAGS = ["-i", KEY, *(f"-o{option}" for option in SSH_OPTIONS)]
CLONE_NEWNET = 0x40000000


def lab(*words: str) -> str:
    return subprocess.run([ROOT / "tests/lab", *words], check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def enter_lab_network() -> None:
    """So that no timed command needs a wrapper."""
    lab("run", "true")
    with open("/run/netns/lab") as network:
        if ctypes.CDLL(None).setns(network.fileno(), CLONE_NEWNET):
            raise OSError("cannot enter the lab's network")


@dataclass
class Host:
    name: str
    address: str
    port: int = 22

    def sh(self, script: str) -> str:
        return lab("sh", self.name, "sh", "-ec", script)

    def ssh(self, command: str = "true") -> list[str]:
        return ["ssh", *SSH_FLAGS, "-p", str(self.port), f"root@{self.address}", command]

    def bytes_on_wire(self) -> int:
        shown = subprocess.check_output(["ip", "-n", f"lab-{self.name}", "-s", "-j", "link", "show", "eth0"])
        counters = json.loads(shown)[0]["stats64"]
        return counters["rx"]["bytes"] + counters["tx"]["bytes"]


@contextlib.contextmanager
def hosts(count: int) -> Iterator[list[Host]]:
    names = [f"bench{number}" for number in range(count)]
    try:
        yield [Host(name, lab("up", name, "plain")) for name in names]
    finally:
        lab("down", *names)


@contextlib.contextmanager
def project(files: dict[str, str]) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="bench") as name:
        folder = Path(name)
        master = f"root_dir: {name}/var\ncachedir: {name}/var/cache\nssh_log_file: {name}/log\n" \
                 f"file_roots: {{base: [{name}/states]}}\npillar_roots: {{base: [{name}/pillar]}}\n"
        (folder / "pillar").mkdir()
        for path, text in ({"master": master} | files).items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text)
        yield folder


def write_roster(folder: Path, targets: list[Host]) -> None:
    entries = {f"web{number}": {"host": host.address, "port": host.port, "user": "root", "priv": KEY,
                                "ssh_options": SSH_OPTIONS} for number, host in enumerate(targets)}
    (folder / "roster").write_text(json.dumps(entries))


@dataclass
class Timed:
    seconds: float
    megabytes: float


def timed(*commands: list[str], folder: Path | None = None, env: dict[str, str] | None = None) -> Timed:
    """Runs the commands side by side. Each must succeed."""
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        running = [subprocess.Popen(command, cwd=folder, env=os.environ | (env or {}), stdin=subprocess.DEVNULL,
                                    stdout=output, stderr=output) for command in commands]
        ended = [os.wait4(process.pid, 0) for process in running]
        seconds = time.perf_counter() - started
        if any(status for _, status, _ in ended):
            output.seek(0)
            raise RuntimeError(f"{commands[0]} failed: {output.read()[-3000:].decode(errors='replace')}")
    return Timed(seconds, max(usage.ru_maxrss for _, _, usage in ended) / 1000)


def salina(folder: Path, *words: str) -> Timed:
    return timed([SALINA, "*", *(words or ["state.apply"])], folder=folder)


def medians(rounds: int, *contenders: Callable[[], Timed]) -> list[float]:
    """The contenders take turns, so that a slow spell of the machine's hits them alike."""
    times = [[contender().seconds for contender in contenders] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def show(what: str, figure: float, target: float, detail: str = "") -> None:
    verdict = "ok" if figure <= target else "MISSED"
    print(f"{what}: {figure:.2f} (at most {target:g}: {verdict}) {detail}", flush=True)
