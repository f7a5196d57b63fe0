//! Slips in the roster, the Saltfile and the master file.

use crate::project::Project;

const PING: [&str; 2] = ["local", "test.ping"];

#[test]
fn a_slip_in_a_field_that_directs_a_login_fails_the_host() {
    let project = Project::local();
    let ping = |fields: &str| {
        project.write("roster", &format!("local: {{transport: local, {fields}}}"));
        project.run(&PING)
    };
    for (fields, cause) in [
        ("hostkey: x", "`host_key`"),
        ("Host: x", "`host`"),
        ("hostname: x", "`host`"),
        ("prot: 2222", "`port`"),
        ("sudo-user: app", "`sudo_user`"),
        ("ssh_option: [x]", "`ssh_options`"),
        ("host_key: ''", "`host_key` is empty"),
        ("host: ~", "`host` is empty"),
        ("sudo_user: app", "needs `sudo: True`"),
    ] {
        ping(fields).exits(20).mentions(cause);
    }
    ping("host: x, hostname: y, rack: 4")
        .exits(0)
        .hides("warning");
    ping("timout: 4").exits(0).mentions("`timeout`");
}

#[test]
fn a_slip_in_the_master_file_or_the_saltfile_stops_the_run() {
    for (file, text, cause) in [
        ("master", "pillar_root: {base: [x]}", "`pillar_roots`"),
        ("master", "Test: true", "`test`"),
        ("master", "include: guards.conf", "guards.conf"),
        ("master", "ssh_user: sdb://users/ops", "sdb"),
        (
            "Saltfile",
            "salina: {helth_check: 'true'}",
            "`health_check`",
        ),
        ("Saltfile", "salina: {test: true}", "master file"),
        ("Saltfile", "salt_ssh: {confirm: true}", "`salt-ssh`"),
    ] {
        let project = Project::local();
        project
            .write(file, text)
            .run(&PING)
            .exits(1)
            .mentions(cause);
    }
}

#[test]
fn exclusions_in_the_saltfile_and_on_the_command_line_add_up() {
    let project = Project::locals(&["web1", "web2", "web3"]);
    project.write("Saltfile", "salina: {exclude: web1}");
    let run = project.run(&["-H", "--exclude=web2"]);
    run.exits(0).mentions("web3").hides("web1").hides("web2");
}

#[test]
fn what_an_inventory_says_of_a_login_is_not_passed_over() {
    let project = Project::local();
    let list = ["--roster=ansible", "-H"];
    project.write("roster", "web1 ansible_ssh_common_args='-F other'\n");
    project.run(&list).exits(1).mentions("`-F`");
    project.write("roster", "web1\n");
    project.write("host_vars/web1", "$ANSIBLE_VAULT;1.1;AES256\n00\n");
    project.run(&list).exits(1).mentions("roster_skip_vaults");
    project.write("master", "roster_skip_vaults: true");
    project.run(&list).exits(0).mentions("web1");
}

#[test]
fn master_tops_stops_only_what_it_could_add_states_to() {
    let project = Project::local();
    project
        .write("master", "master_tops: {reclass: x}")
        .write("states/top.sls", "base: {'*': [app]}")
        .write("states/app.sls", "calm: test.nop");
    let missing = "no plug-in is called `reclass`";
    project
        .run(&["local", "state.apply"])
        .exits(20)
        .mentions(missing);
    project.run(&["local", "state.apply", "app"]).exits(0);
    project.run(&["check"]).mentions(missing);
}

#[test]
fn a_fault_in_a_pillar_source_stops_only_what_depends_on_it() {
    let project = Project::local();
    let items = ["local", "pillar.items"];
    project
        .write("master", "ext_pillar: [stack: x]")
        .run(&PING)
        .exits(0);
    project.run(&items).exits(20).mentions("`stack`");
    project.run(&["local", "cp.list_states"]).exits(0);

    project.write(
        "master",
        "ext_pillar: [file_tree: {root_dir: @DIR@/tree}]\nnodegroups: {ring: N@ring}",
    );
    project
        .write("tree/hosts/local/word", "plum")
        .run(&items)
        .exits(0)
        .mentions("plum");
    project
        .write("tree/nodegroups/ring/word", "pear")
        .run(&items)
        .exits(20)
        .mentions("`ring`");
}
