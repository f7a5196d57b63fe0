"""Much history, much output, templates without end, and ten times the input. `transport: local` stands in for hosts."""

import json
import os
import subprocess
import time
from pathlib import Path

import rig
from rig import Timed, show

SECRET = "Tamarind/55"
STATES = "var/cache/salina/state"


def local_roster(hosts: int) -> dict[str, str]:
    entry = {"transport": "local", "minion_opts": {"cachedir": "host-cache"}}
    return {"roster": json.dumps({f"web{number}": entry for number in range(hosts)})}


def run(folder: Path, *words: str, exit_code: int = 0, prefix: tuple[str, ...] = ()) -> tuple[Timed, float]:
    """Also gives the processor's time. What salina printed is left in `printed`."""
    with open(folder / "printed", "wb") as printed:
        started = time.perf_counter()
        process = subprocess.Popen([*prefix, rig.SALINA, *words], cwd=folder, stdin=subprocess.DEVNULL,
                                   stdout=printed, stderr=printed)
        _, status, usage = os.wait4(process.pid, 0)
    timed = Timed(time.perf_counter() - started, usage.ru_maxrss / 1000)
    if os.waitstatus_to_exitcode(status) != exit_code:
        with open(folder / "printed", errors="replace") as printed:
            raise RuntimeError(f"salina {words} ended with {os.waitstatus_to_exitcode(status)}: {printed.read(2000)}")
    return timed, usage.ru_utime + usage.ru_stime


def count_in(path: Path, wanted: str) -> int:
    """Not read here, since a child's peak memory starts from this process's."""
    script = 'grep -aoF -- "$0" "$1" | wc -l'
    return int(subprocess.check_output(["sh", "-c", script, wanted, path]))


def require(folder: Path, wanted: str, count: int) -> None:
    if (found := count_in(folder / "printed", wanted)) != count:
        raise RuntimeError(f"salina printed {wanted!r} {found} times, not {count}")


def as_version_1(lines: list[str]) -> list[str]:
    header, ending = json.loads(lines[0]), json.loads(lines[-1])
    del header["master"], header["terms"]
    results = [line for line in lines if line.startswith('{"id"')]
    return [json.dumps(header | {"version": 1}), *results, json.dumps({"arguments": ending["arguments"]})]


def history() -> None:
    """One real job, in which one host fails, and 99 copies of its record."""
    sls = "{% for n in range(510) %}\n/srv/app/file-{{ n }}.conf: test.succeed_without_changes\n{% endfor %}\n" \
          "{% if grains.id == 'web0' %}broken: test.fail_without_changes{% endif %}\n"
    with rig.project(local_roster(20) | {"states/app.sls": sls}) as folder:
        job = ("*", "state.apply", "app", "concurrent=True", "--out=quiet")
        run(folder, *job, "--jid=first", exit_code=20)
        jobs = folder / STATES / "jobs"
        lines = (jobs / "first.jsonl").read_text().splitlines()
        for version, (header, *rest) in ((1, as_version_1(lines)), (2, lines)):
            for number in range(99):
                renamed = json.dumps(json.loads(header) | {"jid": str(number)})
                (jobs / f"{number}.jsonl").write_text("\n".join([renamed, *rest, ""]))
            size = sum(path.stat().st_size for path in jobs.iterdir()) / 1e6
            timed, _ = run(folder, "run", "jobs.list_jobs", "--out=json")
            require(folder, '"Failed": 1', 100)
            show(f"jobs.list_jobs on {size:.0f} MB of version {version}, seconds", timed.seconds, 0.2)
            show("controller, MB", timed.megabytes, 50)
        timed, _ = run(folder, "run", "jobs.lookup_jid", "7")
        require(folder, "Summary for", 20)
        show("jobs.lookup_jid, seconds", timed.seconds, 0.2)
        show("controller, MB", timed.megabytes, 50)
        run(folder, *job, exit_code=20)
        timed, _ = run(folder, "--rerun-failed", exit_code=20)
        require(folder, "Summary for", 1)
        show("--rerun-failed, with its run on one host, seconds", timed.seconds, 0.2)
        show("controller, MB", timed.megabytes, 50)


