//! Rollouts on ten hosts. The recipes come from the docs.

use serde_json::{Map, Value, json};

use crate::lab::{self, Host};
use crate::project::{Project, Run, recipe};
use crate::terminal::converse;

const INSTALL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/install-tool");

/// Fails, after changing its file, on each host that the pillar's `breaks` lists.
const APP: &str = "\
/etc/app.conf:
  file.managed:
    - contents: |
        release {{ pillar.release }}
        password = {{ pillar.db_password }}
accepted:
  cmd.run:
    - name: test {{ grains.id in pillar.breaks }} = False && echo {{ pillar.db_password }}
    - onchanges: [/etc/app.conf]
";

struct Fleet {
    hosts: Vec<Host>,
    project: Project,
}

impl Fleet {
    /// `web0` and on, the even ones in rack `a`.
    fn start(count: usize) -> Self {
        let hosts: Vec<_> = (0..count).map(|_| Host::start("plain")).collect();
        let entry = |(number, host): (usize, &Host)| {
            host.sh(&format!(
                "mkdir /etc/salt; echo 'rack: {}' >/etc/salt/grains",
                ["a", "b"][number % 2]
            ));
            (format!("web{number}"), host.entry())
        };
        let project = lab::project();
        project.write(
            "roster",
            &Value::from(Map::from_iter(hosts.iter().enumerate().map(entry))).to_string(),
        );
        project
            .write("states/top.sls", "base: {'*': [app]}")
            .write("states/app.sls", APP);
        project.write("pillar/top.sls", "base: {'*': [app]}");
        Self { hosts, project }
    }

    fn release(&self, number: u32, breaks: &[&str]) -> &Self {
        let pillar = json!({"release": number, "breaks": breaks, "db_password": format!("Juniper-{number}-berry")});
        self.project.write("pillar/app.sls", &pillar.to_string());
        self
    }

    fn apply(&self, flags: &[&str]) -> Run {
        self.project
            .run_json(&[&["*", "state.apply"], flags].concat())
    }

    /// One digit for each host, or `-` where there is none.
    fn releases(&self) -> String {
        let of = |host: &Host| {
            host.sh("awk '/release/ {printf $2}' /etc/app.conf 2>/dev/null || printf -")
        };
        self.hosts.iter().map(of).collect()
    }
}

#[test]
#[ignore = "needs root: run tests/run"]
fn a_rollout_stops_at_a_canary_a_failure_limit_or_a_health_check() {
    let fleet = Fleet::start(10);
    let stopped = fleet
        .release(1, &["web0"])
        .apply(&["--canary=1", "--batch=3"]);
    assert_eq!(stopped.exits(20).host("web9"), "skipped: a canary failed");
    assert_eq!(fleet.releases(), "1---------");
    for host in &fleet.hosts[1..] {
        host.sh("test ! -e /var/cache/salina");
    }

    let limited = fleet
        .release(2, &["web1", "web5"])
        .apply(&["--batch=20%", "--max-fail=1"]);
    limited.exits(20).mentions("2 of 10 hosts failed");
    assert_eq!(fleet.releases(), "222222----");
    fleet
        .release(3, &[])
        .project
        .run(&["--rerun-failed", "--exclude=web9"])
        .exits(0);
    assert_eq!(fleet.releases(), "232223333-");

    // web2 is healthy on its second try, and web4 never is.
    let check = "case $(cat /etc/salt/grains /etc/hostname) in *@2@*) test -e /tried || ! touch /tried;; *@4@*) false;; esac";
    let check = check
        .replace("@2@*", &fleet.hosts[2].name)
        .replace("@4@*", &fleet.hosts[4].name);
    let flags = [
        "--batch-by=rack",
        "--batch=2",
        "--health-timeout=3",
        "--health-check",
        &check,
    ];
    let unhealthy = fleet.release(4, &[]).apply(&flags);
    assert_eq!(
        unhealthy.exits(20).state("web4", "health-check")["result"],
        false
    );
    assert_eq!(fleet.releases(), "434243433-");

    for host in &fleet.hosts {
        host.sh("printf '#!/bin/sh\ngrep -q release /etc/app.conf' >/usr/local/bin/app-is-up; chmod +x /usr/local/bin/app-is-up");
    }
    fleet
        .release(5, &[])
        .project
        .sh(&recipe("rollouts.md", "A careful rollout"));
    assert_eq!(fleet.releases(), "5555555555");
}

