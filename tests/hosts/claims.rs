//! Grains that unlock secrets are treated like host keys.

use serde_json::json;

use crate::lab::Host;
use crate::project::{Project, Run};

const STATES: &str =
    "/etc/app.conf: {file.managed: [contents: {{ pillar.get('password', 'none') }}]}\n";

/// Its key is checked, so that nothing is consented to by default.
fn project(host: &Host, top: &str) -> Project {
    let project = host.project(json!({"ssh_options": null}));
    project
        .write("states/app.sls", STATES)
        .write("pillar/top.sls", top)
        .write("pillar/db.sls", "password: Medlar-db\n")
        .write("pillar/mail.sls", "password: Medlar-mail\n")
        .write("pillar/plain.sls", "port: 80\n")
        .run(&["keys", "accept", "web1"])
        .exits(0);
    project
}

fn claim(host: &Host, grains: &str) {
    host.sh(&format!(
        "mkdir -p /etc/salt; echo '{grains}' >/etc/salt/grains; : >/etc/app.conf"
    ));
}

fn apply(project: &Project, more: &[&str]) -> Run {
    project.run(&[&["web1", "state.apply", "app"], more].concat())
}

#[test]
#[ignore = "needs root: run tests/run"]
fn a_claim_needs_consent_once_and_a_changed_one_is_refused_until_accepted() {
    let host = Host::start("plain");
    let project = project(
        &host,
        "base: {'G@role:db': [db], 'G@role:mail': [mail], 'G@os:Debian': [plain]}",
    );
    project.write("master", "pillar_cache: True\npillar_cache_ttl: 0\n");
    claim(&host, "role: db");
    apply(&project, &[])
        .exits(20)
        .mentions("its grain `role` is \"db\"")
        .mentions("salina keys accept web1")
        .hides("`os`");
    // Neither the cache nor a command that only needs masking lets it through, or is stopped by it.
    project.write("master", "pillar_cache: True\n");
    project.run(&["web1", "cmd.run", "true"]).exits(0);
    apply(&project, &[]).exits(20);
    project.write("master", "");
    assert_eq!(host.sh("cat /etc/app.conf"), "");
    apply(&project, &["-i"]).exits(0);
    apply(&project, &[]).exits(0);
    assert_eq!(host.sh("cat /etc/app.conf"), "Medlar-db\n");

    claim(&host, "role: mail");
    apply(&project, &["-i"])
        .exits(20)
        .mentions("before, its grain `role` is \"db\"");
    assert_eq!(host.sh("cat /etc/app.conf"), "");
    project
        .run(&["keys", "list", "web1"])
        .exits(0)
        .mentions("refused");
    project
        .run(&["keys", "accept", "web1"])
        .exits(0)
        .mentions("\"mail\"");
    apply(&project, &[]).exits(0);
    assert_eq!(host.sh("cat /etc/app.conf"), "Medlar-mail\n");

    claim(&host, "role: web");
    apply(&project, &[]).exits(0);
    project.sh("for file in home/.local/state/salina/claims/*; do echo '{' >$file; done");
    apply(&project, &["-i"])
        .exits(20)
        .mentions("salina keys remove web1");
}

#[test]
#[ignore = "needs root: run tests/run"]
fn every_way_from_a_grain_to_a_secret_is_a_claim_and_no_other_is() {
    let host = Host::start("plain");
    claim(&host, "{role: db, roles: [db]}");
    let by_file = "base: {'*': [own]}";
    for (top, own, is_claim) in [
        ("base: {'roles:db': [match: grain, db]}", "", true),
        ("base: {'*': [{{ grains.role }}]}", "", true),
        (by_file, "include: [{{ salt['grains.get']('role') }}]", true),
        (
            by_file,
            "{% if 'db' in grains.roles %}include: [db]{% endif %}",
            true,
        ),
        (
            by_file,
            "password: {{ {'db': 'Medlar-db'}[grains.role] }}",
            true,
        ),
        (
            by_file,
            "{% if salt['match.grain']('role:db') %}include: [db]{% endif %}",
            true,
        ),
        ("base: {'G@os:Debian': [plain], 'web*': [db]}", "", false),
        ("base: {'G@role:db': [db], '*': [db]}", "", false),
        (
            by_file,
            "password: Medlar-db\nbind: {{ grains.ip4_interfaces.eth0[0] }}",
            false,
        ),
        (
            by_file,
            "password: Medlar-db\nran: {{ salt['cmd.shell']('echo >>@DIR@/ran') }}{{ grains.os }}",
            false,
        ),
    ] {
        let project = project(&host, top);
        project.write("pillar/own.sls", own);
        let run = apply(&project, &[]);
        assert_eq!(
            run.code,
            Some(if is_claim { 20 } else { 0 }),
            "{top} {own}: {run:?}"
        );
        if is_claim {
            run.mentions("salina keys accept");
        } else if own.contains("ran:") {
            assert_eq!(project.read("ran"), "\n");
        }
    }
}

#[test]
#[ignore = "needs root: run tests/run"]
fn grains_from_the_roster_or_set_by_the_controller_need_nothing() {
    let host = Host::start("plain");
    let top = "base: {'G@role:db': [db], 'G@roles:mail': [mail]}";
    let project = project(&host, top);
    apply(&project, &[]).exits(0);
    project
        .run(&["web1", "grains.setval", "role", "db"])
        .exits(0);
    apply(&project, &[]).exits(0);
    assert_eq!(host.sh("cat /etc/app.conf"), "Medlar-db\n");
    project
        .run(&[
            "web1",
            "state.single",
            "grains.list_present",
            "roles",
            "value=mail",
        ])
        .exits(0);
    apply(&project, &[]).exits(0);
    assert_eq!(host.sh("cat /etc/app.conf"), "Medlar-mail\n");

    project
        .run(&["web1", "grains.setval", "role", "web"])
        .exits(0);
    claim(&host, "{role: db, roles: [mail]}");
    project.write("pillar/db.sls", "db_password: Medlar-db\n");
    apply(&project, &["-i"]).exits(20).mentions("`role`");
    let roster = project
        .read("roster")
        .replace("\"host\"", "\"grains\": {\"role\": \"db\"}, \"host\"");
    project
        .write("roster", &roster)
        .run(&["web1", "pillar.ls"])
        .exits(0)
        .mentions("db_password");
}
