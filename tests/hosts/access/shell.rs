//! `salina ssh` over real SSH.

use super::*;

/// It resizes its own terminal once the host has seen the first size.
const ON_A_TERMINAL: &str = r#"stty rows 30 cols 100; stty -g >before
(until grep -q '30 100' screen; do sleep 0.05; done; stty cols 90 </dev/tty) &
salina ssh web1 'stty size; until [ "$(stty size)" = "30 90" ]; do sleep 0.05; done; echo "is $TERM"; exit 5'
code=$?; stty -g >after; exit $code"#;

#[test]
#[ignore = "needs root: run tests/run"]
fn a_shell_has_the_rosters_route_a_terminal_and_an_exit_code() {
    let host = debian();
    serve(&host, 2202, "ListenAddress ::1");
    let jump = format!("ProxyJump=root@{}", host.address);
    let behind = with_options(
        json!({"host": "::1", "port": 2202, "priv": lab::key()}),
        &[&jump],
    );
    let by_program = json!({"host": host.address, "priv": lab::key(), "transport": "openssh"});
    let project = lab::project();
    project
        .write("session", ON_A_TERMINAL)
        .sh("head -c 3000000 /dev/urandom >bytes");
    for entry in [behind, with_options(by_program, &[])] {
        project.write("roster", &json!({"web1": entry}).to_string());
        project.sh("salina ssh web1 cat <bytes >back; cmp bytes back");
        project.try_sh("echo 'exit 9' | salina ssh web1").exits(9);
        project
            .try_sh(
                ": >screen; SHELL=/bin/sh TERM=vt100 timeout 60 script -qefc 'sh session' screen",
            )
            .exits(5)
            .mentions("is vt100");
        assert_eq!(project.read("before"), project.read("after"));
    }

    let unknown = json!({"web1": {"host": host.address, "priv": lab::key()}});
    project.write("roster", &unknown.to_string());
    project
        .run(&["ssh", "web1", "true"])
        .exits(255)
        .mentions("is not known");
}
