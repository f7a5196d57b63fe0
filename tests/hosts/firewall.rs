//! Firewalls that are put back after a failed run.

use serde_json::json;

use crate::lab::Host;

const NFTABLES: &str = "
/etc/nftables.conf:
  nftables.ruleset:
    - contents: 'table inet new { chain input { type filter hook input priority 0; tcp dport 80 drop; }; }'
";

const FIREWALLD: &str = "
metrics: {firewalld.service: [ports: [9100/tcp]]}
public: {firewalld.present: [services: [ssh, metrics], ports: [80/tcp], prune_ports: true]}
backend: {firewalld.present: [sources: [192.0.2.0/24], services: [ssh], default: true]}
";

/// Applies `count` states and one that fails. What `look` prints has to change, and to come back.
fn is_undone(host: &Host, states: &str, count: usize, look: &str) {
    let project = host.project(json!({}));
    host.sh(&format!("cat >/look <<'END'\n{look}\nEND"));
    let before = host.sh("sh /look");
    let failing = "last: {cmd.run: [name: sh /look >/during; false]}";
    project.write("states/main.sls", &format!("{states}{failing}"));
    let run = project.run_json(&["web1", "state.apply", "main", "--undo-on-failure"]);
    run.exits(20)
        .mentions("the run was undone")
        .hides("only in part");
    assert_eq!(run.changed("web1").len(), count + 1, "{run:?}");
    assert_ne!(host.sh("cat /during"), before);
    assert_eq!(host.sh("sh /look"), before);
}

#[test]
#[ignore = "needs root: run tests/run"]
fn a_failed_run_puts_back_the_running_and_the_stored_rules() {
    let host = Host::start("systemd-13");
    host.install(&["firewalld", "nftables"]);
    host.sh("systemctl stop firewalld
        nft 'table ip old { chain input { type filter hook input priority 0; tcp dport 25 drop; }; }'");
    let look = "nft list ruleset; cat /etc/nftables.conf; systemctl is-enabled nftables; true";
    is_undone(&host, NFTABLES, 1, look);

    host.sh("systemctl start firewalld
        firewall-cmd -q --permanent --add-port=3306/tcp; firewall-cmd -q --reload
        firewall-cmd -q --add-port=8080/tcp");
    let look = "firewall-cmd --list-all-zones; firewall-cmd --get-services
        find /etc/firewalld -type f | sort | xargs md5sum";
    is_undone(&host, FIREWALLD, 3, look);
}
