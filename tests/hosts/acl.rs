//! `publisher_acl`, with a lab host as the controller, since it takes root's files and another user.

use crate::lab::Host;
use crate::project::Project;

/// The host needs a C library as new as this machine's.
pub fn install_salina(host: &Host) {
    let (program, name) = (env!("CARGO_BIN_EXE_salina"), &host.name);
    let lab = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lab");
    Project::local().sh(&format!(
        "cp '{program}' \"$('{lab}' root {name})/usr/bin\""
    ));
}

const PROJECT: &str = r#"mkdir -p /srv/own/states /etc/salt/master.d; cd /srv/own
for id in web1 db1; do echo "$id: {transport: local, minion_opts: {cachedir: /srv/own/$id}}"; done >roster
echo "publisher_acl: {deploy: ['.*']}
nodegroups: {front: '*'}
schedule: {nightly: {function: test.echo, args: [x], seconds: 1}}" >master
echo '/srv/own/made-{{ grains.id }}: file.managed' >states/app.sls
echo 'step: {salt.state: [tgt: db1, sls: app]}' >states/release.sls
chown -R deploy ."#;

const RULES: &str = "nodegroups: {front: 'web*'}
sudo_acl: true
publisher_acl:
  dep*:
    - test.ping
    - '@runner'
    - N@front: [state.apply, {cmd.run: {args: [true$|echo]}}]
    - G@kernel:Linux: [grains.get]
    - G@kernel:Plan9: [test.echo]";

#[test]
#[ignore = "needs root: run tests/run"]
fn a_user_is_held_to_the_machines_acl_by_every_way_to_start_a_job() {
    let host = Host::start("plain-13");
    install_salina(&host);
    host.sh(PROJECT);
    let run = |caller: &str, words: &str| {
        host.sh(&format!(
            "cd /srv/own; {caller} salina {words} 2>&1 && echo done || true"
        ))
    };
    let deploy = "runuser -u deploy --";
    let allowed = |caller, words| {
        let said = run(caller, words);
        assert!(said.ends_with("done\n"), "{words}: {said}");
        said
    };
    let refused = |caller, words: &str, what: &str| {
        let said = run(caller, words);
        let is_refused = said.contains("refused by `publisher_acl` in /etc/salt/master.d/acl.conf");
        assert!(
            is_refused && said.contains(what) && !said.ends_with("done\n"),
            "{words}: {said}"
        );
    };
    let saved = allowed(deploy, "db1 state.apply app --save-plan db.plan");
    assert!(saved.contains("you own that file"), "{saved}");
    run(deploy, "db1 cmd.run false");
    host.sh(&format!("echo \"{RULES}\" >/etc/salt/master.d/acl.conf"));

    refused(deploy, "--rerun-failed", "`cmd.run` on db1");
    refused(deploy, "plan apply db.plan", "`state.apply` on db1");
    refused(deploy, "-c . '*' state.apply app", "`state.apply` on db1");
    refused(
        deploy,
        "run state.orchestrate release",
        "`state.apply` on db1",
    );
    let scheduled = "schedule >log 2>&1 & for _ in $(seq 1200); do grep -q refused log && break; sleep 0.1; done
        kill $!; cat log; false";
    refused(
        "setpriv --reuid deploy --reset-env",
        scheduled,
        "`test.echo`",
    );
    refused(deploy, "undo 1 web1", "`state.single` on web1");
    refused(deploy, "web1 -r id", "`cmd.run` on web1");
    refused(deploy, "ssh web1", "`cmd.run` on web1");
    refused(deploy, "ssh db1 echo x", "`cmd.run` on db1");
    refused(deploy, "web1 test.ping --key-deploy", "--key-deploy");
    let mined = run(deploy, "run mine.get db1 pkg.refresh_db");
    assert!(mined.contains("may change a host"), "{mined}");
    refused(deploy, "web1 test.ping --health-check id", "health check");
    refused(
        "SUDO_USER=deploy",
        "-c . web1 test.echo x",
        "deploy may not",
    );
    refused("SUDO_USER=nobody", "-c . web1 test.ping", "nobody may not");
    host.sh("cd /srv/own; test ! -e made-web1; test ! -e made-db1");
    for words in [
        "'*' test.ping",
        "web1 state.apply app",
        "web1 -r 'echo x'",
        "db1 grains.get os",
        "ssh web1 echo x",
        "run mine.get db1 test.ping",
    ] {
        allowed(deploy, words);
    }

    // One that root owns still cannot lift the machine's.
    host.sh("chown root /srv/own/master");
    refused(deploy, "db1 cmd.run true", "`cmd.run` on db1");
    let file = "/etc/salt/master.d/acl.conf";
    host.sh(&format!("chown nobody {file}"));
    refused(deploy, "db1 cmd.run true", "`cmd.run` on db1");
    for (damage, words) in [
        ("echo 'publisher_acl: {deploy: [a(]}' >", "acl.conf, line 1"),
        ("echo 'publisher_acl:' >", "acl.conf, line 1"),
        ("echo 'publisher_acl: {' >", "acl.conf, line"),
        ("chmod 600 ", "Permission denied"),
        ("chmod 700 /etc/salt #", "Permission denied"),
    ] {
        host.sh(&format!("{damage}{file}"));
        let said = run(deploy, "web1 test.ping");
        assert!(
            said.contains(words) && !said.ends_with("done\n"),
            "{damage}: {said}"
        );
    }
    assert!(allowed(deploy, "-c . db1 cmd.run true").contains("limits nothing"));
    allowed("", "-c . db1 cmd.run true");
}
