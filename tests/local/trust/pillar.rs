//! A pillar that is not what was meant stops the host before its states run on their defaults.

use super::{apply, project};

#[test]
fn each_missing_or_misread_input_stops_the_host() {
    let sops = "ENC[AES256_GCM,data:AAAA,iv:AAAA,tag:AAAA,type:str]";
    for (file, text, words) in [
        (
            "master",
            "ext_pillar: [stack: /srv/stack.cfg]",
            "exclude_ext_pillar",
        ),
        ("master", "pillarenv: bsae", "did you mean `base`"),
        (
            "master",
            "{saltenv: base, pillarenv: prod}",
            "pillarenv `prod`",
        ),
        (
            "master",
            "pillar_source_merging_strategy: ovewrite",
            "ovewrite",
        ),
        ("master", "top_file_merging_strategy: sane", "sane"),
        (
            "master",
            &format!("ext_pillar: [cmd_yaml: \"echo 'k: \\\"{sops}\\\"'\"]"),
            "SOPS",
        ),
        (
            "pillar/top.sls",
            "base: {'* and': [app]}",
            "the target `* and`",
        ),
        (
            "pillar/top.sls",
            "base: {'G@role': [app]}",
            "needs a key and a value",
        ),
        (
            "pillar/top.sls",
            "base: {'N@web': [app]}",
            "no nodegroup `web`",
        ),
        (
            "pillar/top.sls",
            "base: {'os:Debian': [mtach: grain, app]}",
            "did you mean `match`",
        ),
        (
            "pillar/top.sls",
            "include: [more]",
            "includes `more`, which is not there",
        ),
        (
            "pillar/app.sls",
            "app:\n\u{a0}\u{a0}port: 1",
            "no-break space",
        ),
        (
            "pillar/app.sls",
            "app:\n  a: 1\n \u{2007}b: 1",
            "no-break space",
        ),
        ("pillar/app.sls", "app:\n  -\u{a0}one", "no-break space"),
        ("pillar/app.sls", "app:\n  port:\u{a0}1", "no-break space"),
        ("pillar/app.sls", &format!("key: {sops}"), "SOPS"),
        (
            "pillar/app.sls",
            &format!("#!json\n{{\"key\": [\"{sops}\"]}}"),
            "SOPS",
        ),
        (
            "states/top.sls",
            "base: {'not N@db': [app]}",
            "no nodegroup `db`",
        ),
        (
            "states/top.sls",
            "base: {'*': [app]}\ninclude: [more]",
            "includes `more`",
        ),
    ] {
        let project = project();
        project
            .write("states/top.sls", "base: {'*': [app]}")
            .write("states/app.sls", "@DIR@/out: file.touch")
            .write(file, text);
        let run = project.run(&["local", "state.apply"]);
        assert_ne!(run.mentions(words).code, Some(0), "{text}");
        assert!(!project.path("out").exists(), "{text}");
    }
}

#[test]
fn pillar_files_with_no_top_file_stop_the_host() {
    let project = project();
    project.sh("mv pillar/top.sls pillar/top.yml");
    apply(&project, "a: test.nop")
        .exits(20)
        .mentions("no top.sls");
    apply(project.write("pillar/top.sls", ""), "a: test.nop").exits(0);
}

#[test]
fn the_intent_can_be_stated() {
    let project = project();
    project
        .write(
            "master",
            "ext_pillar: [stack: x]\nexclude_ext_pillar: [stack]\n",
        )
        .write("pillar/app.sls", "a: Bonjour\u{a0}!\nb: \"\u{a0}x\"\n");
    let run = project.run_json(&["local", "pillar.get", "b"]);
    assert_eq!(run.exits(0).host("local"), "\u{a0}x");
}
