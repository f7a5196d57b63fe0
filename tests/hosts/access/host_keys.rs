//! known_hosts, `salina keys` and pinned keys.

use super::terminal::converse;
use super::*;

const KNOWN_HOSTS: &str = "home/.ssh/known_hosts";

fn checking(host: &Host, mut fields: Value) -> Project {
    fields["ssh_options"] = json!(["HashKnownHosts=yes"]);
    host.project(fields)
}

fn public_key(host: &Host, key_type: &str) -> String {
    host.sh(&format!(
        "cut -d' ' -f1,2 /etc/ssh/ssh_host_{key_type}_key.pub"
    ))
    .trim()
    .into()
}

fn fingerprint(host: &Host) -> String {
    host.sh("ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub | cut -d' ' -f2")
        .trim()
        .into()
}

fn another_key() -> String {
    std::fs::read_to_string(lab::key().with_extension("pub"))
        .unwrap()
        .trim()
        .into()
}

#[test]
#[ignore = "needs root: run tests/run"]
fn a_new_key_needs_consent_and_a_changed_key_is_refused() {
    let host = debian();
    let project = checking(&host, json!({}));
    assert_fails(&project, &fingerprint(&host));
    converse(&project, &WHO, &[("Trust it?", "no")]).exits(20);
    assert!(!project.path(KNOWN_HOSTS).exists());

    project.run(&["-i", "web1", "test.ping"]).exits(0);
    assert!(project.read(KNOWN_HOSTS).starts_with("|1|"));
    project.sh(&format!("ssh-keygen -F {} -f {KNOWN_HOSTS}", host.address));
    assert_runs_as(&project, "root");

    project.write(
        KNOWN_HOSTS,
        &format!("# mine\n{} {}\n", host.address, another_key()),
    );
    project
        .run(&["-i", "web1", "test.ping"])
        .exits(20)
        .mentions("has changed")
        .mentions("known_hosts, line 2");
    project
        .run(&["--no-host-keys", "web1", "test.ping"])
        .exits(0);
}

#[test]
#[ignore = "needs root: run tests/run"]
fn hosts_take_turns_to_ask() {
    let host = debian();
    serve(&host, 2201, "");
    let entry = |port| json!({"host": host.address, "port": port, "priv": lab::key(), "ssh_options": format!("HostKeyAlias=p{port}")});
    let project = lab::project();
    project.write(
        "roster",
        &json!({"a": entry(22), "b": entry(2201), "twin": entry(22)}).to_string(),
    );
    let run = converse(
        &project,
        &["*", "test.ping"],
        &[("Trust it?", "yes"), ("Trust it?", "yes")],
    );
    assert_eq!(run.exits(0).stderr.matches("Trust it?").count(), 2);
    assert_eq!(project.read(KNOWN_HOSTS).lines().count(), 2);
}

#[test]
#[ignore = "needs root: run tests/run"]
fn wildcards_ports_authorities_and_revocations_hold() {
    let host = debian();
    let project = checking(&host, json!({"port": 2201}));
    let key = public_key(&host, "ed25519");
    project.write("host.pub", &key);
    let authority = project.sh("ssh-keygen -qt ed25519 -N '' -f ca; cat ca.pub");
    let serve_certified = |port, flags: &str| {
        let certificate = project.sh(&format!(
            "ssh-keygen -qs ca -I test -h {flags} host.pub; cat host-cert.pub"
        ));
        host.sh(&format!("echo '{certificate}' >/etc/ssh/{port}-cert.pub"));
        serve(
            &host,
            port,
            &format!("HostCertificate /etc/ssh/{port}-cert.pub"),
        );
    };
    serve_certified(2201, &format!("-n {}", host.address));
    serve_certified(2202, "-n elsewhere");
    serve_certified(2203, &format!("-n {} -V -2d:-1d", host.address));

    // The host would rather show another key than the RSA one that is on record.
    assert_runs_as(
        project.write(
            KNOWN_HOSTS,
            &format!("[198.*]:2201 {}\n", public_key(&host, "rsa")),
        ),
        "root",
    );
    assert_fails(
        project.write(KNOWN_HOSTS, &format!("[198.*]:2202 {key}\n")),
        "is not known",
    );
    assert_fails(
        project.write(KNOWN_HOSTS, &format!("* {key}\n@revoked * {key}\n")),
        "is revoked",
    );

    let trusting = format!("@cert-authority * {authority}\n");
    assert_runs_as(project.write(KNOWN_HOSTS, &trusting), "root");
    assert_fails(
        project.write(KNOWN_HOSTS, &format!("{trusting}@revoked * {authority}\n")),
        "is revoked",
    );
    for port in [2202, 2203] {
        assert_fails(
            checking(&host, json!({"port": port})).write(KNOWN_HOSTS, &trusting),
            "is not known",
        );
    }
}

#[test]
#[ignore = "needs root: run tests/run"]
fn keys_are_listed_accepted_removed_and_pinned() {
    let host = debian();
    let (project, fingerprint) = (checking(&host, json!({})), fingerprint(&host));
    let others = format!("elsewhere {}\n", another_key());
    project.write(KNOWN_HOSTS, &others);
    project
        .run(&["keys", "list", "web1"])
        .exits(0)
        .mentions(&fingerprint)
        .mentions("unknown");
    project
        .run(&["keys", "accept", "web1"])
        .exits(0)
        .mentions("accepted");
    assert_runs_as(&project, "root");
    project
        .run(&["keys", "remove", "web*"])
        .exits(0)
        .mentions(&fingerprint);
    assert_eq!(project.read(KNOWN_HOSTS), others);

    for pin in [fingerprint, public_key(&host, "ecdsa")] {
        assert_runs_as(&checking(&host, json!({"host_key": pin})), "root");
    }
    assert_fails(
        &host.project(json!({"host_key": another_key()})),
        "is not the roster's `host_key`",
    );
}
