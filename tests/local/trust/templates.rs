//! Templates whose source is on the host.

use super::{SECRET, apply, project};

fn state(function: &str, more: &str) -> String {
    format!("@DIR@/out:\n  {function}: [source: @DIR@/theirs, template: jinja, {more}]\n")
}

#[test]
fn they_see_their_context_and_the_grains() {
    let project = project();
    let text = "{{ a }} {{ b | upper }} {{ grains.id }} {{ salt['grains.get']('kernel') }}\n";
    project.write("theirs", text);
    apply(
        &project,
        &state("file.managed", "context: {a: 1}, defaults: {b: x}"),
    )
    .exits(0);
    assert_eq!(project.read("out"), "1 X local Linux\n");
}

#[test]
fn they_see_nothing_else() {
    let project = project();
    for text in [
        "{{ pillar.unused }}",
        "{{ pillar.get('unused', 'a default must not pass for it') }}",
        "{{ opts.vault }}",
        "{{ salt['pillar.get']('unused') }}",
        "{{ salt.config.get('vault') }}",
        "{{ salt['cp.get_file_str']('salt://other/db.key') }}",
        "{{ salt['slsutil.renderer']('salt://other/db.key') }}",
        "{{ salt['defaults.get']('other') }}",
        "{{ salt['mine.get']('*', 'test.ping') }}",
        "{{ salt['cmd.run']('true') }}",
        "{{ '/etc/hostname' | file_hashsum }}",
        "{% include 'other/db.key' %}",
        "{% include 'other/db.key' ignore missing %}",
        "{% import_text 'other/db.key' as key %}{{ key }}",
        "{% extends 'other/db.key' %}",
    ] {
        project.write("theirs", text).write("out", "");
        for function in ["file.managed", "file.append"] {
            let run = apply(&project, &state(function, ""));
            run.exits(20).mentions("trust_template: True").hides(SECRET);
            assert_eq!(project.read("out"), "", "{text}");
        }
    }
    project.write("theirs", "echo {{ pillar.unused }}");
    let script = project.path("theirs").display().to_string();
    project
        .run(&["local", "cmd.script", &script, "template=jinja"])
        .exits(20)
        .mentions("trust_template");
}

#[test]
fn they_cannot_change_what_later_templates_see() {
    let project = project();
    project
        .write("theirs", "{% do grains.update({'id': 'db1'}) %}")
        .write(
            "states/ours",
            "{{ grains.id }}{{ salt['cmd.run']('true') }}",
        );
    let ours = "@DIR@/later: {file.managed: [source: 'salt://ours', template: jinja]}";
    apply(&project, &(state("file.managed", "") + ours)).exits(0);
    assert_eq!(project.read("later"), "local");
}

#[test]
fn a_trusted_one_sees_the_pillar_and_the_tree_but_no_credential() {
    let project = project();
    let text = "{{ pillar.unused }} {% include 'other/db.key' %} \
                {{ opts.get('vault') }} {{ salt['config.get']('__master_opts__', 'none') }}";
    project.write("theirs", text);
    apply(&project, &state("file.managed", "trust_template: True"))
        .exits(0)
        .hides("no argument");
    assert_eq!(project.read("out"), format!("{SECRET} {SECRET} None none"));
}

#[test]
fn one_with_tags_that_is_not_utf8_is_refused() {
    let project = project();
    project.write_bytes("theirs", b"one\ncaf\xe9 {{ 1 }}\n");
    apply(&project, &state("file.managed", ""))
        .exits(20)
        .mentions("theirs, line 2")
        .mentions("must be UTF-8");
    assert!(!project.path("out").exists());
}
