//! Keys, certificates, the agent, passwords, forwarding and algorithms.

use std::process::{Child, Command, Stdio};

use super::terminal::converse;
use super::*;

/// Makes the key `name` in the project, and lets it log in as root.
fn authorize(host: &Host, project: &Project, name: &str, keygen_flags: &str) {
    let public = project.sh(&format!(
        "ssh-keygen -q {keygen_flags} -f {name}; cat {name}.pub"
    ));
    host.sh(&format!("echo '{public}' >>/root/.ssh/authorized_keys"));
}

struct Agent(Child);

impl Agent {
    fn holding(project: &Project, keys: &str) -> Self {
        let mut command = Command::new("ssh-agent");
        command
            .arg("-Da")
            .arg(project.path("agent"))
            .stdout(Stdio::null());
        let agent = Self(command.spawn().unwrap());
        project.sh(&format!(
            "timeout 20 sh -c 'until SSH_AUTH_SOCK=agent ssh-add {keys}; do sleep 0.02; done'"
        ));
        agent
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
#[ignore = "needs root: run tests/run"]
fn keys_of_each_kind_and_certificates_log_in() {
    let host = debian();
    for flags in ["-t rsa -b 2048", "-t rsa -b 2048 -m PEM", "-t ecdsa"] {
        let project = host.project(json!({"priv": "key"}));
        authorize(&host, &project, "key", &format!("{flags} -N ''"));
        assert_runs_as(&project, "root");
    }

    let project = host.project(json!({"priv": "key", "port": 2201}));
    let authority =
        project.sh("for key in ca key; do ssh-keygen -qt ed25519 -N '' -f $key; done; cat ca.pub");
    host.sh(&format!("echo '{authority}' >/etc/ssh/ca"));
    serve(&host, 2201, "TrustedUserCAKeys /etc/ssh/ca");
    assert_fails(&project, "the key key: it was refused");
    project.sh("ssh-keygen -qs ca -I test -n root key.pub");
    assert_runs_as(&project, "root");
}

#[test]
#[ignore = "needs root: run tests/run"]
fn a_passphrase_is_asked_for_once_per_run() {
    let host = debian();
    let project = host.project(json!({"priv": "key"}));
    authorize(
        &host,
        &project,
        "key",
        &format!("-t ed25519 -a 1 -N {PASSWORD}"),
    );
    assert_fails(&project, "it is encrypted");
    run_with(&project, ("SALINA_PRIV_PASSWD", PASSWORD), &WHO).exits(0);

    let mut entry = host.entry();
    entry["priv"] = json!("key");
    project.write(
        "roster",
        &json!({"a": entry, "b": entry, "c": entry}).to_string(),
    );
    let run = converse(
        &project,
        &["*", "test.ping"],
        &[("Passphrase for", PASSWORD)],
    );
    assert_eq!(
        run.exits(0)
            .hides(PASSWORD)
            .stderr
            .matches("Passphrase")
            .count(),
        1
    );
}

#[test]
#[ignore = "needs root: run tests/run"]
fn the_agent_logs_in_and_reaches_states_only_on_request() {
    let host = debian();
    let keeper = lab::project();
    let _agent = Agent::holding(&keeper, lab::key().to_str().unwrap());
    let socket = keeper.path("agent");
    let socket = socket.to_str().unwrap();
    let listing = ["web1", "cmd.run", "ssh-add -l || true"];
    let fields = json!({"priv": "agent-forwarding", "user": "deploy", "sudo": true, "sudo_passwd": PASSWORD});

    let project = host.project(fields.clone());
    assert_fails(&project, "Permission denied");
    run_with(&project, ("SSH_AUTH_SOCK", socket), &listing)
        .exits(0)
        .hides("ED25519");
    run_with(
        &project,
        ("SSH_AUTH_SOCK", socket),
        &["--identities-only", "web1", "test.ping"],
    )
    .exits(20);

    let project = host.project(with_options(
        fields,
        &["ForwardAgent=yes", &format!("IdentityAgent={socket}")],
    ));
    project.run(&listing).exits(0).mentions("ED25519");
}

#[test]
#[ignore = "needs root: run tests/run"]
fn a_password_comes_from_the_terminal_or_the_environment_and_deploys_a_key() {
    let host = debian();
    let project = host.project(json!({"user": "deploy", "priv": null}));
    run_with(&project, ("SALINA_PASSWD", "wrong"), &WHO)
        .exits(20)
        .mentions("the password was refused");
    project
        .run(&["--askpass", "web1", "test.ping"])
        .exits(1)
        .mentions("SALINA_PASSWD");
    converse(
        &project,
        &["--askpass", "web1", "test.ping"],
        &[("SSH password", PASSWORD)],
    )
    .exits(0)
    .hides(PASSWORD);

    host.sh("printf '# no newline' >/home/deploy/.ssh/authorized_keys");
    for _ in 0..2 {
        let arguments = ["-l", "trace", "--key-deploy", "web1", "test.ping"];
        run_with(&project, ("SALINA_PASSWD", PASSWORD), &arguments)
            .exits(0)
            .hides(PASSWORD);
    }
    assert_eq!(
        host.sh("grep -c ^ssh-ed25519 /home/deploy/.ssh/authorized_keys"),
        "1\n"
    );
    assert_runs_as(&project, "deploy");

    host.sh("ln -s /bin/true /usr/bin/selinuxenabled; ln -s /bin/false /usr/bin/restorecon");
    project
        .run(&["--key-deploy", "web1", "test.ping"])
        .exits(20)
        .mentions("--key-deploy");
}

#[test]
#[ignore = "needs root: run tests/run"]
fn a_host_may_want_a_key_and_then_keyboard_interactive() {
    let host = debian();
    serve(
        &host,
        2201,
        "KbdInteractiveAuthentication yes\nAuthenticationMethods publickey,keyboard-interactive",
    );
    let project = host.project(json!({"user": "deploy", "port": 2201, "passwd": PASSWORD}));
    assert_runs_as(&project, "deploy");

    let project = host.project(json!({"user": "deploy", "port": 2201}));
    assert_fails(&project, "there is no terminal");
    converse(&project, &WHO, &[("Password:", PASSWORD)]).exits(0);
}

#[test]
#[ignore = "needs root: run tests/run"]
fn old_algorithms_are_offered_only_on_request() {
    let host = debian();
    serve(
        &host,
        2201,
        "KexAlgorithms diffie-hellman-group14-sha1\nCiphers aes128-cbc\nMACs hmac-sha1\n\
        HostKeyAlgorithms ssh-rsa\nPubkeyAcceptedAlgorithms ssh-rsa",
    );
    let fields = json!({"port": 2201, "priv": "key"});
    let project = host.project(fields.clone());
    let run = project.run(&WHO);
    run.exits(20)
        .mentions("salina offered: mlkem768x25519-sha256, curve25519-sha256");
    run.mentions("the host offered: diffie-hellman-group14-sha1")
        .mentions("KexAlgorithms=+");

    let project = host.project(with_options(
        fields,
        &[
            "KexAlgorithms=+diffie-hellman-group14-sha1",
            "Ciphers=+aes128-cbc",
            "MACs=+hmac-sha1",
            "HostKeyAlgorithms=+ssh-rsa",
            "PubkeyAcceptedAlgorithms=ssh-rsa",
        ],
    ));
    authorize(&host, &project, "key", "-t rsa -b 2048 -N ''");
    assert_runs_as(&project, "root");
}

#[test]
#[ignore = "needs root: run tests/run"]
fn a_remote_port_leads_back_through_the_controller() {
    let (host, other) = (debian(), Host::start("busybox"));
    let forward = format!("--remote-port-forwards=7022:{}:22", other.address);
    let greeting = "bash -c 'head -n 1 </dev/tcp/127.0.0.1/7022'";
    host.project(json!({}))
        .run(&[&forward, "web1", "cmd.run", greeting])
        .exits(0)
        .mentions("dropbear");
}
