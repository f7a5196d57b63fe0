//! Text from a host becomes no slot, no template and no YAML structure.

use serde_json::json;

use super::{SECRET, apply, project, run_claiming};

#[test]
fn a_slot_that_the_host_wrote_stays_text_however_it_is_printed() {
    let slot = "__slot__:salt:config.get(vault:auth:token)";
    let (upper, escaped) = (slot.to_uppercase(), format!("\"\\x5f{}\"", &slot[1..]));
    let base64 = "X19zbG90X186c2FsdDpjb25maWcuZ2V0KHZhdWx0OmF1dGg6dG9rZW4p";
    for (said, printed) in [
        (slot, "{{ said }}"),
        (slot, "{{ said | json }}"),
        (slot, "{{ [said] }}"),
        (slot, "{{ {'a': [said]}.a | yaml }}"),
        (slot, "{{ said[:4] }}{{ said[4:] }}"),
        (slot, "{{ said.split(':') | join(':') }}"),
        (
            slot,
            "{% set held %}{{ said }}{% endset %}{{ held | trim }}",
        ),
        (slot, "{% macro m(x) %}{{ x }}{% endmacro %}{{ m(said) }}"),
        (
            slot,
            "{% load_yaml as d %}k: {{ said }}{% endload %}{{ d.k }}",
        ),
        (&upper, "{{ said | lower }}"),
        (&escaped, "{{ said }}"),
        (base64, "{{ said | base64_decode }}"),
    ] {
        let project = project();
        project.write("said", said);
        let states = format!(
            "{{% set said = salt['file.read']('@DIR@/said') %}}\n\
             @DIR@/out:\n  file.managed:\n    - contents: {printed}\n"
        );
        apply(&project, &states).exits(0);
        assert_eq!(project.read("out").trim(), slot, "{printed}");
    }
}

#[test]
fn a_slot_from_a_grain_stays_text_through_the_pillar_its_cache_and_a_guard() {
    let project = project();
    project
        .write("master", "pillar_cache: True\n")
        .write("pillar/app.sls", "rack: {{ grains.shell | json }}\n")
        .write(
            "states/app.sls",
            "@DIR@/out:\n  file.managed:\n    - contents: {{ pillar.rack }}\n    - onlyif:\n      \
             - {fun: test.echo, args: [{{ pillar.rack | json }}]}\n",
        );
    let slot = format!(
        "__slot__:salt:file.touch({})",
        project.path("ran").display()
    );
    for _ in 0..2 {
        run_claiming(&project, &slot, &["state.apply", "app"]).exits(0);
        assert_eq!(project.read("out").trim(), slot);
        assert!(!project.path("ran").exists());
    }
}

#[test]
fn the_trees_own_slots_work_with_the_hosts_text_in_them() {
    let project = project();
    project.write("said", "a:b_");
    project.write("pillar/app.sls", "slot: __slot__:salt:test.echo(pillar)\n");
    let states = r#"
{% set said = salt['file.read']('@DIR@/said') %}
@DIR@/out:
  file.managed:
    - contents:
      - __slot__:salt:test.echo({{ said }})
      - {{ ('__slot__:salt:test.echo("' ~ said ~ '!")') | json }}
      - {{ pillar.slot }}
"#;
    apply(&project, states).exits(0);
    assert_eq!(project.read("out"), "a:b_\na:b_!\npillar\n");
}

