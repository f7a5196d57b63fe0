//! What many states or many hosts share, and what must stay each one's own.

use serde_json::json;

use crate::project::Project;

const IDS: [&str; 6] = ["h0", "h1", "h2", "h3", "h4", "h5"];

#[test]
fn requisites_on_a_group_keep_their_order_and_comments() {
    let project = Project::local();
    project.write(
        "states/many.sls",
        "
late: {test.succeed_with_changes: [order: 2]}
early: {test.succeed_with_changes: [order: 1]}
broken: {test.fail_with_changes: [order: 3]}
quiet: test.nop
",
    );
    project.write(
        "states/app.sls",
        "
include: [many]
{% for n in (1, 2) %}
watcher{{ n }}: {test.nop: [watch_any: [early, sls: many]]}
before{{ n }}: {test.fail_without_changes: [require_in: [test: 'after*']]}
between{{ n }}: {test.fail_without_changes: [require_in: [test: after{{ n }}]]}
after{{ n }}: {test.nop: [require: [sls: many]]}
heard{{ n }}: {test.succeed_with_changes: [listen_in: [test: 'ear?']]}
{% endfor %}
ears: test.nop
",
    );
    let run = project.run_json(&["local", "state.apply", "app"]);
    let changed = |id| run.state("local", id)["changes"]["Requisites with changes"].clone();
    assert_eq!(changed("watcher2"), json!(["test: early", "test: late"]));
    assert_eq!(
        changed("listener_ears"),
        json!(["test: heard1", "test: heard2"])
    );
    for (id, others) in [
        ("after1", "app.before1, app.between1, app.before2"),
        ("after2", "app.before1, app.before2, app.between2"),
    ] {
        let comment = format!("One or more requisite failed: many.broken, {others}");
        assert_eq!(run.state("local", id)["comment"], comment);
    }
}

#[test]
fn hosts_with_the_same_files_keep_their_own_data() {
    let project = Project::locals(&IDS);
    project.write(
        "pillar/top.sls",
        "
include: [more]
base:
  '*': [common, change]
  h1: [one]
  'L@h2,h3': [pair]
  h4 or h5: [absent]
  h.: [match: pcre, one]
  elsewhere: [absent, ignore_missing: true]
  {% if grains.id == 'h5' %}h5: [one]{% endif %}
",
    );
    project
        .write("pillar/more.sls", "base: {other: [one], h.: [one]}")
        .write("pillar/common.sls", "seen: {all: 1}\nnames: []")
        .write("pillar/change.sls", "seen: { {{ grains.id }}: 1 }")
        .write("pillar/one.sls", "seen: {one: 1}")
        .write("pillar/pair.sls", "seen: {pair: 1}");
    project.write(
        "states/app.sls",
        "{% do pillar.names.append(grains.id) %}
x: {test.nop: [name: {{ (pillar.names + pillar.seen | list) | join(' ') }}]}",
    );
    let run = project.run_json(&["*", "state.show_low_sls", "app", "--max-procs=1"]);
    for (id, more) in IDS.iter().zip(["", " one", " pair", " pair", "", " one"]) {
        assert_eq!(run.host(id)[0]["name"], format!("{id} all {id}{more}"));
    }
}

#[test]
fn the_same_text_from_other_lines_is_placed_in_those() {
    let project = Project::locals(&IDS);
    project.write("states/top.sls", "base: {'*': [app]}").write(
        "states/app.sls",
        "{% if grains.id != 'h5' -%}\nx: test.nopp\n{%- else -%}\nx: test.nopp\n{%- endif %}\n",
    );
    let run = project.run_json(&["check"]);
    let findings: Vec<serde_json::Value> = serde_json::from_str(&run.stdout).unwrap();
    let hosts_at = |line: &str| {
        let is_there = |it: &&serde_json::Value| it["message"].as_str().unwrap().contains(line);
        findings.iter().find(is_there).unwrap()["hosts"].clone()
    };
    assert_eq!(hosts_at("line 2"), json!(IDS[..5]));
    assert_eq!(hosts_at("line 4"), json!(["h5"]));
}
