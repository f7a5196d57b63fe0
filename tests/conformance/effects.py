"""Holds a state run to the effects that salina logs for it.

A host's files are compared before and after the run: those of its disk, which is cheap since an
overlay keeps all that was written in one folder, and those of /tmp. Other mounts, such as /run, are
not seen. Each file that changed must be explained by an effect, and a preview has none that may.
A run with an opaque effect, such as a command, cannot be judged.
"""

import ast
import os
import re
import stat
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

EFFECT = re.compile(r': touches (?:anything|(path|package|service|account) (".*"))$', re.MULTILINE)

# Each allowance is a regular expression for whole paths.
EVERY_VISIT = [
    # The runner, its lock and its journal, and the copies that it keeps.
    r"/var/(cache|lib)(/salina(/.*)?)?",
    r"/(root|home/[^/]+)/\.cache(/salina(/.*)?)?",
    r"/(var/)?tmp/\.?salina[^/]*(/.*)?",
    # What sshd and sudo note of a login.
    r"/var/log/(lastlog|wtmp|journal/.*)",
    r"/var/lib/sudo/lectured/[^/]+|/home/[^/]+/\.sudo_as_admin_successful",
    # What systemd writes in its own time.
    r"/var/lib/systemd/(timers(/.*)?|random-seed)|/(var/)?tmp/systemd-private-.*",
    # What apt leaves when it is only asked.
    r"/var/(cache/apt/(src)?pkgcache\.bin|log/apt/eipp\.log\.xz)",
]
PACKAGE_MANAGER = r"/var/(lib/(apt|dpkg)/.*|cache/apt/.*|log/(apt/.*|dpkg\.log))"
ACCOUNT_TABLES = r"/etc/((passwd|group|shadow|gshadow|subuid|subgid)-?|\.pwd\.lock)|/var/log/faillog"
PACKAGE_SCRIPT = re.compile(r"/var/lib/dpkg/info/[^/]+\.(pre|post)(inst|rm)")

Files = dict[str, tuple[Any, ...] | None]


@dataclass
class Verdict:
    kind: str = ""
    faults: list[str] = field(default_factory=list)


def describe(path: str) -> tuple[Any, ...] | None:
    """What must stay the same for a file to count as unchanged, or None if there is no such file."""
    try:
        found = os.lstat(path)
        if stat.S_ISCHR(found.st_mode) and found.st_rdev == 0:  # how an overlay marks a removal
            return None
        names = sorted(name for name in os.listxattr(path, follow_symlinks=False) if ".overlay." not in name)
        attributes = [(name, os.getxattr(path, name, follow_symlinks=False)) for name in names]
    except (FileNotFoundError, NotADirectoryError):
        return None
    # A folder's size and time follow its entries, which are compared themselves.
    content = None if stat.S_ISDIR(found.st_mode) else (found.st_size, found.st_mtime_ns, found.st_rdev)
    return found.st_mode, found.st_uid, found.st_gid, attributes, content


def walk(top: str, below: str = "") -> Iterator[str]:
    for folder, folders, files in os.walk(top + below):
        yield from (f"{folder[len(top):]}/{name}" for name in folders + files)


def at_or_below(path: str) -> str:
    return re.escape(path.rstrip("/")) + "(/.*)?"