#[test]
#[ignore = "needs root: run tests/run"]
fn ci_sees_drift_reads_the_reports_and_never_sees_a_secret() {
    let fleet = Fleet::start(10);
    let project = &fleet.project;
    project.write("master", "returner: cat >>returned.jsonl\n");
    fleet
        .release(1, &[])
        .apply(&["--detailed-exit-code"])
        .exits(2);
    project.try_sh(&recipe("ci.md", "Report drift")).exits(0);
    fleet.hosts[7].sh("echo '<b> ``` ]]> \x1b[2J' >>/etc/app.conf");
    let drift = project.try_sh(&recipe("ci.md", "Report drift"));
    drift
        .exits(2)
        .mentions("web7: would change")
        .mentions("9 ok, 1 would change");

    fleet.release(2, &["web3"]);
    let script = format!(
        "export GITHUB_STEP_SUMMARY=summary.md SHARD=2; {}",
        recipe("ci.md", "Deploy")
    );
    let deployed = project.try_sh(&script);
    deployed
        .exits(20)
        .mentions("+password = ****")
        .hides("Juniper");
    assert_eq!(fleet.releases(), "1212121212");
    fleet
        .apply(&[
            "--stream",
            "--log-file=log",
            "--log-file-level=trace",
            "-l",
            "trace",
        ])
        .exits(0)
        .mentions("web0: ****")
        .hides("Juniper");
    project
        .run(&["web0", "pillar.items"])
        .mentions("Juniper-2-berry");
    project.sh("grep -q 'password = ' returned.jsonl summary.md junit.xml events.jsonl");
    project.sh("! grep -r Juniper . --exclude-dir=pillar");

    let parser = project
        .sh(&format!("'{INSTALL}' junitparser"))
        .replace("bin/junitparser", "bin/python");
    let read = "from junitparser import JUnitXml
report = JUnitXml.fromfile('junit.xml')
print(report.tests, [(suite.name, case.name[:16]) for suite in report for case in suite if not case.is_passed])";
    project.write("read.py", read);
    assert_eq!(
        project.sh(&format!("{parser} read.py")),
        "10 [('web3', 'cmd.run accepted')]"
    );
    let summary = project.read("summary.md");
    assert!(
        summary.contains("| web3 | failed | 2 | 2 | 1 |"),
        "{summary}"
    );
}

#[test]
#[ignore = "needs root: run tests/run"]
fn confirm_asks_once_and_applies_only_what_it_showed() {
    let fleet = Fleet::start(3);
    let arguments = ["*", "state.apply", "--confirm"];
    let project = &fleet.release(1, &[]).project;
    project
        .run(&arguments)
        .exits(1)
        .mentions("there is no terminal");
    let declined = converse(project, &arguments, &[("Apply this to 3 hosts?", "n")]);
    declined
        .exits(1)
        .mentions("3 hosts (web0, web1, web2): would change");
    assert_eq!(fleet.releases(), "---");

    let meanwhile = || {
        for host in &fleet.hosts {
            crate::project::eventually("no runner is left", || {
                host.sh("pgrep '^salina-runner' || true").is_empty()
            });
        }
        fleet.hosts[1].sh("echo 'release 7' >/etc/app.conf");
        fleet.release(2, &[]);
    };
    let applied =
        crate::terminal::converse_after(project, &arguments, &[("Apply this", "y")], &meanwhile);
    applied
        .exits(20)
        .mentions("web1: skipped: its preview has changed");
    assert_eq!(fleet.releases(), "171");

    project.write(
        "states/app.sls",
        "/etc/late: {file.managed: [template: jinja, source: 'salt://late']}",
    );
    project.write("states/late", "{{ salt['cmd.run']('date +%N') }}");
    converse(project, &arguments, &[("Apply this", "y")])
        .exits(0)
        .mentions("decided at apply time");
}

#[test]
#[ignore = "needs root: run tests/run"]
fn a_change_that_locks_the_user_out_is_undone() {
    let host = Host::start("systemd");
    host.sh("echo 'deploy ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/deploy; echo old >/etc/motd");
    let project = host.project(json!({"user": "deploy", "sudo": true}));
    let snapshot = || {
        host.sh("cat /etc/ssh/sshd_config /etc/ssh/sshd_config.d/* /etc/sudoers.d/* /etc/motd ~deploy/.ssh/*; grep deploy /etc/passwd")
    };
    let before = snapshot();
    let watcher = "ssh: {service.running: [reload: true, watch: [file: '*']]}\n/etc/motd: {file.managed: [contents: new]}\n";
    for lock_out in [
        "/etc/ssh/sshd_config: {file.append: [text: DenyUsers deploy]}",
        "/etc/ssh/sshd_config.d/bad.conf: {file.managed: [contents: Port 2222]}",
        "/etc/sudoers.d/deploy: file.absent",
        "keys: {ssh_auth.manage: [user: deploy, ssh_keys: [], allow_empty: true]}",
        "deploy: {user.present: [shell: /usr/sbin/nologin]}\nnewcomer: user.present",
    ] {
        project.write("states/app.sls", &format!("{watcher}{lock_out}"));
        let run = project
            .try_sh(&recipe("rollouts.md", "Not locking yourself out").replace("openssh", "app"));
        run.exits(20)
            .mentions("restored /etc/motd")
            .mentions("the login works again");
        assert_eq!(snapshot(), before);
    }
    host.sh("id newcomer");
    project.write("states/app.sls", watcher);
    project
        .run(&["web1", "state.apply", "app", "--verify-login"])
        .exits(0);
    assert_eq!(host.sh("cat /etc/motd"), "new\n");
}
