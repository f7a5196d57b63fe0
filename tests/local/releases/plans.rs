use super::{WHOLE_RELEASE, fleet, log};
use crate::project::Project;

const SAVE: [&str; 4] = ["web*", "state.apply", "app", "--save-plan=plan"];
const APPLY: [&str; 3] = ["plan", "apply", "plan"];

#[test]
fn a_plan_shows_new_files_and_applies_on_another_machine() {
    let project = fleet();
    project
        .run(&[&SAVE[..], &["pillar={version: 7}", "-b1"]].concat())
        .exits(0);
    assert_eq!(log(&project), "");
    project
        .run(&["plan", "show", "plan"])
        .exits(0)
        .mentions("+v7");
    project
        .run(&["plan", "show", "plan", "--out=markdown"])
        .mentions("| web2 | would change |")
        .mentions("+v7");

    project
        .sh("rm -r home/.local; sed -i 's/$/\\r/' plan; echo 'other: test.nop' >states/other.sls");
    project.run(&APPLY).exits(0).mentions("batch 2 of 2");
    assert_eq!(log(&project), "deploy web1, deploy web2");
    project
        .run(&APPLY)
        .exits(20)
        .mentions("refused by the plan");
    assert_eq!(log(&project), "");
}

#[test]
fn a_host_that_has_drifted_is_refused_and_counts_as_failed() {
    let project = fleet();
    project.run(&SAVE).exits(0);
    project.write("web1/version", "by hand\n");
    project
        .run(&[&APPLY[..], &["--canary=1"]].concat())
        .exits(20)
        .mentions("a canary failed");
    assert_eq!(log(&project), "");
    project
        .run(&APPLY)
        .exits(20)
        .mentions("web1/version` would no longer do");
    assert_eq!(
        (log(&project), project.read("web1/version")),
        ("deploy web2".into(), "by hand\n".into())
    );
}

#[test]
fn an_edited_tree_or_plan_is_refused() {
    let project = fleet();
    project
        .write("pillar/top.sls", "base: {'*': [app]}")
        .write("pillar/app.sls", "version: 2");
    project.run(&SAVE).exits(0);
    let plan = project.read("plan");
    for (text, complaint) in [
        (plan.replace("+v2", "+v3"), "checksum"),
        (plan[..plan.len() / 2].into(), "damaged"),
        (String::new(), "damaged"),
        (
            plan.replacen("\"version\": 1", "\"version\": 2", 1),
            "version 2",
        ),
    ] {
        project
            .write("plan", &text)
            .run(&APPLY)
            .exits(1)
            .mentions(complaint);
    }
    project
        .write("plan", &plan)
        .write("states/drain.sls", "echo new >>@DIR@/log: cmd.run");
    project
        .run(&[&APPLY[..], &["--before-batch=drain"]].concat())
        .exits(1)
        .mentions("edited");
    project
        .write("pillar/app.sls", "version: 3")
        .run(&APPLY)
        .exits(1)
        .mentions("edited");
    assert_eq!(log(&project), "");
}

#[test]
fn a_plan_holds_no_secret_and_no_host_with_a_broken_template() {
    let project = Project::locals(&["web1", "web2"]);
    project
        .write("pillar/top.sls", "base: {web1: [app]}")
        .write("pillar/app.sls", "db: {password: tangerine-42}");
    let states =
        "'@DIR@/{{ grains.id }}': {file.managed: [source: 'salt://conf', template: jinja]}";
    project
        .write("states/app.sls", states)
        .write("states/conf", "key={{ pillar.db.password }}\n");
    project
        .run(&SAVE)
        .exits(20)
        .mentions("web2: left out of the plan");
    let plan = project.read("plan");
    let hash = project.sh("echo key=tangerine-42 | sha256sum | cut -c-16");
    assert!(
        plan.contains("key=****") && !plan.contains("tangerine") && !plan.contains(&hash),
        "{plan}"
    );
    project.run(&APPLY).exits(0);
    assert!(project.path("web1").exists() && !project.path("web2").exists());

    project.sh("rm plan");
    project
        .run(&["web2", "state.apply", "app", "--save-plan=plan"])
        .exits(20)
        .mentions("is not saved");
    let typed = [
        "web2",
        "state.apply",
        "app",
        "pillar={db: {password: clementine-9}}",
        "--save-plan=plan",
    ];
    project.run(&typed).exits(20).mentions("hold a secret");
    assert!(!project.path("plan").exists());
}

#[test]
fn an_orchestration_is_planned_with_the_steps_that_it_may_not_need() {
    let project = fleet();
    let save =
        |version| project.run(&["run", "state.orch", "release", version, "--save-plan=plan"]);
    save("pillar={version: 1}").exits(0);
    project
        .run(&["plan", "show", "plan"])
        .mentions("+v1")
        .mentions("echo alarm")
        .mentions("echo drain web2");
    assert_eq!(log(&project), "");
    project.run(&APPLY).exits(0);
    assert_eq!(log(&project), WHOLE_RELEASE);

    save("pillar={version: 2}").exits(0);
    project.write("web1/version", "by hand\n");
    project
        .run(&APPLY)
        .exits(20)
        .mentions("refused by the plan");
    assert_eq!(
        log(&project),
        "migrate, drain web2, deploy web2, undrain web2, alarm"
    );
}

#[test]
fn a_bundle_refuses_by_name_what_needs_the_controller() {
    let project = Project::under(Vec::new());
    project.write(
        "roster",
        "kiosk: {host: kiosk.invalid}\nother: {host: other.invalid}",
    );
    project.write("states/asks", "{{ salt['cmd.run']('id') }}");
    for state in [
        "file.managed: [name: /a, source: 'salt://asks', template: jinja]",
        "file.managed: [name: /a, source: 'https://example.invalid/a', skip_verify: true]",
        "module.run: [pillar.get: [key: a]]",
    ] {
        project.write("states/app.sls", &format!("needy: {{{state}}}"));
        project
            .run(&["bundle", "kiosk", "app", "-o", "run"])
            .exits(1)
            .mentions("cannot bundle `needy`");
    }
    project.write("states/app.sls", "{{ grains.fqdn }}: test.nop");
    project
        .run(&["bundle", "kiosk", "app", "-o", "run"])
        .exits(1)
        .mentions("--grains");
    project.run(&["bundle", "*", "app", "-o", "run"]).exits(64);
    assert!(!project.path("run").exists());
}
