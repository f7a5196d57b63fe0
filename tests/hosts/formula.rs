//! The example nginx formula on several hosts.

use std::process::Command;

use serde_json::{Map, Value};

use crate::lab::{self, Host};
use crate::project::eventually;

const FETCH: &str = r#"python3 -c 'import urllib.request as u
page = u.urlopen("http://127.0.0.1/")
print(page.read().decode().strip(), page.headers["X-Release"])'"#;

fn logins(host: &Host) -> usize {
    let log = host.sh("journalctl --sync; journalctl -q -o cat -t sshd");
    log.matches("Accepted publickey").count()
}

#[test]
#[ignore = "needs root: run tests/run"]
fn nginx_is_previewed_applied_reloaded_and_left_alone_with_one_login_each() {
    let hosts = ["web1", "web2", "web3"].map(|id| (id, Host::start("systemd")));
    hosts[0].1.stock(&["nginx"]);
    let project = lab::project();
    let mut copy = Command::new("cp");
    copy.args(["-r", "states", "pillar"]).arg(project.path(""));
    assert!(
        copy.current_dir(env!("CARGO_MANIFEST_DIR"))
            .status()
            .unwrap()
            .success()
    );
    let roster: Map<_, _> = hosts
        .iter()
        .map(|(id, h)| (id.to_string(), h.entry()))
        .collect();
    project.write("roster", &Value::from(roster).to_string());
    let all = [
        "nginx-package",
        "nginx-config",
        "nginx-page-default",
        "nginx-service",
    ];

    let preview = project.run_json(&["web*", "state.apply", "nginx", "test=True"]);
    for (id, host) in &hosts {
        assert_eq!(
            preview.exits(0).state(id, "nginx-package")["result"],
            Value::Null
        );
        host.sh("test ! -e /etc/nginx; test ! -e /srv/www");
    }

    let first = project.run_json(&["web*", "state.apply"]);
    let mut masters = Vec::new();
    for (id, host) in &hosts {
        assert_eq!(first.exits(0).changed(id), all);
        assert_eq!(host.sh(FETCH), format!("Hello from {id} None\n"));
        masters.push(host.sh("systemctl show -p MainPID nginx"));
    }

    let pillar = project.read("pillar/web.sls") + "      headers: {X-Release: 2}\n";
    let second = project
        .write("pillar/web.sls", &pillar)
        .run_json(&["web*", "state.apply"]);
    for ((id, host), master) in hosts.iter().zip(&masters) {
        assert_eq!(
            second.exits(0).changed(id),
            ["nginx-config", "nginx-service"]
        );
        assert_eq!(
            second.state(id, "nginx-service")["comment"],
            "Service reloaded"
        );
        eventually("nginx serves the new header", || {
            host.sh(FETCH).ends_with(" 2\n")
        });
        assert_eq!(&host.sh("systemctl show -p MainPID nginx"), master);
    }

    let third = project.run_json(&["web*", "state.apply"]);
    for (id, host) in &hosts {
        assert_eq!(third.exits(0).changed(id), [""; 0]);
        assert_eq!(logins(host), 4);
    }
}
