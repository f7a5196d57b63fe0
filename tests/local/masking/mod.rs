//! A secret stays masked in whatever form it is shown, and masking garbles nothing else.

use serde_json::{Value, json};

use crate::project::{Project, Run};

fn with_pillar(pillar: Value) -> Project {
    let project = Project::local();
    project.write("pillar/top.sls", "base: {'*': [app]}");
    project.write("pillar/app.sls", &format!("#!json\n{pillar}"));
    project
}

/// Writes `template` over an old file, and gives the run with its diff.
fn deploy(project: &Project, template: &str) -> Run {
    let state =
        "conf: {file.managed: [name: '@DIR@/conf', source: 'salt://conf', template: jinja]}";
    project.write("states/app.sls", state);
    project.write("states/conf", template).write("conf", "");
    let run = project.run_json(&["local", "state.apply", "app"]);
    run.exits(0);
    run
}

fn diff(run: &Run) -> String {
    let state = run.state("local", "conf");
    state["changes"]["diff"].as_str().unwrap().into()
}

#[test]
fn a_secret_stays_masked_after_any_filter() {
    let project = with_pillar(json!({"db": {"password": "Heron'é\\n&<\"😀 %41/Marsh"}}));
    let forms = [
        "pw | urlencode",
        "{'p': pw} | urlencode",
        "pw | tojson",
        "pillar.db | tojson | tojson",
        "pillar.db | json | quote | yaml_dquote",
        "pw | yaml_squote",
        "pillar.db | yaml",
        "pillar.db",
        "pw | e | e",
        "pw | upper",
        "pw | regex_escape",
        "pw | replace('/', '%')",
        "pw.replace(\"'\", \"''\")",
    ];
    let lines = forms
        .map(|form| format!("kept {{{{ {form} }}}}\n"))
        .concat();
    let run = deploy(
        &project,
        &format!("{{% set pw = pillar.db.password %}}{lines}"),
    );
    assert_eq!(diff(&run).matches("+kept ").count(), forms.len());
    assert!(project.read("conf").contains("Heron"));
    run.hides("Heron").hides("Marsh").hides("HERON");
    assert_eq!(project.sh("grep -rli heron home/.local || true"), "");
}

#[test]
fn a_text_that_holds_a_secret_stays_masked_in_base64() {
    let project =
        with_pillar(json!({"password": "Heron\"of-the-marsh", "token": "SGVyb24tZGVjb2RlZA=="}));
    let forms = [
        "pillar.password | base64_encode",
        "('app:' ~ pillar.password) | base64_encode",
        "{'auth': pillar.password} | tojson | base64_encode | base64_encode",
        "salt['hashutil.base64_b64encode']('ab' ~ pillar.password)",
        "salt['hashutil.base64_encodestring']('x' * 50 ~ pillar.password)",
        "pillar.token | base64_decode",
        "(pillar.password ~ 'app') | md5",
    ];
    let lines = forms.map(|form| format!("{{{{ {form} }}}}\n")).concat();
    let run = deploy(&project, &(lines + "{{ 'public' | base64_encode }}\n"));
    let written = project.read("conf");
    for line in written.lines().filter(|line| line.len() > 8) {
        run.hides(line);
    }
    run.mentions("+cHVibGlj");

    let state = "c: {cmd.run: [name: {{ ('printf %s ' ~ ('u:' ~ pillar.password) | quote ~ ' | base64') | json }}]}";
    project.write("states/app.sls", state);
    let run = project.run_json(&["local", "state.apply", "app"]);
    let shown = run.exits(0).state("local", "c")["changes"]["stdout"].to_string();
    assert!(shown.starts_with("\"dTp*****"), "{shown}");
}

