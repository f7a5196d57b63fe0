"""The same hundred pieces of work, and the same server, in each tool's idiom."""

import json

TEMPLATE = "# {{ item }} of {{ app.name }}\n{% for port in app.ports %}listen {{ port }};\n{% endfor %}"
STATIC = "a line that never changes\n" * 40
DATA = {"app": {"name": "shop", "ports": [80, 443, 8080]}}
PACKAGES = ["cron", "procps", "sudo"]
USERS = ["ana", "ben", "cho"]

# What every tool has to leave behind.
FINGERPRINT = """cd /srv/app; find . -printf '%p %y %m %u %l\\n' | sort; find . -type f | sort | xargs sha256sum
getent passwd ana ben cho | cut -d: -f1,3,6,7"""

SLS = """
{% for copy in range(COPIES) %}{% set top = '/srv/app' ~ (copy or '') %}
{% for n in range(10) %}
{{ top }}/d{{ n }}: {file.directory: [makedirs: true, mode: '0755']}
{{ top }}/link{{ n }}: {file.symlink: [target: d{{ n }}, require: [{{ top }}/d{{ n }}]]}
{% endfor %}
{% for n in range(50) %}
{{ top }}/d{{ n % 10 }}/t{{ n }}.conf:
  file.managed:
    - source: salt://app.conf.j2
    - template: jinja
    - mode: '0644'
    - context: {item: {{ n }}, app: {{ pillar.app | json }}}
    - require: [file: {{ top }}/d{{ n % 10 }}]
{% endfor %}
{% for n in range(15) %}
{{ top }}/d{{ n % 10 }}/s{{ n }}.txt: {file.managed: [source: 'salt://static.txt', mode: '0644']}
{% endfor %}
{% for n in range(3) %}
make{{ copy }}-{{ n }}: {cmd.run: [name: touch {{ top }}/made{{ n }}, unless: test -e {{ top }}/made{{ n }}]}
user{{ copy }}-{{ n }}: {user.present: [name: {{ USERS[n] }}, uid: {{ 3000 + n }}, shell: /bin/sh]}
package{{ copy }}-{{ n }}: {pkg.installed: [name: {{ PACKAGES[n] }}]}
{% endfor %}
{% for n in range(6) %}
line{{ copy }}-{{ n }}:
  file.replace:
    - {name: {{ top }}/made0}
    - {pattern: '^key{{ n }}=.*'}
    - {repl: key{{ n }}=on}
    - {append_if_not_found: true}
    - {backup: false}
    - require: [make{{ copy }}-0]
{% endfor %}
{% endfor %}
"""

MODULE = """
def item(number):
    return f"{__pillar__['app']['name']}-{number}"
"""

STATE = """
import os

def present(name):
    is_missing = not os.path.exists(name)
    if is_missing and __opts__["test"]:
        return {"name": name, "result": None, "changes": {"made": name}, "comment": "Would be made"}
    if is_missing:
        open(name, "w").close()
    return {"name": name, "result": True, "changes": {"made": name} if is_missing else {}, "comment": ""}
"""

PYTHON_STATES = """
{% for n in range(5) %}
/srv/app/d{{ n }}/marker: {marker.present: [require: [file: /srv/app/d{{ n }}]]}
{% endfor %}
"""

SALTS_STATE = "room: {disk.status: [name: /, maximum: 100%]}\n"

PLAYBOOK = f"""
- hosts: all
  gather_facts: false
  vars: {json.dumps(DATA)}
  tasks:
    - file: {{path: "/srv/app/d{{{{ item }}}}", state: directory, mode: "0755"}}
      loop: {list(range(10))}
    - file: {{path: "/srv/app/link{{{{ item }}}}", src: "d{{{{ item }}}}", state: link}}
      loop: {list(range(10))}
    - template: {{src: states/app.conf.j2, dest: "/srv/app/d{{{{ item % 10 }}}}/t{{{{ item }}}}.conf", mode: "0644"}}
      loop: {list(range(50))}
    - copy: {{src: states/static.txt, dest: "/srv/app/d{{{{ item % 10 }}}}/s{{{{ item }}}}.txt", mode: "0644"}}
      loop: {list(range(15))}
    - command: {{cmd: "touch /srv/app/made{{{{ item }}}}", creates: "/srv/app/made{{{{ item }}}}"}}
      loop: [0, 1, 2]
    - user: {{name: "{{{{ item.1 }}}}", uid: "{{{{ 3000 + item.0 }}}}", shell: /bin/sh}}
      with_indexed_items: {USERS}
    - apt: {{name: {PACKAGES}}}
    - lineinfile: {{path: /srv/app/made0, regexp: "^key{{{{ item }}}}=", line: "key{{{{ item }}}}=on"}}
      loop: {list(range(6))}
"""

