use serde_json::{Value, json};

use super::{WHOLE_RELEASE, fleet, log};
use crate::project::Run;
use crate::terminal::converse;

fn step(run: &Run, id: &str) -> Value {
    let data = run.host("data");
    let states = data.as_object().unwrap().values().next().unwrap();
    let mut all = states.as_object().unwrap().values();
    all.find(|state| state["__id__"] == id).unwrap().clone()
}

#[test]
fn steps_run_in_order_as_one_job() {
    let project = fleet();
    let preview = project.run(&["run", "state.orchestrate", "release", "test=True"]);
    preview
        .exits(0)
        .mentions("Summary for web2")
        .mentions("would be executed on lb");
    assert_eq!(log(&project), "");

    let run = project.run_json(&["run", "state.orch", "release", "pillar={version: 2}"]);
    assert_eq!(run.exits(0).host("retcode"), 0);
    assert_eq!(log(&project), WHOLE_RELEASE);
    assert_eq!(project.read("web2/version"), "v2\n");
    assert_eq!(
        step(&run, "deploy")["comment"],
        "States ran successfully. Updating web1, web2."
    );
    assert_eq!(project.sh("ls home/.local/state/salina/jobs | wc -l"), "2");
    project
        .run(&["--rerun-failed"])
        .exits(1)
        .mentions("it is an orchestration");
}

#[test]
fn a_failure_stops_what_requires_it_and_leaves_its_batch_drained() {
    let project = fleet();
    project.write("break-web1", "");
    let run = project.run(&["run", "state.orch", "release"]);
    run.exits(20)
        .mentions("Run failed on minions: web1, web2 (skipped)");
    assert_eq!(log(&project), "migrate, drain web1, deploy web1, alarm");

    project.write("break-db", "");
    project.run(&["run", "state.orch", "release"]).exits(20);
    assert_eq!(log(&project), "migrate, alarm");
}

#[test]
fn a_step_says_which_hosts_may_fail() {
    let project = fleet();
    let steps = "\
{% for id, given in [('strict', ''), ('counted', 'allow_fail: 1'), ('named', 'fail_minions: web1'), ('other', 'fail_minions: web2')] %}
{{ id }}: {salt.state: [tgt: [web1, web2], tgt_type: list, sls: picky, {{ given }}]}
{% endfor %}
nobody: {salt.state: [tgt: 'wbe*', sls: picky]}
optional: {salt.state: [tgt: 'cache*', sls: picky, expect_minions: false]}
typo: {salt.function: [name: cmd.rnu, tgt: lb]}
blank: {salt.state: [tgt: '', sls: picky]}
";
    let picky = "it: test.{{ 'fail' if grains.id == 'web1' else 'succeed' }}_without_changes";
    project
        .write("states/steps.sls", steps)
        .write("states/picky.sls", picky);
    let run = project.run_json(&["run", "state.orch", "steps"]);
    let ids = [
        "strict", "counted", "named", "other", "nobody", "optional", "typo", "blank",
    ];
    let passed = Vec::from_iter(
        ids.into_iter()
            .filter(|id| step(&run, id)["result"] == true),
    );
    assert_eq!(passed, ["counted", "named", "optional"], "{run:?}");
}

#[test]
fn arguments_of_a_step_may_be_named_but_never_become_slots() {
    let project = fleet();
    let steps = "\
where: {salt.function: [name: cmd.run, tgt: db, arg: [pwd, cwd=/usr]]}
sly: {salt.state: [tgt: db, sls: app, pillar: {version: {{ salt.file.read('@DIR@/said') | json }}}]}
";
    project.write("said", "__slot__:salt:cmd.run('echo slot >>@DIR@/log')");
    let run = project
        .write("states/steps.sls", steps)
        .run_json(&["run", "state.orch", "steps"]);
    assert_eq!(
        step(&run, "where")["changes"],
        json!({"ret": {"db": "/usr"}})
    );
    run.mentions("looks like a slot");
    assert_eq!(log(&project), "");
}

#[test]
fn parallel_steps_overlap() {
    let project = fleet();
    let steps = "\
{% for own, other in [('web1', 'web2'), ('web2', 'web1')] %}
meet-{{ own }}:
  salt.function:
    - name: cmd.run
    - tgt: {{ own }}
    - arg: ['touch @DIR@/here-{{ own }}; until test -e @DIR@/here-{{ other }}; do sleep 0.05; done']
    - kwarg: {timeout: 100}
    - parallel: true
same-host-{{ own }}: {salt.state: [tgt: db, sls: migrate, parallel: true]}
{% endfor %}
";
    project
        .write("states/steps.sls", steps)
        .run(&["run", "state.orch", "steps"])
        .exits(0);
    assert_eq!(log(&project), "migrate, migrate");
}

