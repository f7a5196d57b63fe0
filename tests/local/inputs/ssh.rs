//! ssh_config as editors save it, and options that must not be passed over. No login is made: the
//! ProxyCommand says where one would have gone.

use crate::project::{Project, Run};

fn ping(project: &Project, ssh_config: &[u8]) -> Run {
    project.write("roster", "web1: 127.0.0.1");
    project.write_bytes("home/.ssh/config", ssh_config);
    project.run(&["web1", "test.ping"])
}

const PROXY: &str = "Host *\n  ProxyCommand sh -c 'echo dialled %h:%p >&2'\n";

#[test]
fn a_byte_order_mark_does_not_hide_the_first_host_line() {
    let project = Project::local();
    let text = format!("\u{feff}Host other\r\n  Port 1\r\n{PROXY}");
    let utf16 = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    project.write("home/.ssh/part", &text);
    for config in [text.as_bytes(), &utf16, b"# caf\xe9\nInclude part\n"] {
        ping(&project, config)
            .exits(20)
            .mentions("dialled 127.0.0.1:22");
        project.run(&["--roster=sshconfig", "-H"]).mentions("other");
    }
    project.write("home/.ssh/known_hosts", "\u{feff}first ssh-ed25519 AAAA\n");
    let run = project.run(&["--roster=sshknownhosts", "-H"]);
    run.exits(0).mentions("first").hides("\u{feff}");
    project.write("roster", "web1: {host: 127.0.0.1, transport: openssh}");
    project
        .run(&["web1", "test.ping"])
        .exits(20)
        .mentions("byte order mark");
}

#[test]
fn only_a_comment_may_be_in_another_encoding() {
    let project = Project::local();
    let ping = |lines: &[u8]| ping(&project, &[lines, b"\n", PROXY.as_bytes()].concat());
    for lines in [
        &b"UserKnownHostsFile /caf\xe9"[..],
        b"Include caf\xe9",
        b"Match exec \"test -e /caf\xe9\"",
    ] {
        ping(lines).exits(20).mentions("not UTF-8").hides("dialled");
    }
    for lines in [&b"Port 22 # caf\xe9"[..], b"Host other\n  User caf\xe9"] {
        ping(lines).mentions("dialled");
    }
}

#[test]
fn an_option_that_cannot_be_honoured_stops_the_login() {
    let project = Project::local();
    for (lines, cause) in [
        ("Host a\nHots other\n  Port 1", "did you mean `Host`"),
        ("RevokedHostKey /x", "`RevokedHostKeys`"),
        ("KnownHostsCommand /bin/true", "cannot honour"),
        ("BindInterface wg0", "cannot honour"),
        ("CanonicalizeHostname yes", "cannot honour"),
        ("PasswordAuthentication never", "yes or no"),
        ("Match localnetwork 127.0.0.0/8\n  Port 1", "cannot tell"),
    ] {
        let run = ping(&project, format!("{lines}\n{PROXY}").as_bytes());
        run.exits(20).mentions(cause).hides("dialled");
    }
    for lines in [
        "IgnoreUnknown Use*\nUseTelepathy yes",
        "KnownHostsCommand none",
        "Host other\n  BindInterface wg0",
        "Match localnetwork 127.0.0.0/8 host other\n  Port 1",
    ] {
        ping(&project, format!("{lines}\n{PROXY}").as_bytes()).mentions("dialled");
    }
    let defaults = "roster_defaults: {ssh_options: [KnownHostsCommand=/bin/true]}";
    project.write("master", defaults);
    project.write("roster", "web1: {host: 127.0.0.1, ssh_options: [Port=1]}");
    project
        .run(&["web1", "test.ping"])
        .exits(20)
        .mentions("cannot honour");
    project.write("master", "ssh_config_file: gone");
    ping(&project, b"").exits(20).mentions("cannot read gone");
}
