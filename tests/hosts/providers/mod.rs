//! Package managers, init systems and account tools other than those of the recorded cases.

mod packages;
mod services;

use serde_json::{Value, json};

use crate::lab::Host;

/// Previews, applies and applies again. `probe` must print `wanted` after the first real run.
#[track_caller]
fn converge(host: &Host, states: &str, probe: &str, wanted: &str) {
    let project = host.project(json!({}));
    project.write("states/main.sls", states);
    let look = || host.sh(&format!("set +e; {probe}; true"));
    let before = look();
    let preview = project.run_json(&["web1", "state.apply", "main", "test=True"]);
    let results = preview.exits(0).host("web1");
    assert!(
        results
            .as_object()
            .unwrap()
            .values()
            .any(|state| state["result"] == Value::Null),
        "{preview:?}"
    );
    assert_eq!(look(), before);

    let apply = || project.run_json(&["web1", "state.apply", "main"]);
    let first = apply();
    assert!(!first.exits(0).changed("web1").is_empty());
    assert_eq!(look(), wanted, "{first:?}");
    let second = apply();
    assert!(second.exits(0).changed("web1").is_empty(), "{second:?}");
}

#[test]
#[ignore = "needs root: run tests/run"]
fn busybox_tools_manage_accounts() {
    let host = Host::start("busybox");
    host.sh("mkdir /home; touch /etc/shadow");
    let probe = "grep ada /etc/passwd /etc/group; grep ada /etc/shadow | cut -d: -f2; ls /home";
    let present = "ops: {group.present: [gid: 4100]}\nweb: {group.present: [gid: 4102]}\n\
        ada: {user.present: [uid: 4101, gid: ops, groups: [web], shell: /bin/sh, fullname: Ada, password: $6$made$up]}";
    let wanted = "/etc/passwd:ada:x:4101:4100:Ada:/home/ada:/bin/sh\n/etc/group:web:x:4102:ada\n$6$made$up\nada\n";
    converge(&host, present, probe, wanted);
    let changed = wanted
        .replace(":/bin/sh", ":/bin/false")
        .replace("/etc/group:web:x:4102:ada\n", "");
    converge(
        &host,
        "ada: {user.present: [shell: /bin/false, groups: []]}",
        probe,
        &changed,
    );
    let renumbered = "ada: {user.present: [uid: 4103, allow_uid_change: true]}";
    converge(&host, renumbered, "stat -c %u /home/ada", "4103\n");
    converge(
        &host,
        "ada: {user.absent: [purge: true]}\nweb: group.absent",
        probe,
        "",
    );
}
