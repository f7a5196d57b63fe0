//! What a released salina stored still opens. The files in `tests/fixtures/stored-v1` are as commit
//! de089dc wrote them; they are never edited or made anew.

use serde_json::{Value, json};

use crate::project::Project;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/stored-v1");

fn restore(project: &Project, name: &str, parent: &str) {
    project.sh(&format!(
        "umask 077; mkdir -p {parent}; cp -R '{FIXTURES}/{name}' {parent}"
    ));
}

#[test]
fn jobs_are_listed_and_shown_but_not_repeated() {
    let project = Project::locals(&["closed", "web1"]);
    restore(&project, "jobs", "home/.local/state/salina");
    let listed = project.run_json(&["run", "jobs.list_jobs"]);
    assert_eq!(listed.exits(0).stderr, "");
    assert_eq!(
        listed.host("1001")["Arguments"],
        json!([{"text": "hi", "__kwarg__": true}])
    );
    let failed = ["1001", "1002", "1003"].map(|jid| listed.host(jid)["Failed"].clone());
    assert_eq!(failed, [1, 0, 1]);

    let shown = |jid| project.run_json(&["run", "jobs.lookup_jid", jid]);
    assert_eq!(shown("1001").mentions("refused").host("web1"), "hi");
    assert_eq!(shown("1002").changed("local"), ["config", "reload"]);

    // Nothing says which machine `closed` was, nor under which guards the job ran.
    for words in [&[][..], &["*", "cmd.run", "touch ran"]] {
        project
            .run(&[&["--rerun-failed=1001"], words].concat())
            .exits(1)
            .mentions("roster and guards")
            .mentions("-L closed");
    }
}

#[test]
fn a_journal_tells_of_the_run_that_was_cut_off_and_what_it_owes() {
    let project = Project::local();
    restore(&project, "journal-v1", "home/journal");
    let states = "config: test.succeed_with_changes\nreload: {cmd.wait: [name: 'true']}";
    let run = project.write("states/app.sls", states).run_json(&[
        "local",
        "state.apply",
        "app",
        "test=True",
    ]);
    run.mentions("job 1003 lost its controller")
        .mentions("changed: config");

    let states = "config: test.nop\nreload: {cmd.wait: [name: 'true', watch: [config]]}";
    let run = project
        .write("states/app.sls", states)
        .run_json(&["local", "state.apply", "app"]);
    let reload = run.state("local", "reload");
    assert!(reload.to_string().contains("earlier run"), "{reload}");
}

#[test]
fn cached_grains_serve_what_contacts_no_host_and_choose_no_jobs_hosts() {
    let project = Project::under(Vec::new());
    restore(&project, "grains", "home/.cache/salina");
    project
        .write("roster", "web1: {host: 127.0.0.1, port: 1}")
        .write("pillar/top.sls", "base: {'*': [app]}")
        .write("pillar/app.sls", "seen: {{ grains.role }}-{{ grains.os }}")
        .write("states/top.sls", "base: {'*': [app]}")
        .write("states/app.sls", "{{ grains.role }}: test.nop");
    project.run(&["check", "--strict"]).exits(0);
    assert_eq!(
        project.sh("salina run pillar.show_pillar web1 --out=txt"),
        "seen: web-Debian"
    );
    project
        .run(&["-H", "-G", "role:web"])
        .exits(0)
        .mentions("web1");
    project
        .run(&["*", "test.ping", "--exclude", "G@role:web"])
        .exits(20)
        .mentions("web1: cannot ask it");
}

#[test]
fn a_cached_pillar_is_served_and_cleared() {
    let project = Project::local();
    project
        .write("master", "pillar_cache: true")
        .write("pillar/top.sls", "base: {'*': [app]}")
        .write("pillar/app.sls", "app: fresh");
    let app = || -> Value {
        let run = project.run_json(&["local", "pillar.get", "app"]);
        run.exits(0).host("local")
    };
    assert_eq!(app(), "fresh");
    // An entry is named for the settings, which hold the project's folder.
    let entry = project.sh("find home/.cache/salina/pillar-v1 -type f ! -name id");
    project.sh("rm -r home/.cache/salina/pillar-v1");
    restore(&project, "pillar-v1", "home/.cache/salina");
    project.sh(&format!(
        "mv $(find home/.cache/salina/pillar-v1 -type f ! -name id) {entry}"
    ));
    assert_eq!(
        app(),
        json!({"release": 7, "ports": [80, 443], "ratio": 0.5, "tls": true, "note": null})
    );
    project.sh("salina run pillar.clear_pillar_cache 'loc*'");
    assert_eq!(app(), "fresh");
}
