//! `_modules`, `_utils`, `_wrapper` and `_grains`.

use serde_json::json;

use super::{answer, apply, rendered, tree};

#[test]
fn a_module_answers_every_kind_of_caller() {
    let module = "def twice(n, word=''):\n    '''Doubles it.'''\n    return str(2 * int(n)) + word\n\
                  def no():\n    return False\ndef rest(first, *others):\n    return [first, others]\n";
    let project = tree(&[
        ("states/_modules/sums.py", module),
        (
            "states/app.sls",
            "new: {module.run: [sums.twice: [1, word: x]]}\n\
             old: {module.run: [name: sums.rest, first: 1, others: [2, 3], stray: 1]}\n\
             guarded: {test.succeed_with_changes: [onlyif: [fun: sums.no]]}\n\
             slot: {test.show_notification: [text: '__slot__:salt:sums.twice(4)']}\n\
             in-{{ salt.sums.twice(5) }}: test.nop\n",
        ),
    ]);
    assert_eq!(answer(&project, &["sums.twice", "2", "word=x"]), "4x");
    let run = apply(&project, "app");
    assert_eq!(
        run.exits(0).state("local", "new")["changes"],
        json!({"sums.twice": "2x"})
    );
    assert_eq!(
        run.state("local", "old")["changes"]["ret"],
        json!([1, [2, 3]])
    );
    assert_eq!(run.changed("local"), ["new", "old"]);
    assert_eq!(run.state("local", "slot")["comment"], "8");
    assert_eq!(
        run.mentions("no argument `stray`").state("local", "in-10")["result"],
        true
    );
    assert_eq!(
        answer(&project, &["sys.doc", "sums.twice"]),
        json!({"sums.twice": "Doubles it."})
    );
    project
        .run(&["run", "sys.doc", "sums"])
        .exits(0)
        .mentions("Doubles it.");
    project
        .run(&["local", "sums.twise"])
        .exits(20)
        .mentions("not available");
}

#[test]
fn names_follow_virtual_and_aliases_and_beat_salinas() {
    let project = tree(&[
        (
            "states/_modules/mine_own.py",
            "from os.path import join\n__virtualname__ = 'test'\n__func_alias__ = {'list_': 'list'}\n\
             def __virtual__():\n    return __virtualname__\ndef echo(text):\n    return text[::-1]\ndef list_():\n    return 1\n",
        ),
        (
            "states/_modules/elsewhere.py",
            "def __virtual__():\n    return 'cmd' if __grains__['kernel'] == 'Plan 9' else (False, 'not here')\n\
             def run(_):\n    return 'wrong'\ndef only():\n    return 1\n",
        ),
        (
            "states/_wrapper/near.py",
            "def here():\n    return __salt__['test.echo'](__opts__['cachedir'][0] + 'a')\n",
        ),
    ]);
    assert_eq!(answer(&project, &["test.echo", "abc"]), "cba");
    assert_eq!(answer(&project, &["cmd.run", "echo right"]), "right");
    assert_eq!(answer(&project, &["near.here"]), "a/");
    project
        .run(&["local", "cmd.only"])
        .exits(20)
        .mentions("not here");
    let names = "{% for f in ['test.list', 'test.ping', 'test.join', 'cmd.only', 'mine_own.echo'] %}{{ f in salt }} {% endfor %}";
    assert_eq!(rendered(&project, names), "True True False False False");
}

