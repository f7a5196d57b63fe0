//! Compiling and running states: locks, interruptions, late renders and faults.

use std::process::Child;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::json;

use crate::project::{Project, Run, eventually};

/// Holds the host until the file `go` appears.
const HOLD: &str = "\
hold:
  cmd.run:
    - name: touch @DIR@/held; until test -e @DIR@/go; do sleep 0.05; done
    - timeout: 100
    - listen_in: [cmd: listener]
listener:
  cmd.wait: [name: 'true']
after:
  file.touch: [name: @DIR@/after]
";

fn holding(project: &Project, more: &[&str]) -> Child {
    project.write("states/hold.sls", HOLD);
    let child = project.start_json(&[&["*", "state.apply", "hold"], more].concat());
    eventually("the first state starts", || project.path("held").exists());
    child
}

fn interrupt(child: &Child) {
    kill(Pid::from_raw(child.id().cast_signed()), Signal::SIGINT).unwrap();
}

fn apply(project: &Project, states: &str) -> Run {
    project
        .write("states/app.sls", states)
        .run_json(&["local", "state.apply", "app"])
}

#[test]
fn a_second_run_is_refused_queued_or_let_through() {
    let project = Project::local();
    let first = holding(&project, &["--jid=4711"]);
    apply(&project, "x: test.nop")
        .exits(20)
        .mentions("job 4711, started 20")
        .mentions(" by ");
    project
        .run(&["local", "state.apply", "app", "concurrent=True"])
        .exits(0);
    project.run(&["local", "test.ping"]).exits(0);

    project.write("states/late.sls", "@DIR@/after: file.exists");
    let queued = project.start_json(&[
        "local",
        "state.apply",
        "late",
        "queue=True",
        "--log-file=log",
    ]);
    let log = || std::fs::read_to_string(project.path("log")).unwrap_or_default();
    eventually("the run queues", || log().contains("waiting for job 4711"));
    project.write("go", "");
    Run::from(first).exits(0);
    Run::from(queued).exits(0).hides("lost its controller");
}

#[test]
fn a_daemon_that_a_state_starts_does_not_keep_the_lock() {
    let project = Project::local();
    let daemon = "d: {cmd.run: [name: 'while test -e @DIR@/states; do sleep 0.1; done &']}";
    apply(&project, daemon).exits(0);
    apply(&project, "x: test.nop").exits(0);
}

#[test]
fn ctrl_c_lets_the_running_state_finish_and_starts_nothing_more() {
    let project = Project::local();
    let roster = project.read("roster");
    project.write(
        "roster",
        &(roster.clone() + &roster.replacen("local", "next", 1)),
    );
    let child = holding(&project, &["--max-procs=1", "--log-file=log"]);
    interrupt(&child);
    eventually("the runner is told", || {
        project.read("log").contains("local: told to stop")
    });
    project.write("go", "");

    let run = Run::from(child);
    assert_eq!(run.exits(130).changed("local"), ["hold"]);
    assert_eq!(
        run.state("local", "after")["comment"],
        "Not run: interrupted"
    );
    assert_eq!(run.state("local", "listener_listener")["result"], false);
    assert_eq!(run.host("next"), "skipped: the run was interrupted");
    assert!(!project.path("after").exists());
}

#[test]
fn a_second_ctrl_c_quits_at_once() {
    let project = Project::local();
    let mut child = holding(&project, &[]);
    eventually("salina quits", || {
        interrupt(&child);
        child.try_wait().unwrap().is_some()
    });
    assert_eq!(child.wait().unwrap().code(), Some(130));
    project.write("go", "");
}

#[test]
fn a_template_is_rendered_once_and_only_if_its_state_runs() {
    let project = Project::local();
    project.write(
        "states/count",
        "{{ salt['cmd.run']('echo x >> @DIR@/renders') }}",
    );
    project.write("states/broken", "{{ nonsense }}");
    project.write("on-host", "{{ grains.id }} {{ word }}\n");
    let run = apply(
        &project,
        "\
@DIR@/a: {file.managed: [source: 'salt://count', template: jinja]}
@DIR@/b: {file.managed: [source: 'salt://count', template: jinja, onlyif: 'false']}
@DIR@/c: {file.managed: [source: 'salt://broken', template: jinja, onlyif: 'false']}
@DIR@/d:
  file.managed:
    - source: @DIR@/on-host
    - template: jinja
    - context: {word: '__slot__:salt:test.echo(filled)'}
",
    );
    run.exits(0);
    assert_eq!(project.read("renders"), "x\n");
    assert_eq!(project.read("d"), "local filled\n");
}

