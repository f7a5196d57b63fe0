//! Plug-ins that raise, crash, hang or lack something.

use super::{apply, tree};
use crate::project::{Run, eventually};

#[test]
fn each_failure_is_its_states_alone_and_names_its_place() {
    let module = "import os, sys\ndef raises(name):\n    raise ValueError('bad')\ndef exits(name):\n    sys.exit(4)\n\
                  def crashes(name):\n    os.kill(os.getpid(), 11)\ndef lacks(name):\n    import no_such_library\n\
                  def silent(name):\n    pass\ndef hangs(name):\n    while True: pass\n\
                  def loops(name):\n    changes = {}\n    changes[1] = changes\n    return changes\n\
                  def noisy(name):\n    print('noise')\n    os.system('echo noise; cat')\n    return dict(name=name, result=True, changes={}, comment='fine')\n";
    let project = tree(&[
        ("states/_states/t.py", module),
        (
            "states/_states/broken.py",
            "def f(name):\n    return (\n\nx = 1 +\n",
        ),
        (
            "states/app.sls",
            "raises: t.raises\nexits: t.exits\ncrashes: t.crashes\nlacks: t.lacks\nsilent: t.silent\n\
             hangs: {t.hangs: [timeout: 0.2]}\nloops: t.loops\nbroken: broken.f\ntypo: t.noisey\nnoisy: t.noisy\n",
        ),
    ]);
    let run = apply(&project, "app");
    for (id, words) in [
        ("raises", "states/_states/t.py, line 3: ValueError: bad"),
        ("exits", "t.py, line 5: it exited with 4"),
        ("crashes", "t.py: Python ended with signal: 11"),
        (
            "lacks",
            "line 9: the Python library `no_such_library` is missing on local",
        ),
        ("silent", "t.py: a state has to return a mapping"),
        ("hangs", "line 13: it ran out of time"),
        ("loops", "contains itself"),
        ("broken", "broken.py, line "),
        ("typo", "did you mean `t.noisy`?"),
        ("noisy", "fine"),
    ] {
        let state = run.exits(20).state("local", id);
        assert!(
            state["comment"].as_str().unwrap().contains(words),
            "{state}"
        );
        assert_eq!(state["result"], id == "noisy");
    }
}

const STUBBORN: &str = "import time\ndef hangs(*_):\n    open('@DIR@/begun', 'w')\n    while True:\n\
                        \x20       try:\n            time.sleep(9)\n        except BaseException:\n            pass\next_pillar = hangs\n";

#[test]
fn one_that_ignores_its_time_limit_is_killed() {
    let project = tree(&[
        ("states/_modules/m.py", STUBBORN),
        ("master", "python_timeout: 1"),
    ]);
    project
        .run(&["local", "m.hangs"])
        .exits(20)
        .mentions("m.py: it ran out of time");
}

#[test]
fn ctrl_c_ends_one_that_hangs_on_either_side() {
    for (file, master) in [
        ("states/_modules/m.py", ""),
        ("states/_pillar/m.py", "ext_pillar: [m: 1]"),
    ] {
        let project = tree(&[
            (file, STUBBORN),
            ("master", master),
            ("states/app.sls", "{{ salt.m.hangs() }}"),
        ]);
        let child = project.start_json(&["local", "state.apply", "app"]);
        eventually("the plug-in starts", || project.path("begun").exists());
        project.sh(&format!("kill -INT {}", child.id()));
        Run::from(child).exits(130).mentions("it was interrupted");
    }
}

#[test]
fn a_pillars_exception_shows_its_line_and_not_its_text() {
    let source = "def ext_pillar(*_):\n    raise ValueError('hunter2')\nrun = ext_pillar\n";
    let project = tree(&[
        ("states/_pillar/db.py", source),
        ("master", "ext_pillar: [db: 1]"),
    ]);
    let fails = |place: &str| {
        project
            .run(&["local", "pillar.items"])
            .exits(20)
            .mentions(place)
            .hides("hunter2");
    };
    fails("states/_pillar/db.py, line 2");
    project.write(
        "states/_pillar/db.py",
        "import no_such_driver\ndef ext_pillar(*_):\n    pass\n",
    );
    fails("`no_such_driver` is missing on the controller");
    project
        .write("master", "")
        .write("pillar/site.sls", &format!("#!py\n{source}"));
    fails("pillar/site.sls, line 3");
    project
        .write("states/_modules/m.py", source)
        .write("pillar/site.sls", "a: {{ salt.m.run() }}");
    fails("states/_modules/m.py, line 2");
}

#[test]
fn a_grain_that_fails_stops_what_depends_on_grains_and_no_command() {
    let project = tree(&[
        ("states/_grains/g.py", "def g():\n    return 1 / 0\n"),
        ("states/app.sls", "'@DIR@/made': file.touch"),
    ]);
    apply(&project, "app")
        .exits(20)
        .mentions("g.py, line 2: ZeroDivisionError");
    assert!(!project.path("made").exists());
    project.run(&["local", "cmd.run", "true"]).exits(0);
}

#[test]
fn test_is_not_swallowed_by_a_function_that_has_no_preview() {
    let module = "def wipe(**others):\n    open('@DIR@/wiped', 'w')\ndef careful(**others):\n    return others.get('test')\n";
    let project = tree(&[("states/_modules/m.py", module)]);
    project
        .run(&["local", "m.wipe", "test=True"])
        .exits(20)
        .mentions("has no preview");
    assert!(!project.path("wiped").exists());
    project.run(&["local", "m.careful", "test=True"]).exits(0);
}

#[test]
fn a_python_that_is_missing_or_too_old_stops_the_run_before_any_change() {
    let project = tree(&[
        ("states/_modules/m.py", "def f():\n    return 1\n"),
        ("states/f.j2", "{{ salt.m.f() }}"),
        (
            "states/app.sls",
            "'@DIR@/made': file.touch\n'@DIR@/f': {file.managed: [source: salt://f.j2, template: jinja]}",
        ),
    ]);
    for (python, words) in [
        ("/no/python", "/no/python does not start"),
        ("False", "the roster says that it has none"),
    ] {
        project.write("roster", &format!("local: {{transport: local, python: {python}, minion_opts: {{cachedir: '@DIR@/home'}}}}"));
        apply(&project, "app")
            .exits(20)
            .mentions("states/_modules/m.py")
            .mentions(words);
        assert!(!project.path("made").exists());
    }
}