def output(outputters: tuple[str, ...] = ("highstate", "nested", "json", "yaml", "txt", "raw")) -> None:
    """A command's output is cut at 24 MiB, so five commands print 20 MB each, and then a secret."""
    shapes = {"one line": "tr '\\0' x </dev/zero", "short lines": "yes 'a line of log: 100%'"}
    for shape, source in shapes.items():
        command = f"{source} | head -c 20000000; cat secret"
        files = {"pillar/top.sls": "base: {'*': [db]}", "pillar/db.sls": f"password: {SECRET}", "states/app.sls": ""}
        with rig.project(local_roster(5) | files) as folder:
            (folder / "secret").write_text(SECRET)
            state = {"cmd.run": [{"name": command}, {"cwd": str(folder)}]}
            (folder / "states/app.sls").write_text(json.dumps({f"print {number}": state for number in range(5)}))
            jobs = {"five states": ("web0", "state.apply", "app"), "five hosts": ("*", "cmd.run", command, f"cwd={folder}")}
            for what, job in jobs.items():
                for outputter in outputters if shape == "short lines" else outputters[:1]:
                    timed, _ = run(folder, *job, f"--out={outputter}", "--jid=big")
                    record = folder / STATES / "jobs/big.jsonl"
                    if min((folder / "printed").stat().st_size, record.stat().st_size) < 1e8 or count_in(record, SECRET):
                        raise RuntimeError("the output is not whole, or the record is not masked")
                    record.unlink()
                    show(f"100 MB in {shape} from {what} as {outputter}, MB", timed.megabytes, 200, f"{timed.seconds:.1f} s")


def forever(body: str, before: str = "") -> str:
    return before + "{% for a in range(99999) %}{% for b in range(99999) %}" + body + "{% endfor %}{% endfor %}"


def doubled(start: str, step: str, use: str = "", times: int = 60) -> str:
    return f"{{% set n = namespace(v={start}) %}}{{% for i in range({times}) %}}{{% set n.v = {step} %}}{{% endfor %}}{use}"


LONG = "{% set s = 'x y,' * 15000000 %}"
KEPT = "{% set l = [] %}"
BOMBS = {
    "doubled text": doubled("'x'", "n.v ~ n.v"),
    "doubled list": doubled("[0]", "n.v + n.v"),
    "list extended by itself": forever("{% do l.extend(l) %}", "{% set l = [0] %}"),
    "repeated list": "{{ [0] * 19000000 }}",
    "loops that print": forever("line {{ a }} {{ b }}\n"),
    "loops that print empty lines": forever("\n" * 100),
    "loops that print nothing": forever(""),
    "loops with a long body": forever("{% set c = a + b %}" * 200),
    "loops that call filters": forever("{% set c = b | string | upper | replace('1', '2') | int %}"),
    "loops that search a long text": forever("{% if 'z' in s %}{% endif %}", LONG),
    "loops that search a long list": forever("{% if -1 in l %}{% endif %}", "{% set l = range(99999) | list %}"),
    "loops that copy a long text": forever("{% set c = s ~ b %}", LONG),
    "loops that write YAML": forever("{% set c = {'a': [a, b]} | yaml %}"),
    "ranges that are kept": forever("{% do l.append(range(99999)) %}", KEPT),
    "texts that are kept": forever("{% do l.append('x' * 100000 ~ b) %}", KEPT),
    "mappings that are kept": forever("{% do l.append({'a': a, 'b': [b]}) %}", KEPT),
    "keys that are kept": forever("{% do d.update({a ~ ' ' ~ b: b}) %}", "{% set d = {} %}"),
    "join": LONG + "{{ range(99999) | join(s) }}",
    "replace": LONG + "{{ s | replace('x', s) }}",
    "regex_replace": LONG + "{{ s | regex_replace('(.)', '\\\\1\\\\1') }}",
    "split": LONG + "{{ s.split(',') }}",
    "characters": "{{ ('x' * 15000000) | list }}",
    "escapes": "{{ ('\"' * 60000000) | escape }}",
    "wordwrap": LONG + "{{ s | wordwrap(1) }}",
    "widths": forever("{% do l.append('%60000000d' % b) %}", KEPT),
    "center": "{{ 'x' | center(10 ** 12) }}",
    "indent": "{{ ('x\n' * 30000000) | indent(99) }}",
    "product": "{{ range(2000) | product(range(2000)) | list }}",
    "endless recursion": "{% macro m(s) %}{{ m(s ~ 'x') }}{% endmacro %}{{ m('x' * 9000000) }}",
    "branching recursion": "{% macro m(n) %}{% if n %}{{ m(n - 1) }}{{ m(n - 1) }}{% endif %}{% endmacro %}{{ m(60) }}",
    "shared lists, printed": doubled("[0]", "[n.v, n.v]", "{{ n.v }}"),
    "shared lists as JSON": doubled("[0]", "[n.v, n.v]", "{{ n.v | json }}"),
    "shared mappings as YAML": doubled("{}", "{'a': n.v, 'b': n.v}", "{{ n.v | yaml }}"),
    "shared lists, indented": doubled("[0]", "[n.v, n.v]", "{{ n.v | json(indent=64) }}", 20),
    "shared lists with a grain": doubled("[grains.id] * 99999", "[n.v] * 99999", "{{ n.v | string }}"),
    "shared lists, merged": doubled("{}", "{'a': n.v, 'b': n.v}", "{{ salt['slsutil.merge'](n.v, n.v) }}"),
    "load_json": "{{ ('[' ~ '0,' * 30000000 ~ '0]') | load_json }}",
    "printed YAML": "a: [{{ '0,' * 30000000 }}]",
}


