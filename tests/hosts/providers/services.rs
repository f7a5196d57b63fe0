//! System V init scripts and OpenRC.

use super::*;

const SYSV_SCRIPT: &str = r"cat >/etc/init.d/app <<'END'
#!/bin/sh
### BEGIN INIT INFO
# Provides: app
# Required-Start:
# Required-Stop:
# Default-Start: 2 3 4 5
# Default-Stop: 0 1 6
### END INIT INFO
case $1 in
  start | restart) cp /etc/app.conf /run/app ;;
  stop) rm /run/app ;;
  status) test -e /run/app || exit 3 ;;
esac
END
chmod +x /etc/init.d/app";

const OPENRC_SCRIPT: &str = r"mkdir -p /run/openrc; echo default >/run/openrc/softlevel
cat >/etc/init.d/app <<'END'
#!/sbin/openrc-run
start() { cp /etc/app.conf /run/app; }
stop() { rm /run/app; }
END
chmod +x /etc/init.d/app";

fn start_restart_and_stop(host: &Host, count_enabled: &str) {
    let probe = format!("cat /run/app; {count_enabled}");
    let running = |release: &str| {
        format!(
            "/etc/app.conf: {{file.managed: [contents: {release}]}}\napp: {{service.running: [enable: true, watch: [/etc/app.conf]]}}"
        )
    };
    converge(host, &running("one"), &probe, "one\n1\n");
    converge(host, &running("two"), &probe, "two\n1\n");
    converge(host, "app: {service.dead: [enable: false]}", &probe, "0\n");
}

#[test]
#[ignore = "needs root: run tests/run"]
fn sysv_scripts_are_run_and_linked() {
    let host = Host::start("plain-13");
    host.sh(&format!("rm /bin/systemctl; {SYSV_SCRIPT}"));
    start_restart_and_stop(&host, "ls /etc/rc2.d | grep -c '^S..app'");
}

#[test]
#[ignore = "needs root: run tests/run"]
fn openrc_services_are_run_and_added() {
    let host = Host::start("plain-13");
    // It conflicts with systemd as the init system.
    host.install(&["openrc", "systemd-sysv-", "--allow-remove-essential"]);
    host.sh(OPENRC_SCRIPT);
    start_restart_and_stop(&host, "rc-update show default | grep -c ' app '");
}
