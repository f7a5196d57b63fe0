//! SOPS with age, and `sdb://` with the `env` driver. `tests/hosts/sources.rs` has Vault.

use serde_json::json;

use crate::project::{Project, Run};

const INSTALL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/install-tool");

/// Runs shell text with sops, and the project's age key, at hand.
fn with_sops(project: &Project, script: &str) -> Run {
    project.try_sh(&format!(
        "PATH=$(dirname $('{INSTALL}' sops)):$(dirname $('{INSTALL}' age)):$PATH
         [ -e home/key ] || age-keygen -o home/key 2>/dev/null
         export SOPS_AGE_KEY_FILE=home/key SOPS_AGE_RECIPIENTS=$(age-keygen -y home/key)
         as_yaml='--input-type yaml --output-type yaml'
         {script}"
    ))
}

#[test]
#[ignore = "installs sops and age: run tests/run"]
fn each_form_of_a_sops_file_is_decrypted_masked_and_not_cached() {
    let project = Project::local();
    let values = "db:\n  word: '{{ Tamarind-55'\n  port: 5432\n  answer: 'yes'\n  user_unencrypted: ann-plain\n  \
                  list:\n    # a comment\n    - Heron-9\n";
    let app = "app: {cmd.run: [name: {{ ('echo ' ~ pillar | json | quote) | json }}]}";
    project
        .write("master", "pillar_cache: true")
        .write(
            "pillar/top.sls",
            "base: {'*': [found, named, alone, whole, imports]}",
        )
        .write("pillar/found.sls", values)
        .write("pillar/named.sls", "named: Larkspur-81\n")
        .write("pillar/alone.sls", "alone: Foxglove-27\n")
        .write(
            "pillar/whole.sls",
            "whole: Quince-{{ 1 + 2 }}\nother: Medlar-12\n",
        )
        .write(
            "pillar/imports.sls",
            "{% import_json 'data.json' as data %}\nimported: {{ data.word }}",
        )
        .write("pillar/data.json", r#"{"word": "Sorrel-64"}"#)
        .write("states/app.sls", app);
    let encrypt = "cd pillar; export SOPS_AGE_KEY_FILE=../home/key
        for name in found named alone; do sops encrypt -i $as_yaml $name.sls; done
        sops encrypt -i whole.sls; sops encrypt -i data.json
        sed -i '1i #!yaml|sops' named.sls; sed -i '1i #!sops' alone.sls";
    with_sops(&project, encrypt).exits(0);

    let run = with_sops(&project, "salina local pillar.items --out=json --static");
    assert_eq!(
        run.exits(0).host("local"),
        json!({
            "db": {
                "word": "{{ Tamarind-55", "port": 5432, "answer": "yes", "user_unencrypted": "ann-plain",
                "list": ["Heron-9"],
            },
            "named": "Larkspur-81", "alone": "Foxglove-27", "whole": "Quince-3", "other": "Medlar-12",
            "imported": "Sorrel-64",
        })
    );
    let run = with_sops(&project, "salina local state.apply app");
    run.exits(0).mentions("ann-plain");
    for word in [
        "Tamarind", "Heron", "Larkspur", "Foxglove", "Quince", "Medlar", "Sorrel",
    ] {
        run.hides(word);
        assert_eq!(project.sh(&format!("grep -rl {word} home || true")), "");
    }
}

#[test]
#[ignore = "installs sops and age: run tests/run"]
fn a_sops_file_needs_its_key_and_its_mac_except_in_a_review() {
    let project = Project::local();
    project
        .write(".gitignore", "/home")
        .write("pillar/top.sls", "base: {'*': [db]}")
        .write(
            "pillar/db.sls",
            "db: {word: Tamarind-55, other: Heron-9, user_unencrypted: ann}\n",
        )
        .write("states/top.sls", "base: {'*': [app]}")
        .write(
            "states/app.sls",
            "/etc/db: {file.managed: [contents_pillar: 'db:word']}",
        );
    let rotate = r#"sops encrypt -i $as_yaml pillar/db.sls
        git init -q; git add -A; git -c user.name=ops -c user.email=ops@example.org commit -qm old
        sops set $as_yaml pillar/db.sls '["db"]["word"]' '"Larkspur-81"'"#;
    with_sops(&project, rotate).exits(0);
    project
        .run(&["check", "--strict"])
        .exits(0)
        .mentions("not checked: 0");
    project
        .run(&["diff", "HEAD"])
        .exits(0)
        .mentions("secret changed: the pillar key db:word")
        .hides("db:other");

    let items = "salina local pillar.items";
    with_sops(&project, &format!("SOPS_AGE_KEY_FILE=home/none {items}"))
        .exits(20)
        .mentions("cannot render pillar/db.sls")
        .mentions("sops cannot decrypt it");
    with_sops(
        &project,
        &format!("sed -i 's/: ann/: root/' pillar/db.sls; {items}"),
    )
    .exits(20)
    .mentions("its MAC does not match");
    with_sops(
        &project,
        &format!("sed -i '/^sops:/,$d' pillar/db.sls; {items}"),
    )
    .exits(20)
    .mentions("not the `sops` key");
    project.write("pillar/db.sls", "#!yaml|sops\nword: Tamarind-55");
    with_sops(&project, items)
        .exits(20)
        .mentions("SOPS has not encrypted it");
}

#[test]
fn a_variable_serves_the_master_file_the_roster_and_templates() {
    let project = Project::local();
    let roster = "local:\n  transport: local\n  minion_opts: {cachedir: '@DIR@/home/journal'}\n  \
                  own: {driver: env}\n  port: sdb://own/PORT\n  grains: {rack: sdb://own/RACK}\n";
    let app = "app: {cmd.run: [name: 'echo {{ opts.site.word }} {{ grains.rack }} {{ salt.sdb.get(\"sdb://vars/WORD\") }}']}";
    project
        .write("roster", roster)
        .write(
            "master",
            "vars: {driver: env}\nsite: {word: 'sdb://vars/SITE'}\npillar_cache: true",
        )
        .write("pillar/top.sls", "base: {'*': [copy]}")
        .write(
            "pillar/copy.sls",
            "copy: {{ salt['config.get']('site:word') }}",
        )
        .write("states/app.sls", app);
    let with_variables = |words| {
        project.try_sh(&format!(
            "PORT=22 RACK=Heron-9 SITE=Tamarind-55 WORD=Larkspur-81 salina {words}"
        ))
    };
    with_variables("local state.apply app --show-secrets")
        .exits(0)
        .mentions("Tamarind-55 Heron-9 Larkspur-81");
    let run = with_variables("local state.apply app");
    for word in ["Tamarind", "Larkspur", "Heron"] {
        run.exits(0).hides(word);
        assert_eq!(project.sh(&format!("grep -rl {word} home || true")), "");
    }

    project.run(&["check", "local", "app", "--strict"]).exits(0);
    let ping = || project.run(&["local", "test.ping"]);
    ping()
        .exits(1)
        .mentions("cannot read sdb://own/PORT")
        .mentions("not set");
    project.write("master", "ssh_user: sdb://osenv/NO_SUCH_USER");
    ping()
        .exits(1)
        .mentions("`ssh_user` in master, line 1")
        .mentions("not set");
    project.write("master", "db: {driver: sqlite3}\nword: sdb://db/word");
    ping().exits(1).mentions("not `sqlite3`");
}

#[test]
fn a_host_cannot_choose_the_address() {
    let project = Project::local();
    project.write(
        "states/app.sls",
        "{{ salt['sdb.get'](salt['cmd.run']('echo sdb://osenv/HOME')) }}: test.nop",
    );
    project
        .run(&["local", "state.apply", "app"])
        .exits(20)
        .mentions("only the tree may");

    let claim = "def word():\n    return {'word': 'sdb://osenv/' + 'HOME'}\n";
    project.write("states/_grains/word.py", claim);
    project
        .run(&["local", "config.get", "word"])
        .exits(20)
        .mentions("only the tree may");
    project.write("pillar/top.sls", "base: {'*': [site]}");
    project.write(
        "pillar/site.sls",
        "vars: {driver: env}\nown: sdb://vars/WORD",
    );
    project
        .try_sh("WORD=Heron-9 salina local config.get own")
        .exits(0)
        .mentions("Heron-9");

    let module = "def named():\n    return __salt__['sdb.get']('sdb://osenv/WORD')\n\
                  def other():\n    return __salt__['sdb.get']('sdb://osenv/' + 'HOME')\n";
    project.write("states/_modules/site.py", module);
    project
        .try_sh("WORD=Tamarind-55 salina local site.named")
        .exits(0)
        .mentions("Tamarind-55");
    project
        .run(&["local", "site.other"])
        .exits(20)
        .mentions("may not ask the controller");
}
