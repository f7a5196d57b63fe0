//! `salina schedule`.

use crate::project::{Project, Run, eventually, recipe};

#[test]
fn entries_from_the_master_file_and_the_pillar_run_until_it_is_stopped() {
    let project = Project::locals(&["a", "b"]);
    let master = "schedule:\n  often: {function: state.apply, args: [tick], seconds: 1, splay: 0.1}\n  \
                  never: {function: cmd.run, args: ['touch @DIR@/never'], cron: '0 0 1 1 *'}\n  faulty: {function: test.ping}\n";
    project.write("master", master).write(
        "states/tick.sls",
        "echo >>@DIR@/ticks-{{ grains.id }}: cmd.run",
    );
    project.write("pillar/top.sls", "base: {b: [slow]}");
    project.write("pillar/slow.sls", "schedule: {slow: {function: cmd.run, kwargs: {cmd: 'echo >>@DIR@/slow; until [ -e @DIR@/go ]; do sleep 0.1; done'}, seconds: 1}}");
    let scheduler = project.start_json(&["schedule", "--out=quiet"]);
    let count = |name: &str| std::fs::read(project.path(name)).map_or(0, |lines| lines.len());
    eventually("both hosts tick thrice", || {
        count("ticks-a").min(count("ticks-b")) >= 3 && count("slow") > 0
    });
    assert_eq!(count("slow"), 1);
    project.sh(&format!("kill {}; touch go", scheduler.id()));
    Run::from(scheduler)
        .exits(0)
        .mentions("`slow` is skipped")
        .mentions("`faulty`: it needs either");
    assert!(!project.path("never").exists());
}

#[test]
fn the_documented_schedule_is_listed() {
    let project = Project::local();
    project
        .run(&["schedule"])
        .exits(1)
        .mentions("nothing is scheduled");
    project.write("master", &recipe("rollouts.md", "Schedules"));
    let listed = project
        .run_json(&["local", "schedule.list", "return_yaml=False"])
        .exits(0)
        .host("local");
    assert_eq!(listed["converge"]["minutes"], 30);
    project
        .run(&["local", "schedule.list"])
        .mentions("cron: 15 * * * *");
}