def bomb() -> None:
    """Each is refused, with its place. The limit on address space is for the day that one is not."""
    limited = ("sh", "-c", 'ulimit -v 4000000; exec "$@"', "sh")
    measured = {}
    with rig.project(local_roster(1) | {"states/bomb.sls": ""}) as folder:
        for name, template in BOMBS.items():
            (folder / "states/bomb.sls").write_text(template)
            measured[name], _ = run(folder, "*", "state.show_sls", "bomb", exit_code=20, prefix=limited)
            require(folder, "bomb.sls, line", 1)
    slowest = max(measured, key=lambda name: measured[name].seconds)
    largest = max(measured, key=lambda name: measured[name].megabytes)
    show(f"the slowest of {len(BOMBS)} bombs, seconds", measured[slowest].seconds, 2, slowest)
    show("the largest, MB", measured[largest].megabytes, 500, largest)


def mine(hosts: int) -> tuple[Timed, float]:
    sls = "peers: {test.nop: [name: 'sees {{ salt['mine.get']('*', 'test.ping') | length }} hosts']}"
    with rig.project(local_roster(hosts) | {"states/app.sls": sls}) as folder:
        measured = run(folder, "*", "state.apply", "app", "concurrent=True")
        require(folder, f"Name: sees {hosts} hosts", hosts)
        return measured


def secrets_of_hosts(hosts: int) -> tuple[Timed, float]:
    files = {
        "pillar/top.sls": "base: {'*': [db]}",
        "pillar/db.sls": "{% for n in range(20) %}\npassword{{ n }}: key/{{ (grains.id ~ '-' ~ n) | md5 }}\n{% endfor %}",
        "states/app.sls": "login: {test.nop: [name: 'with {{ pillar.password7 }}']}",
    }
    with rig.project(local_roster(hosts) | files) as folder:
        measured = run(folder, "*", "state.apply", "app", "concurrent=True")
        require(folder, "Name: with **********", hosts)
        return measured


def secrets_in_diff(count: int) -> tuple[Timed, float]:
    """A command prints the diff, so that the time to work one out is not measured."""
    files = {
        "pillar/top.sls": "base: {'*': [db]}",
        "pillar/db.sls": json.dumps({"passwords": [f"new/{number}/plum" for number in range(count)]}),
        "diff": f"--- \n+++ \n@@ -1,{count} +1,{count} @@\n"
                + "".join(f"-user{number} old/{number}/pear\n+user{number} new/{number}/plum\n" for number in range(count)),
    }
    with rig.project(local_roster(1) | files) as folder:
        measured = run(folder, "*", "state.single", "cmd.run", f"name=cat {folder}/diff", "concurrent=True")
        require(folder, " **********", 2 * count)
        return measured


def growth() -> None:
    cases = [("mine.get '*' on 250 hosts", mine, 250), ("20 secrets on each of 250 hosts", secrets_of_hosts, 250),
             ("10,000 secrets in one diff", secrets_in_diff, 10000)]
    for what, measure, size in cases:
        few, many = (min((measure(each) for _ in range(3)), key=lambda it: it[0].seconds) for each in (size // 10, size))
        show(f"{what}, times a tenth of them", many[0].seconds / few[0].seconds, 12,
             f"{few[0].seconds:.2f} s and {many[0].seconds:.2f} s; processor {few[1]:.2f} s and {many[1]:.2f} s")
        show("memory, times", many[0].megabytes / few[0].megabytes, 12, f"{few[0].megabytes:.0f} MB and {many[0].megabytes:.0f} MB")
