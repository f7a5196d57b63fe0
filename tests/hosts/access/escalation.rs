//! sudo, doas and su.

use super::terminal::converse;
use super::*;

#[test]
#[ignore = "needs root: run tests/run"]
fn sudo_gets_its_password_and_no_one_else_sees_it() {
    let host = debian();
    let project = host.project(json!({"user": "deploy", "sudo": true}));
    assert_fails(&project, "asks for a password");
    converse(
        &project,
        &["--ask-sudo-pass", "web1", "test.ping"],
        &[("sudo password", PASSWORD)],
    )
    .exits(0);
    let everything = [
        "-l",
        "trace",
        "web1",
        "cmd.run",
        "ps axeww; cat /var/log/sudo.log",
    ];
    host.sh("echo 'Defaults logfile=/var/log/sudo.log' >/etc/sudoers.d/log");
    run_with(&project, ("SALINA_SUDO_PASSWD", PASSWORD), &everything)
        .exits(0)
        .mentions("salina-runner")
        .hides(PASSWORD);

    let as_nobody =
        json!({"user": "deploy", "sudo": true, "sudo_user": "nobody", "sudo_passwd": PASSWORD});
    assert_runs_as(&host.project(as_nobody), "nobody");
}

#[test]
#[ignore = "needs root: run tests/run"]
fn requiretty_is_named_and_met_by_either_client() {
    let host = debian();
    host.sh("echo 'Defaults requiretty' >/etc/sudoers.d/tty; echo 'printf \"Password: \"' >/home/deploy/.bashrc");
    let mut fields = json!({"user": "deploy", "sudo": true, "sudo_passwd": PASSWORD});
    assert_fails(&host.project(fields.clone()), "tty: True");
    fields["tty"] = json!(true);
    for transport in ["ssh", "openssh"] {
        fields["transport"] = json!(transport);
        assert_runs_as(&host.project(fields.clone()), "root");
    }
}

#[test]
#[ignore = "needs root: run tests/run"]
fn doas_and_su_take_a_password_or_none() {
    let host = debian();
    host.install(&["opendoas"]);
    host.sh(&format!(
        "echo 'permit deploy' >/etc/doas.conf; echo root:{PASSWORD} | chpasswd"
    ));
    for program in ["doas", "su"] {
        let with = |password: Option<&str>| {
            host.project(json!({"user": "deploy", "sudo": program, "sudo_passwd": password}))
        };
        assert_runs_as(&with(Some(PASSWORD)), "root");
        assert_fails(&with(Some("wrong")), "the password was refused");
        assert_fails(&with(None), &format!("cannot become root with {program}"));
    }
    host.sh("echo 'permit nopass deploy' >/etc/doas.conf");
    assert_runs_as(
        &host.project(json!({"user": "deploy", "sudo": "doas"})),
        "root",
    );
    assert_runs_as(
        &host.project(json!({"sudo": "su", "sudo_user": "deploy"})),
        "deploy",
    );
}