#[test]
fn file_serialize_shows_a_secret_in_no_format() {
    let long = format!(
        "Heron's \"é\" \\ {} Marsh\nsecond Egret",
        "and so on ".repeat(12)
    );
    let project = with_pillar(json!({"app": {"db": {"password": long, "port": "kept-5432"}}}));
    for (format, dataset, options) in [
        ("yaml", "app", "[]"),
        ("yaml", "app", "[default_style: \"'\", allow_unicode: true]"),
        ("json", "app", "[ensure_ascii: true]"),
        ("toml", "app", "[]"),
        ("configparser", "app", "[]"),
        ("keyvalue", "'app:db'", "[quoting: true]"),
    ] {
        let state = format!(
            "conf: {{file.serialize: [name: '@DIR@/conf', serializer: {format}, \
             dataset_pillar: {dataset}, serializer_opts: {options}]}}"
        );
        project.write("states/app.sls", &state).write("conf", "\n");
        let run = project.run_json(&["local", "state.apply", "app"]);
        run.exits(0).mentions("kept-5432");
        run.hides("Heron")
            .hides("so on")
            .hides("Marsh")
            .hides("Egret");
    }
}

#[test]
fn secrets_are_known_by_more_keys_and_by_shape() {
    let project = with_pillar(json!({
        "pwd": "Heron-1", "credentials": ["Heron-2"], "aws_access_key_id": "Heron-3",
        "encryptionKey": "Heron-4", "bindpw": "Heron-5",
        "database": "postgres://app:Heron%2F6@db/app",
    }));
    let key = "-----BEGIN OPENSSH PRIVATE KEY-----\nHeronAAAAB3NzaC1yc2EAAAADAQABAAABAQC+abcdefgh\n\
               Heron==\n-----END OPENSSH PRIVATE KEY-----";
    let template = format!(
        "{{{{ pillar.values() | list }}}}\nalone Heron/6\nredis://:Heron-7@cache:6379\n{key}\n\
         http://web:8080?to=ann@example.org\n"
    );
    deploy(&project, &template)
        .hides("Heron")
        .mentions("postgres://app:**********@db/app")
        .mentions("+-----END OPENSSH PRIVATE KEY-----")
        .mentions("http://web:8080?to=ann@example.org");
}

#[test]
fn an_ordinary_word_is_masked_only_where_it_stands_alone() {
    let project =
        with_pillar(json!({"password": "root", "secrets": ["diff", "conf", "swordfish"]}));
    let kept = "/root/app.conf ~/x/root chroot root-login rooted\n";
    let run = deploy(
        &project,
        &format!("{kept}password=root.\nid-swordfish\nmysql -proot\nhttp://h/root\n"),
    );
    let expected = format!("+{kept}+password=*.\n+id-*\n+mysql -p*\n+http://h/*\n");
    assert!(
        diff(&run).ends_with(&expected.replace('*', "**********")),
        "{}",
        diff(&run)
    );
    run.mentions(&format!(
        "file_|-conf_|-{}_|-managed",
        project.path("conf").display()
    ));
}

#[test]
fn no_log_hides_a_command_in_every_format() {
    let project = Project::local();
    let states = "named: {cmd.run: [names: [echo Heron-1, echo Heron-2], no_log: true]}\n\
                  true Heron-3: {cmd.run: [no_log: true]}\n";
    project.write("states/app.sls", states);
    for format in [
        "json",
        "yaml",
        "nested",
        "raw",
        "txt",
        "table",
        "summary",
        "highstate",
    ] {
        let reports = ["--events=/dev/stderr", "--report=junit=/dev/stderr"];
        let call = ["local", "state.apply", "app", "--out", format];
        let run = project.run(&[&call[..], &reports].concat());
        run.exits(0).mentions("named").hides("Heron");
    }
    let results = project
        .run_json(&["local", "state.apply", "app"])
        .host("local");
    assert_eq!(results.as_object().unwrap().len(), 3);
}

#[test]
fn each_value_of_a_decrypted_file_is_a_secret() {
    let project = Project::local();
    let gpg = "#!/bin/sh\ncat >/dev/null; printf 'word: Heron-9\\npin: 4821\\n'\n";
    project
        .write("bin/gpg", gpg)
        .write("pillar/top.sls", "base: {'*': [app]}");
    let message = "#!gpg|yaml\n-----BEGIN PGP MESSAGE-----\nx\n-----END PGP MESSAGE-----\n";
    project.write("pillar/app.sls", message);
    let state =
        "say: {test.show_notification: [text: 'is {{ pillar.word }} {{ pillar.pin }} 148210']}";
    project.write("states/app.sls", state);
    let run = project.try_sh("chmod +x bin/gpg; PATH=$PWD/bin:$PATH salina local state.apply app");
    run.exits(0).mentions("is ********** ********** 148210");
}
