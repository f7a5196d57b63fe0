//! Secrets from a real Vault server.

use std::net::SocketAddr;
use std::process::{Child, Command, Stdio};

use serde_json::json;

use crate::project::{Project, eventually};

const INSTALL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/install-tool");

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A server with two secrets, its address, and shell text that sets `$vault` to its client.
fn start_vault(project: &Project) -> (Server, SocketAddr, String) {
    let vault = project.sh(&format!("'{INSTALL}' vault"));
    let address = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let mut start = Command::new(&vault);
    start.args([
        "server",
        "-dev",
        "-dev-no-store-token",
        "-dev-root-token-id=root-token",
    ]);
    start
        .arg(format!("-dev-listen-address={address}"))
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let server = Server(start.spawn().unwrap());
    let client =
        format!("export VAULT_ADDR=http://{address} VAULT_TOKEN=root-token; vault='{vault}'");
    eventually("Vault takes a secret", || {
        project
            .try_sh(&format!(
                "{client}; $vault kv put secret/hosts/web1 word=Larkspur-81"
            ))
            .code
            == Some(0)
    });
    project.sh(&format!("{client}; $vault secrets enable -version=1 -path=old kv; $vault kv put old/all shared=Foxglove-27"));
    (server, address, client)
}

#[test]
#[ignore = "installs a server: run tests/run"]
fn templates_settings_and_python_read_vault_through_the_controller() {
    let project = Project::local();
    let (server, address, client) = start_vault(&project);
    let master = format!(
        "vault: {{url: 'http://{address}', auth: {{token: 'sdb://osenv/TOKEN'}}}}\npillar_cache: true\n\
         store: {{driver: vault}}\nshared: sdb://store/old/all/shared\n"
    );
    let pillar = "path: secret/hosts/web1\nwhole: {{ salt['vault.read_secret']('old/all') | json }}\n\
                  key: {{ salt['vault.read_secret']('secret/hosts/web1', 'word') }}\n\
                  absent: {{ salt['vault.read_secret']('secret/none', default='none') }}\n\
                  by_sdb: {{ salt['sdb.get']('sdb://store/secret/hosts/web1?word') }}\n\
                  setting: {{ salt['config.get']('shared') }}\n";
    let module =
        "def read(path):\n    return __salt__['vault.read_secret'](path.lower())['word']\n";
    // The pillar does not name this one.
    project.sh(&format!(
        "{client}; $vault kv put secret/built word=Teasel-5"
    ));
    project
        .write("master", &master)
        .write("pillar/top.sls", "base: {'*': [site]}")
        .write("pillar/site.sls", pillar)
        .write("states/_modules/site.py", module)
        .write(
            "states/app.sls",
            "app: {cmd.run: [name: echo {{ salt.site.read(pillar.path) }} {{ pillar.setting }}]}",
        );
    let run = |words| {
        project.try_sh(&format!(
            "TOKEN=root-token salina --out=json --static local {words}"
        ))
    };
    assert_eq!(
        run("pillar.items").exits(0).host("local"),
        json!({
            "path": "secret/hosts/web1", "whole": {"shared": "Foxglove-27"}, "key": "Larkspur-81",
            "absent": "none", "by_sdb": "Larkspur-81", "setting": "Foxglove-27",
        })
    );
    run("state.apply app --show-secrets")
        .exits(0)
        .mentions("Larkspur-81 Foxglove-27");
    run("state.apply app")
        .exits(0)
        .hides("Larkspur")
        .hides("Foxglove");
    assert_eq!(project.sh("grep -rlE 'Larkspur|Foxglove' home || true"), "");
    run("site.read OLD/ALL")
        .exits(20)
        .mentions("`vault://old/all` to `python_may_read`");
    project.write(
        "master",
        &format!("{master}python_may_read: ['*', 'vault://secret/*']"),
    );
    run("site.read OLD/ALL")
        .exits(20)
        .mentions("may not ask the controller");
    run("site.read SECRET/../OLD/ALL")
        .exits(20)
        .mentions("may not ask the controller");
    run("site.read SECRET/BUILT").exits(0).mentions("Teasel-5");
    run("vault.read_secret secret/none")
        .exits(20)
        .mentions("no secret at secret/none");
    run("sdb.get sdb://store/old/all/none")
        .exits(20)
        .mentions("no such key");

    drop(server);
    let check = project.run(&["check", "local", "app", "--strict"]);
    check.exits(0).mentions("not checked: the inside of Vault");
}

