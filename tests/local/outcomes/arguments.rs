//! Faults in a state's arguments, which `salina check` finds without a host.

use super::with_states;

const FAULTS: [(&str, &str); 19] = [
    ("cmd.run: [cwd: '']", "`cwd` is empty"),
    ("cmd.wait: [runas: null]", "`runas` is empty"),
    ("cmd.run: [unless: None]", "guards nothing"),
    (
        "module.run: [name: cmd.run, cmd: id, user: app]",
        "use `runas`",
    ),
    (
        "pkg.installed: [pkgs: [a], sources: [b: /b.deb]]",
        "Only one of",
    ),
    ("pkg.latest: [pkgs: [--purge]]", "name of a package"),
    (
        "pkg.removed: [pkgs: [a: '1', a: '2']]",
        "cannot both be asked for",
    ),
    (
        "pkgrepo.managed: [enabled: true, disabled: true]",
        "Only one of enabled",
    ),
    (
        "pkgrepo.managed: [name: 'deb http://a b c', keyid: AB]",
        "both keyserver and keyid",
    ),
    ("service.running: [enabled: true]", "non-existent option"),
    ("user.present: [uid: many]", "whole number"),
    (
        "group.present: [members: [a], addusers: [b]]",
        "Conflicting options",
    ),
    ("pip.removed: [bin_env: '']", "`bin_env` is empty"),
    ("npm.removed: [dir: null]", "`dir` is empty"),
    (
        "iptables.append: [chain: INPUT, jump: ACCEPT, dport: '']",
        "`dport` is empty",
    ),
    (
        "mysql_user.present: [host: '', password: long-enough]",
        "anywhere",
    ),
    (
        "mysql_grants.present: [grant: select, database: shop, user: a]",
        "must be like shop.*",
    ),
    (
        "postgres_privileges.present: [object_name: a, object_type: chair]",
        "Invalid object_type",
    ),
    (
        "rabbitmq_user.present: [perms: [/: ['.*']]]",
        "three patterns",
    ),
];

#[test]
fn check_fails_each() {
    for (state, complaint) in FAULTS {
        let project = with_states(&format!("thing: {{{state}}}"));
        let run = project.run(&["check", "local", "app"]);
        assert_ne!(run.mentions(complaint).code, Some(0), "{state}");
    }
}
