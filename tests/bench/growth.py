"""What ten times the input costs the compiler and the engine, and `salina check` on a fleet. Neither needs a host."""

import json
import re
import shlex
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import rig
import workload

ROUNDS = 3
Files = dict[str, str]


@dataclass
class Row:
    what: str
    files: Callable[[int], Files]
    # The larger of the two inputs.
    size: int = 1000
    # Applied to this machine, where `test` states touch nothing. Otherwise it is `salina check`.
    is_applied: bool = True
    # What the output must hold, if the command is to fail.
    fault: str = ""


def each(count: int, text: str) -> str:
    """`text` for each number, which stands in it as `#`."""
    return "".join(text.replace("#", str(number)) + "\n" for number in range(count))


def tree(**sls: str) -> Files:
    return {"states/top.sls": json.dumps({"base": {"*": list(sls)}})} | {f"states/{name}.sls": sls[name] for name in sls}


def roster(count: int) -> Files:
    return {"roster": each(count, "web#: {host: 127.0.0.1}")}


def tied(requisite: str) -> Callable[[int], Files]:
    return lambda n: tree(a=each(n, "a-#: test.nop"), b=each(n, f"b-#: {{test.nop: [{requisite}]}}"))


def named(requisite: str) -> Callable[[int], Files]:
    return lambda n: tree(a="a:\n  test.nop:\n  - names:\n" + each(n, "    - a-#"),
                          b=f"b:\n  test.nop:\n  - {requisite}\n  - names:\n" + each(n, "    - b-#"))


def chain(count: int, arguments: str = "") -> Files:
    files = tree(s0="") | {f"states/s{count - 1}.sls": "last: test.nop"}
    for number in range(count - 1):
        text = f"include: [NEXT]\ns-{number}: {{test.nop: [{arguments}]}}"
        files[f"states/s{number}.sls"] = text.replace("NEXT", f"s{number + 1}")
    return files


def many(root: str, count: int, text: str) -> Files:
    files = {f"{root}/part/p{number}.sls": text.replace("#", str(number)) for number in range(count)}
    return tree(a="a: test.nop") | files | {f"{root}/top.sls": "base: {'*': ['part.*']}"}


def top_per_host(root: str, hosts: int, target: str = "web#", head: str = "") -> Files:
    return {f"{root}/top.sls": head + "base:\n" + each(hosts, f"  '{target}':\n    - app")}


def small_fleet(root: str, target: str = "web#", head: str = "") -> Callable[[int], Files]:
    return lambda n: tree(app="a: test.nop") | roster(n) | {f"{root}/app.sls": "a: test.nop"} | top_per_host(root, n, target, head)


def beside(text: str, head: str = "", line: str = "a-#: {test.nop: [name: n-#]}") -> Callable[[int], Files]:
    return lambda n: tree(a=each(n, line), b=head + each(n, text))


def pillar(text: Callable[[int], str]) -> Callable[[int], Files]:
    return lambda n: tree(a="a: test.nop") | {"pillar/top.sls": "base: {'*': [a, b]}", "pillar/a.sls": text(n),
                                              "pillar/b.sls": text(n)}


KINDS = ["require", "require_in", "watch", "watch_in", "onchanges", "onchanges_in", "onfail", "listen", "listen_in",
         "prereq", "prereq_in"]