#[test]
fn siblings_and_helpers_are_imported_however_the_file_is_saved() {
    let user = "\u{feff}import base\r\nimport salt.utils.unheard_of\r\nimport helper\r\nfrom . import base as same\r\nfrom .pack import deep\r\n\
                def all():\r\n    return [base is same, base.name(), helper.up('a'), __utils__['helper.up']('b'), deep.VALUE, __salt__['pack.own']()]\r\n";
    let project = tree(&[
        (
            "states/_modules/base.py",
            "def name():\n    return __pillar__['site']['name']\n",
        ),
        ("states/_modules/user.py", user),
        (
            "states/_modules/pack/__init__.py",
            "from .deep import VALUE\ndef own():\n    return VALUE + 1\n",
        ),
        ("states/_modules/pack/deep.py", "VALUE = 7\n"),
        (
            "states/_utils/helper.py",
            "def up(text):\n    return text.upper()\n",
        ),
    ]);
    project.write_bytes(
        "states/_modules/old.py",
        b"# coding: latin-1\ndef word():\n    return 'caf\xe9'\n",
    );
    assert_eq!(
        answer(&project, &["user.all"]),
        json!([true, "north", "A", "B", 7, 8])
    );
    assert_eq!(answer(&project, &["old.word"]), "café");
}

#[test]
fn values_keep_their_kind_on_the_way_to_a_template_and_back() {
    let module = "class Node:\n    def __init__(self, name):\n        self.name = name\n\
                  \x20   def shout(self, end):\n        return self.name.upper() + end\n\
                  \x20   def __str__(self):\n        return 'node ' + self.name\n\
                  def node():\n    return {'all': [Node('a')]}\n\
                  def kinds(*values):\n    return ' '.join(type(value).__name__ for value in values)\n\
                  def odd():\n    return {(1, 2): {3, 1}, None: b'\\xff', 2: (x for x in [1.5])}\n\
                  def fill(mapping):\n    mapping['added'] = 1\n\
                  def port():\n    marker = object()\n    return [__pillar__['site']['ports'][80], __salt__['pillar.get']('absent', marker) is marker]\n";
    let project = tree(&[("states/_modules/v.py", module)]);
    let template = "{% set n = salt.v.node().all[0] %}{{ n }} {{ n.name }} {{ n.shout('!') }} {{ n.age is defined }}\n\
                    {{ salt.v.kinds(n, (1, 2), [], 1.0) }}\n{{ salt.v.odd() }}\n\
                    {% set m = {} %}{% do salt.v.fill(m) %}{{ m }} {{ salt.v.port() }}";
    assert_eq!(
        rendered(&project, template),
        "node a a A! False\nNode tuple list float\n{(1, 2): {1, 3}, None: b'\\xff', 2: [1.5]}\n{'added': 1} ['web', True]"
    );
}

#[test]
fn templates_and_plug_ins_see_each_others_changes_to_the_pillar() {
    let module = "def rename():\n    __pillar__['site']['name'] = 'south'\n    __pillar__['new'] = 1\n    __context__['calls'] = 1\n\
                  def read():\n    return [__pillar__['site']['name'], __context__['calls']]\n";
    let project = tree(&[("states/_modules/p.py", module)]);
    let template = "{% do salt.p.rename() %}{{ pillar.site.name }} {{ pillar.new }} \
                    {% do pillar.site.update(name='west') %}{{ salt.p.read() }}";
    assert_eq!(rendered(&project, template), "south 1 ['west', 1]");
}

#[test]
fn a_plug_ins_command_gets_no_shell_unless_it_asks() {
    let module = "def both():\n    run = __salt__['cmd.run']\n    return [run('echo a; echo b'), run('echo a; echo b', python_shell=True)]\n";
    let project = tree(&[("states/_modules/c.py", module)]);
    assert_eq!(answer(&project, &["c.both"]), json!(["a; echo b", "a\nb"]));
}

