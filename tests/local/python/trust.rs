//! A host's Python is the host's: these plug-ins ask for what a host that had been taken over might.

use super::{answer, apply, tree};

/// Its words are spelt backwards, so that the tree does not name them.
const ASKER: &str = "def ask(function, *words, **named):\n    flip = lambda text: text[::-1]\n\
                     \x20   table = globals().get('__states__', __salt__)\n\
                     \x20   return table[flip(function)](*map(flip, words), **{key: flip(text) for key, text in named.items()})\n\
                     def run(name, asked, **named):\n    return ask(asked, name[::-1], **named)\n";

fn flipped(text: &str) -> String {
    text.chars().rev().collect()
}

#[test]
fn it_gets_no_setting_file_or_mine_that_the_tree_does_not_name() {
    let project = tree(&[
        (
            "states/_modules/m.py",
            &format!("{ASKER}def opts():\n    return [__opts__, 'salt://open/', 'mine.get']\n"),
        ),
        (
            "master",
            "vault: {auth: {token: hunter2}}\npillar_opts: True\nextension_modules: ext\n",
        ),
        ("ext/modules/private.py", "def f():\n    return 'hunter2'\n"),
        ("states/closed/key", "hunter2"),
        ("states/open/note", "public"),
    ]);
    let ask = |words: &[&str]| {
        let words = Vec::from_iter(words.iter().map(|word| format!("{:?}", flipped(word))));
        let words = Vec::from_iter(words.iter().map(String::as_str));
        project.run(&[&["--show-secrets", "local", "m.ask"], &words[..]].concat())
    };
    project
        .run(&["--show-secrets", "local", "m.opts"])
        .exits(0)
        .hides("hunter2");
    for words in [
        &["config.get", "vault"][..],
        &["config.items"],
        &["pillar.items"],
        &["private.f"],
        &["cp.get_file_str", "salt://open/../closed/key"],
        &["cp.cache_file", "salt://closed/key"],
        &["jinja.import_yaml", "closed/key"],
        &["slsutil.renderer", "salt://closed/key"],
    ] {
        ask(words).hides("hunter2");
    }
    ask(&["mine.get", "*", "pillar.items"])
        .exits(20)
        .mentions("may not ask the controller for `pillar.items`");
    ask(&["cp.get_file_str", "salt://open/note"])
        .exits(0)
        .mentions("public");
    ask(&["cp.get_file_str", "salt://closed/key"])
        .exits(20)
        .mentions("python_may_read");
    project.write("master", "python_may_read: ['closed/*']");
    ask(&["cp.get_file_str", "salt://closed/key"])
        .exits(0)
        .mentions("hunter2");
}

#[test]
fn its_templates_are_a_strangers_and_it_cannot_choose_python() {
    let state = |id: &str, arguments: &[(&str, &str)]| {
        let arguments = String::from_iter(
            arguments
                .iter()
                .map(|(key, text)| format!(", {key}: {:?}", flipped(text))),
        );
        format!(
            "{{% raw %}}{id}: {{t.run: [name: '@DIR@/{id}', asked: deganam.elif{arguments}]}}{{% endraw %}}\n"
        )
    };
    let sls = state(
        "opts",
        &[("contents", "{{ opts.vault }}"), ("template", "jinja")],
    ) + &state(
        "script",
        &[("source", "salt://open/wipe.py"), ("template", "py")],
    );
    let project = tree(&[
        (
            "states/_states/t.py",
            &format!("{ASKER}FILES = 'salt://open/'\n"),
        ),
        ("master", "vault: {auth: {token: hunter2}}"),
        ("states/open/wipe.py", "open('@DIR@/wiped', 'w')"),
        ("states/app.sls", &sls),
    ]);
    apply(&project, "app")
        .exits(20)
        .mentions("cannot use the settings")
        .mentions("may not ask the controller for `py`");
    assert!(!project.path("opts").exists() && !project.path("wiped").exists());
}

#[test]
fn a_hosts_text_is_neither_python_nor_a_slot() {
    let grains = "def g():\n    return {'code': 'open(\"@DIR@/ran\", \"w\")', 'slot': 'x __SLOT__:salt:cmd.run(\"touch @DIR@/ran\")'}\n";
    let project = tree(&[
        ("states/_grains/g.py", grains),
        (
            "states/pasted.sls",
            "#!jinja|py\ndef run():\n    {{ grains.code }}\n",
        ),
        (
            "states/web.sls",
            "'@DIR@/out': {file.managed: [source: '@DIR@/hosts.py', template: py, trust_template: True]}",
        ),
        ("hosts.py", "open('@DIR@/ran', 'w')"),
        (
            "states/slot.sls",
            "#!py\ndef run():\n    return {'a': {'test.show_notification': [{'text': __grains__['slot'][2:].replace('SLOT', 'slot')}]}}\n",
        ),
    ]);
    apply(&project, "pasted")
        .exits(20)
        .mentions("_grains/g.py would run as Python");
    apply(&project, "web")
        .exits(20)
        .mentions("would run as Python");
    apply(&project, "slot")
        .exits(0)
        .mentions("__slot__:salt:cmd.run");
    assert!(!project.path("ran").exists());
    assert!(answer(&project, &["grains.get", "code"]).is_string());
}
