//! When things break: lost links, killed programs, full disks and runners that lie.

use std::thread;
use std::time::Duration;

use serde_json::{Map, Value, json};

use crate::lab::{self, Host};
use crate::project::{Project, Run, eventually};

/// A service that notes which configuration it started with.
const SERVICE: &str = r"printf '[Service]\nType=oneshot\nRemainAfterExit=yes\n' >/etc/systemd/system/app.service
echo 'ExecStart=/bin/cp /etc/app.conf /run/app.loaded' >>/etc/systemd/system/app.service
echo old >/etc/app.conf; systemctl start app";

const END_SESSIONS: &str = "pkill -KILL -f '^sshd: root'";
const END_RUNNER: &str = "pkill -KILL '^salina-runner'";

/// A configuration change, then `between`, then the service that watches the change.
fn with_service(between: &str) -> (Host, Project) {
    let host = Host::start("systemd");
    host.sh(SERVICE);
    let project = host.project(json!({}));
    let states = json!({
        "config": {"file.managed": [
            {"name": "/etc/app.conf"}, {"contents": "{{ pillar.get('release', 'new') }}"}, {"order": 1},
        ]},
        "between": {"cmd.run": [{"name": between}, {"onchanges": ["config"]}, {"order": 2}]},
        "app": {"service.running": [{"watch": ["config"]}, {"require": ["between"]}]},
    });
    project.write("states/app.sls", &format!("{states:#}"));
    (host, project)
}

fn apply(project: &Project, more: &[&str]) -> Run {
    project.run_json(&[&["web1", "state.apply", "app"], more].concat())
}

fn wait_for_no_runner(host: &Host) {
    eventually("the runner ends", || {
        host.sh("pgrep '^salina-runner' || true").is_empty()
    });
}

#[test]
#[ignore = "needs root: run tests/run"]
fn a_run_whose_link_drops_is_finished_by_the_runner_and_read_from_its_journal() {
    let (host, project) = with_service(&format!("{END_SESSIONS}; sleep 1"));
    let run = apply(&project, &[]);
    run.exits(0).mentions("the link was lost");
    assert_eq!(run.changed("web1"), ["config", "between", "app"]);
    assert!(
        run.state("web1", "app")["comment"]
            .as_str()
            .unwrap()
            .contains("journal")
    );
    assert_eq!(host.sh("cat /run/app.loaded"), "new\n");
    wait_for_no_runner(&host);
    apply(&project, &[]).exits(0).hides("lost its controller");
}

#[test]
#[ignore = "needs root: run tests/run"]
fn a_link_that_goes_silent_counts_as_lost() {
    let (host, project) = with_service("pkill -STOP -f '^sshd: root'");
    let run = apply(&project, &[]);
    assert_eq!(run.exits(0).changed("web1"), ["config", "between", "app"]);
    assert_eq!(host.sh("cat /run/app.loaded"), "new\n");
}

#[test]
#[ignore = "needs root: run tests/run"]
fn an_outcome_that_cannot_be_fetched_is_unknown_until_the_next_run() {
    let (host, project) = with_service(&format!("systemctl stop ssh; {END_SESSIONS}; sleep 1"));
    let cut = apply(&project, &["--reconnect-timeout=2"]);
    assert_eq!(cut.exits(20).state("web1", "app")["result"], false);
    cut.mentions("The outcome is unknown");
    wait_for_no_runner(&host);
    assert_eq!(host.sh("cat /run/app.loaded"), "new\n");
    let journal = host.sh("cat /var/lib/salina/journal-v1/*");
    assert!(
        !journal.contains("app") && journal.ends_with("end\n"),
        "{journal}"
    );

    host.sh("systemctl start ssh");
    apply(&project, &["test=True"]).mentions("lost its controller");
    wait_for_no_runner(&host);
    apply(&project, &[]).exits(0).mentions("changed: app");
    wait_for_no_runner(&host);
    apply(&project, &[]).exits(0).hides("lost its controller");
}

#[test]
#[ignore = "needs root: run tests/run"]
fn a_restart_that_a_failure_held_up_is_made_up_by_the_next_run() {
    let (host, project) = with_service("exit 1");
    apply(&project, &[]).exits(20);
    assert_eq!(host.sh("cat /etc/app.conf /run/app.loaded"), "new\nold\n");

    let preview = apply(&project, &["test=True"]);
    assert_eq!(preview.exits(0).state("web1", "app")["result"], Value::Null);
    preview.mentions("An earlier run changed what this service watches");
    assert_eq!(apply(&project, &[]).exits(0).changed("web1"), ["app"]);
    assert_eq!(host.sh("cat /run/app.loaded"), "new\n");
    assert_eq!(apply(&project, &[]).exits(0).changed("web1"), [""; 0]);

    let wiped = apply(&project, &["-w", "pillar={release: newer}"]);
    wiped.exits(20).mentions("a restart is still owed");
    wait_for_no_runner(&host);
    assert_eq!(
        apply(&project, &["-w", "pillar={release: newer}"])
            .exits(0)
            .changed("web1"),
        ["app"]
    );
    wait_for_no_runner(&host);
    host.sh("test ! -e /var/lib/salina");
}

