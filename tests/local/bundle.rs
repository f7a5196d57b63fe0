//! What a host is sent is a value.

use crate::project::Project;

const STATES: &str = r#"
tree: {file.recurse: [name: '@DIR@/out/tree', source: salt://tree, template: jinja]}
{% for n in range(8) %}
file{{ n }}: {file.managed: [name: '@DIR@/out/{{ n }}', source: ['salt://none', 'salt://tree/{{ n }}']]}
{% endfor %}
"#;

fn fingerprint(project: &Project, arguments: &[&str]) -> String {
    let run = project.run(&[&["-l", "debug", "local", "state.apply", "app"], arguments].concat());
    let (_, after) = run.exits(0).stderr.split_once("its bundle is ").unwrap();
    after[..64].into()
}

#[test]
fn the_same_tree_gives_the_same_bytes_whatever_the_run() {
    let project = Project::local();
    project.write("states/app.sls", STATES).sh("mkdir out");
    for n in 0..8 {
        project.write(&format!("states/tree/{n}"), &format!("{n} {{{{ 1 + 1 }}}}"));
    }
    let first = fingerprint(&project, &["test=True"]);
    assert_eq!(
        fingerprint(&project, &["failhard=True", "queue=True"]),
        first
    );
    assert_eq!(fingerprint(&project, &["--jid", "7"]), first);
    project.write("states/tree/3", "other");
    assert_ne!(fingerprint(&project, &[]), first);
}
