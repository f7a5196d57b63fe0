//! The controller as a CA, with openssl as the judge.

use serde_json::json;

use crate::project::{Project, Run, recipe};

const PAGE: &str = "certificates.md";
const APPLY: [&str; 3] = ["web1", "state.apply", "app"];
const RESTART: &str =
    "restart: {cmd.wait: [name: 'echo x >>@DIR@/restarts', watch: [x509: certificate]]}\n";

/// The manual's recipe.
fn project() -> Project {
    let project = Project::locals(&["web1", "db1"]);
    project.sh(&recipe(PAGE, "A CA"));
    project.write("master", &recipe(PAGE, "A policy"));
    let states = recipe(PAGE, "The states").replace("/etc/pki", "@DIR@/pki");
    project.write("states/app.sls", &format!("{states}\n{RESTART}"));
    project
}

fn edit(project: &Project, file: &str, old: &str, new: &str) {
    let text = project.read(file);
    assert!(text.contains(old), "{text}");
    project.write(file, &text.replace(old, new));
}

#[track_caller]
fn verify(project: &Project) {
    project.sh("openssl verify -x509_strict -purpose sslserver -verify_hostname www.example.com -CAfile ca/ca.crt pki/www.crt");
    assert_eq!(
        project.sh("openssl pkey -in pki/www.key -pubout"),
        project.sh("openssl x509 -in pki/www.crt -noout -pubkey")
    );
}

#[track_caller]
fn changes(project: &Project) -> serde_json::Value {
    project
        .run_json(&APPLY)
        .exits(0)
        .state("web1", "certificate")["changes"]
        .clone()
}

#[track_caller]
fn refused(project: &Project, words: &str) -> Run {
    let run = project.run(&APPLY);
    assert_ne!(run.mentions(words).code, Some(0));
    assert!(!project.path("pki/www.crt").exists());
    run
}

#[test]
fn a_saved_plan_issues_and_a_second_run_needs_no_ca_key() {
    let project = project();
    project
        .run(&[&APPLY[..], &["--save-plan=plan"]].concat())
        .exits(0);
    assert!(!project.path("pki").exists());
    project
        .run(&["plan", "apply", "plan"])
        .exits(0)
        .hides("PRIVATE KEY");
    verify(&project);
    assert_eq!(project.sh("stat -c %a pki/www.key"), "400");
    project.sh("rm ca/ca.key");
    assert!(project.run_json(&APPLY).exits(0).changed("web1").is_empty());
    assert_eq!(project.read("restarts"), "x\n");
}

#[test]
fn each_difference_renews_once_and_the_watcher_fires() {
    let project = project();
    edit(&project, "master", "days_valid: 90", "days_valid: 20");
    changes(&project);
    edit(&project, "master", "days_valid: 20", "days_valid: 90");
    assert_eq!(changes(&project), json!({"expiration": true}));
    project.sh("openssl x509 -in pki/www.crt -noout -checkend $((89 * 86400))");

    edit(&project, "states/app.sls", "algo: ec", "algo: ed25519");
    let mut changed = changes(&project);
    assert_eq!(changed["private_key"], true);
    verify(&project);

    edit(
        &project,
        "states/app.sls",
        "DNS:www.example.com",
        "DNS:www.example.com, IP:10.0.0.7",
    );
    changed = changes(&project);
    assert_eq!(changed["extensions"]["changed"], json!(["subjectAltName"]));
    project.sh("openssl verify -verify_ip 10.0.0.7 -CAfile ca/ca.crt pki/www.crt");

    for kind in ["rsa:2048", "ed25519", "ec -pkeyopt ec_paramgen_curve:P-384"] {
        let make = recipe(PAGE, "A CA").replace("ec -pkeyopt ec_paramgen_curve:P-256", kind);
        project.sh(&format!("rm -r ca\n{make}"));
        assert_eq!(changes(&project)["signing_private_key"], true);
        verify(&project);
    }
    assert_eq!(changes(&project), json!({}));
    assert_eq!(project.read("restarts").lines().count(), 7);

    let serial = || project.sh("openssl x509 -in pki/www.crt -noout -serial");
    let before = serial();
    edit(
        &project,
        "states/app.sls",
        "days_remaining: 30",
        "append_certs: ['@DIR@/ca/ca.crt']",
    );
    assert_eq!(changes(&project), json!({"additional_certs": true}));
    assert_eq!((serial(), changes(&project)), (before, json!({})));
    assert!(
        project
            .read("pki/www.crt")
            .ends_with(&project.read("ca/ca.crt"))
    );
}