ROWS = [
    *(Row(f"states that each have `{kind}` on an SLS of as many", tied(f"{kind}: [sls: a]")) for kind in KINDS),
    *(Row(f"states that each have `{kind}` on a glob of as many", tied(f"{kind}: [test: 'a-*']")) for kind in KINDS[:2]),
    *(Row(f"`names` with `{kind}` on as many `names`", named(f"{kind}: [a]")) for kind in KINDS[:2]),
    Row("states with `require_in` on as many `names`",
        lambda n: named("order: 1")(n) | {"states/b.sls": each(n, "b-#: {test.nop: [require_in: [a]]}")}),
    Row("targets of one `require_in`", beside("    - test: a-#", "b:\n  test.nop:\n  - require_in:\n")),
    Row("missing requisites", beside("b-#: {test.nop: [require: [m-#]]}"), fault="matches no state"),
    Row("files in a chain of includes", chain),
    Row("the same, each requiring the next", lambda n: chain(n, "require: [sls: NEXT]")),
    Row("distinct glob requisites", beside("b-#: {test.nop: [require: ['*a-#-*']]}", line="a-#-x: test.nop"), 3000),
    Row("`extend`s", beside("  n-#: {test: [order: 1]}", "extend:\n")),
    Row("`exclude`s", beside("- id: a-#\n- sls: 'gone-#-*'", "b: test.nop\nexclude:\n")),
    Row("`use`s", beside("b-#: {test.nop: [use: [test: n-#]]}")),
    Row("single `listen`s", beside("b-#: {test.nop: [listen: [test: a-#]]}")),
    Row("single `prereq`s", beside("b-#: {test.nop: [prereq: [test: a-#]]}")),
    Row("SLS files", lambda n: many("states", n, "p-#: test.nop")),
    Row("pillar files", lambda n: many("pillar", n, "all: {key-#: value}")),
    Row("pillar keys", pillar(lambda n: each(n, "key-#: {inner: [#]}")), 10_000),
    Row("hosts with a target each in the states' top file", small_fleet("states"), is_applied=False),
    Row("hosts with a target each in the pillar's top file", small_fleet("pillar"), is_applied=False),
    Row("the same with lists", small_fleet("pillar", "L@web#,db#"), is_applied=False),
    Row("the same with Jinja in it", small_fleet("pillar", head="{% set id = grains.id %}\n"), is_applied=False),
    Row("hosts in the roster", lambda n: tree(a="a: test.nop") | roster(n), 10_000, is_applied=False),
]


def run(folder: Path, words: list[str], fault: str = "") -> tuple[rig.Timed, str]:
    """Gives the output too."""
    command = shlex.join([rig.SALINA, *words]) + f" >output 2>&1; test $? {'-ne' if fault else '-eq'} 0 || ! cat output"
    timed = rig.timed(["sh", "-c", command], folder=folder)
    output = (folder / "output").read_text()
    if fault not in output:
        raise RuntimeError(f"no `{fault}` in {output[-3000:]}")
    return timed, output


def show_growth(row: Row) -> None:
    words = ["*", "state.apply", "--out=json"] if row.is_applied else ["check"]
    with rig.project(row.files(row.size // 10)) as small, rig.project(row.files(row.size)) as large:
        for folder in (small, large) if row.is_applied else ():
            entry = {"transport": "local", "minion_opts": {"cachedir": str(folder / "journal")}}
            (folder / "roster").write_text(json.dumps({"local": entry}))
        rounds = [[run(folder, words, row.fault)[0] for folder in (small, large)] for _ in range(ROUNDS)]
    for name, field, unit in (("time", "seconds", "s"), ("memory", "megabytes", "MB")):
        before, after = (statistics.median(getattr(timed, field) for timed in side) for side in zip(*rounds, strict=True))
        rig.show(f"{row.size:,} {row.what}, {name} against a tenth", after / before, 12, f"{after:.3g} {unit}")


def compiling() -> None:
    for row in ROWS:
        show_growth(row)


def fleets(hosts: int) -> dict[str, Files]:
    same = workload.files() | roster(hosts)
    own = same["states/app.sls"].replace("'/srv/app'", "'/srv/' ~ grains.id")
    own = re.sub(r"^(make|user|package|line)", r"\1{{ grains.id }}", own, flags=re.MULTILINE)
    return {
        "that are alike": same,
        "with a target each in both top files": same | top_per_host("states", hosts) | top_per_host("pillar", hosts),
        "with the host's ID in each": same | {"states/app.sls": own.replace("[make{{", "[make{{ grains.id }}{{")},
    }


def check(hosts: int = 5000) -> None:
    for what, files in fleets(hosts).items():
        with rig.project(files) as folder:
            timed, output = run(folder, ["check"])
        if f"hosts: {hosts}, states: {hosts * 100}, errors: 0" not in output:
            raise RuntimeError(f"salina check found {output[-3000:]}")
        rig.show(f"check of {hosts:,} hosts of 100 states {what}, seconds", timed.seconds, 5)
        rig.show("controller, MB", timed.megabytes, 200)