PYINFRA = f"""
from pyinfra import host
from pyinfra.facts.files import File
from pyinfra.operations import apt, files, server

for n in range(10):
    files.directory(f"/srv/app/d{{n}}", mode="755")
    files.link(f"/srv/app/link{{n}}", target=f"d{{n}}")
for n in range(50):
    files.template("states/app.conf.j2", f"/srv/app/d{{n % 10}}/t{{n}}.conf", mode="644", item=n, **{DATA})
for n in range(15):
    files.put("states/static.txt", f"/srv/app/d{{n % 10}}/s{{n}}.txt", mode="644")
for n, name in enumerate({USERS}):
    if not host.get_fact(File, f"/srv/app/made{{n}}"):
        server.shell(f"touch /srv/app/made{{n}}")
    server.user(name, uid=3000 + n, shell="/bin/sh", create_home=True)
apt.packages({PACKAGES})
for n in range(6):
    files.line("/srv/app/made0", line=f"^key{{n}}=.*", replace=f"key{{n}}=on")
"""

# A server: each app has a unit, a service, a cron job, two guards and 17 more files, among the others' states.
SERVER_STATES = 500
APPS = 20
ACCOUNTS = [f"staff{n}" for n in range(10)]
SERVER_PACKAGES = ["adduser", "apt", "base-files", "bash", "ca-certificates", "coreutils", "cron", "dash", "dbus",
                   "debconf", "diffutils", "dpkg", "findutils", "grep", "gzip", "hostname", "iproute2", "login",
                   "mawk", "mount", "openssh-server", "openssl", "passwd", "procps", "python3", "sed", "sudo",
                   "systemd", "tar", "util-linux"]
UNIT = "[Service]\nExecStart=/bin/sleep infinity\n[Install]\nWantedBy=multi-user.target\n"
SERVER_DATA = DATA | {"apps": [f"app{n}" for n in range(APPS)], "accounts": ACCOUNTS, "packages": SERVER_PACKAGES,
                      "cron_users": ["root", ACCOUNTS[0]]}

SERVER_SLS = """
{% for package in pillar.packages %}
package-{{ package }}: {pkg.installed: [name: {{ package }}]}
{% endfor %}
{% for user in pillar.accounts %}
{{ user }}: {user.present: [shell: /bin/sh]}
/home/{{ user }}/data: {file.directory: [user: {{ user }}, group: {{ user }}, mode: '0750']}
join-{{ user }}: {cmd.run: [name: usermod -aG users {{ user }}, unless: id -nG {{ user }} | grep -qw users]}
{% endfor %}
{% for name in pillar.apps %}{% set top = '/srv/' ~ name %}
{{ top }}: {file.directory: [mode: '0755']}
{{ top }}/current: {file.symlink: [target: t0.conf]}
{% for n in range(10) %}
{{ top }}/t{{ n }}.conf:
  file.managed:
    - source: salt://app.conf.j2
    - template: jinja
    - user: root
    - group: root
    - mode: '0644'
    - context: {item: {{ n }}, app: {{ pillar.app | json }}}
    - require: [file: {{ top }}]
{% endfor %}
{% for n in range(5) %}
{{ top }}/s{{ n }}.txt: {file.managed: [source: 'salt://static.txt', mode: '0644']}
{% endfor %}
make-{{ name }}: {cmd.run: [name: touch {{ top }}/made, unless: test -e {{ top }}/made]}
fill-{{ name }}: {cmd.run: [name: echo ready >{{ top }}/made, unless: grep -q ready {{ top }}/made]}
/etc/systemd/system/{{ name }}.service: {file.managed: [source: 'salt://app.service', mode: '0644']}
{{ name }}: {service.running: [enable: true, watch: [{{ top }}/t0.conf]]}
/bin/true {{ name }}: {cron.present: [user: {{ pillar.cron_users[loop.index0 % 2] }}, minute: 5, hour: 3]}
{% endfor %}
"""

