"""The same hundred pieces of work, in each tool's idiom."""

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
