//! `pillar.explain`, `pillar.show_top`, `state.explain`, and the lines in errors.

use serde_json::{Value, json};

use crate::project::Project;

/// The answer as a job, which has to be the same with no login.
#[track_caller]
fn ask(project: &Project, words: &[&str]) -> Value {
    let of_job = project
        .run_json(&[&["local"], words].concat())
        .exits(0)
        .host("local");
    let offline = project.run_json(&[&["run"], words, &["minion=local"]].concat());
    assert_eq!(
        serde_json::from_str::<Value>(&offline.exits(0).stdout).unwrap(),
        of_job
    );
    of_job
}

#[test]
fn a_pillar_value_is_traced_through_includes_and_sources() {
    let project = Project::local();
    let site = "{# two\nlines #}\ninclude:\n  - defaults: {key: app}\napp:\n{% for n in range(3) %}\n  k{{ n }}: 1\n\
                {%- endfor %}\n  workers: 4\n  password: Larkspur-81\n";
    project
        .write(
            "pillar/top.sls",
            "base:\n  'db*': [other]\n  'loc*':\n    - site\n",
        )
        .write("pillar/site.sls", site)
        .write("pillar/defaults.sls", "password: Tamarind-55\nworkers: 2\n")
        .write(
            "master",
            "ext_pillar: [cmd_yaml: 'echo \"app: {workers: 8}\"']",
        );
    let top = json!({"target": "loc*", "at": "pillar/top.sls:3"});
    assert_eq!(
        ask(
            &project,
            &[
                "pillar.explain",
                "app:workers",
                "pillar={app: {workers: 16}}"
            ]
        ),
        json!({"value": 16, "set_by": [
            {"at": "pillar/defaults.sls:2", "included_by": ["pillar/site.sls:3"], "top": top, "value": 2},
            {"at": "pillar/site.sls:9", "top": top, "value": 4},
            {"source": "ext_pillar cmd_yaml", "value": 8},
            {"source": "`pillar=` on the command line", "value": 16},
        ]})
    );
    assert_eq!(
        ask(&project, &["pillar.explain", "app:k2"])["set_by"][0]["at"],
        "pillar/site.sls:7"
    );
    ask(&project, &["pillar.explain", "app:password"]);
    let history = project.sh("cat $(grep -rl set_by home)");
    assert!(
        !history.contains("Tamarind") && !history.contains("Larkspur"),
        "{history}"
    );
    let dropped = ask(&project, &["pillar.explain", "app:k2", "pillar={app: 1}"]);
    assert_eq!(
        (&dropped["value"], &dropped["set_by"][1]["replaces"]),
        (&json!(null), &json!("app"))
    );
    assert_eq!(
        ask(&project, &["pillar.show_top"]),
        json!({"base": ["site"]})
    );

    project
        .run(&["local", "pillar.explain", "app:wrokers"])
        .exits(20)
        .mentions("`workers`?");
    project
        .run(&["run", "pillar.explain", "app"])
        .exits(1)
        .mentions("`minion`");
    project
        .run(&["run", "pillar.show_top", "minion=locla"])
        .exits(1)
        .mentions("`local`?");
}

#[test]
fn a_state_is_traced_to_its_line_before_rendering() {
    let project = Project::local();
    let web = "{% macro service(name) %}\n{{ name }}:\n  service.running: [watch: [conf-b]]\n{% endmacro %}\n\
               nginx: pkg.installed\n{% for name in 'ab' %}\n{%- if name %}\n\n  {#- why #}\nconf-{{ name }}:\n  \
               file.managed: [name: /etc/{{ name }}, require: [pkg: nginx]]\n{% endif %}{% endfor %}\n{{ service('web') }}\n";
    let site = "\ninclude: [web]\nextend:\n  nginx: {pkg: [version: 1]}\n  conf-b: {file: [mode: 600]}\n\
                last: {test.nop: [require: [conf-b]]}\n";
    project
        .write("states/top.sls", "base:\n  'db*': [web]\n  '*': [site]\n")
        .write("states/web.sls", web)
        .write("states/site.sls", site);
    let tie = |requisite, id, function, at| json!([{"requisite": requisite, "id": id, "function": function, "at": at}]);
    assert_eq!(
        ask(&project, &["state.explain", "/etc/b"]),
        json!([{
            "id": "conf-b", "function": "file.managed", "name": "/etc/b", "at": "states/web.sls:10", "sls": "web",
            "top": [{"target": "*", "at": "states/top.sls:3"}],
            "included_by": ["states/site.sls:2"],
            "extended_by": ["states/site.sls:5"],
            "waits_for": tie("require", "nginx", "pkg.installed", "states/web.sls:5"),
            "triggers": tie("watch", "web", "service.running", "states/web.sls:13"),
            "required_by": tie("require", "last", "test.nop", "states/site.sls:6"),
        }])
    );
    assert_eq!(
        ask(&project, &["state.explain", "nginx", "web"])[0]["top"],
        json!(null)
    );
    project
        .run(&["local", "state.explain", "ngnix"])
        .exits(20)
        .mentions("`nginx`?");
}

#[test]
fn errors_name_the_line_before_rendering() {
    let many = "{% for n in range(9) %}\na{{ n }}: test.nop\n{% endfor %}\n";
    for (start, rest, words) in [
        (
            "",
            "{{ 'b' }}: {test.nop: [require: [gone]]}\n",
            "app.sls, line 4\n",
        ),
        ("", "{% include 'part' %}\n", "app.sls, line 4\n"),
        (
            "#jinja2: {\"trim_blocks\": true}\n",
            "{{ 'b' }}: 1\n",
            "app.sls, line 5\n",
        ),
        ("", "b: c: {{ 1 }}\n", "line 4\n    4 | b: c: {{ 1 }}\n"),
        ("", "b: c: {{ 1 }}\n", "it rendered to: b: c: 1"),
    ] {
        let project = Project::local();
        project
            .write("states/part", "\n\nb: 1\n")
            .write("states/app.sls", &[start, many, rest].concat());
        project
            .run(&["local", "state.show_low_sls", "app"])
            .exits(20)
            .mentions(words)
            .hides("counted in");
    }
}