#[test]
fn salts_usual_helpers_need_no_salt() {
    let module = "import logging\nimport salt.loader\nimport salt.serializers.yaml\nimport salt.utils.json\nimport salt.utils.network\n\
                  from salt.exceptions import CommandExecutionError, SaltException\nfrom salt.utils.files import fopen\n\
                  from salt.utils import path, platform\nlog = logging.getLogger(__name__)\n\
                  def all(file):\n    log.trace('quiet')\n    log.warning('heard %s', 1)\n\
                  \x20   try:\n        __salt__['file.read']('/no/such/file')\n    except CommandExecutionError as error:\n        caught = isinstance(error, SaltException)\n\
                  \x20   with fopen(file) as opened:\n        text = opened.read()\n\
                  \x20   return [caught, text, path.which('sh') is not None, platform.is_windows(), salt.utils.json.dumps({'é': 1}),\n\
                  \x20       salt.serializers.yaml.serialize({'a': [1]}), salt.serializers.yaml.deserialize('a: 1'), salt.utils.network.is_ipv4('10.0.0.1'),\n\
                  \x20       salt.loader.matchers({'id': 'web1'})['compound_match.match']('web* and I@site:name:north'), len(salt.__path__)]\n";
    let project = tree(&[("states/_modules/h.py", module), ("crlf", "a\r\n")]);
    let run = project.run_json(&["local", "h.all", project.path("crlf").to_str().unwrap()]);
    let wanted =
        json!([true, "a\r\n", true, false, "{\"é\": 1}", "a: [1]", {"a": 1}, true, true, 1]);
    assert_eq!(
        run.exits(0)
            .mentions("local: h: heard 1")
            .hides("quiet")
            .host("local"),
        wanted
    );
}

#[test]
fn the_trees_grains_choose_hosts_and_give_way_to_the_roster() {
    let grains = "import salt.modules.cmdmod\ndef zone():\n    return {'zone': salt.modules.cmdmod._run_quiet('echo edge'), 'rack': 1}\n\
                  def zone_too(grains):\n    return {'seen': grains['zone'] + grains['id']}\ndef helper(needed):\n    return {'wrong': 1}\n";
    let project = tree(&[("states/_grains/place.py", grains)]);
    project.write("roster", "local: {transport: local, grains: {rack: 2}}");
    let run = project.run_json(&["-G", "zone:edge", "grains.item", "seen", "rack", "wrong"]);
    assert_eq!(
        run.exits(0).host("local"),
        json!({"seen": "edgelocal", "rack": 2})
    );
}

#[test]
fn plug_ins_come_from_every_root_and_from_git() {
    let project = tree(&[
        ("second/_modules/b.py", "def f():\n    return 'second'\n"),
        ("repo/_modules/g.py", "def f():\n    return 'git'\n"),
        (
            "master",
            "file_roots: {base: [states], qa: [second]}\nfileserver_backend: [roots, gitfs]\ngitfs_remotes: ['file://@DIR@/repo']\n",
        ),
    ]);
    project.sh(
        "cd repo; g='git -c user.name=t -c user.email=t@localhost'; git init -qb master; git add .; $g commit -qm one; \
         git checkout -qb draft; mkdir _grains; echo 'def g(): return {\"draft\": 1}' >_grains/d.py; \
         printf 'def f(): return \"draft\"\\n' | tee _modules/g.py >_modules/d.py; git add .; $g commit -qm two",
    );
    let all = "{{ salt.b.f() }} {{ salt.g.f() }} {{ salt.d.f() }} {{ 'draft' in grains }}";
    assert_eq!(rendered(&project, all), "second git draft False");
}

#[test]
fn a_run_that_needs_no_python_starts_none() {
    let project = tree(&[
        ("states/_modules/unused.py", "def f():\n    return 1\n"),
        ("states/_states/unused.py", "def f(name):\n    return 1\n"),
        (
            "states/app.sls",
            "{{ salt['cmd.run']('echo calm') }}: test.nop\nsync: saltutil.sync_all\n",
        ),
        ("bin/python3", "#!/bin/sh\ntouch @DIR@/started\n"),
        ("bin/salt-ssh", "#!@DIR@/bin/python3\n"),
    ]);
    project
        .sh("chmod +x bin/*; PATH=$PWD/bin:$PATH salina local state.apply app; test ! -e started");
}

#[test]
fn the_grains_about_salt_and_python_are_there_and_name_no_installed_salt() {
    let grains = answer(&tree(&[]), &["grains.item", "saltpath", "pythonpath"]);
    assert!(!std::path::Path::new(grains["saltpath"].as_str().unwrap()).exists());
    assert!(grains["pythonpath"].is_array());
}
