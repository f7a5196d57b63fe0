//! What runs on the controller: renderers, external pillars, tops, runners and returners.

use serde_json::json;

use super::{answer, apply, tree};

#[test]
fn pyobjects_declares_states_with_their_requisites() {
    let project = tree(&[
        ("states/other.sls", "other: test.nop"),
        (
            "states/map.sls",
            "#!pyobjects\nclass Names(Map):\n    merge = 'site'\n    word = 'default'\n    class local:\n        __grain__ = 'id'\n        word = 'matched'\n\
             Test.nop('dropped')\n",
        ),
        (
            "states/app.sls",
            "#!pyobjects\nfrom salt://map.sls import Names as N\ninclude('other')\nwith Test.nop('first'):\n\
             \x20   SshAuth.present(N.word, user=N.name, watch=Test('other'))\nTest.nop(extend('other'), text=salt.cmd.run('echo a | tr a b') + pillar('site:name'))\n",
        ),
    ]);
    let shown = answer(&project, &["state.show_sls", "app"]);
    let arguments = json!([{"require": [{"test": "first"}]}, {"user": "north"}, {"watch": [{"test": "other"}]}]);
    assert_eq!(
        shown["matched"]["ssh_auth"].as_array().unwrap()[..3],
        arguments.as_array().unwrap()[..]
    );
    assert!(
        shown["other"]["test"]
            .as_array()
            .unwrap()
            .contains(&json!({"text": "bnorth"}))
    );
    assert!(shown.get("dropped").is_none());
}

#[test]
fn a_trees_renderer_takes_text_or_data_from_the_one_before() {
    let project = tree(&[
        (
            "states/_renderers/lower.py",
            "import io\ndef render(text, saltenv, sls, argline='', **_):\n    return io.StringIO(text.read().lower() + argline)\n",
        ),
        (
            "states/_renderers/prefixed.py",
            "def render(data, saltenv, sls, **_):\n    return {sls + '-' + key: value for key, value in data.items()}\n",
        ),
        ("states/_modules/m.py", "def word():\n    return 'said'\n"),
        (
            "states/app.sls",
            "#!jinja|lower .nop|yaml|prefixed\n{{ 'A' }}: TEST",
        ),
        (
            "states/coded.sls",
            "#!jinja|py\ndef run():\n    return {__salt__['m.word']() + '-{{ 1 + 1 }}-' + __sls__: 'test.nop'}\n",
        ),
    ]);
    assert_eq!(
        apply(&project, "app").exits(0).state("local", "app-a")["result"],
        true
    );
    assert_eq!(
        apply(&project, "coded")
            .exits(0)
            .state("local", "said-2-coded")["result"],
        true
    );
}

#[test]
fn external_pillars_take_their_options_and_may_change_the_pillar_so_far() {
    let project = tree(&[
        (
            "master",
            "extension_modules: ext\next_pillar: [listed: [1, 2], http_json: only]\npillar_cache: True\n",
        ),
        (
            "ext/pillar/listed.py",
            "def ext_pillar(minion_id, pillar, *numbers):\n    pillar['moved'] = pillar['site'].pop('ports')\n\
             \x20   return {'sum': __salt__['adder.add'](numbers), 'of': minion_id}\n",
        ),
        (
            "ext/modules/adder.py",
            "def add(numbers):\n    return sum(numbers)\n",
        ),
        (
            "states/_pillar/http_json.py",
            "def ext_pillar(minion_id, pillar, word):\n    return {word: __pillar__['sum']}\n",
        ),
    ]);
    let wanted = json!({"site": {"name": "north"}, "moved": {"80": "web"}, "sum": 3, "of": "local", "only": 3});
    for _ in 0..2 {
        assert_eq!(answer(&project, &["pillar.items"]), wanted);
    }
    project
        .run(&["local", "adder.add", "[1]"])
        .exits(20)
        .mentions("not available");
}

#[test]
fn tops_runners_and_returners_run() {
    let project = tree(&[
        ("master", "master_tops: {extra: app}\nreturner: journal\n"),
        (
            "states/_tops/extra.py",
            "def top(opts, grains):\n    return {'base': [opts['master_tops']['extra']] if grains['id'] == 'local' else []}\n",
        ),
        (
            "states/_returners/journal.py",
            "def returner(result):\n    open('@DIR@/returned', 'a').write(result['id'] + ' ' + result['fun'])\n",
        ),
        (
            "states/_runners/ops.py",
            "def hello(name):\n    return __salt__['salt.cmd']('test.echo', 'hello ' + name)\n\
             def refuse():\n    __context__['retcode'] = 2\n    return 'refused'\n",
        ),
        ("states/app.sls", "assigned: test.nop"),
    ]);
    assert_eq!(
        project
            .run_json(&["local", "state.apply"])
            .exits(0)
            .state("local", "assigned")["result"],
        true
    );
    assert_eq!(project.read("returned"), "local state.apply");
    project
        .run(&["run", "ops.hello", "you"])
        .exits(0)
        .mentions("hello you");
    project
        .run(&["run", "ops.refuse"])
        .exits(1)
        .mentions("refused");
}
