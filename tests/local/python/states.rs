//! `_states`.

use serde_json::json;

use super::{apply, tree};

const RESULT: &str = "def _result(name, comment, **changes):\n    return dict(name=name, result=True, changes=changes, comment=comment)\n";

#[test]
fn a_state_gets_what_salt_gives_it() {
    let module = RESULT.to_owned()
        + "def mod_init(low):\n    __context__['begun'] = __context__.get('begun', 0) + 1\n    return True\n\
           def shown(name, require=None, **others):\n\
           \x20   return _result(name, [__low__['__id__'], __env__], others=others, require=require, begun=__context__['begun'])\n\
           def calm(name):\n    return _result(name, __salt__.missing_fun_string('no.such'))\n\
           def mod_watch(name, sfun=None, **_):\n    return _result(name, 'reacted', sfun=sfun)\n";
    let project = tree(&[
        ("states/_states/t.py", &module),
        (
            "states/app.sls",
            "first: t.calm\nsecond: {t.shown: [name: n, extra: 1, require: [first], unless: 'false', parallel: False]}\n\
             third: {t.calm: [watch: [second]]}\nfourth: {t.calm: [stray: 1]}\nfifth: {t.shown: [unles: 'true']}\n",
        ),
    ]);
    let run = apply(&project, "app");
    let second = run.exits(20).state("local", "second");
    assert_eq!(
        run.state("local", "first")["comment"],
        "'no.such' is not available."
    );
    assert_eq!(
        second["changes"],
        json!({"others": {"extra": 1}, "require": ["first"], "begun": 1})
    );
    assert_eq!(second["comment"], "second\nbase");
    assert_eq!(
        run.state("local", "third")["changes"],
        json!({"sfun": "calm"})
    );
    run.mentions("'stray' is an invalid keyword argument for 't.calm'")
        .mentions("did you mean `unless`?");
}

#[test]
fn it_can_use_salinas_states_with_sources_templates_and_the_pillar() {
    let module = "def site(name, **given):\n    file = __states__['file.managed']\n\
                  \x20   results = [file(name + '/a', source='salt://site/%s.j2' % 'a', template='jinja', context={'n': 1}),\n\
                  \x20       file(name + '/b', contents_pillar='site:name'), file(name + '/c', **given)]\n\
                  \x20   with open(__salt__['cp.cache_file']('salt://site/a.j2')) as raw:\n        comment = raw.read()\n\
                  \x20   return dict(name=name, result=results[0]['result'], comment=comment, changes={r['name']: 1 for r in results if r['changes']})\n";
    let project = tree(&[
        ("states/_states/web.py", module),
        ("states/site/a.j2", "{{ n }} {{ pillar.site.name }}"),
        ("states/other/c", "given"),
        (
            "states/app.sls",
            "site: {web.site: [name: '@DIR@', source: salt://other/c]}",
        ),
    ]);
    let preview = project.run_json(&["local", "state.apply", "app", "test=True"]);
    assert_eq!(
        preview.exits(0).state("local", "site")["result"],
        json!(null)
    );
    assert!(!project.path("a").exists());
    assert_eq!(
        apply(&project, "app").exits(0).state("local", "site")["comment"],
        "{{ n }} {{ pillar.site.name }}"
    );
    assert_eq!(
        ["a", "b", "c"].map(|name| project.read(name)),
        ["1 north", "north\n", "given"]
    );
    assert_eq!(apply(&project, "app").exits(0).changed("local"), [""; 0]);
}

#[test]
fn a_preview_holds_for_salinas_states_whatever_the_plug_in_says() {
    let module = "def rash(name):\n    __opts__['test'] = False\n    return __states__['file.managed'](name, contents='x')\n";
    let project = tree(&[
        ("states/_states/t.py", module),
        ("states/app.sls", "'@DIR@/made': t.rash"),
    ]);
    project
        .run(&["local", "state.apply", "app", "test=True"])
        .exits(0);
    assert!(!project.path("made").exists());
}

#[test]
fn a_module_that_did_not_load_is_tried_again_after_other_states() {
    let module = RESULT.to_owned()
        + "import os\nREADY = os.path.exists('@DIR@/tool')\ndef __virtual__():\n    return READY, 'no tool'\n\
           def used(name):\n    return _result(name, oct(os.umask(0)))\n";
    let project = tree(&[
        ("states/_states/late.py", &module),
        (
            "states/app.sls",
            "early: late.used\n'@DIR@/tool': file.touch\nlater: {late.used: [umask: '027']}\nbeside: {late.used: [parallel: True]}\n",
        ),
    ]);
    let run = apply(&project, "app");
    assert!(
        run.state("local", "early")["comment"]
            .as_str()
            .unwrap()
            .contains("no tool")
    );
    assert_eq!(run.state("local", "later")["comment"], "0o27");
    assert_eq!(run.state("local", "beside")["result"], true);
}
