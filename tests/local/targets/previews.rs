//! A wish for a preview is never taken for a real run, and an empty argument widens nothing.

use super::{fleet, ran, salina};

#[test]
fn a_slip_in_asking_for_a_preview_runs_nothing() {
    let project = fleet(&["a"]);
    let touch = format!("'echo a >>{}'", project.path("ran").display());
    let jobs = [
        "state.apply app".to_owned(),
        "state.highstate".to_owned(),
        format!("state.single cmd.run {touch}"),
    ];
    let slips = "Test=True tset=True dry_run=True dry-run=1 noop=true check=yes test= test=None \
                 test=ture test=flase test==True test:True test True --test --dry-run";
    for job in &jobs {
        for slip in slips
            .split(' ')
            .chain(["test=True test=False", "-- --test", "--jid test=True"])
        {
            let run = salina(&project, &format!("a {job} {slip}"));
            assert!(matches!(run.code, Some(20 | 64)), "{job} {slip}: {run:?}");
        }
        salina(&project, &format!("a {job} test=True")).exits(0);
    }
    salina(&project, &format!("a cmd.run {touch} test=True"))
        .exits(20)
        .mentions("has no preview");
    salina(&project, &format!("a -r {touch} test=True")).exits(64);
    let ran_file = project.path("ran").display().to_string();
    salina(
        &project,
        &format!("a cp.get_template salt://top.sls {ran_file} test=True"),
    )
    .exits(20);
    assert_eq!(ran(&project), "");

    salina(
        &project,
        &format!("a state.single file.append {ran_file} text=a"),
    )
    .exits(0);
    salina(&project, &format!("a file.find {ran_file} delete=f test=")).exits(20);
    assert_eq!(ran(&project), "a");
}

#[test]
fn an_empty_argument_is_not_a_missing_one() {
    let project = fleet(&["a"]);
    for job in [
        "state.apply ''",
        "state.apply mods=",
        "state.apply ,",
        "state.apply None",
        "state.apply []",
        "state.top ''",
        "state.apply saltenv=",
        "state.apply pillarenv=",
        "state.apply exclude=",
        "state.single test.nop x unless=",
        "cmd.run true runas=",
    ] {
        salina(&project, &format!("a {job}"))
            .exits(20)
            .mentions("is empty");
    }
    salina(&project, "a state.single test.nop x pilarenv=prod")
        .exits(20)
        .mentions("did you mean `pillarenv`?");
    assert_eq!(ran(&project), "");
}

#[test]
fn test_in_the_pillar_makes_a_preview_unless_the_command_line_says_otherwise() {
    let project = fleet(&["a", "b"]);
    project
        .write("pillar/top.sls", "base: {a: [frozen], b: [data]}")
        .write("pillar/frozen.sls", "test: True")
        .write("pillar/data.sls", "test: {users: [ann]}")
        .write("states/seen.sls", "seen-{{ opts.test }}: test.nop")
        .write("master", "test: False");
    salina(&project, "'*' state.apply")
        .exits(0)
        .mentions("a: only a preview");
    assert_eq!(ran(&project), "b");
    salina(&project, "a state.apply seen").mentions("seen-True");
    let checked = "--health-check false --health-timeout 0 --detailed-exit-code";
    salina(&project, &format!("a state.apply {checked}")).exits(2);
    salina(&project, "'*' state.apply --canary 1")
        .exits(20)
        .mentions("the canaries were only previewed");
    salina(&project, "'*' state.apply --canary 1 test=True").exits(0);
    assert_eq!(ran(&project), "");
    salina(&project, "a state.apply test=False").exits(0);
    assert_eq!(ran(&project), "a");
}
