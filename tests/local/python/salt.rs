//! Salt's own modules, as the last resort. The first run installs Salt 3007 and 3008 below `target`.

use std::process::Command;

use serde_json::json;

use super::{answer, apply, rendered, tree};
use crate::project::{Project, Run};

fn python_of(version: &str) -> String {
    let installer = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/install-tool");
    let output = Command::new(installer)
        .arg(format!("salt-{version}"))
        .output()
        .unwrap();
    Run::from(output).exits(0).stdout.trim().into()
}

fn with_salt(version: &str, files: &[(&str, &str)]) -> Project {
    let project = tree(files);
    project.write(
        "master",
        &format!("python_executable: {}\n", python_of(version)),
    );
    project
}

const APP: (&str, &str) = (
    "states/app.sls",
    "'@DIR@/made': file.touch\n\
     title: {xml.value_present: [name: '@DIR@/page.xml', xpath: .//title, value: new]}\n",
);
const PAGE: (&str, &str) = ("page.xml", "<page><title>old</title></page>");

#[test]
#[ignore = "installs Salt"]
fn a_state_that_only_3007_has_runs_from_3007_and_else_says_what_to_install() {
    let project = with_salt("3008", &[APP, PAGE]);
    apply(&project, "app")
        .exits(20)
        .mentions("pip install salt==3007");
    project.write("master", "python_executable: python3");
    apply(&project, "app")
        .exits(20)
        .mentions("`pip install salt`");
    assert!(!project.path("made").exists());

    let project = with_salt("3007", &[APP, PAGE]);
    assert!(
        apply(&project, "app")
            .exits(0)
            .changed("local")
            .contains(&"title".into())
    );
    assert!(project.read("page.xml").contains("<title>new</title>"));
}

#[test]
#[ignore = "installs Salt"]
fn salt_is_found_through_its_program_and_an_extension_beside_it() {
    let project = tree(&[
        ("bin/salt-call", &format!("#!{}\n", python_of("3008"))),
        ("site/saltext/demo/__init__.py", ""),
        ("site/saltext/demo/utils/words.py", "WORD = 'extended'\n"),
        ("site/saltext/demo/utils/__init__.py", ""),
        ("site/saltext/demo/modules/__init__.py", ""),
        (
            "site/saltext/demo/modules/demo_mod.py",
            "from saltext.demo.utils import words\n__virtualname__ = 'demo'\ndef __virtual__():\n    return True\n\
             def word():\n    return words.WORD + __pillar__['site']['name']\n",
        ),
    ]);
    let run = "PATH=$PATH:$PWD/bin PYTHONPATH=$PWD/site salina --out=txt local";
    project.sh("chmod +x bin/salt-call");
    assert_eq!(
        project.sh(&format!("{run} demo.word")),
        "local: extendednorth"
    );
    assert_eq!(
        project.sh(&format!("{run} test.rand_sleep 0")),
        "local: True"
    );
    project
        .try_sh(&format!("{run} mine.send a"))
        .exits(20)
        .mentions("not available");
}

#[test]
#[ignore = "installs Salt"]
fn salts_helpers_functions_renderers_and_pillars_fill_the_gaps() {
    let module = "import salt.utils.dictdiffer\nimport salt.utils.files\ndef f():\n\
                  \x20   return [sorted(salt.utils.dictdiffer.DictDiffer({1: 1}, {}).added()), salt.utils.files.normalize_mode(644),\n\
                  \x20       'alt_device' in __salt__['mount.active'](extended=True)['/'], __utils__['data.is_iter']([])]\n";
    for version in ["3007", "3008"] {
        let project = with_salt(
            version,
            &[
                ("states/_modules/m.py", module),
                (
                    "states/app.sls",
                    "#!mako|yaml\n${'ma' + 'ko'}: {file.managed: [name: '@DIR@/out', contents: '${\"$\"}{1 + 1}', template: mako]}\n",
                ),
                ("stack/stack.cfg", "{{ minion_id }}.yml"),
                ("stack/local.yml", "stacked: {{ pillar.site.name }}"),
            ],
        );
        assert_eq!(answer(&project, &["m.f"]), json!([[1], "0644", true, true]));
        assert_eq!(
            rendered(
                &project,
                "{{ 'test.fib' in salt }} {{ 'win_pkg.install' in salt }} {{ salt.test.fib(7)[0] }}"
            ),
            "True False 13"
        );
        apply(&project, "app").exits(0);
        assert_eq!(project.read("out"), "2\n");
        project.write(
            "master",
            &(project.read("master") + "ext_pillar: [stack: '@DIR@/stack/stack.cfg']"),
        );
        assert_eq!(answer(&project, &["pillar.get", "stacked"]), "north");
    }
}

#[test]
#[ignore = "installs Salt"]
fn a_library_that_the_hosts_python_cannot_load_is_named() {
    let project = with_salt(
        "3008",
        &[
            ("states/_modules/m.py", "def f():\n    import jmespath\n"),
            ("site/jmespath/__init__.py", "from a future Python\n"),
            ("bare", "#!/bin/sh\nexec python3 -I -S \"$@\"\n"),
            (
                "roster",
                "local: {transport: local, python: '@DIR@/bare', minion_opts: {cachedir: '@DIR@/home'}}",
            ),
        ],
    );
    project
        .try_sh("chmod +x bare; PYTHONPATH=$PWD/site salina local m.f")
        .exits(20)
        .mentions("the controller's `jmespath` does not load in Python 3.");
}