#[test]
fn reload_pillar_reaches_later_templates() {
    let project = Project::local();
    project.write("pillar/top.sls", "base: {'*': [data]}");
    project.write(
        "pillar/data.sls",
        "ready: {{ salt['file.file_exists']('@DIR@/flag') }}",
    );
    project.write("states/ready", "{{ pillar.ready }}");
    let states = "\
@DIR@/before: {file.managed: [source: 'salt://ready', template: jinja]}
@DIR@/flag: {file.touch: [reload_pillar: true]}
@DIR@/after: {file.managed: [source: 'salt://ready', template: jinja]}
@DIR@/inline: {file.managed: [contents_pillar: ready]}
";
    apply(&project, states).exits(0);
    let found = ["before", "after", "inline"].map(|name| project.read(name));
    assert_eq!(found, ["False", "True", "True\n"]);
}

#[test]
fn what_salina_lacks_stops_the_host_and_what_salt_ignores_is_a_warning() {
    let project = Project::local();
    let lacking = apply(
        &project,
        "@DIR@/made: file.touch\nv: {lvm.pv_present: []}\n",
    );
    lacking
        .exits(20)
        .mentions("states/app.sls, line 2")
        .mentions("`lvm.pv_present`");
    assert!(!project.path("made").exists());

    let typos = apply(
        &project,
        "@DIR@/made: {file.managed: [makedir: true]}\nv: file.manged\n",
    );
    typos
        .exits(20)
        .mentions("did you mean `makedirs`?")
        .mentions("did you mean `file.managed`?");
    assert!(project.path("made").exists());
}

#[test]
fn all_faults_come_in_one_report_and_a_cycle_shows_its_path() {
    let project = Project::local();
    let faults = apply(
        &project,
        "include: [nowhere]\na: 7\nb:\n  test.nop:\n5: test.nop\n",
    );
    assert_eq!(faults.exits(20).host("local").as_array().unwrap().len(), 4);
    for line in [1, 2, 3, 5] {
        faults.mentions(&format!("states/app.sls, line {line}"));
    }
    let cycle =
        "a: {test.nop: [require: [b]]}\nb: {test.nop: [watch: [c]]}\nc: {test.nop: [onfail: [a]]}";
    let run = apply(&project, cycle);
    run.exits(20)
        .mentions("`test: b` (states/app.sls) has `watch` on `test: c`");
}

#[test]
fn sls_id_brings_along_what_its_state_needs() {
    let project = Project::local();
    let states = "a: test.succeed_with_changes\nb: test.fail_with_changes\n\
                  c: {test.succeed_with_changes: [require: [a]]}\n";
    let run =
        project
            .write("states/app.sls", states)
            .run_json(&["local", "state.sls_id", "c", "app"]);
    assert_eq!(run.exits(0).changed("local"), ["a", "c"]);
    project
        .run(&["local", "state.sls_id", "d", "app"])
        .exits(20)
        .mentions("no ID `d`");
}

#[test]
fn the_mine_is_gathered_once_for_all_hosts() {
    let project = Project::local();
    let entry = |id: &str| {
        let command = format!("echo {id} | tee -a @DIR@/asked");
        json!({"transport": "local", "mine_functions": {"who": [{"mine_function": "cmd.run"}, command]}})
    };
    let closed = json!({"host": "127.0.0.1", "port": 1, "mine_functions": {"who": []}});
    let roster =
        json!({"db1": entry("db1"), "db2": entry("db2"), "db3": closed, "web1": entry("web1")});
    project.write("roster", &format!("{roster:#}"));
    project.write(
        "states/app.sls",
        "x: {test.nop: [found: {{ salt['mine.get']('db*', 'who', allow_partial=True) | json }}]}",
    );

    let run = project.run_json(&["-L", "db1,web1", "state.show_low_sls", "app"]);
    for id in ["db1", "web1"] {
        assert_eq!(
            run.exits(0).host(id)[0]["found"],
            json!({"db1": "db1", "db2": "db2"})
        );
    }
    run.mentions("partial, since db3 gave no answer");
    assert_eq!(project.read("asked").lines().count(), 2);
}

#[test]
fn the_pillar_offers_mine_functions_where_the_roster_does_not() {
    let project = Project::local();
    let own = json!({"who": [{"mine_function": "cmd.run"}, "echo roster"]});
    let roster = json!({
        "db1": {"transport": "local", "mine_functions": own},
        "db2": {"transport": "command", "command": "sh", "thin_dir": "@DIR@/thin"},
        "web1": {"transport": "local"},
    });
    project.write("roster", &format!("{roster:#}"));
    project.write(
        "pillar/top.sls",
        "base: {'kernel:Linux': [{match: grain}, mine]}",
    );
    project.write(
        "pillar/mine.sls",
        "mine_functions: {who: [{mine_function: cmd.run}, 'echo pillar of {{ grains.id }}']}",
    );
    let run = project.run_json(&["web1", "mine.get", "*", "who"]);
    assert_eq!(
        run.exits(0).host("web1"),
        json!({"db1": "roster", "db2": "pillar of db2", "web1": "pillar of web1"})
    );
}

