//! Secrets under `diff` and `check`.

use super::{commit, message, project};

#[test]
fn a_host_that_gains_an_encrypted_value_is_named() {
    let project = project();
    let pillar = |ciphertext| format!("#!yaml|gpg\ndb:\n  word: {}", message(ciphertext));
    project
        .write("pillar/top.sls", "base: {'web*': [db]}")
        .write("pillar/db.sls", &pillar("hQEMA1"));
    project.write(
        "states/app.sls",
        "/etc/db: {file.managed: [contents: 'auth {{ pillar.db.word }}']}",
    );
    commit(&project);
    project
        .run(&["check", "web*", "--strict"])
        .exits(0)
        .mentions("errors: 0, warnings: 0, not checked: 0");

    project
        .write("pillar/top.sls", "base: {'*': [db]}")
        .write("pillar/db.sls", &pillar("hQEMA2"));
    project
        .run(&["diff", "HEAD"])
        .exits(0)
        .mentions("lb1:\n  gains a secret: the pillar key db:word")
        .mentions("web1, web2:\n  secret changed: the pillar key db:word")
        .mentions("-auth <secret db:word>\n    +auth <secret db:word>");
    project
        .write("pillar/top.sls", "base: {web1: [db]}")
        .write("states/top.sls", "base: {web1: [app]}");
    project
        .run(&["diff", "HEAD"])
        .mentions("web2:\n  loses a secret: the pillar key db:word");
}

#[test]
fn nothing_that_is_made_of_a_plain_secret_is_shown() {
    let project = project();
    let template = "{% set word = pillar.db.password %}\
        a {{ word }}\nb {{ word[:6] }}\nc {{ word.upper() }}\nd {{ word | md5 }}\ne {{ 'x' | hmac_compute(word) }}\n\
        f {{ pillar.dsn }}\ng {{ pillar.digest }}\nh {{ pillar.pin_secret }}\ni {{ pillar.crypted }}\nj {{ token[2:] }}\n\
        api_key = WORD-in-the-file\nport PORT\n";
    let states = "/etc/db: {file.managed: [source: 'salt://db', template: jinja, context: {token: WORD-in-a-state}]}\n\
        'login {{ pillar.db.password }}': cmd.run\n\
        /etc/quiet: {file.managed: [contents: WORD-quiet, show_changes: false]}\n\
        'mount WORD-unlogged': {cmd.run: [no_log: true, cwd: /WORD]}\n\
        /etc/app/secret: {file.managed: [contents: WORD-by-name]}\n";
    let pillar = "db: {password: WORD-55}\ndsn: user=app pw=WORD-55\ndigest: {{ 'WORD-55' | md5 }}\n\
        pin_secret: PIN\ncrypted: $6$salt$WORDxxxxxxxx\n";
    let write = |word, pin, port| {
        let fill = |text: &str| {
            text.replace("WORD", word)
                .replace("PIN", pin)
                .replace("PORT", port)
        };
        project
            .write("pillar/db.sls", &fill(pillar))
            .write("states/db", &fill(template));
        project.write("states/app.sls", &fill(states));
    };
    project.write("pillar/top.sls", "base: {'*': [db]}");
    write("Tamarind", "q7z", "80");
    commit(&project);
    write("Larkspur", "w8x", "81");

    let mut hidden =
        Vec::from(["amari", "AMARI", "arksp", "ARKSP", "q7z", "w8x"].map(String::from));
    for word in ["Tamarind-55", "Larkspur-55"] {
        let made = format!(
            "import hashlib, hmac; print(hashlib.md5(b'{word}').hexdigest(), hmac.new(b'{word}', b'x', 'sha256').hexdigest())"
        );
        hidden.extend(
            project
                .sh(&format!("python3 -c \"{made}\""))
                .split(' ')
                .map(String::from),
        );
    }
    for flag in [
        "--out=nested",
        "--out=json",
        "--out=markdown",
        "--show-secrets",
    ] {
        let run = project.run(&["diff", "HEAD", "web1", flag]);
        run.exits(0)
            .mentions("the pillar key db:password")
            .mentions("+port 81");
        for word in &hidden {
            run.hides(word);
        }
    }
}

#[test]
fn a_change_behind_a_test_of_a_secret_is_not_lost() {
    let project = project();
    let app =
        |id| format!("{{% if pillar.token == 'Tamarind-55' %}}\n{id}: test.nop\n{{% endif %}}");
    project
        .write("pillar/top.sls", "base: {'*': [a]}")
        .write("pillar/a.sls", "token: Tamarind-55");
    project.write("states/app.sls", &app("one"));
    commit(&project);
    project.write("states/app.sls", &app("two"));
    let run = project.run(&["diff", "HEAD", "--detailed-exit-code"]);
    run.exits(2).mentions("not shown: states/app.sls");
}

#[test]
fn a_vault_path_is_one_token_whose_inside_is_not_checked() {
    let project = project();
    let states = "/a: {file.managed: [contents: '{{ pillar.word }} {{ pillar.db.word }} PORT']}\n\
                  /b: {file.managed: [contents_pillar: 'db:key', mode: '{{ pillar.db.mode }}']}\n";
    let master = "ext_pillar: [vault: 'path=secret/{minion}', vault: {conf: path=secret/db, nesting_key: db}]";
    project
        .write("master", master)
        .write("states/app.sls", &states.replace("PORT", "80"));
    commit(&project);
    let check = project.run(&["check", "web*", "--strict"]);
    check.exits(0).mentions("not checked: the inside of Vault");

    project.write("master", &master.replace("secret/db", "secret/admin"));
    project.write("states/app.sls", &states.replace("PORT", "81"));
    project
        .run(&["diff", "HEAD", "web1"])
        .exits(0)
        .mentions("gains a secret: Vault's secret/admin\n")
        .mentions("loses a secret: Vault's secret/db\n")
        .mentions("-mode: \"<secret Vault's secret/db, key mode>\"")
        .mentions(
            "+<secret Vault's secret/web1, key word> <secret Vault's secret/admin, key word> 81",
        )
        .mentions("not checked: the inside of Vault");
}

#[test]
fn what_a_token_cannot_do_in_place_of_its_secret_is_no_error() {
    let project = project();
    project.write("pillar/top.sls", "base: {web1: [whole], web2: [value]}");
    let whole = "#!gpg|yaml\n-----BEGIN PGP MESSAGE-----\nx\n-----END PGP MESSAGE-----\n";
    project.write("pillar/whole.sls", whole);
    project.write(
        "pillar/value.sls",
        &format!("#!yaml|gpg\ndb:\n  users: {}", message("x")),
    );
    project.write(
        "states/app.sls",
        "{{ (pillar.db.users | load_json).first }}: test.nop",
    );
    let run = project.run(&["check"]);
    run.exits(0)
        .mentions("the inside of the encrypted file pillar/whole.sls");
    project.write(
        "states/app.sls",
        "/a: {file.managed: [contents: '{{ pillar.db.users }}', mode: rwx]}",
    );
    project.run(&["check", "web2"]).exits(20).mentions("`mode`");
}
