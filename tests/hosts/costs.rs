//! What a converged run costs, in things that can be counted. tests/bench has the times.

use std::time::Instant;

use serde_json::json;

use crate::lab::Host;
use crate::project::Project;

const STATES: &str = "\
{% for n in range(pillar.count) %}
/srv/t{{ n }}: {file.managed: [source: 'salt://small', template: jinja, context: {n: {{ n }}}]}
{% endfor %}
/srv/big: {file.managed: [source: 'salt://big']}
/srv/tree: {file.recurse: [source: 'salt://tree']}
packages: {pkg.installed: [pkgs: [cron, sudo]]}
procps: pkg.installed
deploy: user.present
guarded: {cmd.run: [name: 'false', unless: 'true']}
";

#[test]
#[ignore = "needs root: run tests/run"]
fn a_converged_run_takes_one_round_trip_few_bytes_and_few_processes() {
    let host = Host::start("plain");
    let project = host.project(json!({}));
    project
        .write("states/app.sls", STATES)
        .write("states/small", "number {{ n }}\n");
    project
        .write("states/big", &"x".repeat(4 << 20))
        .write("states/tree/big", &"y".repeat(1 << 20));
    let bytes = || -> u64 {
        host.sh("awk '/eth0/ {printf \"%d\", $2 + $10}' /proc/net/dev")
            .parse()
            .unwrap()
    };
    // Threads take process IDs too.
    let last_pid = || -> u64 { host.sh("printf $$").parse().unwrap() };

    let mut processes = Vec::new();
    for count in [10, 200] {
        let arguments = [
            "web1",
            "state.apply",
            "app",
            &format!("pillar={{count: {count}}}"),
            "-l",
            "debug",
        ];
        project.run(&arguments).exits(0);
        let (bytes_before, pid_before) = (bytes(), last_pid());
        let converged = project.run_json(&arguments);
        processes.push(last_pid() - pid_before);
        // The package, and the goodbye.
        assert!(
            converged
                .exits(0)
                .mentions("web1: 2 messages sent")
                .changed("web1")
                .is_empty()
        );
        assert!(bytes() - bytes_before < 100_000);
    }
    let systemd = project
        .run_json(&["web1", "grains.get", "systemd"])
        .host("web1");
    let systemd =
        ["version", "features"].map(|key| systemd[key].as_str().unwrap().to_owned() + "\n");
    assert_eq!(
        systemd.concat(),
        host.sh("systemctl --version | sed '1s/systemd \\([0-9]*\\).*/\\1/'")
    );
    assert!(
        processes[0] == processes[1] && processes[0] <= 20,
        "{processes:?}"
    );
}

/// Units of each kind, and tools that note each call in /calls.
const SERVER: &str = r#"cd /etc/systemd/system
unit() { printf '[Service]\nExecStart=/bin/sleep infinity\n%b\n' "$2" >"$1.service"; }
for name in on1 on2 on3 off until-boot each@; do unit $name '[Install]\nWantedBy=multi-user.target'; done
unit late '[Install]\nWantedBy=graphical.target\nAlias=nick.service'
unit static ''
printf '#!/bin/sh\n### BEGIN INIT INFO\n# Provides: old\n# Default-Start: 2 3 4 5\n# Default-Stop:\n### END INIT INFO\n' >/etc/init.d/old
chmod +x /etc/init.d/old; update-rc.d old defaults
systemctl mask -q masked; systemctl enable -q --runtime until-boot
systemctl enable -q --now on1 on2 on3 late each@a; systemctl start static
for tool in systemctl crontab getent; do
  printf '#!/bin/sh\necho %s "$@" >>/calls; exec /usr/bin/%s "$@"\n' $tool $tool >/usr/local/bin/$tool
  chmod +x /usr/local/bin/$tool
done"#;