#[test]
#[ignore = "needs root: run tests/run"]
fn killing_either_side_or_the_link_at_any_point_loses_nothing() {
    const FILES: usize = 8;
    const LINES: usize = 100_000;
    let (host, project) = with_service("sleep 0.1");
    let mut states = project.read("states/app.sls").replacen('{', "", 1);
    for number in 0..FILES {
        let file = json!({"file.managed": [{"source": "salt://big"}, {"watch_in": ["app"]}]});
        states = format!("\"/srv/big{number}\": {file},\n{states}");
    }
    project.write("states/app.sls", &format!("{{ {states}"));
    let mut random = fastrand::Rng::with_seed(5);
    let mut old = None;
    for round in 0..12 {
        let new = format!("r{round}\n").repeat(LINES);
        project.write("states/big", &new);
        let release = format!("pillar={{release: r{round}}}");
        let arguments = [
            "web1",
            "state.apply",
            "app",
            &release,
            "--reconnect-timeout=0",
        ];
        let mut controller = project.start_json(&arguments);
        thread::sleep(Duration::from_millis(random.u64(100..1200)));
        match round % 3 {
            0 => controller.kill().unwrap(),
            1 => drop(host.sh(&format!("{END_RUNNER} || true"))),
            _ => drop(host.sh(&format!("{END_SESSIONS} || true"))),
        }
        let broken = Run::from(controller);
        wait_for_no_runner(&host);

        for number in 0..FILES {
            let found = host.sh(&format!("cat /srv/big{number} 2>/dev/null || true"));
            let is_old = found == old.clone().unwrap_or_default();
            assert!(
                found == new || (is_old && broken.code != Some(0)),
                "round {round}"
            );
        }
        let next = apply(&project, &[&release]);
        if next.code != Some(0) {
            next.mentions("may have started it");
            apply(&project, &[&release]).exits(0);
        }
        assert_eq!(
            host.sh("cat /run/app.loaded"),
            format!("r{round}\n"),
            "{broken:?}"
        );
        assert_eq!(host.sh("find /srv /etc -name '.salina*'"), "");
        old = Some(new);
    }
}

#[test]
#[ignore = "needs root: run tests/run"]
fn a_full_disk_leaves_the_old_file_and_blocks_no_later_run() {
    let host = Host::start("plain");
    host.sh(
        "mkdir /srv/small; mount -t tmpfs -o size=256k tmpfs /srv/small; echo old >/srv/small/f",
    );
    let project = host.project(json!({}));
    project.write("states/big", &"x".repeat(1 << 20));
    project.write(
        "states/app.sls",
        "/srv/small/f: {file.managed: [source: 'salt://big']}",
    );
    apply(&project, &[]).exits(20).mentions("No space left");
    assert_eq!(host.sh("ls -A /srv/small; cat /srv/small/f"), "f\nold\n");
    host.sh("mount -o remount,size=4m /srv/small");
    apply(&project, &[]).exits(0);
}

#[test]
#[ignore = "needs root: run tests/run"]
fn a_runner_that_lies_fails_its_own_host_and_nothing_else() {
    // The version and empty grains, as frames.
    const START: &str = r"printf '\0\0\0\1\1\0\0\0\5\1\0\0\0\0'";
    let scripts = [
        ("garbage", "yes".to_owned(), "over the limit"),
        (
            "garbled",
            format!(r"{START}; printf '\0\0\0\2\177\177'"),
            "makes no sense",
        ),
        (
            "version",
            r"printf '\0\0\0\1\11'".into(),
            "speaks version 9",
        ),
        // A request for content of an arbitrary hash, then for a render of `salt://top.sls`.
        (
            "thief",
            format!(r"{START}; printf '\0\0\0\47\3\0\0\0\1%032d\1\0' 0"),
            "outside its bundle",
        ),
        (
            "spy",
            format!(r"{START}; printf '\0\0\0\26\3\0\0\1\16salt://top.sls\0\0\0'"),
            "outside its bundle",
        ),
        // Notices without end, each of which would clear the screen.
        (
            "chatter",
            format!(r"{START}; while printf '\0\0\0\6\5\4\33[2J'; do :; done"),
            "without end",
        ),
    ];
    let host = Host::start("plain");
    let project = lab::project();
    let ids = scripts.iter().map(|(id, ..)| *id).chain(["honest"]);
    let entry = |id: &str| {
        let mut entry = host.entry();
        entry["thin_dir"] = format!("/opt/{id}").into();
        (id.to_owned(), entry)
    };
    project.write(
        "roster",
        &Value::from(Map::from_iter(ids.map(entry))).to_string(),
    );
    project.write("states/top.sls", "base: {'*': [app]}  # private\n");
    project.write("states/app.sls", "app: test.nop\n");
    project.run(&["*", "state.show_sls", "app"]).exits(0);
    for (id, script, _) in &scripts {
        host.sh(&format!(
            "runner=$(find /opt/{id} -type f); size=$(stat -c %s $runner); rm $runner
cat >$runner <<'END'\n#!/bin/bash\necho $1 ready\n{script}\ncat >/opt/{id}.heard; exit\nEND
truncate -s $size $runner; chmod 700 $runner"
        ));
    }

    let run = project.run_json(&["*", "state.apply"]);
    assert_eq!(run.exits(20).state("honest", "app")["result"], true);
    for (id, _, complaint) in &scripts {
        assert!(
            run.host(id).to_string().contains(complaint),
            "{id}: {}",
            run.host(id)
        );
    }
    run.hides("\x1b").mentions(r"\x1b[2J");
    assert!(
        !host
            .sh("cat /opt/spy.heard | tr -d '\\0'")
            .contains("private")
    );
}

#[test]
#[ignore = "needs root: run tests/run"]
fn a_reboot_is_waited_for_until_the_boot_id_is_new() {
    let host = Host::start("systemd");
    let project = host.project(json!({}));
    let mut controller = project.start_json(&["web1", "system.reboot", "wait=True", "timeout=100"]);
    thread::scope(|threads| {
        threads.spawn(|| host.boot_again());
        if !controller.wait().unwrap().success() {
            host.sh("systemctl poweroff || true");
        }
    });
    assert_eq!(Run::from(controller).exits(0).host("web1"), true);
}