#[test]
#[ignore = "installs a server: run tests/run"]
fn only_a_named_host_keeps_vaults_policies() {
    let project = Project::locals(&["web1", "web2"]);
    let (_server, address, client) = start_vault(&project);
    let rules = r#"path "old/*" { capabilities = ["read"] }"#;
    let master = format!(
        "vault: {{url: 'http://{address}', auth: {{token: root-token}}}}\nvault_policy_writers: [web1]"
    );
    let states = format!(
        "a: {{vault.policy_present: [rules: '{rules}']}}\nb: {{site.policy: [rules: '{rules}']}}"
    );
    let plug_in = "def policy(name, rules):\n    return __states__['vault.policy_present'](name, rules + ' ')\n";
    project
        .write("master", &master)
        .write("states/app.sls", &states)
        .write("states/_states/site.py", plug_in);
    let apply = |id, test| project.run_json(&[id, "state.apply", "app", test]);
    project.run(&["check", "web1", "app"]).exits(0);
    apply("web2", "test=False")
        .exits(20)
        .mentions("does not name web2");
    assert_eq!(apply("web1", "test=True").exits(0).changed("web1").len(), 2);
    let vault = |words| project.sh(&format!("{client}; $vault policy {words}"));
    assert!(!vault("list").lines().any(|name| name == "a" || name == "b"));
    apply("web1", "test=False").exits(0);
    assert_eq!([vault("read a"), vault("read b")], [rules, rules]);
    assert!(
        apply("web1", "test=False")
            .exits(0)
            .changed("web1")
            .is_empty()
    );

    project.write(
        "states/app.sls",
        "a: {vault.policy_present: [rules: 'path {']}",
    );
    apply("web1", "test=False")
        .exits(20)
        .mentions("failed to parse policy");
    assert_eq!(vault("read a"), rules);
    let climbing = project.run(&["web1", "vault.policy_fetch", "../../../old/all"]);
    climbing.exits(20).mentions("a part of its name");
}

#[test]
#[ignore = "installs a server: run tests/run"]
fn vault_gives_each_host_its_own_secrets_and_fails_the_pillar_when_it_cannot() {
    let project = Project::locals(&["web1", "web2"]);
    let (server, address, client) = start_vault(&project);
    let master = format!(
        "vault: {{url: 'http://{address}', auth: {{method: token, token: root-token}}}}\npillar_cache: true\n\
         ext_pillar:\n- vault: path=old/all\n- vault: path=secret/hosts/{{minion}}\n"
    );
    let run = project
        .write("master", &master)
        .run_json(&["*", "pillar.items"]);
    assert_eq!(
        run.exits(0).host("web1"),
        json!({"shared": "Foxglove-27", "word": "Larkspur-81"})
    );
    assert_eq!(run.host("web2"), json!({"shared": "Foxglove-27"}));
    project.write(
        "states/app.sls",
        "say: {cmd.run: [name: 'echo {{ pillar.shared }}']}",
    );
    project
        .run(&["*", "state.apply", "app"])
        .exits(0)
        .hides("Foxglove");
    project.sh("! grep -r -e Foxglove -e Larkspur home");

    // One login serves both sources, and its token is renewed while the first host takes its time.
    let login = project.sh(&format!(
        "{client}; {{ $vault auth enable approle && \
         echo 'path \"*\" {{ capabilities = [\"read\"] }}' | $vault policy write reader - && \
         $vault write auth/approle/role/ci policies=reader token_ttl=4 secret_id_num_uses=1; }} >&2 && \
         echo \"method: approle, role_id: $($vault read -field=role_id auth/approle/role/ci/role-id), \
         secret_id: $($vault write -f -field=secret_id auth/approle/role/ci/secret-id)\""
    ));
    project.write(
        "states/slow.sls",
        "'[ {{ grains.id }} = web2 ] || sleep 6': cmd.run",
    );
    project
        .write(
            "master",
            &master.replace("method: token, token: root-token", &login),
        )
        .run(&["*", "state.apply", "slow", "-b", "1"])
        .exits(0);

    project.write(
        "master",
        &master.replace("token: root-token", "token: wrong-token"),
    );
    project
        .run(&["web1", "state.apply", "app"])
        .exits(20)
        .mentions("403")
        .hides("wrong-token");
    drop(server);
    project
        .write("master", &master)
        .run(&["web1", "state.apply", "app"])
        .exits(20)
        .mentions("the vault at");
}
