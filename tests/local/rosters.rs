//! Each kind of roster, and what a faulty one says.

use std::os::unix::fs::PermissionsExt;

use crate::project::Project;

/// The IDs that answer a ping, sorted.
#[track_caller]
fn answering(project: &Project, arguments: &[&str]) -> Vec<String> {
    let run = project.run_json(&[arguments, &["test.ping"]].concat());
    let hosts: std::collections::BTreeMap<String, bool> =
        serde_json::from_str(&run.exits(0).stdout).unwrap();
    hosts.into_keys().collect()
}

#[test]
fn a_flat_roster_is_rendered_and_beats_its_defaults() {
    let project = Project::local();
    project.write(
        "master",
        "roster_defaults: {transport: local, grains: {tier: back}}\n",
    );
    project.write("roster", "{% for n in (1, 2) %}\nweb{{ n }}: {grains: {tier: front{{ n }}}}\n{% endfor %}\ndb: db.lan\nretired:\n");
    assert_eq!(answering(&project, &["*"]), ["db", "web1", "web2"]);
    let run = project.run_json(&["*", "grains.get", "tier"]);
    assert_eq!([run.host("web2"), run.host("db")], ["front2", "back"]);
    project.run(&["-H"]).exits(0).mentions("db.lan");
}

#[test]
fn a_faulty_entry_fails_only_its_own_host() {
    let project = Project::local();
    project.write(
        "roster",
        "good: {transport: local, timout: 9}\nbad: {port: 70000}\n",
    );
    let run = project.run_json(&["*", "test.ping"]);
    run.exits(20)
        .mentions("roster, line 2")
        .mentions("`port` is out of range")
        .mentions("did you mean `timeout`?");
    assert_eq!(run.host("good"), true);
}

#[test]
fn a_roster_that_does_not_parse_is_named_and_shows_no_password() {
    let project = Project::local();
    project.write("roster", "web1:\n  passwd: Tulip-4417: x\n");
    project
        .run(&["*", "test.ping"])
        .exits(1)
        .mentions("roster, line 2")
        .hides("Tulip");
    project
        .run(&["--roster-file=absent", "*", "test.ping"])
        .exits(1)
        .mentions("cannot read absent");
}

#[test]
fn only_an_explicit_user_at_host_goes_past_a_roster() {
    let project = Project::local();
    project.write("master", "roster_defaults: {transport: local}\n");
    assert_ne!(project.run(&["locall", "test.ping"]).code, Some(0));
    assert_eq!(
        answering(&project, &["--update-roster", "ann@extra"]),
        ["extra"]
    );
    assert_eq!(answering(&project, &["*"]), ["extra", "local"]);
}

#[test]
fn a_folder_holds_one_file_for_each_host() {
    let project = Project::local();
    project.write("master", "roster: dir\nroster_domain: lan\n");
    project
        .write("roster.d/web1", "port: {{ 20 + 2 }}\n")
        .write("roster.d/db", "transport: local\n");
    project.run(&["-H"]).exits(0).mentions("web1.lan");
    assert_eq!(answering(&project, &["d*"]), ["db"]);
}

#[test]
fn the_files_of_openssh_list_hosts() {
    let project = Project::local();
    project.write("master", "roster_defaults: {transport: local}\n");
    project.write(
        "home/.ssh/config",
        "Include more\nHost web1 web2 *.lan !db\n  User ann\n",
    );
    project.write("home/.ssh/more", "Host mail\n");
    assert_eq!(
        answering(&project, &["--roster=sshconfig", "*"]),
        ["mail", "web1", "web2"]
    );

    let lines = "# note\na,[b]:2222 ssh-rsa AAAA\n*.lan ssh-rsa AAAA\n|1|AA==|AA== ssh-rsa AAAA\n@revoked c ssh-rsa AAAA\n";
    project.write("home/.ssh/known_hosts", lines);
    assert_eq!(
        answering(&project, &["--roster=sshknownhosts", "*"]),
        ["a", "b:2222"]
    );
}

#[test]
fn an_ssh_config_that_openssh_takes_for_one_line_is_refused() {
    let project = Project::local();
    project.write("home/.ssh/config", "# hosts\rHost web1\r  User ann\r");
    let run = project.run(&["--roster=sshconfig", "*", "test.ping"]);
    run.exits(1)
        .mentions(".ssh/config")
        .mentions("carriage return alone");
}

const INI: &str = "
mail tier=own
[web]
web[01:02]
[web:vars]
tier=web
[site:children]
web
[site:vars]
tier=site
[all:vars]
ansible_connection=local
tier=all
";

const YAML: &str = "
all:
  vars: {ansible_connection: local, tier: all}
  hosts: {mail: {tier: own}}
  children:
    site:
      vars: {tier: site}
      children:
        web: {hosts: {'web[01:02]': }, vars: {tier: web}}
";

const SCRIPT: &str = r#"#!/bin/sh
echo '{"all": {"hosts": ["mail"], "vars": {"ansible_connection": "local", "tier": "all"}},
  "web": {"hosts": ["web01", "web02"], "vars": {"tier": "web"}},
  "site": {"children": ["web"], "vars": {"tier": "site"}},
  "_meta": {"hostvars": {"mail": {"tier": "own"}}}}'
"#;

#[test]
fn each_form_of_an_ansible_inventory_gives_the_same_hosts() {
    let with_bare_returns = INI.replace('\n', "\r");
    for inventory in [INI, &with_bare_returns, YAML, SCRIPT] {
        let project = Project::local();
        project
            .write("master", "roster: ansible\n")
            .write("roster", inventory);
        project.write("host_vars/web02.yml", "tier: file\n");
        std::fs::set_permissions(project.path("roster"), PermissionsExt::from_mode(0o755)).unwrap();
        assert_eq!(answering(&project, &["-N", "site"]), ["web01", "web02"]);
        let run = project.run_json(&["*", "config.get", "tier"]);
        assert_eq!(
            ["mail", "web01", "web02"].map(|id| run.host(id)),
            ["own", "web", "file"]
        );
    }
}

#[test]
fn a_faulty_inventory_names_its_line() {
    let project = Project::local();
    project.write("roster", "[web]\nweb1 port\n");
    project
        .run(&["--roster=ansible", "-H"])
        .exits(1)
        .mentions("roster, line 2")
        .mentions("name=value");
}