const CONVERGED: &str = "\
{% for unit in ['on1', 'on2', 'on3', 'late', 'each@a', 'static'] %}
{{ unit }}: {service.running: [enable: true]}
job-{{ unit }}: {cron.present: [user: {{ loop.cycle('root', 'deploy') }}]}
guard-{{ unit }}:
  cmd.run:
    - unless:
      - test -d /etc
      - grep -q '^root:' /etc/passwd
      - id root >/dev/null 2>&1 && ls /etc | grep -q passwd
      - {fun: file.file_exists, path: /etc/passwd}
{% endfor %}
'off': {service.dead: [enable: false]}
each@b: service.disabled
masked: service.masked
missing: service.dead
deploy: {user.present: [groups: [sudo]]}
nobody-here: user.absent
";

/// Each disturbance stands between states that look at a service and a job, and states that find
/// them gone. Opening a pipe waits for its other end, which lets a mere question keep time.
const DISTURBED: &str = "\
{% macro look(id) %}
{{ id }}-service: {service.running: [name: on1]}
{{ id }}-job: {cron.present: [name: job-on1]}
{% endmacro %}
{% for way, state in {
  'command': {'cmd.run': [{'name': 'disturb'}]},
  'guard': {'test.nop': [{'onlyif': 'test -d / && disturb'}]},
  'own-grep': {'cmd.run': [{'unless': 'grep -q a /b'}, {'prepend_path': '/opt'}]},
  'bash-env': {'cmd.run': [{'unless': 'test -d /'}, {'env': {'BASH_ENV': '/opt/grep'} }]},
  'function': {'test.nop': [{'onlyif': [{'fun': 'cmd.run', 'args': ['disturb']}]}]},
  'check': {'test.nop': [{'check_cmd': ['disturb']}]},
  'python': {'own.disturb': []},
  'parallel': {'test.nop': [{'onlyif': 'cat /begun /done'}]},
  'wait': {'test.nop': [{'onlyif': 'cat /begun /done'}]},
}.items() %}
{% if way == 'parallel' %}
'echo >/begun; disturb; echo >/done; echo >/seen': {cmd.run: [parallel: true]}
{% elif way == 'wait' %}
release: {test.nop: [onlyif: cat /seen]}
'echo >/begun; disturb; sleep 2.1; echo >/done':
  cmd.run: [bg: true, require: ['echo >/begun; disturb; echo >/done; echo >/seen']]
{% endif %}
{{ look('before-' ~ way) }}
{{ way }}: {{ state | json }}
{{ look('after-' ~ way) }}
{% endfor %}
";

const PYTHON_STATE: &str = "\
import os
def disturb(name):
    return {'name': name, 'result': os.system('disturb') == 0, 'changes': {}, 'comment': ''}
";

fn each_tool_is_asked_once(host: &Host, project: &Project) {
    project.write("states/app.sls", CONVERGED);
    project.run(&["web1", "state.apply", "app"]).exits(0);
    host.sh("rm /calls");
    let started = Instant::now();
    let converged = project.run_json(&["web1", "state.apply", "app"]);
    assert!(converged.exits(0).changed("web1").is_empty());
    let calls = host.sh("cat /calls");
    // Answers last two seconds, and a busy machine may take longer.
    match started.elapsed().as_secs() {
        // Two of systemctl, two of crontab, and getent for the account that is not local.
        0..2 => assert_eq!(calls.lines().count(), 5, "{calls}"),
        _ => assert!(calls.contains("on1.service on2.service"), "{calls}"),
    }
}

