//! Arguments that a state does not take, and those that name an empty value.

use super::{apply, project};

#[test]
fn a_near_miss_of_a_limit_fails_its_state_alone() {
    let project = project();
    project.write("states/site/a", "");
    let command = "cmd.run: [name: touch @DIR@/out";
    let file = "file.managed: [name: @DIR@/out";
    let folder = "file.recurse: [name: @DIR@/out, source: 'salt://site'";
    for (state, argument, meant) in [
        (command, "unles: 'true'", "`unless`"),
        (command, "Unless: 'true'", "`unless`"),
        (command, "only_if: 'false'", "`onlyif`"),
        (command, "create: /", "`creates`"),
        (command, "onchange: [other]", "`onchanges`"),
        (command, "run_as: nobody", "`runas`"),
        (command, "user: nobody", "use `runas`"),
        (command, "test: True", "test=True"),
        (file, "mdoe: '0600'", "`mode`"),
        (file, "replcae: False", "`replace`"),
        (file, "show_change: False", "`show_changes`"),
        (folder, "exclude_pattern: a", "`exclude_pat`"),
        (folder, "max_depth: 0", "`maxdepth`"),
        (
            "module.run: [file.touch: [@DIR@/out]",
            "unles: 'true'",
            "`unless`",
        ),
    ] {
        let run = apply(
            &project,
            &format!("it:\n  {state}, {argument}]\nother: test.nop\n"),
        );
        assert_eq!(
            run.exits(20).mentions(meant).state("local", "other")["result"],
            true
        );
        assert!(!project.path("out").exists(), "{argument}");
        project
            .run(&["check", "local", "app"])
            .exits(20)
            .mentions(meant);
    }
}

#[test]
fn what_real_trees_pass_and_salt_ignores_still_runs() {
    let project = project();
    project.write("states/list", "{{ users }}");
    let me = project.sh("id -un");
    let states = format!(
        "@DIR@/a: {{file.managed: [owner: root, required_in: [b], chmod: 644]}}\n\
         @DIR@/b: {{file.managed: [source: 'salt://list', template: jinja, users: ines]}}\n\
         @DIR@/c: {{file.directory: [create: True]}}\n\
         'true': {{cmd.run: [user: {me}]}}\n"
    );
    apply(&project, &states)
        .exits(0)
        .mentions("has no argument `chmod`, so it is ignored")
        .hides("`users`");
    assert_eq!(project.read("b"), "ines");
}

#[test]
fn a_pillar_key_with_no_value_empties_no_file() {
    let project = project();
    project
        .write("pillar/app.sls", "key:\nother: x\nblank: ''\n")
        .write("out", "kept");
    for state in [
        "file.managed: [contents_pillar: key]",
        "file.managed: [contents_pillar: [other, key]]",
        "file.managed: [contents_pillar: '']",
        "file.managed: [contents_pillar: []]",
        "file.managed: [contents_pillar: null]",
        "file.serialize: [dataset_pillar: key]",
    ] {
        apply(&project, &format!("@DIR@/out: {{{state}}}")).exits(20);
        assert_eq!(project.read("out"), "kept", "{state}");
    }
    apply(
        &project,
        "@DIR@/out: {file.managed: [contents_pillar: blank]}",
    )
    .exits(0);
    assert_eq!(project.read("out"), "");
}
