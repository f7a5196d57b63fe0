//! The options of ssh that take trust away.

use super::*;

#[test]
#[ignore = "needs root: run tests/run"]
fn an_option_that_takes_trust_away_is_honoured() {
    let host = debian();
    let project = lab::project();
    let address = &host.address;
    for kind in ["ed25519", "rsa"] {
        let key = host.sh(&format!("cat /etc/ssh/ssh_host_{kind}_key.pub"));
        project.write(&format!("{kind}.pub"), &key);
    }
    project.sh("ssh-keygen -qt ed25519 -N '' -f ca
        echo \"@cert-authority * $(cat ca.pub)\" >authority
        printf '\\357\\273\\277@revoked * %s\\n' \"$(cat ed25519.pub)\" >marked
        echo \"@revoked $(cut -d' ' -f1,2 ed25519.pub)\" >damaged
        ssh-keygen -qkf key.krl ed25519.pub; ssh-keygen -qkf other.krl rsa.pub
        echo 'serial: 7' >serials; ssh-keygen -qkf serial.krl -s ca.pub serials
        head -c 20 key.krl >cut.krl");
    for (port, flags) in [(2201, format!("-z 7 -n {address}")), (2202, String::new())] {
        let sign =
            format!("ssh-keygen -qs ca -I test -h {flags} ed25519.pub; cat ed25519-cert.pub");
        host.sh(&format!(
            "echo '{}' >/etc/ssh/{port}-cert.pub",
            project.sh(&sign)
        ));
        serve(
            &host,
            port,
            &format!("HostCertificate /etc/ssh/{port}-cert.pub"),
        );
    }
    let with = |options: &[&str]| {
        let fields = json!({"host": address, "priv": lab::key()});
        project.write(
            "roster",
            &json!({"web1": with_options(fields, options)}).to_string(),
        )
    };

    for (option, cause) in [
        ("RevokedHostKeys=ed25519.pub", "ed25519.pub, line 1 revokes"),
        ("RevokedHostKeys=key.krl", "key.krl revokes"),
        ("RevokedHostKeys=cut.krl", "ssh-keygen cannot read it"),
        ("RevokedHostKeys=serials", "not a public key"),
        ("RevokedHostKeys=gone", "`RevokedHostKeys` file gone"),
        ("UserKnownHostsFile=marked", "is revoked"),
        ("UserKnownHostsFile=damaged", "a revocation must read"),
        (
            "HostKeyAlgorithms=ssh-ed25519-cert-v01@openssh.com",
            "cannot agree",
        ),
    ] {
        assert_fails(with(&[option]), cause);
    }
    assert_runs_as(with(&["RevokedHostKeys=other.krl"]), "root");
    let small = ["HostKeyAlgorithms=rsa-sha2-512", "RequiredRSASize=8192"];
    assert_fails(with(&small), "`RequiredRSASize` is 8192");
    let jump = format!("ProxyJump=root@{address}");
    assert_fails(with(&[&jump, "RevokedHostKeys=key.krl"]), "jump host");

    let certified = |more: &[&str]| {
        let strict = ["StrictHostKeyChecking=yes", "UserKnownHostsFile=authority"];
        with(&[more, &strict, &["Port=2201"]].concat())
    };
    assert_runs_as(certified(&[]), "root");
    for (option, cause) in [
        ("Port=2202", "is not known"),
        ("CASignatureAlgorithms=-ssh-ed25519", "is not known"),
        ("HostKeyAlgorithms=-*-cert-v01@openssh.com", "is not known"),
        ("RevokedHostKeys=ca.pub", "is revoked"),
        ("RevokedHostKeys=serial.krl", "is revoked"),
    ] {
        assert_fails(certified(&[option]), cause);
    }

    project.sh(&format!("echo \"{address} $(cat ca.pub)\" >by-address"));
    let aliased = ["HostKeyAlias=web", "UserKnownHostsFile=by-address"];
    assert_runs_as(with(&aliased), "root");
    assert_fails(
        with(&[&aliased[..], &["CheckHostIP=yes"]].concat()),
        "has changed",
    );
    let unwritable = [
        "StrictHostKeyChecking=accept-new",
        "UserKnownHostsFile=/proc/known_hosts",
    ];
    assert_fails(with(&unwritable), "cannot write");
    assert_fails(
        with(&["RemoteForward=22 127.0.0.1:1"]),
        "cannot forward port 22",
    );
}