class Watch:
    """Made before a run, and asked after it."""

    def __init__(self, root: str, disk: Path, log: Path) -> None:
        """`root` is the host's own view of its files, and `disk` the lab's folder for it."""
        self.root, self.upper, self.image, self.log = root, str(disk / "upper"), str(disk / "image"), log
        log.write_text("")
        self.before = self.files()
        self.homes = self.read_homes()
        self.package_files = {path: self.read(path) for path in self.before if path.endswith(".list")}

    def flags(self) -> list[str]:
        return ["--log-file", str(self.log), "--log-file-level", "debug"]

    def files(self) -> Files:
        written = {path: describe(self.upper + path) for path in walk(self.upper)}
        return written | {path: describe(self.root + path) for path in walk(self.root, "/tmp")}

    def read(self, path: str, top: str = "") -> list[str]:
        file = Path((top or self.root) + path)
        return file.read_text(errors="surrogateescape").splitlines() if file.is_file() else []

    def read_homes(self) -> set[tuple[str, str]]:
        return {(fields[0], fields[5]) for line in self.read("/etc/passwd") if len(fields := line.split(":")) > 5}

    def resolved(self, path: str) -> str:
        """Follow the links among a path's folders, as the host would. The last part is left as it is."""
        *folders, name = PurePosixPath(path).parts
        folder = "/"
        for part in folders:
            folder = os.path.normpath(os.path.join(folder, part))
            if os.path.islink(self.root + folder):
                folder = self.resolved(os.path.join(os.path.dirname(folder), os.readlink(self.root + folder)))
        return os.path.normpath(os.path.join(folder, name))

    def allowances(self, kind: str, name: str, changed: set[str]) -> tuple[list[str], list[str]]:
        """The paths that an effect covers with all below them, and patterns for other files."""
        match kind:
            case "path":
                return [self.resolved(name)], []
            case "account":
                homes = [home for user, home in self.homes | self.read_homes() if user == name and home != "/"]
                return [*homes, f"/var/mail/{name}"], [ACCOUNT_TABLES]
            case "service":
                unit = re.escape(name.removesuffix(".service"))
                return [], [rf"/etc/(systemd/system/([^/]+\.wants/)?{unit}(\.service)?|rc.\.d/[KS]\d\d{unit})"]
            case _:
                # Its dependencies come and go with it, and dpkg lists the files of each.
                lists = [path for path in changed if re.fullmatch(r"/var/lib/dpkg/info/[^/]+\.list", path)]
                owned = {self.resolved(file) for path in lists
                         for file in self.read(path) + self.package_files.get(path, self.read(path, self.image))}
                # dpkg puts the new version of an edited configuration file beside it.
                files = [path for path in changed if path.removesuffix(".dpkg-dist") in owned]
                return [], [PACKAGE_MANAGER, *map(re.escape, files)]

    def judge(self, is_preview: bool, excused: list[str]) -> Verdict:
        after = self.files()
        was = {path: self.before[path] if path in self.before else describe(self.image + path)
               for path in self.before.keys() | after.keys()}
        usual = re.compile("|".join([*EVERY_VISIT, *excused]), re.DOTALL)
        changed = {path for path in was if was[path] != after.get(path) and not usual.fullmatch(path)}
        if is_preview:
            return Verdict("previews", report("a preview changed", changed))
        effects = set(EFFECT.findall(self.log.read_text()))
        kinds = {kind for kind, _ in effects}
        if "" in kinds:
            return Verdict("opaque")
        if "package" in kinds and any(map(PACKAGE_SCRIPT.fullmatch, changed)):
            return Verdict("opaque by a package's scripts")
        left = set(changed)
        for kind, quoted in effects:
            paths, patterns = self.allowances(kind, unquote(quoted), changed)
            if paths or patterns:
                covered = re.compile("|".join([*map(at_or_below, paths), *patterns]), re.DOTALL)
                left = {path for path in left if not covered.fullmatch(path)}
            # A path cannot be made without the folders above it.
            left -= {str(above) for path in paths for above in PurePosixPath(path).parents if was.get(str(above)) is None}
        return Verdict("judged with changes" if changed else "judged without changes", report("no effect explains", left))


def unquote(quoted: str) -> str:
    """Read a string as Rust prints it."""
    return ast.literal_eval(re.sub(r"\\u\{(\w+)\}", lambda found: f"\\U{found[1]:0>8}", quoted))


def report(fault: str, paths: set[str]) -> list[str]:
    more = f" and {len(paths) - 12} more" if len(paths) > 12 else ""
    return [f"{fault} {' '.join(sorted(paths)[:12])}{more}"] if paths else []