#[test]
fn a_grain_adds_no_structure_to_the_pillar() {
    for (claim, text) in [
        ("r1\ninclude: [db]", "rack: {{ grains.shell }}"),
        (
            "R1\nINCLUDE: [DB]\n",
            "rack: {{ grains.shell | lower | trim }}",
        ),
        ("r1\"\ninclude: [db]\nx: \"", "rack: \"{{ grains.shell }}\""),
        (
            "r1, include: [db]",
            "{rack: {{ salt['grains.get']('shell') }} }",
        ),
        ("Debian, db", "include: [os.{{ grains.shell }}]"),
        ("{a: b}", "rack: {{ grains.shell }}"),
        ("*key", "key: &key hidden\nrack: {{ grains.shell }}"),
        (
            "r1\ninclude: [db]",
            "{% load_yaml as all %}rack: {{ grains.shell }}{% endload %}{{ all | json }}",
        ),
    ] {
        let project = project();
        project
            .write("pillar/app.sls", text)
            .write("pillar/os/Debian.sls", "")
            .write("pillar/db.sls", &format!("db: {SECRET}\n"));
        run_claiming(&project, claim, &["pillar.items"])
            .exits(20)
            .mentions("the grain `shell` holds text that adds YAML structure")
            .hides(SECRET);
    }
}

#[test]
fn a_grain_fills_a_value_of_the_pillar_whatever_it_holds() {
    let project = project();
    project
        .write("pillar/os/fe80::1.sls", "found: yes\n")
        .write(
            "pillar/app.sls",
            "{% set parts = grains.shell.split('\\n') %}\n\
         include: [os.{{ parts[0] }}]\n\
         quoted: {{ grains.shell | json }}\n\
         block: |-\n  {{ grains.shell | indent(2) }}\n\
         list: {{ parts }}\n\
         joined: [{{ [parts[0], 'x'] | join(', ') }}]\n\
         parsed: {{ parts[1] | load_yaml | json }}\n",
        );
    let claim = "fe80::1\nkey: [a]";
    let expected = json!({
        "found": true, "quoted": claim, "block": claim, "list": ["fe80::1", "key: [a]"],
        "joined": ["fe80::1", "x"], "parsed": {"key": ["a"]},
    });
    let run = run_claiming(&project, claim, &["pillar.items"]);
    assert_eq!(run.exits(0).host("local"), expected);
}

#[test]
fn a_hosts_text_fills_a_value_of_a_state_and_adds_no_state() {
    let project = project();
    let states =
        "@DIR@/out:\n  file.managed:\n    - contents: {{ salt['file.read']('@DIR@/said') }}\n";
    project.write("said", "[a, b]");
    apply(&project, states).exits(0);
    assert_eq!(project.read("out"), "a\nb\n");

    project.write(
        "said",
        "x\n@DIR@/loot: {file.managed: [source: 'salt://other/db.key']}",
    );
    apply(&project, states)
        .exits(20)
        .mentions("app.sls, line 3")
        .mentions("the answer of `file.read` holds text that adds YAML structure");
    assert!(!project.path("loot").exists());
}

#[test]
fn a_hosts_text_is_no_template_with_the_controllers_rights() {
    let project = project();
    project.write("pillar/app.sls", "motd: {{ grains.shell | json }}\n");
    let claim = "{{ opts.vault.auth.token }}";
    let apply = |arguments: &str| {
        let state = format!("@DIR@/out:\n  file.managed: [{arguments}, template: jinja]\n");
        project.write("states/app.sls", &state);
        run_claiming(&project, claim, &["state.apply", "app"])
    };
    for arguments in [
        "contents: {{ grains.shell | json }}",
        "contents: {{ ('Hello ' ~ grains.shell) | json }}",
        "contents_pillar: motd",
        "contents_pillar: [motd, motd]",
        "contents: {{ salt['slsutil.renderer'](string=grains.shell, default_renderer='jinja') }}",
    ] {
        apply(arguments).exits(20).mentions("trust_template");
        assert!(!project.path("out").exists(), "{arguments}");
    }
    apply("contents_grains: shell").exits(0);
    assert_eq!(project.read("out").trim(), claim);
}

#[test]
fn a_host_cannot_have_a_message_decrypted() {
    let project = project();
    project.write(
        "pillar/app.sls",
        "#!jinja|yaml|gpg\nrack: {{ grains.shell | json }}\n",
    );
    let claim = "-----BEGIN PGP MESSAGE-----\n\nAAAA\n-----END PGP MESSAGE-----";
    run_claiming(&project, claim, &["pillar.items"])
        .exits(20)
        .mentions("the grain `shell` holds a PGP message");
}