#[test]
fn a_host_cannot_claim_another_id_and_the_roster_beats_its_grains() {
    let project = Project::local();
    project.write(
        "roster",
        "local: {transport: local, grains: {kernel: Mine, id: other}}\n",
    );
    let run = project.run_json(&["-G", "kernel:Mine", "grains.item", "id", "kernel"]);
    assert_eq!(
        run.exits(0).host("local"),
        json!({"id": "local", "kernel": "Mine"})
    );
}

#[test]
fn a_source_comes_from_the_environment_that_its_state_names() {
    let project = Project::local();
    project
        .write(
            "master",
            "file_roots: {base: [@DIR@/states], prod: [@DIR@/prod]}",
        )
        .write("states/motd", "of base")
        .write("states/only-base", "")
        .write("prod/motd", "of prod");
    for argument in ["saltenv", "__env__"] {
        let state = |source| {
            format!(
                "@DIR@/{argument}: {{file.managed: [source: 'salt://{source}', {argument}: prod]}}"
            )
        };
        apply(&project, &state("motd")).exits(0);
        assert_eq!(project.read(argument), "of prod");
        apply(&project, &state("only-base"))
            .exits(20)
            .mentions("not found in saltenv 'prod'");
    }
}

#[test]
fn a_parallel_state_that_waits_holds_up_no_other() {
    let states = "\
slow:
  cmd.run:
    - name: until test -e @DIR@/go; do sleep 0.05; done; touch @DIR@/slow
    - timeout: 60
    - parallel: True
follower:
  file.exists: [name: @DIR@/slow, parallel: True, require: [slow]]
last follower:
  file.exists: [name: @DIR@/slow, parallel: True, require: [follower]]
@DIR@/go: file.touch
";
    let project = Project::local();
    let run = apply(&project, states);
    assert_eq!(run.exits(0).host("local").as_object().unwrap().len(), 4);
}

#[test]
fn failhard_stops_the_parallel_states_that_have_not_started() {
    let states = "\
fails:
  cmd.run: [name: 'false', parallel: True, failhard: True]
@DIR@/late:
  file.touch: [parallel: True, onfail: [fails]]
";
    let project = Project::local();
    apply(&project, states).exits(20);
    assert!(!project.path("late").exists());
}

#[test]
fn no_more_parallel_states_run_than_the_setting_allows() {
    let project = Project::local();
    project.write("master", "state_max_parallel: 1");
    let states = "\
{% for number in range(6) %}
alone {{ number }}:
  cmd.run: [name: mkdir @DIR@/busy && sleep 0.05 && rmdir @DIR@/busy, parallel: True]
{% endfor %}";
    let run = apply(&project, states);
    let results = run.exits(0).host("local");
    let marks = results.as_object().unwrap().values();
    assert_eq!(marks.filter(|it| it["__parallel__"] == true).count(), 6);

    project.write("master", "state_max_parallel: many");
    apply(&project, states)
        .exits(20)
        .mentions("`state_max_parallel`");
}

#[test]
fn a_reaction_takes_a_run_number_in_the_history_too() {
    let project = Project::local();
    let states = "a: test.succeed_with_changes\nb: {test.nop: [watch: [a]]}\nc: test.nop";
    project.write("states/app.sls", states);
    let run = project.run_json(&["local", "state.apply", "app", "--jid=4711"]);
    let recalled = project.run_json(&["run", "jobs.lookup_jid", "4711"]);
    for results in [run.host("local"), recalled.host("local")] {
        let states = results.as_object().unwrap().values();
        assert_eq!(
            Vec::from_iter(states.map(|it| &it["__run_num__"])),
            [0, 2, 3]
        );
    }
}

#[test]
fn an_empty_mapping_is_no_guard_and_hides_no_other() {
    let project = Project::local();
    let states = "@DIR@/a: {file.touch: [unless: [{}], onlyif: [{}]]}\n\
        @DIR@/b: {file.touch: [onlyif: [{}, 'false']]}";
    apply(&project, states).exits(0);
    assert!(project.path("a").exists() && !project.path("b").exists());
}

#[test]
fn states_see_the_hosts_grains_and_cache_among_the_settings() {
    let project = Project::local();
    project.write("roster", "local: {transport: local, grains: {tier: back}}");
    project.write("master", "cachedir: '@DIR@/cache'");
    let text = "string={{ opts.grains.id }} {{ opts.grains.tier }} {{ opts.cachedir }}";
    let run = project.run_json(&["local", "slsutil.renderer", text]);
    assert_eq!(run.host("local"), "local back /var/cache/salt/minion");
}