SERVER_PLAYBOOK = """
- hosts: all
  gather_facts: false
  vars_files: [pillar/app.sls]
  tasks:
    - apt: {name: "{{ packages }}"}
    - user: {name: "{{ item }}", shell: /bin/sh}
      loop: "{{ accounts }}"
    - file: {path: "/home/{{ item }}/data", state: directory, owner: "{{ item }}", group: "{{ item }}", mode: "0750"}
      loop: "{{ accounts }}"
    - shell: id -nG {{ item }} | grep -qw users
      loop: "{{ accounts }}"
      register: joined
      changed_when: false
      failed_when: false
    - command: usermod -aG users {{ item.item }}
      loop: "{{ joined.results | selectattr('rc') }}"
    - file: {path: "/srv/{{ item }}", state: directory, mode: "0755"}
      loop: "{{ apps }}"
    - template: {src: states/app.conf.j2, dest: "/srv/{{ pair.0 }}/t{{ item }}.conf", owner: root, group: root, mode: "0644"}
      loop: "{{ apps | product(range(10)) }}"
      loop_control: {loop_var: pair}
      vars: {item: "{{ pair.1 }}"}
    - file: {path: "/srv/{{ item }}/current", src: t0.conf, state: link}
      loop: "{{ apps }}"
    - copy: {src: states/static.txt, dest: "/srv/{{ item.0 }}/s{{ item.1 }}.txt", mode: "0644"}
      loop: "{{ apps | product(range(5)) }}"
    - command: {cmd: "touch /srv/{{ item }}/made", creates: "/srv/{{ item }}/made"}
      loop: "{{ apps }}"
    - command: grep -q ready /srv/{{ item }}/made
      loop: "{{ apps }}"
      register: filled
      changed_when: false
      failed_when: false
    - shell: echo ready >/srv/{{ item.item }}/made
      loop: "{{ filled.results | selectattr('rc') }}"
    - copy: {src: states/app.service, dest: "/etc/systemd/system/{{ item }}.service", mode: "0644"}
      loop: "{{ apps }}"
    - systemd_service: {name: "{{ item }}", state: started, enabled: true}
      loop: "{{ apps }}"
    - cron: {name: "{{ item.1 }}", job: "/bin/true {{ item.1 }}", user: "{{ cron_users[item.0 % 2] }}", minute: "5", hour: "3"}
      with_indexed_items: "{{ apps }}"
      tags: cron
"""

SERVER_PYINFRA = f"""
from pyinfra import host
from pyinfra.facts.files import File
from pyinfra.facts.server import Command
from pyinfra.operations import apt, crontab, files, server, systemd

data = {SERVER_DATA}
""" + """
def run_unless(guard, command):
    if host.get_fact(Command, f"{guard} && echo yes || echo no") == "no":
        server.shell(command)

apt.packages(data["packages"])
for user in data["accounts"]:
    server.user(user, shell="/bin/sh", create_home=True)
    files.directory(f"/home/{user}/data", user=user, group=user, mode="750")
    run_unless(f"id -nG {user} | grep -qw users", f"usermod -aG users {user}")
for number, name in enumerate(data["apps"]):
    top = f"/srv/{name}"
    files.directory(top, mode="755")
    files.link(f"{top}/current", target="t0.conf")
    for n in range(10):
        files.template("states/app.conf.j2", f"{top}/t{n}.conf", user="root", group="root", mode="644", item=n, app=data["app"])
    for n in range(5):
        files.put("states/static.txt", f"{top}/s{n}.txt", mode="644")
    if not host.get_fact(File, f"{top}/made"):
        server.shell(f"touch {top}/made")
    run_unless(f"grep -q ready {top}/made", f"echo ready >{top}/made")
    files.put("states/app.service", f"/etc/systemd/system/{name}.service", mode="644")
    systemd.service(name, running=True, enabled=True)
    crontab.crontab(f"/bin/true {name}", user=data["cron_users"][number % 2], minute="5", hour="3")
"""


def server() -> dict[str, str]:
    return files() | {
        "states/app.sls": SERVER_SLS, "states/app.service": UNIT, "pillar/app.sls": json.dumps(SERVER_DATA),
        "playbook.yml": SERVER_PLAYBOOK, "deploy.py": SERVER_PYINFRA,
    }


def files(copies: int = 1) -> dict[str, str]:
    """A project with `copies` times the hundred states."""
    sls = SLS.replace("COPIES", str(copies)).replace("USERS", str(USERS)).replace("PACKAGES", str(PACKAGES))
    return {
        "states/top.sls": "base: {'*': [app]}", "states/app.sls": sls,
        "states/app.conf.j2": TEMPLATE + "end\n", "states/static.txt": STATIC,
        "pillar/top.sls": "base: {'*': [app]}", "pillar/app.sls": json.dumps(DATA),
        "playbook.yml": PLAYBOOK, "deploy.py": PYINFRA,
    }


def with_python(more_states: str = "") -> dict[str, str]:
    """The hundred states, in which each template's context comes from the tree's module, and five Python states."""
    project = files()
    sls = project["states/app.sls"].replace("{item: {{ n }},", "{item: {{ salt['site.item'](n) }},")
    return project | {"states/app.sls": sls + PYTHON_STATES + more_states,
                      "states/_modules/site.py": MODULE, "states/_states/marker.py": STATE}
