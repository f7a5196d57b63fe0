//! Targets and exclusions.

use super::{CLOSED, add_to_roster, fleet, ran, salina};
use crate::project::{Run, eventually};

#[test]
fn a_mistyped_id_or_an_empty_pattern_stops_the_job() {
    let project = fleet(&["web1", "web2", "db1"]);
    for (words, complaint) in [
        ("'*' --exclude wbe1", "did you mean `web1`?"),
        ("'*' --exclude db1,wbe1", "`wbe1` is not in the roster"),
        ("'*' --exclude 'db*,wbe1'", "`wbe1` is not in the roster"),
        ("'*' --exclude 'db* or L@wbe1'", "`wbe1` is not in"),
        ("'*' --exclude stage:prod", "`stage:prod` is not in"),
        ("-L web2,wbe1", "`wbe1` is not in the roster"),
        ("-C 'web* and not wbe1'", "`wbe1` is not in the roster"),
        ("'*' --exclude ''", "cannot use"),
        ("'*' --exclude db1,", "cannot use"),
        ("'*' --exclude G@stage:", "is empty"),
        ("''", "is empty"),
        ("-E ''", "is empty"),
        ("-E 'db1|'", "is empty"),
        ("-P kernel:", "is empty"),
        ("-G kernel:Hurd", "no host matches"),
        ("-G kernel:Hurd --shard 1/2", "no host matches"),
        ("'*' --batch-by rakc", "a grain `rakc`"),
    ] {
        salina(&project, &format!("{words} state.apply"))
            .exits(1)
            .mentions(complaint);
    }
    for words in ["--health-check ''", "--batch-by ''", "--batch-wait 1"] {
        salina(&project, &format!("'*' state.apply {words}")).exits(64);
    }
    salina(&project, "-G kernel:Linux state.apply --key-deploy").exits(64);
    assert_eq!(ran(&project), "");

    salina(&project, "'*' state.apply --exclude 'web1,db*,mail*'").exits(0);
    assert_eq!(ran(&project), "web2");
    project.write("master", "nodegroups: {old: [db1, retired]}");
    salina(&project, "-L web1,db1, state.apply --exclude N@old").exits(0);
    assert_eq!(ran(&project), "web1");
}

#[test]
fn a_host_that_cannot_be_asked_fails_and_holds_up_no_other() {
    let project = fleet(&["a"]);
    add_to_roster(&project, CLOSED);
    for words in [
        "-G kernel:Linux",
        "'*' --exclude G@stage:prod",
        "'*' --exclude I@frozen:True",
        "'*' --batch-by kernel",
    ] {
        salina(&project, &format!("{words} state.apply"))
            .exits(20)
            .mentions("closed: cannot ask it");
        assert_eq!(ran(&project), "a", "{words}");
    }
    salina(&project, "-G kernel:Linux -r true").exits(20);
    salina(&project, "-H -G kernel:Linux").exits(20);
    salina(&project, "keys remove -G kernel:Linux").exits(1);

    // Its ID or the roster's grains settle it with no login.
    salina(&project, "-G kernel:Linux test.ping --exclude closed").exits(0);
    project.sh("sed -i 's/port: 1/port: 1, grains: {kernel: Hurd}/' roster");
    salina(&project, "-G kernel:Linux test.ping").exits(0);
}

#[test]
fn a_host_whose_pillar_is_broken_is_not_taken_for_unfrozen() {
    let project = fleet(&["a", "b"]);
    project
        .write("pillar/top.sls", "base: {b: [frozen]}")
        .write("pillar/frozen.sls", "frozen: {{ oops.yes }}");
    let run = salina(&project, "'*' test.ping --exclude I@frozen:True --out=txt");
    run.exits(20).mentions("a: True").hides("b: True");
}

#[test]
fn a_host_that_changes_before_its_batch_is_skipped() {
    let project = fleet(&["a", "b"]);
    project
        .write("pillar/top.sls", "base: {'*': [hold]}")
        .write(
            "pillar/hold.sls",
            "held: {{ salt['file.file_exists']('@DIR@/held') }}",
        );
    let held = project.path("held");
    for function in ["cmd.run", "-r"] {
        let job = format!("{function} 'echo x >>{}'", held.display());
        salina(&project, &format!("'*' {job} -b 1 --exclude I@held:True"))
            .exits(20)
            .mentions("b: skipped: it no longer matches");
        assert_eq!(project.sh("cat held; rm held"), "x");
    }
}

#[test]
fn shards_fit_together_although_the_job_changes_what_matches() {
    let project = fleet(&["a", "b", "c", "d"]);
    project
        .write("pillar/top.sls", "base: {'*': [done]}")
        .write(
            "pillar/done.sls",
            "done: {{ salt['file.contains']('@DIR@/ran', grains.id) }}",
        );
    salina(&project, "-I done:False state.apply --shard 1/2").exits(0);
    salina(&project, "-I done:False state.apply --shard 2/2").exits(0);
    assert_eq!(ran(&project), "a b c d");
}

#[test]
fn a_schedule_judges_its_hosts_and_their_entries_at_each_run() {
    let project = fleet(&["a", "b"]);
    project
        .write("pillar/top.sls", "base: {'*': [tick]}")
        .write(
            "pillar/tick.sls",
            "held: {{ salt['file.file_exists']('@DIR@/held-' ~ grains.id) }}\n\
         schedule:\n  tick:\n    function: state.apply\n    seconds: 1\n    \
         enabled: {{ not salt['file.file_exists']('@DIR@/off') }}\n",
        );
    let scheduler = project.start_json(&["schedule", "--exclude=I@held:True", "--out=quiet"]);
    let has_recorded = |words: &str| {
        let search = format!("grep -rq '{words}' home/.local/state/salina/jobs");
        project.try_sh(&search).code == Some(0)
    };
    eventually("both run", || has_recorded(r#""hosts": \["a", "b"\]"#));
    project.sh("touch held-a");
    eventually("a is left out", || has_recorded(r#""hosts": \["b"\]"#));
    project.sh("touch off");
    eventually("b is skipped", || has_recorded("no longer in its schedule"));
    project.sh(&format!("kill {}", scheduler.id()));
    Run::from(scheduler).exits(0);
    salina(&project, "--rerun-failed")
        .exits(1)
        .mentions("none is recorded as this project's last");
}
