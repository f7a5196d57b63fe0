//! ssh_config, jump hosts, other programs as the transport, and hosts that do not answer.

use super::*;

#[test]
#[ignore = "needs root: run tests/run"]
fn ssh_config_says_how_to_get_in() {
    let host = debian();
    serve(&host, 2201, "");
    let project = lab::project();
    let key = host.sh("cat /etc/ssh/ssh_host_ed25519_key.pub");
    project.write("home/.ssh/known_hosts", &format!("shop {key}"));
    project.write(
        "home/.ssh/config",
        "Include conf.d/*\nMatch host 198.* user deploy\n  Port 2201\n",
    );
    project.write("home/.ssh/conf.d/web", &format!(
        "Host web1\n HostName {}\n User deploy\n IdentityFile {}\n IdentitiesOnly yes\n HostKeyAlias shop\n PKCS11Provider /lib/x.so\n",
        host.address,
        lab::key().display()
    ));
    project.write("roster", "web1: web1\n");
    project
        .run(&["--ssh-option=Tunnel=yes", "web1", "cmd.run", "id -un"])
        .exits(0)
        .mentions("deploy")
        .mentions("`PKCS11Provider` in")
        .mentions("conf.d/web, line 7")
        .mentions("`Tunnel` in");
    assert_eq!(logins(&host, 2201), 1);

    assert_eq!(
        project
            .run_json(&["root@web1", "cmd.run", "id -un"])
            .host("web1"),
        "root"
    );
    std::fs::remove_file(project.path("roster")).unwrap();
    assert_runs_as(&project, "deploy");
    project
        .run(&["--roster=sshconfig", "web*", "test.ping"])
        .exits(0)
        .mentions("web1");
}

#[test]
#[ignore = "needs root: run tests/run"]
fn hosts_behind_two_jumps_share_one_login_to_each() {
    let (bastion, host) = (debian(), debian());
    serve(&bastion, 2201, "MaxStartups 1");
    serve(&host, 2202, "ListenAddress ::1");
    // Only the second hop can reach its own IPv6 loopback.
    let jump = format!(
        "ProxyJump=root@{}:2201,root@{}",
        bastion.address, host.address
    );
    let entry = with_options(
        json!({"host": "::1", "port": 2202, "priv": lab::key()}),
        &[&jump],
    );
    let roster: serde_json::Map<_, _> = (0..12)
        .map(|number| (format!("web{number}"), entry.clone()))
        .collect();
    let project = lab::project();
    project.write("roster", &json!(roster).to_string());
    project.run(&["*", "-r", "true"]).exits(0);
    assert_eq!((logins(&bastion, 2201), logins(&host, 2202)), (1, 12));
    assert_runs_as(&project, "root");

    project.write(
        "home/.ssh/config",
        &format!("Host *\n ProxyJump {}\n", bastion.address),
    );
    assert_fails(&project, "lead back to themselves");
}

#[test]
#[ignore = "needs root: run tests/run"]
fn a_proxy_command_or_any_program_carries_the_link() {
    let host = Host::start("busybox");
    let proxied = |command| host.project(with_options(json!({}), &[command]));
    assert_runs_as(&proxied("ProxyCommand=\"busybox nc %h %p\""), "root");
    assert_fails(
        &proxied("ProxyCommand=sh -c 'echo no tunnel today >&2'"),
        "no tunnel today",
    );

    let lab = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lab");
    for command in [
        json!([lab, "sh", host.name]),
        json!(format!("{lab} sh {} sh", host.name)),
    ] {
        let project = Project::local();
        project.write(
            "roster",
            &json!({"web1": {"transport": "command", "command": command}}).to_string(),
        );
        assert_eq!(
            project
                .run_json(&["web1", "cmd.run", "cat /etc/hostname"])
                .host("web1"),
            host.name
        );
    }
    assert_runs_as(&host.project(json!({"transport": "openssh"})), "root");
    assert_fails(
        &host.project(json!({"transport": "openssh", "port": 9})),
        "Connection refused",
    );
}

#[test]
#[ignore = "needs root: run tests/run"]
fn every_wait_for_a_host_ends() {
    let host = debian();
    serve(&host, 2201, "ForceCommand sleep 600");
    assert_fails(
        &host.project(json!({"port": 2201, "timeout": 2})),
        "timed out",
    );
    // The kernel still accepts connections for a server that is stopped.
    host.sh("kill -STOP $(cat /run/2201.pid)");
    assert_fails(
        &host.project(json!({"port": 2201, "timeout": 1})),
        "timed out",
    );

    let freeze = [
        "--keepalive-interval=1",
        "--keepalive-count-max=1",
        "web1",
        "-r",
        "kill -STOP $PPID",
    ];
    host.project(json!({}))
        .run(&freeze)
        .exits(20)
        .mentions("outcome is unknown");
}

#[test]
#[ignore = "needs root: run tests/run"]
fn retries_repeat_a_connection_and_never_a_command() {
    let host = debian();
    let project = host.project(with_options(json!({}), &["ProxyCommand=sh flaky %h %p"]));
    project.write(
        "flaky",
        "echo >>tries; [ $(wc -l <tries) -gt 3 ] && exec busybox nc \"$@\"",
    );
    project.run(&["--retries=1", "web1", "test.ping"]).exits(20);
    project
        .run(&[
            "--retries=5",
            "web1",
            "-r",
            "echo ran >>/ran; kill -KILL $PPID",
        ])
        .exits(20);
    assert_eq!(
        (project.read("tries").len(), host.sh("cat /ran")),
        (4, "ran\n".into())
    );
}