#[test]
fn what_is_not_for_an_orchestration_is_refused_before_any_step() {
    let project = fleet();
    let waits =
        "first: {salt.state: [tgt: db, sls: migrate]}\nup: {salt.wait_for_event: [id_list: [db]]}";
    project
        .write("states/waits.sls", waits)
        .write("states/loop.sls", "state.orch: {salt.runner: [mods: loop]}");
    project
        .run(&["run", "state.orch", "waits"])
        .exits(20)
        .mentions("salt.wait_for_event");
    project
        .run(&["web1", "state.apply", "release"])
        .exits(20)
        .mentions("only for an orchestration");
    project
        .run(&["run", "state.orch", "loop"])
        .exits(20)
        .mentions("more than 8 deep");
    let misspelt = [
        "web*",
        "state.apply",
        "app",
        "--before-batch=drain",
        "--after-batch=undrian",
    ];
    project.run(&misspelt).exits(1).mentions("undrian");
    assert_eq!(log(&project), "");
}

#[test]
fn orchestrations_go_around_the_batches_of_a_plain_job() {
    let project = fleet();
    let job = [
        "web*",
        "state.apply",
        "app",
        "-b1",
        "--before-batch=drain",
        "--after-batch=undrain",
    ];
    project
        .run(&[&job[..], &["test=True"]].concat())
        .exits(0)
        .mentions("echo drain web2");
    assert_eq!(log(&project), "");
    project.run(&job).exits(0);
    assert_eq!(format!("migrate, {}, done", log(&project)), WHOLE_RELEASE);

    project.write("states/drain.sls", "no: test.fail_without_changes");
    project
        .run(&[&job[..], &["pillar={version: 2}"]].concat())
        .exits(20)
        .mentions("before a batch failed");
    assert_eq!(
        (log(&project), project.read("web1/version")),
        ("".into(), "v1\n".into())
    );
}

#[test]
fn the_command_lines_orchestrations_go_around_each_step_that_does_not_decline() {
    let project = fleet();
    let steps = "\
migrate: {salt.state: [tgt: db, sls: migrate, before_batch: false, after_batch: false]}
deploy: {salt.state: [tgt: web1, sls: app]}
restart: {salt.function: [name: cmd.run, tgt: web2, arg: ['echo restart >>@DIR@/log']]}
";
    project.write("states/steps.sls", steps);
    let hooks = ["--before-batch=drain", "--after-batch=undrain"];
    let job = [&["run", "state.orch", "steps"], &hooks[..]].concat();
    project.run(&[&job[..], &["test=True"]].concat()).exits(0);
    assert_eq!(log(&project), "");
    let confirmed = [&job[..], &["--confirm"]].concat();
    converse(&project, &confirmed, &[("Apply this to", "yes")]).exits(0);
    assert_eq!(
        log(&project),
        "migrate, drain web1, deploy web1, undrain web1, drain web2, restart, undrain web2"
    );

    project.write("states/drain.sls", "no: test.fail_without_changes");
    project.run(&job).exits(20);
    assert_eq!(log(&project), "migrate");
}

#[test]
fn one_question_confirms_a_whole_orchestration() {
    let project = fleet();
    let arguments = ["run", "state.orch", "release", "--confirm"];
    converse(&project, &arguments, &[("Apply this to", "no")]).exits(1);
    assert_eq!(log(&project), "");
    converse(&project, &arguments, &[("Apply this to", "yes")]).exits(0);
    assert_eq!(log(&project), WHOLE_RELEASE);
}

#[test]
fn runners_answer_templates_the_pillar_and_steps() {
    let project = fleet();
    project.write("pillar/top.sls", "base: {web1: [peers]}");
    project.write(
        "pillar/peers.sls",
        "peers: {{ salt.saltutil.runner('mine.get', tgt='db', fun='test.ping') | json }}",
    );
    let peers = project.run_json(&["web1", "pillar.get", "peers"]);
    assert_eq!(peers.host("web1"), json!({"db": true}));

    let steps = "manage.up: {salt.runner: [tgt: \"{{ salt.saltutil.runner('manage.up', tgt='web*') | last }}\"]}";
    let run = project
        .write("states/steps.sls", steps)
        .run_json(&["run", "state.orch", "steps"]);
    assert_eq!(
        step(run.exits(0), "manage.up")["changes"],
        json!({"return": ["web2"]})
    );
    assert_eq!(
        project.run_json(&["run", "manage.status"]).host("down"),
        json!([])
    );
}