#[test]
fn a_host_gets_no_name_or_right_beyond_the_policy() {
    let project = project();
    let states = project.read("states/app.sls");
    let cn = "CN: {{ grains.id }}.example.com";
    for (new, words) in [
        (
            "CN: {{ salt['cmd.run']('echo db1') }}.example.com",
            "`db1.example.com` is not among its `allowed_names`",
        ),
        (
            "CN: __slot__:salt:cmd.run('echo db1.example.com')",
            "is a slot",
        ),
        (
            "onlyif: [{fun: x509.sign_remote_certificate, CN: db1.example.com}]",
            "outside its bundle",
        ),
        (
            "nameConstraints: critical",
            "does not support the argument `nameConstraints`",
        ),
    ] {
        project.write("states/app.sls", &states.replace(cn, new));
        refused(&project, words);
    }
    project.write(
        "states/app.sls",
        &states.replace(cn, "basicConstraints: CA:true"),
    );
    edit(
        &project,
        "master",
        "basicConstraints: critical, CA:false",
        "",
    );
    refused(&project, "only the policy may say `CA:true`");

    project.write("states/app.sls", &states);
    project
        .run(&["db1", "state.apply", "app"])
        .mentions("`minions` does not match db1");
    edit(
        &project,
        "master",
        "minions: web*",
        "minions: G@kernel:Linux",
    );
    refused(&project, "depends on grains");
}

#[test]
fn a_hosts_python_cannot_have_a_certificate_signed() {
    let project = project();
    let plug_in = "def ask(name):\n    __states__['x509.private_key_managed']('@DIR@/pki/www.key', algo='ec', makedirs=True)\n    \
        return __states__['x509.certificate_managed'](name, signing_policy='www', private_key='@DIR@/pki/www.key', CN='www.example.com')\n";
    project
        .write("states/_states/own.py", plug_in)
        .write("states/app.sls", "'@DIR@/pki/www.crt': own.ask");
    refused(&project, "signs only for a state that stands in the tree");
}

#[test]
fn the_cas_key_may_be_missing_wrong_or_sealed() {
    let project = project();
    project.sh("mv ca/ca.key real.key");
    refused(&project, "cannot read its `signing_private_key`");
    project.sh("cp pki/www.key ca/ca.key");
    refused(&project, "is not the key of its `signing_cert`");
    project.sh("rm -f ca/ca.key; openssl pkey -in real.key -aes256 -passout pass:tangerine-42 -out ca/ca.key");
    refused(&project, "needs a `signing_private_key_passphrase`");
    edit(
        &project,
        "master",
        "minions: web*",
        "signing_private_key_passphrase: tangerine-41",
    );
    refused(&project, "does not open the key").hides("tangerine");
    edit(&project, "master", "tangerine-41", "tangerine-42");
    changes(&project);
    verify(&project);
}

#[test]
fn no_key_is_lost() {
    let project = project();
    project.write("pki/www.key", "precious");
    refused(&project, "set `overwrite: True`");
    project.sh("openssl ecparam -genkey -name prime256v1 >pki/www.key; chmod 400 pki/www.key");
    assert_eq!(
        project.run_json(&APPLY).exits(0).changed("web1"),
        ["certificate", "restart"]
    );

    let both = || project.sh("cat pki/www.key pki/www.crt");
    let before = both();
    edit(&project, "states/app.sls", "algo: ec", "algo: ed25519");
    edit(
        &project,
        "states/app.sls",
        "restart:",
        "fail: test.fail_without_changes\nrestart:",
    );
    project
        .run(&[&APPLY[..], &["--undo-on-failure"]].concat())
        .mentions("The certificate has been recreated");
    assert_eq!(both(), before);

    project.write("pki/www.crt", &before);
    project.run(&APPLY).mentions("holds a private key");
    assert_eq!(project.read("pki/www.crt"), before);
}

#[test]
fn a_bundle_is_refused() {
    let run = project().run(&["bundle", "web1", "app", "-o", "out"]);
    assert_ne!(
        run.mentions("only the controller can answer x509.sign_remote_certificate")
            .code,
        Some(0)
    );
}

#[test]
fn check_finds_what_would_not_be_signed() {
    let project = project();
    let check = |id| project.run(&["check", id, "app", "--strict"]);
    project.sh("rm ca/ca.key");
    check("web1").exits(0);
    check("db1").exits(20).mentions("does not match db1");
    edit(&project, "master", " www.example.com,", "");
    check("web1")
        .exits(20)
        .mentions("`www.example.com` is not among");

    project.write("states/app.sls", "nothing: test.nop");
    edit(&project, "master", "serverAuth", "serverAuht");
    check("web1")
        .exits(20)
        .mentions("serverAuht")
        .mentions("master");
    project.sh("rm ca/ca.crt");
    check("web1")
        .exits(0)
        .mentions("cannot read its `signing_cert`");
    edit(&project, "master", "minions:", "minion:");
    check("web1").exits(20).mentions("`minion`");
}