fn odd_units_get_their_own_answers(project: &Project) {
    // Whether it would be started, and whether it would be enabled.
    let units = [
        ("on1", false, false),
        ("nick", false, false),
        ("missing", true, true),
        ("off", true, true),
        ("old", true, false),
        ("masked", true, true),
        ("a b", true, true),
        ("static", false, false),
        ("each@b", true, true),
        ("until-boot", true, true),
        ("late.service", false, false),
    ];
    let states = units.map(|(unit, ..)| {
        format!("run-{unit}: {{service.running: [name: {unit}]}}\nboot-{unit}: {{service.enabled: [name: {unit}]}}\n")
    });
    let template = "each@: service.dead\n";
    project.write("states/odd.sls", &(states.concat() + template));
    let preview = project.run_json(&["web1", "state.apply", "odd", "test=True"]);
    let result = |id: String| preview.state("web1", &id)["result"].clone();
    let expected = |is_due: bool| json!((!is_due).then_some(true));
    for (unit, starts, enables) in units {
        assert_eq!(result(format!("run-{unit}")), expected(starts), "{unit}");
        assert_eq!(result(format!("boot-{unit}")), expected(enables), "{unit}");
    }
    assert_eq!(result("each@".into()), false);
}

fn no_answer_outlives_a_change(host: &Host, project: &Project) {
    host.sh("mkfifo /begun /done /seen; cd /usr/local/bin
        printf '#!/bin/sh\\nsystemctl stop on1; systemctl reset-failed; crontab -r\\n' >disturb
        chmod +x disturb; cp disturb /opt/grep");
    project
        .write("states/disturbed.sls", DISTURBED)
        .write("states/_states/own.py", PYTHON_STATE);
    let run = project.run_json(&["web1", "state.apply", "disturbed"]);
    let changed = run.exits(0).changed("web1");
    let count = |start| changed.iter().filter(|id| id.starts_with(start)).count();
    assert_eq!((count("before-"), count("after-")), (0, 18), "{changed:?}");
}

#[test]
#[ignore = "needs root: run tests/run"]
fn tools_are_asked_once_and_again_after_whatever_may_change_their_answer() {
    for kind in ["systemd", "systemd-13"] {
        let host = Host::start(kind);
        let project = host.project(json!({}));
        host.sh(SERVER);
        each_tool_is_asked_once(&host, &project);
        odd_units_get_their_own_answers(&project);
        if kind == "systemd-13" {
            no_answer_outlives_a_change(&host, &project);
        }
    }
}

#[test]
#[ignore = "needs root: run tests/run"]
fn a_guard_answers_as_its_shell_would() {
    let host = Host::start("plain");
    let project = host.project(json!({}));
    host.sh(
        "cd; touch empty; ln -s gone link; echo 'exit 0' >/usr/bin/lsmod; chmod +x /usr/bin/lsmod",
    );
    let mut guards = Vec::from(
        [
            "true",
            "false",
            "test -e empty",
            "test -e /root/empty/",
            "test -e /dev/stdin",
            "[ -e /root",
            "grep -q '^root:x' /etc/passwd",
            "grep -q \"^root$\" /etc/passwd",
            "cat empty",
            "ls /etc/pass*",
            "ls '/etc/pass*'",
            "lsmod",
            "rpm -q missing",
            "command -v cd",
        ]
        .map(String::from),
    );
    for flag in ["-e", "-f", "-d", "-s", "-L"] {
        for path in ["/root", "/root/empty", "/root/link", "/etc/os-release"] {
            guards.extend([
                format!("test {flag} {path}"),
                format!("[ ! {flag} {path} ]"),
            ]);
        }
    }
    let state = |guard: &String| (guard.clone(), json!({"test.nop": [{"unless": guard}]}));
    let states = serde_json::Map::from_iter(guards.iter().map(state));
    project.write("states/app.sls", &json!(states).to_string());
    let run = project.run_json(&["web1", "state.apply", "app"]);
    let answers = host.sh(&format!(
        "cd; while read -r guard; do bash -c \"$guard\" </dev/null >/dev/null 2>&1 && echo yes || echo no; done <<'END'\n{}\nEND",
        guards.join("\n")
    ));
    run.exits(0);
    assert_eq!(answers.lines().count(), guards.len());
    for (guard, answer) in guards.iter().zip(answers.lines()) {
        let holds = run.state("web1", guard)["comment"] == "unless condition is true";
        assert_eq!(holds, answer == "yes", "{guard}");
    }
}
