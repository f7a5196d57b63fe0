//! What a converged run costs, in things that can be counted. tests/bench has the times.

use serde_json::json;

use crate::lab::Host;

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
